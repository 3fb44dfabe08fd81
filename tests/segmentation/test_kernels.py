from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import adjusted_rand_score

from sksegrec.segmentation.consensus import (
    boundary_probability,
    disagreements,
    medoid_and_stability,
)
from sksegrec.segmentation.mixture import fit_mixtures, label_sites

quick = settings(derandomize=True, deadline=None, max_examples=20)
seeds = st.integers(0, 10_000)


@quick
@given(seeds, st.integers(1, 1300))
def test_labels_are_the_best_scoring_modes(seed, n_sites):
    rng = np.random.default_rng(seed)
    features = rng.integers(-9, 9, (6, n_sites)).astype(np.float32)
    scores = rng.integers(-9, 9, (3, 5, 7)).astype(np.float32)
    n_modes = np.array([2, 5, 3])
    expected = [
        (s[:k, :6] @ features + s[:k, 6:]).argmax(0) for s, k in zip(scores, n_modes, strict=True)
    ]
    np.testing.assert_array_equal(label_sites(features, scores, n_modes), expected)


@quick
@given(seeds, st.integers(2, 9), st.integers(2, 40))
def test_boundary_probability_counts_differing_neighbours(seed, height, width):
    labels = (np.random.default_rng(seed).random((4, height, width)) < 0.2).astype(np.uint8)
    padded = np.pad(labels, ((0, 0), (1, 1), (1, 1)), mode="edge")
    moved = [np.roll(padded, step, axis)[:, 1:-1, 1:-1] for step in (1, -1) for axis in (1, 2)]
    np.testing.assert_allclose(boundary_probability(labels), (moved != labels).any(0).mean(0))


@quick
@given(seeds, st.integers(2, 5))
def test_disagreement_is_that_of_the_best_permutation(seed, n_modes):
    first, second = labels = np.random.default_rng(seed).integers(
        n_modes, size=(2, 60), dtype=np.uint8
    )
    orders = [np.array(order) for order in permutations(range(n_modes))]
    observed, chance = disagreements(labels, n_modes)
    assert observed[0, 1] == pytest.approx(min((order[first] != second).mean() for order in orders))
    assert chance[0, 1] == pytest.approx(min((o[first][:, None] != second).mean() for o in orders))


def test_stability_is_one_for_renamed_copies_and_near_zero_for_noise():
    noise = np.random.default_rng(0).integers(3, size=(6, 2000), dtype=np.uint8)
    copies = np.array([noise[0], (noise[0] + 1) % 3, (noise[0] + 2) % 3])
    assert medoid_and_stability(copies, 3)[1] == 1
    assert medoid_and_stability(noise, 3)[1] < 0.06
    assert medoid_and_stability(np.vstack([noise[1:2], copies]), 3)[0] != 0


def two_clusters():
    rng = np.random.default_rng(0)
    truth = rng.random(2000) < 0.4
    features = rng.normal(size=(6, 2000)) * [[0.3], [0.5], [0.5], [0.5], [0.5], [0.5]]
    features[0] += 2.0 * truth
    return features.astype(np.float32), truth, (np.arange(2000)[None] + 0.5) / 2000


def test_without_a_penalty_em_finds_the_linear_discriminant():
    features, truth, draws = two_clusters()
    scores, _ = fit_mixtures(features, draws, np.array([2]), 0.0, 50)
    assert adjusted_rand_score(truth, label_sites(features, scores, np.array([2]))[0]) > 0.99
    lda = LinearDiscriminantAnalysis().fit(features.T, truth)
    found = scores[0, 1] - scores[0, 0]
    np.testing.assert_allclose(
        found * np.sign(found[0]), [*lda.coef_[0], *lda.intercept_], atol=0.8
    )


def test_the_penalty_switches_irrelevant_features_off():
    features, _, draws = two_clusters()
    plain, penalised = (
        fit_mixtures(features, draws, np.array([2]), p, 50)[1][0] for p in (0.0, 0.1)
    )
    assert penalised[0] > 0.99 and plain[0] < 0.97
    assert penalised.sum() == pytest.approx(1)
