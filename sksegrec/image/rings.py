"""Describe a point by a feature map's averages on rings round it, as DAISY does.

Points are complex, x + iy, and their frames are unit complex numbers that turn the rings.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from sksegrec.core.jit import vectorised
from sksegrec.core.lanes import if_greater, load8, root, store8, total
from sksegrec.image.feature_maps import ORIENTATIONS
from sksegrec.segmentation.features import blur

_WIDEST_BLUR = 2.4
_BATCH = 16

#: A smoothed (h, w, C) map, and how many pixels of the first level make one of its own.
Level = tuple[np.ndarray, int]


@dataclass(frozen=True)
class PolarGrid:
    """An optional cell at the point itself, then rings of ``n_angles`` cells.

    A cell is a Gaussian average whose sigma is ``spread`` times its ring's radius; the central
    cell's sigma is ``centre``. Lengths are in working pixels.
    """

    radii: tuple[float, ...]
    n_angles: int = 8
    spread: float = 0.4
    centre: float | None = None

    @property
    def n_cells(self) -> int:
        """The number of cells."""
        return (self.centre is not None) + len(self.radii) * self.n_angles

    def posed_cells(self, steps: int, mirrored: bool) -> np.ndarray:
        """Return the cell that each cell reads after a mirror, then a turn by ``steps`` angles."""
        angles = np.arange(self.n_angles) - steps
        angles = (self.n_angles // 2 - angles if mirrored else angles) % self.n_angles
        first = int(self.centre is not None)
        rings = first + self.n_angles * np.arange(len(self.radii))[:, None] + angles
        return np.concatenate([np.arange(first), rings.ravel()]).astype(np.int64)

    @cached_property
    def sigmas(self) -> list[float]:
        """Each ring's sigma, the central cell's first."""
        centre = [] if self.centre is None else [self.centre]
        return centre + [self.spread * radius for radius in self.radii]

    @cached_property
    def ring_ends(self) -> list[int]:
        """The number of cells up to the end of each ring."""
        return [self.n_cells - self.n_angles * i for i in range(len(self.sigmas))][::-1]

    @cached_property
    def offsets(self) -> np.ndarray:
        """Each cell's complex offset from the point."""
        turns = np.exp(2j * np.pi * np.arange(self.n_angles) / self.n_angles)
        centre = np.zeros(int(self.centre is not None))
        return np.concatenate([centre, np.outer(self.radii, turns).ravel()]).astype(np.complex64)


def pool(
    feature_map: np.ndarray,
    grid: PolarGrid,
    points: np.ndarray,
    frames: np.ndarray,
    image_shape: tuple[int, ...],
) -> np.ndarray:
    """Return the (n_points, n_cells, channels) averages of a map that covers the image."""
    zoom_y, zoom_x = np.divide(feature_map.shape[:2], image_shape[:2])
    levels = list(_gaussian_levels(feature_map, grid, (zoom_x * zoom_y) ** 0.5))
    return sample_rings(levels, grid, points, frames, (zoom_x, zoom_y))


def _gaussian_levels(level: np.ndarray, grid: PolarGrid, zoom: float) -> Iterator[Level]:
    step, level_variance, channels = 1, 0.0, level.shape[2]
    for sigma in grid.sigmas:
        # Wide averages are taken further down a pyramid, where they cost a quarter a level.
        while sigma * zoom / step > _WIDEST_BLUR:
            level, level_variance, step = cv2.pyrDown(level), level_variance + step**2, 2 * step
        rest = max((sigma * zoom) ** 2 - level_variance, 0) ** 0.5 / step
        smooth = blur(level, rest) if rest > 0.3 else level
        yield smooth.reshape(*smooth.shape[:2], channels), step


def sample_rings(
    levels: list[Level],
    grid: PolarGrid,
    points: np.ndarray,
    frames: np.ndarray,
    zoom: tuple[float, float],
) -> np.ndarray:
    """Read each ring of the grid from its own level; ``zoom`` takes (x, y) to a first level.

    A single level serves all the rings.
    """
    out = np.empty((len(points), grid.n_cells, levels[0][0].shape[2]), np.float32)
    ends = [grid.n_cells] if len(levels) == 1 else grid.ring_ends
    for (level, step), first, end in zip(levels, [0, *ends], ends, strict=False):
        _interpolate(level, points, frames, grid.offsets[first:end], *zoom, step, first, out)
    return out


