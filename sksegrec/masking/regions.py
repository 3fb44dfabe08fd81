"""An image's segments and edges, along which log-odds are spread."""

from typing import NamedTuple, Self

import cv2
import numpy as np

from sksegrec.core.jit import compiled
from sksegrec.core.resample import working_shape
from sksegrec.image.picture import resized

#: Shading changes lightness within one surface, so it counts less than colour.
LAB_WEIGHTS = np.array([0.5, 1, 1], np.float32)
_LEAST_TOLL = 0.02
_STIFFNESS, _FLATTENING_STEPS = 3.0, 60
_GUIDE_WINDOW, _GUIDE_NOISE_VARIANCE = (7, 7), 20.0


class _Segmentation(NamedTuple):
    """The picture's size and the weight of its lightness, then ``felzenszwalb``'s parameters."""

    size: int
    lightness: float
    scale: float
    sigma: float
    min_size: int

    def labels(self, image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        from skimage.segmentation import felzenszwalb  # Imported late, to start faster.

        lab = lab_of(image, working_shape(image.shape, self.size)) / 255
        labels = felzenszwalb(lab * [self.lightness, 1, 1], self.scale, self.sigma, self.min_size)
        return cv2.resize(
            labels.astype(np.int32), shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT
        )


# They differ, so that each makes other mistakes.
_SEGMENTATIONS = (
    _Segmentation(60, 0.4, 60, 0.0, 8),
    _Segmentation(60, 0.15, 15, 0.5, 12),
    _Segmentation(90, 0.2, 30, 0.5, 40),
    _Segmentation(90, 0.5, 100, 0.0, 15),
    _Segmentation(90, 1.0, 40, 0.5, 15),
    _Segmentation(90, 0.5, 100, 1.0, 15),
    _Segmentation(128, 0.3, 60, 0.7, 30),
)


def lab_of(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return an RGB image in 8-bit CIELAB, at the given height and width."""
    return cv2.cvtColor(resized(image, shape), cv2.COLOR_RGB2Lab)


class Regions(NamedTuple):
    """Several segmentations of a map's pixels, and two measures of the steps between them.

    A step across an edge has a high toll, which a path pays, and a weak bond, which a cut breaks.
    ``tolls`` and ``bonds`` each hold the steps down, then those to the right.

    References
    ----------
    .. [1] P. Felzenszwalb and D. Huttenlocher, "Efficient Graph-Based Image Segmentation", 2004.
    .. [2] X. Bai and G. Sapiro, "A Geodesic Framework for Fast Interactive Image and Video
       Segmentation and Matting", 2007.
    """

    segments: np.ndarray
    tolls: list[np.ndarray]
    bonds: list[np.ndarray]

    @classmethod
    def of(cls, image: np.ndarray, shape: tuple[int, ...]) -> Self:
        """Return the regions of an RGB image, for maps of this ``shape``."""
        segments = np.array([each.labels(image, shape) for each in _SEGMENTATIONS])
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


def guided_filter(image: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return a map at twice its size, with its steps moved onto an RGB image's edges.

    In each window the map is regressed on the colours, and the windows' predictions are averaged.

    References
    ----------
    .. [1] K. He, J. Sun and X. Tang, "Guided Image Filtering", 2010.
    """

    def local_mean(maps: np.ndarray) -> np.ndarray:
        return cv2.blur(maps.reshape(*shape, -1), _GUIDE_WINDOW).reshape(maps.shape)

    shape = 2 * values.shape[0], 2 * values.shape[1]
    colours = lab_of(image, shape) * LAB_WEIGHTS
    # The fourth feature is 1, for an intercept that has no penalty.
    features = np.dstack([colours, np.ones(shape)])
    moments = local_mean(features[..., None] * features[..., None, :])
    moments += np.diag([_GUIDE_NOISE_VARIANCE] * 3 + [0])
    targets = local_mean(features * resized(values, shape)[..., None])
    coefficients = np.linalg.solve(moments, targets[..., None])[..., 0]
    return np.vecdot(local_mean(coefficients), features)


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
