import numpy as np
from sklearn.decomposition import KernelPCA

from sksegrec.kernel_methods.eigen import positive_spectrum
from sksegrec.kernel_methods.mixture import fit_mixture, leading_features


def test_leading_features_are_kernel_pca():
    points = np.random.default_rng(0).normal(size=(30, 5))
    expected = KernelPCA(3, kernel="precomputed").fit_transform(points @ points.T)
    np.testing.assert_allclose(
        abs(leading_features(points @ points.T, 3)[:, ::-1]), abs(expected), atol=1e-8
    )


def test_repair_drops_exactly_the_negative_part():
    values, vectors = positive_spectrum(np.array([[1.0, 2], [2, 1]]))
    np.testing.assert_allclose(vectors * values @ vectors.T, np.full((2, 2), 1.5))


def test_em_moves_mislabelled_samples_only_where_allowed():
    rng = np.random.default_rng(0)
    truth, labels = np.repeat([0, 1, 0, 2, 0], 30), np.repeat([0, 1, 1, 2, 2], 30)
    features = 6 * np.eye(3)[truth] + rng.normal(size=(150, 3))
    start = np.eye(3)[labels]
    priors = start / 2 + [0.5, 0, 0]
    mixture = fit_mixture(features - features.mean(0), start, priors, max_iter=99, tol=1e-6)
    assert mixture.converged
    np.testing.assert_array_equal(mixture.memberships.argmax(axis=1), truth)
    assert not mixture.memberships[priors == 0].any()


def test_an_empty_mode_stays_finite():
    features, start = np.random.default_rng(0).normal(size=(20, 2)), np.eye(3)[np.arange(20) % 2]
    mixture = fit_mixture(features - features.mean(0), start, start, max_iter=9, tol=1e-6)
    np.testing.assert_array_equal(mixture.memberships, start)
