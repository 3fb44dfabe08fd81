from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits, load_iris, make_circles
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_score

from sksegrec import KernelDiscriminant
from sksegrec.kernel_methods import scoring
from sksegrec.kernel_methods.coupling import couple

X, y = load_iris(return_X_y=True)


def test_the_linear_kernel_gives_fishers_coordinates():
    found = KernelDiscriminant("linear", alpha=1e-8).fit(X, y).transform(X)
    expected = LinearDiscriminantAnalysis().fit(X, y).transform(X)
    assert_allclose(abs(found), abs(expected), rtol=0.011, atol=1e-4)


def test_named_callable_and_precomputed_kernels_agree():
    def kernel(first, second):
        return rbf_kernel(first, second, gamma=0.3)

    expected = KernelDiscriminant(gamma=0.3).fit(X, y).predict_proba(X[::7])
    assert_allclose(KernelDiscriminant(kernel).fit(X, y).predict_proba(X[::7]), expected, atol=1e-6)
    model = KernelDiscriminant("precomputed").fit(kernel(X, X), y)
    assert_allclose(model.predict_proba(kernel(X[::7], X)), expected, atol=1e-6)


@pytest.mark.parametrize("coupling", [False, True])
@pytest.mark.parametrize("width", [4, 200])
def test_features_and_their_kernel_agree(width, coupling):
    features = np.c_[X, np.random.default_rng(0).normal(size=(150, width - 4)) / 9]
    gram = features @ features.T
    primal = KernelDiscriminant("linear", coupling=coupling).fit(features, y)
    dual = KernelDiscriminant("precomputed", coupling=coupling).fit(gram, y)
    assert_allclose(primal.predict_proba(features), dual.predict_proba(gram), atol=1e-4)


def test_leave_one_out_values_equal_refitting():
    kernel, targets = rbf_kernel(X[::6]), np.eye(3)[y[::6]]
    found = scoring.ridge_values(scoring.kernel_spectrum(kernel), targets - targets.mean(0), 0.3)[1]
    for row in range(25):
        rest = np.delete(np.arange(25), row)
        system = np.block(
            [[kernel[rest][:, rest] + 0.3 * np.eye(24), np.ones((24, 1))], [np.ones(24), 0]]
        )
        solution = np.linalg.solve(system, np.vstack([targets[rest], np.zeros(3)]))
        assert_allclose(
            found[row] + targets.mean(0), np.append(kernel[row, rest], 1) @ solution, atol=1e-7
        )


@pytest.mark.parametrize("coupling", [False, True])
def test_probabilities_are_calibrated_on_new_data(coupling):
    images, digits = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(digits))
    train, test = order[:150], order[150:]
    probabilities = (
        KernelDiscriminant(coupling=coupling)
        .fit(images[train], digits[train])
        .predict_proba(images[test])
    )
    accuracy = (probabilities.argmax(axis=1) == digits[test]).mean()
    assert accuracy > 0.88
    assert probabilities.max(axis=1).mean() == pytest.approx(
        accuracy, abs=0.12 if coupling else 0.04
    )


def test_it_separates_rings():
    rings = make_circles(200, noise=0.05, factor=0.5, random_state=0)
    assert cross_val_score(KernelDiscriminant(), *rings).mean() > 0.98


@pytest.mark.parametrize("counts", [(1, 1, 1), (2, 2, 2), (3, 3, 3), (1, 3, 4)])
def test_a_few_weakly_similar_samples_still_give_a_decision(counts):
    labels = np.repeat(np.arange(3), counts)
    kernel = 0.97 * np.eye(len(labels)) + 0.03 * (labels == labels[:, None])
    model = KernelDiscriminant("precomputed").fit(kernel, labels)
    assert model.predict_proba(kernel)[np.arange(len(labels)), labels].min() > 0.8
    assert model.predict(0.3 * np.eye(3)[:, labels]).tolist() == [0, 1, 2]


def test_coupling_recovers_a_consistent_distribution():
    truth = np.random.default_rng(0).dirichlet(np.ones(5), 20)
    pairs = np.column_stack(
        [truth[:, i] / truth[:, [i, j]].sum(1) for i, j in combinations(range(5), 2)]
    )
    assert_allclose(couple(pairs, 5), truth, atol=1e-4)


def test_features_given_as_a_kernel_get_advice():
    with pytest.raises(ValueError, match="kernel='linear'"):
        KernelDiscriminant("precomputed").fit(X, y)
