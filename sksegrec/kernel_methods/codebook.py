"""Centres among unit vectors, and the soft assignment of points to them."""

import numpy as np
from scipy import sparse

from sksegrec.core.jit import vectorised
from sksegrec.core.lanes import broadcast8, larger, load8, store8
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


def pool_points(
    points: np.ndarray, weights: np.ndarray, centres: np.ndarray, sharpness: float = _SHARPNESS
) -> np.ndarray:
    """Return the softly assigned residuals of weighted points, as one vector of unit length.

    This is VLAD: Jegou et al., "Aggregating Local Descriptors into a Compact Image
    Representation", 2010.
    """
    return _pooled(points, weights, centres, float(sharpness))[0].ravel()


def point_shares(
    points: np.ndarray,
    weights: np.ndarray,
    centres: np.ndarray,
    direction: np.ndarray,
    sharpness: float = _SHARPNESS,
) -> np.ndarray:
    """Return each point's part of ``pool_points(...) @ direction``; the parts sum to it."""
    _, shares, gains = _pooled(points, weights, centres, float(sharpness))
    pulls = direction.reshape(centres.shape) * gains[:, None]
    pulls -= (1 - _CENTRE_SHARE) * np.einsum("ij,ij->i", pulls, centres)[:, None] * centres
    return np.einsum("ij,ij->i", shares @ pulls, points)


@vectorised
def _pooled(
    points: np.ndarray, weights: np.ndarray, centres: np.ndarray, sharpness: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each centre's residual, the points' shares in the centres, and the centres' gains."""
    shares = np.dot(points, centres.T)
    _share_out(shares, weights, np.float32(sharpness))
    sums = np.dot(shares.T, points)
    return sums, shares, _to_residuals(sums, centres)


@vectorised
def _share_out(cosines: np.ndarray, weights: np.ndarray, sharpness: float) -> None:
    """Turn each row of cosines into shares of its point's weight, in place."""
    n_points, n_centres = cosines.shape
    maxima = np.empty(8, np.float32)
    for point in range(n_points):
        row, highest = cosines[point], broadcast8(-np.inf)
        for start in range(0, n_centres - 7, 8):
            highest = larger(highest, load8(row, start))
        store8(maxima, 0, highest)
        best = row[-1]
        for i in range(8):
            best = max(best, maxima[i], row[max(n_centres - 1 - i, 0)])
        cutoff, total = best + np.float32(np.log(_SMALLEST_SHARE)) / sharpness, np.float32(0)
        for centre in range(n_centres):
            # exp(8x) by a series and three squarings, which vectorises. Less the cutoff's share,
            # so that a centre fades in and does not jump.
            x = (row[centre] - cutoff) * sharpness * np.float32(1 / 8)
            x = x if x > 0 else np.float32(0)
            power = np.float32(1)
            for term in range(7, 0, -1):
                power = np.float32(1) + power * (x * np.float32(1 / term))
            for _ in range(3):
                power *= power
            row[centre] = power - np.float32(1)
            total += row[centre]
        scale = weights[point] / total
        for centre in range(n_centres):
            row[centre] *= scale


@vectorised
def _to_residuals(sums: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Take most of each centre out of its sum and rescale, in place; return the factors."""
    gains, length = np.empty(len(sums), np.float32), 1e-30
    for centre in range(len(sums)):
        row, along, square = sums[centre], np.float32(0), np.float32(1e-12)
        for k in range(len(row)):
            along += row[k] * centres[centre, k]
        for k in range(len(row)):
            row[k] -= np.float32(1 - _CENTRE_SHARE) * along * centres[centre, k]
            square += row[k] * row[k]
        # Nearly one vote a centre, however many points fall on it.
        gains[centre] = square ** np.float32((_CELL_POWER - 1) / 2)
        length += (square - np.float32(1e-12)) * gains[centre] ** 2
    for centre in range(len(sums)):
        gains[centre] /= np.sqrt(length)
        for k in range(sums.shape[1]):
            sums[centre, k] *= gains[centre]
    return gains


def soft_codes(vectors: np.ndarray, centres: np.ndarray, n_nearest: int = 8) -> np.ndarray:
    """Assign unit vectors to their nearest centres, with weights that fade to zero by rank."""
    cosines = vectors @ centres.T
    rank = max(len(centres) - n_nearest - 1, 0)
    floor = np.partition(cosines, rank, axis=1)[:, rank, None] - np.float32(1e-6)
    weights = np.maximum(cosines - floor, 0) ** 2
    return weights / weights.sum(axis=1, keepdims=True)
