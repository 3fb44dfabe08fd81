"""What one image says about where its object is, before anything is learned.

Background tends to reach the image's border, in place and in colour. The cues work on a
half-resolution copy. The barrier is that of Zhang et al., "Minimum Barrier Salient Object Detection
at 80 FPS", 2015.
"""

from functools import cache
from math import prod
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from sksegrec.core.jit import compiled, vectorised
from sksegrec.core.lanes import if_greater, larger, load4, store4
from sksegrec.image.feature_maps import halved

_BIN_WIDTHS = (24, 10, 10)
_BIN_COUNTS = (11, 26, 26)
_BORDER = 4
_TYPICAL_SPREAD = 0.21
_BARRIER_WEIGHT, _COLOUR_WEIGHT, _OFFSET = 2.2, 0.7, -2.4


class Scene(NamedTuple):
    """A half-resolution Lab image, its colour bins and unlearned object log-odds."""

    lab: np.ndarray
    bins: np.ndarray
    log_odds: np.ndarray


def read_scene(image: np.ndarray) -> Scene:
    """Return the `scene_of` an RGB image at half its resolution."""
    return scene_of(cv2.cvtColor(halved(image), cv2.COLOR_RGB2Lab))


def scene_of(lab: np.ndarray) -> Scene:
    """Score each pixel by its barrier to the border, and by its colour's rarity there."""
    bins = _colour_bins(lab)
    rarity = colour_log_ratio(bins, np.ones(bins.shape, np.float32), border_of(bins.shape))
    return Scene(lab, bins, _log_odds(minimum_barrier(lab), rarity))


@vectorised
def _log_odds(barrier: np.ndarray, rarity: np.ndarray) -> np.ndarray:
    out, square = np.empty_like(barrier), 0.0
    barriers, rarities, results = barrier.ravel(), rarity.ravel(), out.ravel()
    for i in range(len(barriers)):
        square += barriers[i] * barriers[i]
    scale = np.float32(_BARRIER_WEIGHT / np.sqrt(np.sqrt(square / len(barriers)) + 1e-6))
    for i in range(len(barriers)):
        results[i] = scale * np.sqrt(barriers[i]) + _COLOUR_WEIGHT * rarities[i] + _OFFSET
    return out


def border_of(shape: tuple[int, ...]) -> np.ndarray:
    """Return 1 in the band along a half-resolution picture's border, and 0 inside it."""
    border = np.ones(shape, np.float32)
    border[_BORDER:-_BORDER, _BORDER:-_BORDER] = 0
    return border


