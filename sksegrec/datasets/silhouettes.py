"""The shapes that synthetic scenes are made of.

A silhouette is a list of polygons, whose union is the shape, in coordinates of about -1 to 1 with
y pointing down. Each call draws new proportions.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.random import Generator

type Silhouette = list[np.ndarray]


def _arc(
    x: float, y: float, rx: float, ry: float, start: float = 0, end: float = 360
) -> np.ndarray:
    angles = np.radians(np.linspace(start, end, 25))
    return np.column_stack([x + rx * np.cos(angles), y + ry * np.sin(angles)])


def _polygon(*points: tuple[float, float]) -> np.ndarray:
    """Subdivide the sides, so that they bend when the shape is warped."""
    corners = np.array(points, dtype=float)
    sides = np.roll(corners, -1, axis=0) - corners
    return (corners[:, None] + sides[:, None] * np.arange(4)[:, None] / 4).reshape(-1, 2)


def _box(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    return _polygon((left, top), (right, top), (right, bottom), (left, bottom))


def _band(x: float, y: float, r: float, width: float, start: float, end: float) -> np.ndarray:
    return np.vstack([_arc(x, y, r, r, start, end), _arc(x, y, r - width, r - width, end, start)])


def _radial(radii: np.ndarray, start: float = -np.pi / 2) -> np.ndarray:
    angles = start + np.linspace(0, 2 * np.pi, len(radii), endpoint=False)
    return radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])


def _symmetric(*half: np.ndarray) -> Silhouette:
    return [*half, *(part * (-1, 1) for part in half)]


def _fish(rng: Generator) -> Silhouette:
    depth, tail, fin = rng.uniform((0.3, 0.35, 0.2), (0.5, 0.55, 0.38))
    return [
        _arc(-0.25, 0, 0.75, depth),
        _polygon((0.3, 0), (1, -tail), (0.85, 0), (1, tail)),
        _polygon((-0.55, -0.8 * depth), (0.05, -depth - fin), (0.1, -0.5 * depth)),
        _polygon((-0.3, 0.8 * depth), (0.05, depth + 0.6 * fin), (0.05, 0.5 * depth)),
    ]


def _star(rng: Generator) -> Silhouette:
    radii = np.tile([1, rng.uniform(0.36, 0.52)], 5) * rng.uniform(0.88, 1.12, 10)
    return [_polygon(*_radial(radii))]


def _mug(rng: Generator) -> Silhouette:
    height, taper, handle = rng.uniform((0.6, 0, 0.45), (0.85, 0.15, 0.58))
    return [
        _polygon((-0.8, -height), (0.35, -height), (0.35 - taper, height), (-0.8 + taper, height)),
        _arc(-0.225, -height, 0.575, 0.1),
        _arc(-0.225, height, 0.575 - taper, 0.12),
        _band(0.38, 0, handle, 0.2, -115, 115),
    ]


def _mushroom(rng: Generator) -> Silhouette:
    cap, stem, length = rng.uniform((0.6, 0.17, 0.7), (0.9, 0.28, 0.95))
    return [
        _arc(0, -0.05, 0.95, cap, 180, 360),
        _arc(0, -0.05, 0.95, 0.13),
        _polygon((-stem, -0.1), (stem, -0.1), (1.4 * stem, length), (-1.4 * stem, length)),
        _arc(0, length, 1.4 * stem, 0.13),
    ]


def _butterfly(rng: Generator) -> Silhouette:
    fore, hind, sweep = rng.uniform((0.36, 0.26, 0.2), (0.46, 0.36, 0.5))
    forewing, hindwing = _arc(0.55, -0.18, 0.48, fore), _arc(0.4, 0.33, 0.33, hind)
    forewing[:, 1] -= sweep * forewing[:, 0]
    hindwing[:, 1] += sweep * hindwing[:, 0]
    return [_arc(0, 0, 0.14, 0.58), *_symmetric(forewing, hindwing)]


def _house(rng: Generator) -> Silhouette:
    wall, roof, chimney = rng.uniform((0.55, 0.7, 0.3), (0.75, 1, 0.45))
    return [
        _box(-wall, -0.15, wall, 0.85),
        _polygon((-1, -0.05), (0, -roof), (1, -0.05)),
        _box(chimney, -0.9 * roof, chimney + 0.25, -0.1),
    ]


def _key(rng: Generator) -> Silhouette:
    bow, shaft, tooth = rng.uniform((0.42, 0.1, 0.35), (0.55, 0.14, 0.5))
    return [
        _band(-0.6, 0, bow, 0.26, 0, 360),
        _box(-0.8 + bow, -shaft, 1, shaft),
        _box(0.4, 0, 0.6, 0.85 * tooth),
        _box(0.78, 0, 1, tooth),
    ]


def _fir(rng: Generator) -> Silhouette:
    width, trunk = rng.uniform((0.65, 0.11), (0.9, 0.18))
    levels = np.linspace(-0.7, 0.7, rng.integers(4, 6))
    spans = np.linspace(0.5 * width, width, len(levels) - 1)
    tiers = [
        _polygon((0, top - 0.35), (span, bottom), (-span, bottom))
        for span, (top, bottom) in zip(spans, pairwise(levels), strict=True)
    ]
    return [*tiers, _box(-trunk, 0.5, trunk, 1.05)]


def _plane(rng: Generator) -> Silhouette:
    body, sweep, tail = rng.uniform((0.14, 0.05, 0.35), (0.2, 0.35, 0.5))
    wing = _polygon((0, -0.5), (1, sweep - 0.05), (1, sweep + 0.15), (0, 0.1))
    fin = _polygon((0, 0.5), (tail, 0.85), (tail, 1.02), (0, 0.92))
    return [_arc(0, -0.02, body, 1), *_symmetric(wing, fin)]


def _duck(rng: Generator) -> Silhouette:
    depth, neck, head = rng.uniform((0.38, 0.45, 0.25), (0.5, 0.7, 0.33))
    return [
        _arc(0.15, 0.35, 0.75, depth),
        _polygon((0.4, 0.1), (1.1, -0.2), (0.85, 0.5)),
        _polygon((-0.55, -neck), (-0.25, -neck), (-0.15, 0.2), (-0.58, 0.3)),
        _arc(-0.42, -neck, head, head),
        _polygon((-0.55, -neck - 0.13), (-1.05, -neck + 0.1), (-0.55, -neck + 0.18)),
    ]


def _anchor(rng: Generator) -> Silhouette:
    width, stock, reach = rng.uniform((0.18, 0.35, 0.75), (0.25, 0.55, 0.9))
    level = 1 - 0.85 * reach
    fluke = _polygon(
        (reach + 0.12, level + 0.15), (reach, level - 0.3), (reach - 0.42, level + 0.15)
    )
    return [
        _band(0, -0.8, 0.28, 0.16, 0, 360),
        _box(-width / 2, -0.65, width / 2, 0.9),
        _box(-stock, -0.42, stock, -0.42 + width),
        _band(0, 1 - reach, reach, width, 10, 170),
        *_symmetric(fluke),
    ]


def _bottle(rng: Generator) -> Silhouette:
    body, neck, shoulder = rng.uniform((0.34, 0.11, -0.15), (0.48, 0.16, 0.1))
    return [
        _box(-body, shoulder, body, 0.95),
        _arc(0, 0.95, body, 0.08),
        _arc(0, shoulder, body, 0.38),
        _box(-neck, -1, neck, 0),
        _box(-neck - 0.05, -1.02, neck + 0.05, -0.86),
    ]


def distractor(rng: Generator) -> Silhouette:
    """Return a blob or a convex polygon: a shape that belongs to no class."""
    if rng.random() < 0.4:
        return [_polygon(*_radial(rng.uniform(0.75, 1, rng.integers(3, 7)), rng.uniform(0, 7)))]
    waves = np.linspace(0, 2 * np.pi, 48, endpoint=False)[:, None] * (1, 2, 3)
    return [_radial(1 + np.cos(waves + rng.uniform(0, 7, 3)) @ rng.uniform(0, 0.2, 3))]


SILHOUETTES: dict[str, Callable[[Generator], Silhouette]] = {
    "fish": _fish,
    "star": _star,
    "mug": _mug,
    "mushroom": _mushroom,
    "butterfly": _butterfly,
    "house": _house,
    "key": _key,
    "fir": _fir,
    "plane": _plane,
    "duck": _duck,
    "anchor": _anchor,
    "bottle": _bottle,
}
