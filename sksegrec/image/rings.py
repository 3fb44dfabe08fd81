"""Describe a point by a feature map's averages on rings round it, as DAISY does.

Points are complex, x + iy, and their frames are unit complex numbers that turn the rings.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from sksegrec.core.jit import compiled, vectorised
from sksegrec.core.lanes import if_greater, load8, root, store8, total
from sksegrec.image.feature_maps import ORIENTATIONS
from sksegrec.segmentation.features import blur

_WIDEST_BLUR = 2.4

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
    def rings(self) -> list[tuple[float, np.ndarray]]:
        """Each ring's sigma and its cells' complex offsets, the central cell first."""
        turns = np.exp(2j * np.pi * np.arange(self.n_angles) / self.n_angles).astype(np.complex64)
        centre = [] if self.centre is None else [(self.centre, np.zeros(1, np.complex64))]
        return centre + [(self.spread * radius, radius * turns) for radius in self.radii]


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
    for sigma, _ in grid.rings:
        # Wide averages are taken further down a pyramid, where they cost a quarter a level.
        while sigma * zoom / step > _WIDEST_BLUR:
            level, level_variance, step = cv2.pyrDown(level), level_variance + step**2, 2 * step
        rest = max((sigma * zoom) ** 2 - level_variance, 0) ** 0.5 / step
        smooth = blur(level, rest) if rest > 0.3 else level
        yield smooth.reshape(*smooth.shape[:2], channels), step


def pyramid(feature_map: np.ndarray, n_levels: int) -> list[Level]:
    """Return a map and its halvings, each twice as smooth as the one before."""
    levels = [(feature_map, 1)]
    while len(levels) < n_levels:
        levels.append((cv2.pyrDown(levels[-1][0]), 2 * levels[-1][1]))
    return levels


def sample_rings(
    levels: list[Level],
    grid: PolarGrid,
    points: np.ndarray,
    frames: np.ndarray,
    zoom: tuple[float, float],
) -> np.ndarray:
    """Read each ring of the grid from its own level; ``zoom`` takes (x, y) to a first level."""
    out = np.empty((len(points), grid.n_cells, levels[0][0].shape[2]), np.float32)
    first = 0
    for (level, step), (_, offsets) in zip(levels, grid.rings, strict=True):
        _interpolate(level, points, frames, offsets, *zoom, step, first, out)
        first += len(offsets)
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
    height, width, channels = level.shape
    values, results, whole = level.ravel(), out.ravel(), channels // 8 * 8
    for point in range(len(points)):
        for cell in range(len(offsets)):
            centre = points[point] + frames[point] * offsets[cell]
            left, right, a, b = _neighbours(((centre.real + 0.5) * zoom_x - 0.5) / step, width)
            top, bottom, c, d = _neighbours(((centre.imag + 0.5) * zoom_y - 0.5) / step, height)
            left, right = left * channels, right * channels
            top, bottom = top * width * channels, bottom * width * channels
            at = (point * out.shape[1] + first + cell) * channels
            for k in range(0, whole, 8):
                upper = load8(values, top + left + k) * a + load8(values, top + right + k) * b
                lower = load8(values, bottom + left + k) * a + load8(values, bottom + right + k) * b
                store8(results, at + k, upper * c + lower * d)
            for k in range(whole, channels):
                above = values[top + left + k] * a + values[top + right + k] * b
                below = values[bottom + left + k] * a + values[bottom + right + k] * b
                results[at + k] = above * c + below * d


@compiled
def _neighbours(position: float, size: int) -> tuple[int, int, np.float32, np.float32]:
    """Return the indices on both sides of a position, and their weights."""
    low = int(np.floor(position))
    part = np.float32(position - low)
    return (
        min(max(low, 0), size - 1),
        min(max(low + 1, 0), size - 1),
        np.float32(1) - part if 0 <= low < size else np.float32(0),
        part if -1 <= low < size - 1 else np.float32(0),
    )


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
