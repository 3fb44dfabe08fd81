"""An image's segments and edges, along which log-odds are spread."""

from typing import NamedTuple, Self

import cv2
import numpy as np

from sksegrec.core.jit import compiled
from sksegrec.core.resample import working_shape
from sksegrec.image.picture import resized

#: Shading changes lightness within one surface, so it counts less than colour.
LAB_WEIGHTS = np.array([0.5, 1, 1], np.float32)
# Size, weight of lightness, and felzenszwalb's scale, sigma and min_size. They are to differ.
_SEGMENTATIONS = (
    (60, 0.4, 60, 0.0, 8),
    (60, 0.15, 15, 0.5, 12),
    (90, 0.2, 30, 0.5, 40),
    (90, 0.5, 100, 0.0, 15),
    (90, 1.0, 40, 0.5, 15),
    (90, 0.5, 100, 1.0, 15),
    (128, 0.3, 60, 0.7, 30),
)
_LEAST_TOLL = 0.02
_STIFFNESS, _FLATTENING_STEPS = 3.0, 60


def lab_of(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return an RGB image in 8-bit CIELAB, at the given height and width."""
    return cv2.cvtColor(resized(image, shape), cv2.COLOR_RGB2Lab)


class Regions(NamedTuple):
    """Several segmentations of a map's pixels, and two measures of the steps between them.

    ``tolls`` and ``bonds`` each hold the steps down, then those to the right.
    """

    segments: np.ndarray
    tolls: list[np.ndarray]
    bonds: list[np.ndarray]

    @classmethod
    def of(cls, image: np.ndarray, shape: tuple[int, ...]) -> Self:
        """Return the regions of an RGB image, for maps of this ``shape``."""
        segments = np.array([_segments(image, shape, *each) for each in _SEGMENTATIONS])
        colours = lab_of(image, shape) * LAB_WEIGHTS
        steps = [np.linalg.norm(np.diff(colours, axis=axis), axis=2) for axis in (0, 1)]
        cuts = [np.mean(np.diff(segments, axis=axis) != 0, 0, np.float32) for axis in (1, 2)]
        tolls = _relative([step * cut for step, cut in zip(steps, cuts, strict=True)])
        bonds = [_STIFFNESS / (1 + step**2) for step in _relative(steps)]
        return cls(segments, [toll + _LEAST_TOLL for toll in tolls], bonds)

    def averaged(self, values: np.ndarray) -> np.ndarray:
        """Give each pixel the mean of its segments' means."""
        means = [
            (np.bincount(labels, values.ravel()) / np.bincount(labels).clip(1)).take(labels)
            for labels in self.segments.reshape(len(self.segments), -1)
        ]
        return np.reshape(np.mean(means, axis=0, dtype=np.float32), values.shape)

    def distances(self, seeds: np.ndarray) -> np.ndarray:
        """Return the least toll on a path from each pixel to one that is marked in ``seeds``."""
        return _cheapest_paths(np.where(seeds, np.float32(0), np.float32(1e5)), *self.tolls)

    def flattened(self, values: np.ndarray) -> np.ndarray:
        """Denoise by total variation. Any threshold of the result is a minimum graph cut."""
        return _flatten(values.astype(np.float32), *self.bonds, _FLATTENING_STEPS)


def _segments(
    image: np.ndarray, shape: tuple[int, ...], size: int, lightness: float, *settings: float
) -> np.ndarray:
    from skimage.segmentation import felzenszwalb  # Imported late, to start faster.

    lab = lab_of(image, working_shape(image.shape, size)) * np.array([lightness, 1, 1]) / 255
    labels = felzenszwalb(lab, *settings).astype(np.int32)
    return cv2.resize(labels, shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def _relative(steps: list[np.ndarray]) -> list[np.ndarray]:
    usual = 1 + sum(step.mean() for step in steps) / 2
    return [step / usual for step in steps]


@compiled
def _cheapest_paths(totals: np.ndarray, down: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Lower ``totals`` in place, in sweeps that follow a path through up to three U-turns."""
    height, width = totals.shape
    for step in (1, -1, 1, -1):
        for count in range(height):
            y = count if step == 1 else height - 1 - count
            row = totals[y]
            for x in range(width if count else 0):
                row[x] = min(row[x], totals[y - step, x] + down[min(y, y - step), x])
            for x in range(1, width):
                row[x] = min(row[x], row[x - 1] + right[y, x - 1])
            for x in range(width - 2, -1, -1):
                row[x] = min(row[x], row[x + 1] + right[y, x])
    return totals


@compiled
def _flatten(values: np.ndarray, down: np.ndarray, right: np.ndarray, n_steps: int) -> np.ndarray:
    """Minimise half the squared change plus each bond times the difference across it.

    This is the accelerated dual method of Beck and Teboulle, "Fast Gradient-Based Algorithms for
    Constrained Total Variation Image Denoising and Deblurring Problems", 2009.
    """
    height, width = values.shape
    flows = np.zeros((2, height + 1, width + 1), np.float32)
    ahead, flat = flows.copy(), values.copy()
    for step in range(n_steps):
        momentum = np.float32(step / (step + 3))
        for y, x in np.ndindex(height, width):
            gained = ahead[0, y + 1, x] - ahead[0, y, x] + ahead[1, y, x + 1] - ahead[1, y, x]
            flat[y, x] = values[y, x] + gained
        for axis in range(2):
            bonds = right if axis else down
            for y, x in np.ndindex(bonds.shape):
                row, column = y + 1 - axis, x + axis
                flow = ahead[axis, row, column] + (flat[row, column] - flat[y, x]) / np.float32(8)
                flow = min(max(flow, -bonds[y, x]), bonds[y, x])
                ahead[axis, row, column] = flow + momentum * (flow - flows[axis, row, column])
                flows[axis, row, column] = flow
    return flat
