"""An order-free summary of an image's boundary points: their residuals round learned centres.

Alignment rewards long runs that match. Pooling adds the evidence of every point, at a small
part of the cost.
"""

from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import sparse

from sksegrec.alignment.encoding import Encoder
from sksegrec.alignment.projection import Projection, unit_rows
from sksegrec.boundaries.bag import StringBag
from sksegrec.boundaries.descriptors import family_columns, tilt_matrix
from sksegrec.core.jit import compiled, vectorised
from sksegrec.core.parallel import count_workers, map_items

_SHARPNESS = 25.0
_SMALLEST_SHARE = 1e-3
_CELL_POWER = 0.25
# Residuals alone lose which centres an image uses, and where one class fills a centre they cancel.
_CENTRE_SHARE = 0.25
_KMEANS_STEPS = 6
_POINTS_A_CENTRE = 30
_SAMPLED_IMAGES = 250
_MAX_PRODUCT_PARTS = 4  # Each holds a whole matrix.


@dataclass(frozen=True, eq=False)
class Codebook:
    """One family of cues: its projection at each tilt, and the centres in their common space."""

    projections: list[Projection]
    centres: np.ndarray


def fit_codebooks(
    bags: list[StringBag], encoder: Encoder, settings: Any, seed: int
) -> list[Codebook]:
    """Learn the codebooks that an `AlignmentKernel`'s parameters describe."""
    if encoder.paper or settings.pooling_weight == 0:
        return []
    angles = np.radians([-settings.tilt, settings.tilt] if settings.tilt else [0])
    tilts = [tilt_matrix(encoder.cues, encoder.cue_widths, angle) for angle in angles]
    bags = bags[:: -(-len(bags) // _SAMPLED_IMAGES)]
    sizes = settings.n_components, settings.n_centres
    fit = partial(_fit_codebook, bags, encoder, tilts, *sizes, seed)
    families = family_columns(encoder.cues, encoder.cue_widths)
    return list(map_items(fit, families, n_jobs=settings.n_jobs))


def _fit_codebook(
    bags: list[StringBag],
    encoder: Encoder,
    tilts: list[np.ndarray],
    n_components: int,
    n_centres: int,
    seed: int,
    columns: slice,
) -> Codebook:
    upright = encoder.fit_projection(encoder.sample(bags), columns, n_components)
    projections = [upright.after(tilt) for tilt in tilts]
    if np.array_equal(projections[0].matrix, projections[-1].matrix):
        projections = projections[:1]  # A map that is read at the point has no direction.
    n_points = len(projections) * sum(len(bag.points) for bag in bags)
    rows, poses = slice(0, None, max(n_points // (_POINTS_A_CENTRE * n_centres), 1)), encoder.poses
    points = [
        encoder.project(projections, bag, poses[i % len(poses)], rows) for i, bag in enumerate(bags)
    ]
    return Codebook(projections, fit_centres(np.concatenate(points), n_centres, seed))


def pool_bag(encoder: Encoder, codebooks: list[Codebook], bag: StringBag) -> np.ndarray:
    """Return one int8 vector of all points, in every pose and tilt; codebooks weigh the same."""
    parts = [np.zeros(0, np.float32)]
    for book in codebooks:
        points = np.vstack([encoder.project(book.projections, bag, pose) for pose in encoder.poses])
        weights = np.resize(encoder.point_weights(bag), len(points))
        parts.append(unit_rows(pool_points(points, weights, book.centres)[None])[0])
    return to_bytes(np.concatenate(parts))


def to_bytes(vector: np.ndarray) -> np.ndarray:
    """Return a vector's direction as int8."""
    return np.rint(vector * (127 / np.abs(vector).max(initial=1e-20))).astype(np.int8)


def fit_centres(points: np.ndarray, n_centres: int, seed: int) -> np.ndarray:
    """Cluster unit vectors by spherical k-means."""
    sample = np.random.default_rng(seed).permutation(points)[: _POINTS_A_CENTRE * n_centres]
    # A centre that sits on one training point would leave that point no residual.
    centres = sample[: max(1, min(n_centres, len(sample) // 8))]
    for _ in range(_KMEANS_STEPS):
        nearest = np.concatenate(
            [(block @ centres.T).argmax(axis=1) for block in np.array_split(sample, 16)]
        )
        members = sparse.csr_array(
            (np.ones(len(sample), np.float32), (nearest, np.arange(len(sample)))),
            shape=(len(centres), len(sample)),
        )
        centres = unit_rows(members @ sample + np.float32(1e-3) * centres)
    return centres


def pool_points(points: np.ndarray, weights: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return the softly assigned residuals of weighted unit vectors, as one vector."""
    cosines = points @ centres.T
    sums, along = _assign(points, weights, cosines, cosines.max(axis=1))
    sums -= np.float32(1 - _CENTRE_SHARE) * along[:, None] * centres
    # Nearly one vote a centre, however many points fall on it.
    squares = np.einsum("ij,ij->i", sums, sums) + np.float32(1e-12)
    return (sums * squares[:, None] ** np.float32((_CELL_POWER - 1) / 2)).ravel()


@vectorised
def _assign(
    points: np.ndarray, weights: np.ndarray, cosines: np.ndarray, best: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each centre, the weighted sums of its points and of their cosines with it."""
    n_centres, dimensions = cosines.shape[1], points.shape[1]
    sums, along = np.zeros((n_centres, dimensions), np.float32), np.zeros(n_centres, np.float32)
    near, shares = np.empty(n_centres, np.uint32), np.empty(n_centres, np.float32)
    for point in range(len(points)):
        row = cosines[point]
        cutoff = best[point] + np.float32(np.log(_SMALLEST_SHARE) / _SHARPNESS)
        count, total = np.uint64(0), np.float32(0)
        for centre in range(np.uint64(n_centres)):  # No branch: it could not be predicted.
            near[count] = centre
            count += np.uint64(row[centre] > cutoff)
        for i in range(count):
            # Less the cutoff's share, so that a centre fades in and does not jump.
            shares[i] = np.exp(np.float32(_SHARPNESS) * (row[near[i]] - cutoff)) - np.float32(1)
            total += shares[i]
        for i in range(count):
            centre, share = near[i], weights[point] * shares[i] / total
            along[centre] += share * row[centre]
            for k in range(dimensions):
                sums[centre, k] += share * points[point, k]
    return sums, along


def all_inner_products(first: np.ndarray, second: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Return ``first @ second.T`` for int8 vectors, exactly, at the speed of float32."""
    n_parts = min(count_workers(n_jobs), _MAX_PRODUCT_PARTS)
    sides = (first,) if second is first else (first, second)
    parts = zip(*(np.array_split(side, n_parts, axis=1) for side in sides), strict=True)
    return reduce(np.add, map_items(_product_in_chunks, list(parts), n_jobs=n_jobs))


def _product_in_chunks(sides: tuple[np.ndarray, ...]) -> np.ndarray:
    chunk = 1024  # 127 * 127 * chunk is still a whole number in float32.
    out = np.zeros((len(sides[0]), len(sides[-1])))
    for start in range(0, sides[0].shape[1], chunk):
        blocks = [side[:, start : start + chunk].astype(np.float32) for side in sides]
        out += blocks[0] @ blocks[-1].T  # BLAS halves the work if they are one array.
    return out


@compiled
def inner_products(references: np.ndarray, query: np.ndarray) -> np.ndarray:
    """Return ``references @ query`` for int8 vectors, exactly."""
    chunk = 1 << 16  # 127 * 127 * chunk fits in int32, which vectorises far better than int64.
    out = np.zeros(len(references))
    for row in range(len(references)):
        for start in range(0, len(query), chunk):
            left, right = references[row, start : start + chunk], query[start : start + chunk]
            total = np.int32(0)
            for k in range(len(right)):
                total = np.int32(total + np.int32(left[k]) * np.int32(right[k]))
            out[row] += total
    return out