def colour_log_ratio(bins: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return how much likelier each pixel's colour is under one pixel weighting than another."""
    densities = [colour_density(bins, each, _BIN_COUNTS, 0.5) + 3e-4 for each in (first, second)]
    return np.log(densities[0] / densities[1]).take(bins)


def colour_density(
    bins: np.ndarray, weights: np.ndarray, shape: tuple[int, int, int], sigma: float
) -> np.ndarray:
    """Return the flat, smoothed histogram of weighted pixels in a grid of colours; it sums to 1."""
    flat_weights = np.ascontiguousarray(weights, np.float32).ravel()
    return smooth_colours(_histogram(bins.ravel(), flat_weights, prod(shape)), shape, sigma)


@vectorised
def _histogram(bins: np.ndarray, weights: np.ndarray, n_bins: int) -> np.ndarray:
    # Neighbours mostly share a bin. Counted apart, they need not wait for each other.
    counts, out, whole = np.zeros((4, n_bins), np.float32), np.empty(n_bins, np.float32), 1e-9
    for i in range(len(bins)):
        counts[i % 4, np.uint64(bins[i])] += weights[i]
    for k in range(n_bins):
        out[k] = counts[0, k] + counts[1, k] + counts[2, k] + counts[3, k]
        whole += out[k]
    for k in range(n_bins):
        out[k] *= np.float32(1 / whole)
    return out


def smooth_colours(counts: np.ndarray, shape: tuple[int, int, int], sigma: float) -> np.ndarray:
    """Spread each bin of a flat colour histogram over its neighbours."""
    first, second, third = (_smoothing_matrix(size, sigma) for size in shape)
    return (first @ (second @ counts.reshape(shape) @ third).reshape(shape[0], -1)).ravel()


@cache
def _smoothing_matrix(size: int, sigma: float) -> np.ndarray:
    return gaussian_filter1d(np.eye(size, dtype=np.float32), sigma, radius=1)


@compiled
def _colour_bins(lab: np.ndarray) -> np.ndarray:
    bins = np.empty(lab.shape[:2], np.int64)
    for y in range(len(lab)):
        for x in range(lab.shape[1]):
            lightness, a = lab[y, x, 0] // _BIN_WIDTHS[0], lab[y, x, 1] // _BIN_WIDTHS[1]
            row = lightness * _BIN_COUNTS[1] + a
            bins[y, x] = row * _BIN_COUNTS[2] + lab[y, x, 2] // _BIN_WIDTHS[2]
    return bins


def objectness_at(object_map: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return a half-resolution map's highest value near each point, which may lie on its edge."""
    nearby = cv2.dilate(object_map.astype(np.float32), np.ones((5, 5), np.uint8))
    columns, rows = (points // 2).astype(int).T
    return nearby[rows, columns]


def emphasis_map(object_map: np.ndarray, background_weight: float) -> np.ndarray:
    """Return a weight for each pixel's edges: 1 on the object and its rim, less away from it."""
    nearby = cv2.dilate(object_map.astype(np.float32), np.ones((3, 3), np.uint8)) + 1e-6
    return background_weight + (1 - background_weight) * (nearby / nearby.max()) ** 2


def centre_and_extent(object_map: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the object's (x, y) centre, and the size of a picture that it would fill."""
    weights = object_map.astype(np.float64) ** 2 + 1e-12
    centre, extent = np.empty(2), np.empty(2)
    for axis in range(2):
        profile = weights.sum(axis=axis) / weights.sum()
        coordinates = 2 * np.arange(len(profile)) + 0.5
        centre[axis] = profile @ coordinates
        extent[axis] = np.sqrt(profile @ (coordinates - centre[axis]) ** 2) / _TYPICAL_SPREAD
    return centre, extent


@compiled
def minimum_barrier(image: np.ndarray) -> np.ndarray:
    """Approximate, in raster scans, the least range of values on a path to the border.

    The result is the sum over the image's channels, of which there may be four.
    """
    height, width, channels = image.shape
    # A pixel's value, and its best path's highest, lowest and barrier, in four lanes each.
    state = np.zeros((height, width, 4, 4), np.float32)
    for y in range(height):
        for x in range(width):
            for channel in range(channels):
                state[y, x, 0, channel] = image[y, x, channel]
            at, is_inside = 16 * (y * width + x), 0 < y < height - 1 and 0 < x < width - 1
            store4(state, at + 4, load4(state, at))
            store4(state, at + 8, load4(state, at))
            store4(state, at + 12, np.inf if is_inside else 0)
    for step in (1, -1, 1, -1):
        for row in range(1, height - 1):
            y, x = (row, 0) if step == 1 else (height - 1 - row, width - 1)
            at = 16 * (y * width + x)
            highest, lowest = load4(state, at + 4), load4(state, at + 8)
            for _ in range(width - 2):
                at += 16 * step
                above = at - 16 * step * width
                paths = (load4(state, above + 4), load4(state, above + 8)), (highest, lowest)
                value, highest = load4(state, at), load4(state, at + 4)
                lowest, barrier = load4(state, at + 8), load4(state, at + 12)
                for high, low in paths:
                    high, low = larger(high, value), if_greater(value, low, low, value)
                    highest = if_greater(barrier, high - low, high, highest)
                    lowest = if_greater(barrier, high - low, low, lowest)
                    barrier = if_greater(barrier, high - low, high - low, barrier)
                store4(state, at + 4, highest)
                store4(state, at + 8, lowest)
                store4(state, at + 12, barrier)
    summed = np.zeros((height, width), np.float32)
    for y in range(height):
        for x in range(width):
            for channel in range(channels):
                summed[y, x] += state[y, x, 3, channel]
    return summed
