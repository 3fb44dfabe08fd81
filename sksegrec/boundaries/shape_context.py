"""Log-polar histograms of the boundary map round each point of a string."""

import cv2
import numpy as np

from sksegrec.core.jit import compiled
from sksegrec.image.rings import PolarGrid

_TUBE_RADIUS = 7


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
