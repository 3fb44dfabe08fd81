"""Pool a feature map, or the boundary map, over a polar grid round each point."""

from dataclasses import dataclass

import cv2
import numpy as np

from sksegrec.core.jit import compiled, vectorised
from sksegrec.segmentation.features import blur

_WIDEST_BLUR = 2.4
_TUBE_RADIUS = 7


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

    def offsets(self, radius: float, frames: np.ndarray) -> np.ndarray:
        """Return the (n_points, n_angles) cell centres of a ring, as complex offsets."""
        ring = radius * np.exp(2j * np.pi * np.arange(self.n_angles) / self.n_angles)
        return frames[:, None] * ring.astype(np.complex64)


def pool(
    feature_map: np.ndarray,
    grid: PolarGrid,
    points: np.ndarray,
    frames: np.ndarray,
    image_shape: tuple[int, ...],
) -> np.ndarray:
    """Return the (n_points, n_cells, channels) averages of a map that covers the image.

    ``points`` are complex, x + iy, and ``frames`` are unit complex numbers that turn each grid.
    """
    channels = feature_map.shape[2]
    zoom_y, zoom_x = np.divide(feature_map.shape[:2], image_shape[:2])
    zoom = (zoom_x * zoom_y) ** 0.5
    cells = [(grid.spread * radius, grid.offsets(radius, frames)) for radius in grid.radii]
    if grid.centre is not None:
        cells.insert(0, (grid.centre, np.zeros((len(points), 1), np.complex64)))
    out = np.zeros((len(points), grid.n_cells, channels), np.float32)
    level, step, level_variance, first = feature_map, 1, 0.0, 0
    for sigma, offsets in cells:
        # Wide averages are taken further down a pyramid, where they cost a quarter a level.
        while sigma * zoom / step > _WIDEST_BLUR:
            level, level_variance, step = cv2.pyrDown(level), level_variance + step**2, 2 * step
        rest = max((sigma * zoom) ** 2 - level_variance, 0) ** 0.5 / step
        smooth = blur(level, rest) if rest > 0.3 else level
        smooth = smooth.reshape(*smooth.shape[:2], channels)
        _interpolate(smooth, points[:, None] + offsets, zoom_x, zoom_y, step, first, out)
        first += offsets.shape[1]
    return out


@vectorised
def _interpolate(
    level: np.ndarray,
    centres: np.ndarray,
    zoom_x: float,
    zoom_y: float,
    step: int,
    first: int,
    out: np.ndarray,
) -> None:
    """Add bilinear samples of a pyramid level to ``out``; outside the map it is zero."""
    height, width, channels = level.shape
    for point in range(centres.shape[0]):
        for cell in range(centres.shape[1]):
            x = ((centres[point, cell].real + 0.5) * zoom_x - 0.5) / step
            y = ((centres[point, cell].imag + 0.5) * zoom_y - 0.5) / step
            left, top = int(np.floor(x)), int(np.floor(y))
            for row in range(max(top, 0), min(top + 2, height)):
                for column in range(max(left, 0), min(left + 2, width)):
                    weight = np.float32((1 - abs(x - column)) * (1 - abs(y - row)))
                    for channel in range(channels):
                        out[point, first + cell, channel] += weight * level[row, column, channel]


def shape_contexts(
    boundary_levels: np.ndarray,
    grid: PolarGrid,
    points: np.ndarray,
    frames: np.ndarray,
    closed: bool,
) -> np.ndarray:
    """Return one string's log-polar histograms of the boundary map inside a tube round it."""
    tube = np.zeros_like(boundary_levels)
    path = np.rint(np.column_stack([points.real, points.imag])).astype(np.int32)
    cv2.polylines(tube, [np.repeat(path, 2, axis=0)], closed, (255,), 2 * _TUBE_RADIUS)
    rows, columns = np.nonzero(tube & boundary_levels)
    radii = np.array(grid.radii)
    counts = _log_polar_counts(
        (columns + 1j * rows).astype(np.complex64),
        boundary_levels[rows, columns],
        points,
        frames,
        np.float32(radii**2 * radii[1] / radii[0]),
        grid.n_angles,
    ).reshape(len(points), -1)
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)


@compiled
def _log_polar_counts(
    pixels: np.ndarray,
    weights: np.ndarray,
    points: np.ndarray,
    frames: np.ndarray,
    squared_limits: np.ndarray,
    n_angles: int,
) -> np.ndarray:
    counts = np.zeros((len(points), len(squared_limits), n_angles), np.float32)
    borders = np.exp(2j * np.pi * (np.arange(n_angles // 2) + 0.5) / n_angles)
    for point in range(len(points)):
        for pixel in range(len(pixels)):
            offset = (pixels[pixel] - points[point]) * np.conj(frames[point])
            squared = offset.real**2 + offset.imag**2
            if 0 < squared < squared_limits[-1]:
                ring = angle = 0
                for limit in squared_limits:
                    ring += squared >= limit
                # Counting the sector borders passed is several times quicker than an arctangent.
                for border in borders:
                    angle += border.real * abs(offset.imag) > border.imag * offset.real
                if offset.imag < 0 and angle > 0:
                    angle = n_angles - angle
                counts[point, ring, angle] += weights[pixel]
    return counts
