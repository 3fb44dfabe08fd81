import numpy as np

from sksegrec.alignment.encoding import unit_rows
from sksegrec.alignment.landmarks import choose_landmarks
from sksegrec.alignment.pooling import fit_centres, inner_products, pool_points


def test_pooling_matches_dense_soft_assignment():
    rng = np.random.default_rng(0)
    points = unit_rows(rng.normal(size=(200, 7)).astype(np.float32))
    weights, centres = rng.random(200, np.float32), fit_centres(points, 12, 0)
    cosines = points @ centres.T
    shares = np.maximum(np.exp(25 * (cosines - cosines.max(axis=1, keepdims=True))) - 1e-3, 0)
    shares *= (weights / shares.sum(axis=1))[:, None]
    sums = np.einsum("pc,pcd->cd", shares, points[:, None] - cosines[:, :, None] * centres)
    sums /= np.linalg.norm(sums, axis=1, keepdims=True) ** 0.75
    expected = 127 * sums.ravel() / abs(sums).max()
    np.testing.assert_allclose(pool_points(points, weights, centres), expected, atol=0.51)


def test_inner_products_are_exact_past_int32():
    vectors = np.random.default_rng(0).choice(np.int8([-127, 127]), (3, 200_001))
    expected = vectors.astype(np.int64) @ vectors[0]
    assert expected[0] > 2**31
    np.testing.assert_array_equal(inner_products(vectors, vectors[0]), expected)


def test_landmarks_keep_rare_classes_whole():
    y = np.random.default_rng(0).permutation(np.repeat(["a", "b", "c"], [200, 3, 50]))
    assert np.unique(y[choose_landmarks(253, y, 23, 0)], return_counts=True)[1].tolist() == [
        10,
        3,
        10,
    ]
    assert len(set(choose_landmarks(253, None, 23, 0))) == 23
