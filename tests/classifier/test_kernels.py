"""The closed forms and compiled kernels behind ImageClassifier, against plain versions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sksegrec.classifier import experts
from sksegrec.classifier.experts import Expert, Lesson, centred_kernel, solve
from sksegrec.classifier.sketches import Sketch
from sksegrec.classifier.training import blocks, distinct_examples, from_each_class
from sksegrec.classifier.weighing import weigh_cues
from sksegrec.kernel_methods.products import scaled_bytes

seeded = settings(max_examples=15, deadline=None, derandomize=True)
seeds = st.integers(0, 1000)


def problem(seed):
    rng, codes = np.random.default_rng(seed), np.arange(24) % 3
    features = (rng.normal(size=(24, 40)) + 2 * np.eye(40)[codes]).astype(np.float32)
    groups = np.unique(rng.integers(14, size=24), return_inverse=True)[1]
    return features, Lesson.of(codes, rng.uniform(0.5, 2, 24), np.arange(24), groups)


@seeded
@given(seeds)
def test_left_out_values_are_those_of_a_fit_without_the_group(seed):
    features, lesson = problem(seed)
    kernel = centred_kernel(features)[1]
    found, unit = solve(kernel, lesson), kernel.astype(float) / kernel.diagonal().mean()
    overlap = np.mean(unit[lesson.groups[:, None] != lesson.groups] ** 2)
    penalty = experts._PENALTY_AN_OVERLAP * overlap + experts._SMALLEST_PENALTY
    for row, group in enumerate(lesson.groups):
        rest = lesson.groups != group
        system = unit[rest][:, rest] + 100 + np.diag(penalty / lesson.weights[rest])
        scores = (unit[row, rest] + 100) @ np.linalg.solve(system, lesson.targets[rest])
        np.testing.assert_allclose(found.scores[row] - lesson.rarity[row], scores, atol=1e-5)
        kept = [(lesson.codes == c) & (rest | (c != lesson.codes[row])) for c in range(3)]
        means = [np.average(features[rows], 0, lesson.weights[rows]) for rows in kept]
        nearest = min(np.sum((features[row] - mean) ** 2) for mean in means)
        assert found.distances[row] == pytest.approx(nearest, rel=1e-3)


def test_an_expert_in_bytes_scores_as_in_floats():
    rng = np.random.default_rng(0)
    means, coef = rng.normal(size=(2, 3, 500)).astype(np.float32)
    new, intercept = rng.normal(size=500).astype(np.float32), rng.normal(size=3)
    expert = Expert.of(means, coef, intercept, None)
    scores, distance = expert.judge(new)
    np.testing.assert_allclose(scores, coef @ new + intercept, atol=0.7)  # They are about 22.
    assert distance == pytest.approx(np.sum((means - new) ** 2, axis=1).min(), rel=0.01)
    assert expert.without_scores().judge(new)[1] == distance


@seeded
@given(seeds, st.integers(1, 70))
def test_bytes_round_to_the_nearest_step(seed, width):
    rows = np.random.default_rng(seed).normal(size=(3, width)).astype(np.float32)
    codes, steps = scaled_bytes(rows)
    np.testing.assert_allclose(steps, np.abs(rows).max(axis=1) / 127, rtol=1e-6)
    assert np.abs(codes - rows / steps[:, None]).max() < 0.5001


@pytest.mark.parametrize("width", [3, 43, 336, 20_000])
def test_a_sketch_estimates_cosines(width):
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(12, width)) + rng.normal(size=width)).astype(np.float32)
    unit = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    found = Sketch.of(rows, np.ones(width, np.float32)).cosines(rows[0] + 1, np.arange(12))
    assert np.abs(found - unit @ unit[0]).max() < (0.1 if width > 40 else 0.6)


def test_weights_go_to_the_better_cue_and_not_to_noise():
    rng, codes = np.random.default_rng(0), np.arange(200) % 4
    strengths = np.array([0.4, 0.15, 0])[:, None, None]
    scores = strengths * (np.eye(4)[codes] - 0.25) + rng.normal(0, 0.2, (3, 200, 4))
    shares = weigh_cues(scores, codes, np.ones(200), np.arange(200)).shares
    assert shares[0] > 2 * shares[1] > 0 == shares[2]


@seeded
@given(st.lists(st.integers(1, 300), min_size=2, max_size=6), st.integers(50, 200))
def test_blocks_are_bounded_hold_every_class_and_miss_no_image(sizes, limit):
    codes = np.repeat(np.arange(len(sizes)), sizes)
    found = list(blocks(codes, limit))
    assert set(np.concatenate(found)) == set(range(len(codes)))
    assert all(len(set(codes[block])) == len(sizes) and len(block) < 1.3 * limit for block in found)


def test_a_sample_takes_the_classes_in_turn():
    codes = np.repeat([0, 1, 2], [50, 2, 20])
    assert np.bincount(codes[from_each_class(codes, 12, 0)]).tolist() == [5, 2, 5]


def test_repeats_become_weights_and_keep_their_groups_together():
    found = distinct_examples(
        list("abacbd"), np.array([0, 0, 0, 1, 1, 1]), np.array([1, 1, 2, 1, 1, 0.0]),
        np.array([0, 1, 2, 2, 3, 4]),
    )  # fmt: skip
    assert found.rows.tolist() == [0, 1, 4, 3] and found.weights.tolist() == [3, 1, 1, 1]
    assert found.of_row.tolist() == [0, 1, 0, 3, 2, -1]
    assert found.groups[0] == found.groups[3] != found.groups[1] == found.groups[2]
