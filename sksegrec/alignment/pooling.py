"""An order-free summary of an image's boundary points: their residuals round learned centres.

Alignment rewards long runs that match. Pooling adds the evidence of every point, at a small
part of the cost.
"""

import numpy as np
from scipy import sparse

from sksegrec.core.jit import compiled, vectorised

_SHARPNESS = 25.0
_SMALLEST_SHARE = 1e-3
_CELL_POWER = 0.25
_KMEANS_STEPS = 6
_POINTS_A_CENTRE = 30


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
        centres = members @ sample + np.float32(1e-3) * centres
        centres /= np.maximum(np.linalg.norm(centres, axis=1, keepdims=True), np.float32(1e-20))
    return centres


def pool_points(points: np.ndarray, weights: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return the softly assigned residuals of weighted unit vectors, as one int8 vector."""
    return _pool(points, weights, np.array(centres), points @ centres.T).ravel()


@vectorised
def _pool(
    points: np.ndarray, weights: np.ndarray, centres: np.ndarray, cosines: np.ndarray
) -> np.ndarray:
    n_centres, dimensions = centres.shape
    sums = np.zeros((n_centres, dimensions), np.float32)
    near, shares = np.empty(n_centres, np.int64), np.empty(n_centres, np.float32)
    for point in range(len(points)):
        best = np.float32(-1)
        for cosine in cosines[point]:
            best = cosine if cosine > best else best
        cutoff = best + np.float32(np.log(_SMALLEST_SHARE) / _SHARPNESS)
        count, total = 0, np.float32(0)
        for centre in range(n_centres):
            if cosines[point, centre] > cutoff:
                # Less the cutoff's share, so that a centre fades in and does not jump.
                share = np.exp(_SHARPNESS * (cosines[point, centre] - best)) - _SMALLEST_SHARE
                near[count], shares[count] = centre, share
                count, total = count + 1, total + shares[count]
        for i in range(count):
            centre, share = near[i], weights[point] * shares[i] / total
            along = cosines[point, centre]
            for k in range(dimensions):
                sums[centre, k] += share * (points[point, k] - along * centres[centre, k])
    peak = np.float32(1e-20)
    for centre in range(n_centres):
        square = np.float32(1e-12)
        for k in range(dimensions):
            square += sums[centre, k] ** 2
        # Nearly one vote a centre, however many points fall on it.
        scale = np.float32(square ** ((_CELL_POWER - 1) / 2))
        for k in range(dimensions):
            sums[centre, k] *= scale
            peak = max(peak, abs(sums[centre, k]))
    out = np.empty((n_centres, dimensions), np.int8)
    for centre in range(n_centres):
        for k in range(dimensions):
            out[centre, k] = np.rint(sums[centre, k] * (np.float32(127) / peak))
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
