"""Histograms of gradient orientation in rings of cells around each region's barycentre."""

import cv2
import numpy as np

from sksegrec.core.jit import compiled

_N_BINS = 8
_RINGS = ((0.0, 1, 0.05), (0.12, 8, 0.06), (0.28, 8, 0.1))  # Radius, cells, half a cell's side.
_CELLS = np.array(
    [
        (radius * np.cos(angle), radius * np.sin(angle), half_side)
        for radius, n_cells, half_side in _RINGS
        for angle in np.arange(n_cells) * 2 * np.pi / n_cells
    ]
)
_CONTRAST_WINDOW = 0.04

SURROUNDINGS = tuple(
    f"ring{ring}_cell{cell}_orientation{orientation}"
    for ring, (_, n_cells, _) in enumerate(_RINGS)
    for cell in range(n_cells)
    for orientation in range(_N_BINS)
)


def describe_surroundings(
    grey: np.ndarray, x: np.ndarray, y: np.ndarray, area: np.ndarray
) -> np.ndarray:
    """Return one unit-length descriptor a region; ``x``, ``y`` and ``area`` are fractions."""
    unit = np.sqrt(grey.size)
    dx, dy = (cv2.Sobel(grey, cv2.CV_32F, *axis, ksize=1) for axis in ((1, 0), (0, 1)))
    strength, angle = cv2.cartToPolar(dx, dy)
    contrast = cv2.GaussianBlur(strength, (0, 0), _CONTRAST_WINDOW * unit)
    strength /= contrast + np.float32(strength.mean() + 1e-3)
    scales = unit * (1 + np.sqrt(area))
    integral = _integrate(strength, angle)
    cells = np.sqrt(_pool(integral, x * grey.shape[1], y * grey.shape[0], scales, _CELLS))
    return cells / np.maximum(np.linalg.norm(cells, axis=1, keepdims=True), 1e-6)


@compiled
def _integrate(strength: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """Return the summed-area table of each unsigned orientation's strength."""
    height, width = strength.shape
    integral = np.zeros((height + 1, width + 1, _N_BINS))
    for y in range(height):
        line = np.zeros(_N_BINS)
        for x in range(width):
            position = angle[y, x] * (_N_BINS / np.pi)
            lower = int(position)
            line[lower % _N_BINS] += strength[y, x] * (lower + 1 - position)
            line[(lower + 1) % _N_BINS] += strength[y, x] * (position - lower)
            for k in range(_N_BINS):
                integral[y + 1, x + 1, k] = integral[y, x + 1, k] + line[k]
    return integral


@compiled
def _pool(
    integral: np.ndarray, xs: np.ndarray, ys: np.ndarray, scales: np.ndarray, cells: np.ndarray
) -> np.ndarray:
    """Return each cell's mean strengths, counting what lies outside the image as zero."""
    height, width = integral.shape[0] - 1, integral.shape[1] - 1
    pooled = np.empty((len(xs), len(cells) * _N_BINS))
    for i in range(len(xs)):
        for cell in range(len(cells)):
            x, y = xs[i] + scales[i] * cells[cell, 0], ys[i] + scales[i] * cells[cell, 1]
            half = scales[i] * cells[cell, 2]
            left, right = min(max(round(x - half), 0), width), min(max(round(x + half), 0), width)
            top, end = min(max(round(y - half), 0), height), min(max(round(y + half), 0), height)
            for k in range(_N_BINS):
                total = integral[end, right, k] - integral[end, left, k]
                total -= integral[top, right, k] - integral[top, left, k]
                pooled[i, cell * _N_BINS + k] = max(total, 0.0) / (4 * half * half)
    return pooled
