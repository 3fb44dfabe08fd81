"""Describe a point by a feature map's averages on rings round it, as DAISY does.

Points are complex, x + iy, and their frames are unit complex numbers that turn the rings.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import prod
from typing import NamedTuple

import cv2
import numpy as np

from sksegrec.core.jit import vectorised
from sksegrec.core.lanes import larger, load8, root, store8, total
from sksegrec.image.feature_maps import ORIENTATIONS
from sksegrec.segmentation.features import blur

_WIDEST_BLUR = 2.4
_BATCH = 64


class Levels(NamedTuple):
    """Ever smoother (h, w, channels) maps of one image, end to end in one array.

    A row of ``layout`` holds a map's start, height and width, and its step: how many pixels of the
    first map make one of its own.
    """

    values: np.ndarray
    layout: np.ndarray
    channels: int

    def level(self, depth: int) -> np.ndarray:
        """Return one of the maps."""
        start, height, width, _ = self.layout[depth].tolist()
        return self.values[start : start + height * width * self.channels].reshape(
            height, width, -1
        )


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
    def rings(self) -> np.ndarray:
        """Each cell's ring, as an index into `sigmas`."""
        sizes = [1] * (self.centre is not None) + [self.n_angles] * len(self.radii)
        return np.repeat(np.arange(len(sizes)), sizes)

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
    maps, steps = zip(*_gaussian_levels(feature_map, grid, (zoom_x * zoom_y) ** 0.5), strict=True)
    layout = _layout([each.shape for each in maps], steps)
    values = np.concatenate([each.ravel() for each in maps])
    levels = Levels(values, layout, feature_map.shape[2])
    return sample_rings(*levels, grid.rings, grid.offsets, points, frames, zoom_x, zoom_y)


def pyramid(first: np.ndarray, step: int, n_levels: int) -> Levels:
    """Return a map of histograms and its halvings, each smoothed as OpenCV's ``pyrDown`` does."""
    layout = _pyramid_layout(first.shape, step, n_levels)
    return Levels(_fill_pyramid(first, layout), layout, first.shape[2])


def _layout(shapes: Sequence[tuple[int, ...]], steps: Sequence[int]) -> np.ndarray:
    starts = np.cumsum([0, *map(prod, shapes[:-1])])
    return np.column_stack([starts, np.array(shapes)[:, :2], steps]).astype(np.int64)


