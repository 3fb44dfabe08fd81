"""From masks to ranked, evenly sampled boundary curves."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from sksegrec.core.jit import compiled
from sksegrec.core.ragged import offsets_of

_COVER_RADIUS = 3


class Curve(NamedTuple):
    """A stretch of one segment's boundary; coordinates are (x, y) in working pixels."""

    pixels: np.ndarray
    outline: np.ndarray
    closed: bool
    salience: float
    source: int


def trace_curves(
    masks: Iterable[tuple[int, np.ndarray]],
    boundary_levels: np.ndarray,
    *,
    max_curves: int,
    min_length: float,
    max_overlap: float,
) -> list[Curve]:
    """Trace the segments and holes of (source, mask) pairs, and keep the most salient curves.

    Boundaries are cut where they meet the image's border. Salience is the mean boundary
    probability times the root of the length. A curve that better ones cover by more than
    ``max_overlap`` is dropped.
    """
    contours = [
        (source, contour)
        for source, mask in masks
        for contour in cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
        if len(contour) >= min_length
    ]
    if not contours:
        return []
    pixels = np.concatenate([contour for _, contour in contours]).reshape(-1, 2)
    offsets = offsets_of([len(contour) for _, contour in contours])
    pieces, salience = _cut_at_border(pixels, offsets, boundary_levels, float(min_length))
    order = np.argsort(-salience, kind="stable")
    kept = _uncovered(pixels, pieces[order], *boundary_levels.shape, max_curves, float(max_overlap))
    curves = []
    for piece in order[kept]:
        contour, start, stop = pieces[piece]
        outline = pixels[offsets[contour] : offsets[contour + 1]]
        closed = bool(stop - start == len(outline))
        curves.append(
            Curve(pixels[start:stop], outline, closed, salience[piece], contours[contour][0])
        )
    return curves


def central_ellipse(shape: tuple[int, ...]) -> Curve:
    """Return the curve that stands in for an image with no boundary."""
    height, width = shape[:2]
    axes = (max(width // 4, 1), max(height // 4, 1))
    pixels = np.array(cv2.ellipse2Poly((width // 2, height // 2), axes, 0, 0, 360, 1), np.int32)
    return Curve(pixels, pixels, closed=True, salience=0.0, source=0)


@compiled
def _cut_at_border(
    pixels: np.ndarray, offsets: np.ndarray, levels: np.ndarray, min_length: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return (contour, start, stop) and salience of each run off the border.

    Contours that touch the border are rolled in place to start on it, so no run wraps round.
    """
    height, width = levels.shape
    pieces = np.empty((len(pixels), 3), np.int64)
    salience = np.empty(len(pixels))
    count = 0
    for contour in range(len(offsets) - 1):
        first, length = offsets[contour], offsets[contour + 1] - offsets[contour]
        original = pixels[first : first + length].copy()
        shift = 0
        while shift < length and _is_inside(original[shift], height, width):
            shift += 1
        start, strength = first, 0.0
        for i in range(first, first + length + 1):
            if i < first + length:
                x, y = original[(i - first + shift) % length]
                pixels[i, 0], pixels[i, 1] = x, y
                if _is_inside(pixels[i], height, width):
                    strength += levels[y, x] / 255
                    continue
            if i - start >= max(min_length, 2):
                pieces[count, 0], pieces[count, 1], pieces[count, 2] = contour, start, i
                salience[count] = strength / np.sqrt(i - start)
                count += 1
            start, strength = i + 1, 0.0
    return pieces[:count], salience[:count]


@compiled
def _is_inside(pixel: np.ndarray, height: int, width: int) -> bool:
    return 0 < pixel[0] < width - 1 and 0 < pixel[1] < height - 1


@compiled
def _uncovered(
    pixels: np.ndarray, pieces: np.ndarray, height: int, width: int, limit: int, max_overlap: float
) -> np.ndarray:
    side = 2 * _COVER_RADIUS + 1
    covered = np.zeros((height + side, width + side), np.uint8)
    kept = np.empty(len(pieces), np.int64)
    count = 0
    for piece in range(len(pieces)):
        _, start, stop = pieces[piece]
        hits = 0
        for i in range(start, stop):
            hits += covered[pixels[i, 1] + _COVER_RADIUS, pixels[i, 0] + _COVER_RADIUS]
        if count < limit and hits <= max_overlap * (stop - start):
            kept[count] = piece
            count += 1
            for i in range(start, stop):
                x, y = pixels[i]
                covered[y : y + side, x : x + side] = 1
    return kept[:count]


def sample_curve(curve: Curve, shape: tuple[int, ...], spacing: float, limit: int) -> np.ndarray:
    """Return at most ``limit`` evenly spaced (x, y) points, running clockwise.

    The two sides of one boundary are traced in opposite directions, and alignment cares about
    direction, so an open curve runs clockwise about the image's centre. A closed curve starts at
    its lowest point.
    """
    centre_x, centre_y = (shape[1] - 1) / 2, (shape[0] - 1) / 2
    return _sample(curve.pixels, curve.closed, centre_x, centre_y, float(spacing), limit)


@compiled
def _sample(
    pixels: np.ndarray, closed: bool, centre_x: float, centre_y: float, spacing: float, limit: int
) -> np.ndarray:
    n = len(pixels)
    n_steps = n if closed else n - 1
    swept, length, lowest = 0.0, 0.0, 0
    for i in range(n_steps):
        (x, y), (next_x, next_y) = pixels[i], pixels[(i + 1) % n]
        swept += (x - centre_x) * (next_y - y) - (y - centre_y) * (next_x - x)
        length += np.sqrt((next_x - x) ** 2 + (next_y - y) ** 2)
        if y > pixels[lowest, 1]:
            lowest = i
    step = 1 if swept >= 0 else -1
    at = lowest if closed else (0 if step == 1 else n - 1)
    points = np.empty((min(max(round(length / spacing), 1), limit), 2), np.float32)
    travelled = 0.0
    for point in range(len(points)):
        while travelled < (point + 0.5) * length / len(points) - 0.5:
            following = (at + step) % n
            dx, dy = pixels[following, 0] - pixels[at, 0], pixels[following, 1] - pixels[at, 1]
            travelled += np.sqrt(dx * dx + dy * dy)
            at = following
        points[point, 0], points[point, 1] = pixels[at, 0], pixels[at, 1]
    return points
