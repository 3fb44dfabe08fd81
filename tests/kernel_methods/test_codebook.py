import numpy as np

from sksegrec.kernel_methods.codebook import fit_centres, point_shares, pool_points
from sksegrec.kernel_methods.whitening import unit_rows


def test_pooling_matches_dense_soft_assignment():
    rng = np.random.default_rng(0)
    points = unit_rows(rng.normal(size=(200, 7)).astype(np.float32))
    weights, centres = rng.random(200, np.float32), fit_centres(points, 12, 0)
    cosines = points @ centres.T
    shares = np.maximum(np.exp(25 * (cosines - cosines.max(axis=1, keepdims=True))) - 1e-3, 0)
    shares *= (weights / shares.sum(axis=1))[:, None]
    sums = np.einsum("pc,pcd->cd", shares, points[:, None] - 0.75 * cosines[:, :, None] * centres)
    sums /= np.linalg.norm(sums, axis=1, keepdims=True) ** 0.75
    sums /= np.linalg.norm(sums)
    np.testing.assert_allclose(pool_points(points, weights, centres), sums.ravel(), atol=2e-5)


def test_the_points_shares_sum_to_the_score():
    rng = np.random.default_rng(0)
    points = unit_rows(rng.normal(size=(50, 7)).astype(np.float32))
    weights, centres = rng.random(50, np.float32), fit_centres(points, 5, 0)
    direction = rng.normal(size=centres.size).astype(np.float32)
    weights[3] = 0
    shares = point_shares(points, weights, centres, direction)
    assert shares[3] == 0
    np.testing.assert_allclose(
        shares.sum(), pool_points(points, weights, centres) @ direction, 1e-4
    )