@lru_cache(256)
def _pyramid_layout(shape: tuple[int, int, int], step: int, n_levels: int) -> np.ndarray:
    scales, (height, width, channels) = [2**depth for depth in range(n_levels)], shape
    shapes = [(-(-height // scale), -(-width // scale), channels) for scale in scales]
    return _layout(shapes, [step * scale for scale in scales])


def _gaussian_levels(
    level: np.ndarray, grid: PolarGrid, zoom: float
) -> Iterator[tuple[np.ndarray, int]]:
    step, level_variance, channels = 1, 0.0, level.shape[2]
    for sigma in grid.sigmas:
        # Wide averages are taken further down a pyramid, where they cost a quarter a level.
        while sigma * zoom / step > _WIDEST_BLUR:
            level, level_variance, step = cv2.pyrDown(level), level_variance + step**2, 2 * step
        rest = max((sigma * zoom) ** 2 - level_variance, 0) ** 0.5 / step
        smooth = blur(level, rest) if rest > 0.3 else level
        yield smooth.reshape(*smooth.shape[:2], channels), step


@vectorised
def sample_rings(
    values: np.ndarray,
    layout: np.ndarray,
    channels: int,
    depths: np.ndarray,
    offsets: np.ndarray,
    points: np.ndarray,
    frames: np.ndarray,
    zoom_x: float,
    zoom_y: float,
) -> np.ndarray:
    """Return (n_points, n_cells, channels) bilinear samples of `Levels`, which are zero outside.

    Each cell reads the level at its depth. The zooms take a point to a map whose step is 1.
    """
    out, row_length = (
        np.empty((len(points), len(offsets), channels), np.float32),
        len(offsets) * channels,
    )
    results = out.ravel()
    starts, weights = np.empty(_BATCH, np.uint32), np.empty((4, _BATCH), np.float32)
    for begin in range(0, len(points), _BATCH):
        some_points, some_frames = points[begin : begin + _BATCH], frames[begin : begin + _BATCH]
        for cell in range(len(offsets)):
            depth, offset = depths[cell], offsets[cell]
            height, width, step = layout[depth, 1], layout[depth, 2], layout[depth, 3]
            right = np.uint64(channels * (width > 1))
            below = np.uint64(width * channels * (height > 1))
            scale_x, shift_x = np.float32(zoom_x / step), np.float32((zoom_x - 1) / 2 / step)
            scale_y, shift_y = np.float32(zoom_y / step), np.float32((zoom_y - 1) / 2 / step)
            # A batch's neighbours and weights are found first, in a loop that vectorises.
            for i in range(len(some_points)):
                place = some_points[i] + some_frames[i] * offset
                x, to_left, to_right = _neighbours(place.real * scale_x + shift_x, width)
                y, to_upper, to_lower = _neighbours(place.imag * scale_y + shift_y, height)
                starts[i] = (y * np.int32(width) + x) * np.int32(channels)
                weights[0, i], weights[1, i] = to_upper * to_left, to_upper * to_right
                weights[2, i], weights[3, i] = to_lower * to_left, to_lower * to_right
            start, to = layout[depth, 0], begin * row_length + cell * channels
            for k in range(0, channels - 7, 8):
                for i in range(len(some_points)):
                    at = np.uint64(start + starts[i] + k)
                    upper = load8(values, at) * weights[0, i]
                    lower = load8(values, at + below) * weights[2, i]
                    upper += load8(values, at + right) * weights[1, i]
                    lower += load8(values, at + below + right) * weights[3, i]
                    store8(results, to + i * row_length + k, upper + lower)
            for k in range(channels // 8 * 8, channels):
                for i in range(len(some_points)):
                    at = np.uint64(start + starts[i] + k)
                    results[np.uint64(to + i * row_length + k)] = (
                        values[at] * weights[0, i]
                        + values[at + right] * weights[1, i]
                        + values[at + below] * weights[2, i]
                        + values[at + below + right] * weights[3, i]
                    )
    return out


@vectorised
def _neighbours(position: float, size: int) -> tuple[np.number, ...]:
    """Return the first of two neighbours along one axis, inside the map, and their weights."""
    zero, one, last = np.float32(0), np.float32(1), np.float32(max(size - 2, 0))
    low = np.floor(position) if position > zero else zero
    low = low if low < last else last
    a, b = one - abs(position - low), (one - abs(position - low - one)) * np.float32(size > 1)
    return np.int32(low), a if a > zero else zero, b if b > zero else zero


@vectorised
def _fill_pyramid(first: np.ndarray, layout: np.ndarray) -> np.ndarray:
    channels = first.shape[2]
    values = np.empty(layout[-1, 0] + layout[-1, 1] * layout[-1, 2] * channels, np.float32)
    for k in range(0, first.size, 8):
        store8(values, k, load8(first, k))
    line = np.empty(first.shape[1] * channels, np.float32)
    for depth in range(1, len(layout)):
        start, height, width = layout[depth - 1, 0], layout[depth - 1, 1], layout[depth - 1, 2]
        to = layout[depth, 0]
        for y in range(layout[depth, 1]):
            a, b, c, d, e = _five_around(2 * y, height, width * channels)
            for k in range(start, start + width * channels, 8):
                outer = load8(values, a + k) + load8(values, e + k)
                inner = load8(values, b + k) + load8(values, d + k)
                store8(line, k - start, outer + inner * 4 + load8(values, c + k) * 6)
            for x in range(layout[depth, 2]):
                a, b, c, d, e = _five_around(2 * x, width, channels)
                for k in range(0, channels, 8):
                    outer = load8(line, a + k) + load8(line, e + k)
                    inner = load8(line, b + k) + load8(line, d + k)
                    store8(values, to + k, (outer + inner * 4 + load8(line, c + k) * 6) * (1 / 256))
                to += channels
    return values


@vectorised
def _five_around(middle: int, size: int, stride: int) -> tuple[int, ...]:
    """Return where five neighbours start, reflected at the ends."""

    def start(index: int) -> int:
        return abs(size - 1 - abs(size - 1 - min(abs(index), 2 * size - 2))) * stride

    return start(middle - 2), start(middle - 1), start(middle), start(middle + 1), start(middle + 2)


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
            roots = root(larger(turned, 0)) * weight
            store8(cells, point * length + i, roots - total(roots) * (0.5 / ORIENTATIONS))