@vectorised
def _interpolate(
    level: np.ndarray,
    points: np.ndarray,
    frames: np.ndarray,
    offsets: np.ndarray,
    zoom_x: float,
    zoom_y: float,
    step: int,
    first: int,
    out: np.ndarray,
) -> None:
    """Write bilinear samples of a level to ``out``; outside the map it is zero."""
    (height, width, channels), n_cells = level.shape, len(offsets)
    values, results = level.ravel(), out.ravel()
    # The neighbours and weights of a batch of points are found first, in loops that vectorise.
    along = np.zeros((2, _BATCH * n_cells), np.float32)
    starts = np.empty((2, _BATCH * n_cells), np.uint32)
    weights = np.empty((4, _BATCH * n_cells), np.float32)
    right, below = np.uint64(channels * (width > 1)), np.uint64(width * channels * (height > 1))
    whole, offsets_x, offsets_y = (
        np.uint64(channels // 8 * 8),
        offsets.real.copy(),
        offsets.imag.copy(),
    )
    for begin in range(0, len(points), _BATCH):
        count = min(_BATCH, len(points) - begin)
        for i in range(count):
            point, frame = points[begin + i], frames[begin + i]
            xs, ys = along[0, i * n_cells :], along[1, i * n_cells :]
            for cell in range(n_cells):
                xs[cell] = point.real + frame.real * offsets_x[cell] - frame.imag * offsets_y[cell]
                ys[cell] = point.imag + frame.imag * offsets_x[cell] + frame.real * offsets_y[cell]
        _neighbours(along[0], zoom_x, step, width, channels, starts[0], weights[0], weights[1])
        _neighbours(
            along[1], zoom_y, step, height, width * channels, starts[1], weights[2], weights[3]
        )
        for i in range(count):
            for cell in range(n_cells):
                j = np.uint64(i * n_cells + cell)
                a, b, c, d = weights[0, j], weights[1, j], weights[2, j], weights[3, j]
                at = np.uint64(starts[0, j] + starts[1, j])
                to = np.uint64(((begin + i) * out.shape[1] + first + cell) * channels)
                k = np.uint64(0)
                while k < whole:
                    upper = load8(values, at + k) * a + load8(values, at + right + k) * b
                    lower = (
                        load8(values, at + below + k) * a
                        + load8(values, at + below + right + k) * b
                    )
                    store8(results, to + k, upper * c + lower * d)
                    k += np.uint64(8)
                while k < np.uint64(channels):
                    top = values[at + k] * a + values[at + right + k] * b
                    bottom = values[at + below + k] * a + values[at + below + right + k] * b
                    results[to + k] = top * c + bottom * d
                    k += np.uint64(1)


@vectorised
def _neighbours(
    coordinates: np.ndarray,
    zoom: float,
    step: int,
    size: int,
    stride: int,
    starts: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
) -> None:
    """Write where the two neighbours along one axis start, inside the map, and their weights."""
    scale, shift = np.float32(zoom / step), np.float32((zoom - 1) / 2 / step)
    zero, one, last = np.float32(0), np.float32(1), np.float32(max(size - 2, 0))
    has_second = np.float32(size > 1)
    for i in range(len(coordinates)):
        position = coordinates[i] * scale + shift
        low = np.floor(position) if position > zero else zero
        low = low if low < last else last
        a, b = one - abs(position - low), one - abs(position - low - one)
        starts[i] = np.int32(low) * np.int32(stride)
        first[i], second[i] = a if a > zero else zero, b * has_second if b > zero else zero


@vectorised
def turn_and_sharpen(cells: np.ndarray, turns: np.ndarray, weight: float) -> None:
    """Shift each point's histograms by its ``turns``, in bins; take roots, less half their mean.

    The mean only says how busy a cell is, and at full weight it would outvote the orientations.
    """
    length = cells.shape[1] * cells.shape[2]
    twice = np.empty(2 * length, np.float32)  # In a doubled histogram, a turn is an offset.
    for point in range(len(cells)):
        whole = int(np.floor(turns[point]))
        part, shift = turns[point] - whole, whole % ORIENTATIONS
        for i in range(0, length, ORIENTATIONS):
            store8(twice, 2 * i, load8(cells, point * length + i))
            store8(twice, 2 * i + ORIENTATIONS, load8(cells, point * length + i))
        for i in range(0, length, ORIENTATIONS):
            low = load8(twice, 2 * i + shift)
            turned = low + (load8(twice, 2 * i + shift + 1) - low) * part
            roots = root(if_greater(turned, 0, turned, 0)) * weight
            store8(cells, point * length + i, roots - total(roots) * (0.5 / ORIENTATIONS))
