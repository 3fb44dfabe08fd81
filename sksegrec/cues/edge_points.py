"""Choose points on an image's edges, and the frames in which they are described."""

from functools import lru_cache

import numpy as np

from sksegrec.core.jit import compiled
from sksegrec.image.feature_maps import ORIENTATIONS, Gradients
from sksegrec.image.rings import Levels, PolarGrid, sample_rings

_TILT = np.radians(16)
_PROBE = PolarGrid((10.0,), n_angles=4, centre=1.0)
_BIN_ANGLES = np.exp(2j * np.pi * np.arange(ORIENTATIONS) / ORIENTATIONS).astype(np.complex64)


def choose_points(
    gradients: Gradients, nearby: np.ndarray, side: int, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the heaviest of the strongest pixels of small cells, and their weights.

    The maps have half the points' resolution. ``nearby`` is a factor on the weights.
    """
    return _heaviest(*_strongest_in_cells(gradients.energy, gradients.gain, nearby, side), count)


@compiled
def _strongest_in_cells(
    energy: np.ndarray, gain: np.ndarray, nearby: np.ndarray, side: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the place and the weight of the strongest pixel in each cell of about ``side``."""
    height, width = energy.shape
    n_rows, n_columns = max(height // side, 1), max(width // side, 1)
    points = np.empty(n_rows * n_columns, np.complex64)
    weights = np.empty(n_rows * n_columns, np.float32)
    for row in range(n_rows):
        top, bottom, right = row * height // n_rows, (row + 1) * height // n_rows, 0
        for column in range(n_columns):
            left, right = right, (column + 1) * width // n_columns
            best, best_y, best_x = np.float32(-1), 0, 0
            for y in range(top, bottom):
                for x in range(left, right):
                    value = energy[np.uint64(y), np.uint64(x)]
                    best_y, best_x = y if value > best else best_y, x if value > best else best_x
                    best = value if value > best else best
            cell, at = row * n_columns + column, (best_y, best_x)
            points[cell] = complex(2 * best_x + 0.5, 2 * best_y + 0.5)
            weights[cell] = np.sqrt(np.sqrt(best) * gain[at]) * nearby[at]
    return points, weights


@compiled
def _heaviest(points: np.ndarray, weights: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Keep at least one point, and at most ``count`` that have weight, in their order."""
    # Positive floats sort as their bits do, so the cut can be found a bit at a time.
    ranks, lightest = weights.view(np.int32), np.int32(0)
    for bit in range(30, -1, -1):
        trial, n_heavier = np.int32(lightest | 1 << bit), np.int32(0)
        for i in range(len(ranks)):
            n_heavier = np.int32(n_heavier + (ranks[i] >= trial))
        lightest = trial if n_heavier >= count else lightest
    kept, room_for_ties = 0, count if lightest else 0
    for i in range(len(ranks)):
        room_for_ties -= ranks[i] > lightest
    for i in range(len(ranks)):
        if ranks[i] > lightest or (ranks[i] == lightest and room_for_ties > 0):
            room_for_ties -= ranks[i] == lightest
            points[kept], weights[kept], kept = points[i], weights[i], kept + 1
    return points[: max(kept, 1)], weights[: max(kept, 1)]


@lru_cache(256)
def leaning_frames(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return angles and frames. Neighbours lean opposite ways, which forgives a leaning object."""
    angles = np.resize(np.array([-_TILT, _TILT], np.float32), count)
    return angles, np.exp(1j * angles)


def edge_frames(
    levels: Levels, points: np.ndarray, offsets: np.ndarray, signed: bool, on_object: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the angles and frames whose y axes point across the points' edges.

    They point uphill if ``signed``, or else along the ``offsets`` from the object's centre, or else
    to the busier side.
    """
    upright = np.ones_like(points)
    probe = sample_rings(*levels, _PROBE.rings + 1, _PROBE.offsets, points, upright, 0.5, 0.5)
    return _along_edges(probe, offsets, signed, on_object)


@compiled
def _along_edges(
    probe: np.ndarray, offsets: np.ndarray, signed: bool, on_object: bool
) -> tuple[np.ndarray, np.ndarray]:
    """``probe`` holds the histograms at each point and on its four sides."""
    angles, frames = np.empty(len(probe), np.float32), np.empty(len(probe), np.complex64)
    for i in range(len(probe)):
        mean = busier = np.complex64(0)
        for k in range(ORIENTATIONS):
            mean += _BIN_ANGLES[k] * probe[i, 0, k]
            busier += np.complex64(
                complex(probe[i, 1, k] - probe[i, 3, k], probe[i, 2, k] - probe[i, 4, k])
            )
        angle = np.arctan2(mean.imag, mean.real) * np.float32(1 if signed else 0.5)
        x, y, outwards = np.cos(angle), np.sin(angle), offsets[i] if on_object else busier
        if not signed and x * outwards.real + y * outwards.imag < 0:
            angle, x, y = angle + np.float32(np.pi), -x, -y
        angles[i], frames[i] = angle - np.pi / 2, complex(y, -x)
    return angles, frames
