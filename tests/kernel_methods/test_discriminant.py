from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.datasets import load_digits, load_iris, make_blobs, make_circles
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GroupKFold, cross_val_score

from sksegrec import KernelDiscriminant
from sksegrec.kernel_methods.coupling import couple

X, y = load_iris(return_X_y=True)


def test_the_linear_kernel_gives_fishers_coordinates():
    X, y = make_blobs(150, 100, centers=3, random_state=0)  # Iris has copies, which count once.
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


def noisy_classes(counts, seed, signal=0.25):
    labels = np.repeat(np.arange(len(counts)), counts)
    centres = signal * np.random.default_rng(0).normal(size=(len(counts), 300))
    return np.random.default_rng(seed).normal(centres[labels]), labels


@pytest.mark.parametrize("noise", [0, 0.4])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_repeating_a_rare_class_does_not_lower_its_recall(class_weight, noise):
    features, labels = noisy_classes([20, 20, 20, 20, 3], 1, signal=0.4)
    new, _ = noisy_classes([0, 0, 0, 0, 200], 2, signal=0.4)
    rows = np.append(np.arange(83), np.tile([80, 81, 82], 5))
    copies = features[rows]
    copies[83:] += np.random.default_rng(3).normal(0, noise, (15, 300))
    model = KernelDiscriminant("linear", class_weight=class_weight)
    plain = np.mean(model.fit(features, labels).predict(new) == 4)
    assert np.mean(model.fit(copies, labels[rows]).predict(new) == 4) >= plain - 0.03 > 0.5


@pytest.mark.parametrize("coupling", [False, True])
def test_repeating_a_class_only_raises_its_prior(coupling):
    features, labels = noisy_classes([3, 12] if coupling else [3, 12, 12], 1)
    model, rows = KernelDiscriminant(coupling=coupling, gamma=1e-3), [0, 1, 2] * 5
    plain = model.fit(features, labels).predict_log_proba(features / 3)
    model.fit(np.vstack([features, features[rows]]), [*labels, *labels[rows]])
    change = model.predict_log_proba(features / 3) - plain
    assert_allclose(change[:, :1] - change[:, 1:], np.log(6), atol=1e-4)


def test_balanced_classes_have_equal_priors_and_ignore_repeats():
    features, labels = noisy_classes([30, 5], 1)
    model = KernelDiscriminant("linear", class_weight="balanced")
    expected = model.fit(features, labels).predict_proba(features[::4] / 2)
    rows = np.append(np.arange(35), np.tile(np.arange(30, 35), 3))
    found = model.fit(features[rows], labels[rows]).predict_proba(features[::4] / 2)
    assert_allclose(found, expected, atol=1e-5)
    assert_allclose(model.fit(np.ones((35, 2)), labels).predict_proba([[1, 1]]), 0.5, atol=1e-4)


@pytest.mark.parametrize("coupling", [False, True])
@pytest.mark.parametrize(("noise", "give_groups"), [(0, False), (0.7, False), (4, True)])
def test_copies_and_groups_do_not_inflate_confidence(noise, give_groups, coupling):
    rng, rows = np.random.default_rng(0), np.repeat(np.arange(80), 3)
    features = rng.normal(rng.normal(size=(80, 2000))[rows], noise)
    model = KernelDiscriminant("linear", coupling=coupling)
    model.fit(features, rows % 4, groups=rows.astype(str) if give_groups else None)
    assert model.groups_.tolist() == rows.tolist()
    assert np.mean(model.left_out_proba_.argmax(axis=1) == rows % 4) < 0.45
    assert model.left_out_proba_.max(axis=1).mean() < 0.36


@pytest.mark.parametrize("coupling", [False, True])
def test_left_out_probabilities_doubt_the_wrong_labels(coupling):
    features, labels = noisy_classes([20] * 4, 1, signal=0.5)
    wrong = [3, 30, 55, 70]
    labels[wrong] = (labels[wrong] + 1) % 4
    model = KernelDiscriminant(coupling=coupling).fit(features, labels)
    assert_allclose(model.left_out_proba_.sum(axis=1), 1)
    assert sorted(np.argsort(model.left_out_proba_[np.arange(80), labels])[:4]) == wrong


def test_a_class_that_is_one_group_is_still_learned():
    model = KernelDiscriminant().fit(X, y, groups=y)
    assert model.score(X, y) > 0.9 and np.isfinite(model.left_out_proba_).all()
    with pytest.raises(ValueError, match="one group"):
        model.fit(X, y, groups=np.ones(150))
    with pytest.raises(ValueError, match="class 0 has zero weight"):
        model.fit(X, y, sample_weight=y)


def test_routed_groups_reach_the_splitter_and_the_discriminant():
    with config_context(enable_metadata_routing=True):
        options = {"cv": GroupKFold(3), "params": {"groups": np.arange(150) % 6}}
        assert cross_val_score(KernelDiscriminant(), X, y, **options).mean() > 0.9


@pytest.mark.parametrize(
    "change", [{"coupling": True}, {"kernel": "rbf"}, {"degree": 2}, {"coef0": 9}, {"gamma": 1}]
)
def test_the_fitted_state_decides(change):
    model = KernelDiscriminant("poly").fit(X, y)
    expected = model.predict_proba(X)
    assert_allclose(model.set_params(**change).predict_proba(X), expected)
