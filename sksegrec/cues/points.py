"""Cues that describe many points of an image, and pool them round learned centres."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from sksegrec.core.base import Constraints, Seed, draw_seed, integer_from, real_from
from sksegrec.core.jit import vectorised
from sksegrec.cues.base import Cue
from sksegrec.image.evidence import Places
from sksegrec.image.picture import View
from sksegrec.kernel_methods.codebook import POINTS_A_CENTRE, fit_centres, point_shares, pool_points
from sksegrec.kernel_methods.whitening import Projection

_POSITION_FREQUENCY = 4.0
_PROJECTION_SAMPLE = 5000

POINT_CONSTRAINTS: Constraints = {
    "focus": [real_from(0)],
    "n_points": [integer_from(1, 20_000)],
    "n_centres": [integer_from(1, 4096)],
    "n_components": [integer_from(1, 512)],
    "size": [integer_from(32, 1024)],
    "channel": [integer_from(0), None],
    "random_state": ["random_state"],
}


class Sites(NamedTuple):
    """Complex points in an image of some shape, and how far their descriptors reach.

    ``spread`` is a fraction of the image's size.
    """

    pixels: np.ndarray
    shape: tuple[int, ...]
    spread: float


class Points(NamedTuple):
    """An image's described points, which lie at one scale's ``sites`` after another's.

    ``positions`` are offsets from the object's centre, in each point's frame.
    """

    descriptors: np.ndarray
    weights: np.ndarray
    positions: np.ndarray
    sites: list[Sites]


class Pooling(NamedTuple):
    """How a kind of descriptor is compared.

    ``mirror`` is the order of its columns in a mirror image, if those are to count as the same.
    With ``softness``, faint descriptors stay shorter than unit length.
    """

    mirror: np.ndarray | None
    position_weight: float
    whitening: float
    sharpness: float
    softness: float = 0.0


@dataclass(frozen=True, eq=False)
class Embedding:
    """The map from descriptors and positions to short vectors of at most unit length.

    A mirror negates the ``odd`` components. Making the first of them positive undoes it.
    """

    matrix: np.ndarray
    offset: np.ndarray
    odd: np.ndarray
    floor: float
    position_weight: float

    def apply(self, descriptors: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Return one vector a point."""
        numbers = self.matrix, self.offset, self.odd, self.floor, self.position_weight
        return _embed(descriptors, positions, *numbers)


@vectorised
def _embed(
    descriptors: np.ndarray,
    positions: np.ndarray,
    matrix: np.ndarray,
    offset: np.ndarray,
    odd: np.ndarray,
    floor: float,
    position_weight: float,
) -> np.ndarray:
    projected, n_axes = np.dot(descriptors, matrix), 2 * (position_weight > 0)
    n_points, width = projected.shape
    out = np.empty((n_points, width + 2 * n_axes), np.float32)
    first_odd, wave = 0, np.sqrt(position_weight / 2)
    while first_odd < width - 1 and not odd[first_odd]:
        first_odd += 1
    for point in range(n_points):
        row, result, square = projected[point], out[point], np.float32(floor**2 + 1e-12)
        for k in range(width):
            row[k] += offset[k]
            square += row[k] * row[k]
        scale = np.float32(np.sqrt((1 - position_weight) / square))
        odd_scale = -scale if row[first_odd] < 0 else scale
        for k in range(width):
            result[k] = row[k] * (odd_scale if odd[k] else scale)
        for axis in range(n_axes):
            phase = positions[point, axis] * np.float32(_POSITION_FREQUENCY)
            result[width + axis] = wave * np.cos(phase)
            result[width + n_axes + axis] = wave * np.sin(phase)
    return out


class PointCue(Cue[Points]):
    """A cue whose features are the residuals of its points round centres from k-means."""

    _parameter_constraints: ClassVar[Constraints] = POINT_CONSTRAINTS
    n_centres: int
    n_components: int
    random_state: Seed

    def _pooling(self) -> Pooling:
        raise NotImplementedError

    def _learn(self, measurements: list[Points]) -> None:
        seed, pooling = draw_seed(self.random_state), self._pooling()
        rng, wanted = np.random.default_rng(seed), max(POINTS_A_CENTRE * self.n_centres, 4000)
        drawn = [_draw(points, -(-wanted // len(measurements)), rng) for points in measurements]
        descriptors, positions = (np.concatenate(part) for part in zip(*drawn, strict=True))
        sample = descriptors[:: -(-len(descriptors) // _PROJECTION_SAMPLE)]
        self.embedding_ = _fit_embedding(sample, pooling, self.n_components)
        vectors = self.embedding_.apply(descriptors, positions)
        self.centres_ = fit_centres(vectors, self.n_centres, seed)
        self.sharpness_ = pooling.sharpness

    def _encode(self, points: Points) -> np.ndarray:
        vectors = self.embedding_.apply(points.descriptors, points.positions)
        return pool_points(vectors, points.weights, self.centres_, self.sharpness_)

    def locate(self, view: View, direction: np.ndarray, offset: float) -> list[Places]:
        """Divide ``describe(view) @ direction + offset`` among the points."""
        points = self.measure(view)
        vectors = self.embedding_.apply(points.descriptors, points.positions)
        amounts = point_shares(vectors, points.weights, self.centres_, direction, self.sharpness_)
        weights = points.weights.astype(np.float64) + 1e-12
        amounts = amounts + offset * weights / weights.sum()
        cuts = np.cumsum([len(each.pixels) for each in points.sites])[:-1]
        return list(map(_places, points.sites, np.split(amounts, cuts), strict=True))


def _places(sites: Sites, amounts: np.ndarray) -> Places:
    pixels = np.column_stack([sites.pixels.real, sites.pixels.imag])
    return Places((pixels + 0.5) / sites.shape[1::-1], amounts, sites.spread)


def _draw(points: Points, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return some descriptors and their positions; heavy points are likelier."""
    waits = rng.exponential(size=len(points.weights)) / np.sqrt(points.weights + 1e-12)
    rows = np.argsort(waits)[:count]
    return points.descriptors[rows], points.positions[rows]


def _fit_embedding(sample: np.ndarray, pooling: Pooling, n_components: int) -> Embedding:
    columns = np.arange(sample.shape[1])
    orders = [columns] if pooling.mirror is None else [columns, pooling.mirror]
    fitted = Projection.fit(sample, slice(0, len(columns)), orders, n_components, pooling.whitening)
    matrix, offset = fitted.matrix, fitted.offset.astype(np.float32)
    odd = (matrix[orders[-1]] * matrix).sum(axis=0) < 0
    floor = pooling.softness * np.linalg.norm(sample @ matrix + offset, axis=1).mean()
    return Embedding(matrix, offset, odd, float(floor), float(pooling.position_weight))
