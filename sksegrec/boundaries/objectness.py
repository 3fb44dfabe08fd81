"""What one image says about where its object is, before anything is learned.

Background tends to reach the image's border, in place and in colour. The cues work on a
half-resolution copy.
"""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from sksegrec.boundaries.feature_maps import halved
from sksegrec.core.jit import compiled

_BIN_WIDTHS = np.array([24, 10, 10])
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
    """Score each pixel by its barrier to the border, and by its colour's rarity there."""
    lab = cv2.cvtColor(halved(image), cv2.COLOR_RGB2Lab)
    bins = np.ravel_multi_index(tuple(np.moveaxis(lab // _BIN_WIDTHS, 2, 0)), _BIN_COUNTS)
    barrier = np.sum([minimum_barrier(channel) for channel in cv2.split(lab)], axis=0)
    barrier = np.sqrt(barrier / (np.sqrt(np.mean(barrier**2)) + 1e-6))
    border = np.ones(bins.shape)
    border[_BORDER:-_BORDER, _BORDER:-_BORDER] = 0
    rarity = colour_log_ratio(bins, np.ones_like(border), border)
    return Scene(lab, bins, _BARRIER_WEIGHT * barrier + _COLOUR_WEIGHT * rarity + _OFFSET)


def colour_log_ratio(bins: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return how much likelier each pixel's colour is under one pixel weighting than another."""

    def density(weights: np.ndarray) -> np.ndarray:
        counts = np.bincount(bins.ravel(), weights.ravel(), np.prod(_BIN_COUNTS))
        smooth = gaussian_filter(counts.reshape(_BIN_COUNTS), 0.5, radius=1).ravel()
        return smooth[bins] / (counts.sum() + 1e-9) + 3e-4

    return np.log(density(first) / density(second))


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
def minimum_barrier(values: np.ndarray) -> np.ndarray:
    """Approximate, in raster scans, the least range of values on a path to the border."""
    height, width = values.shape
    highest, lowest = values.astype(np.int32), values.astype(np.int32)
    barrier = np.zeros((height, width), np.float32)
    barrier[1:-1, 1:-1] = np.inf
    for step in (1, -1, 1, -1):
        for row in range(1, height - 1):
            for column in range(1, width - 1):
                y, x = (row, column) if step == 1 else (height - 1 - row, width - 1 - column)
                for before in ((y - step, x), (y, x - step)):
                    high = max(highest[before], values[y, x])
                    low = min(lowest[before], values[y, x])
                    if high - low < barrier[y, x]:
                        barrier[y, x], highest[y, x], lowest[y, x] = high - low, high, low
    return barrier
