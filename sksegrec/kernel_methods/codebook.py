"""Centres among unit vectors, and the soft assignment of points to them."""

import numpy as np
from scipy import sparse

from sksegrec.core.jit import vectorised
from sksegrec.kernel_methods.whitening import unit_rows

_SHARPNESS = 25.0
_SMALLEST_SHARE = 1e-3
_CELL_POWER = 0.25
# Residuals alone lose which centres an image uses, and where one class fills a centre they cancel.
_CENTRE_SHARE = 0.25
_KMEANS_STEPS = 6
POINTS_A_CENTRE = 30


def fit_centres(points: np.ndarray, n_centres: int, seed: int) -> np.ndarray:
    """Cluster unit vectors by spherical k-means."""
    sample = np.random.default_rng(seed).permutation(points)[: POINTS_A_CENTRE * n_centres]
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


def soft_codes(vectors: np.ndarray, centres: np.ndarray, n_nearest: int = 8) -> np.ndarray:
    """Assign unit vectors to their nearest centres, with weights that fade to zero by rank."""
    cosines = vectors @ centres.T
    rank = max(len(centres) - n_nearest - 1, 0)
    floor = np.partition(cosines, rank, axis=1)[:, rank, None] - np.float32(1e-6)
    weights = np.maximum(cosines - floor, 0) ** 2
    return weights / weights.sum(axis=1, keepdims=True)
