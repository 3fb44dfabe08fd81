import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

from sksegrec.metrics import equal_error_rate, equal_error_score, equal_error_scorer


@pytest.mark.parametrize(
    ("y", "scores", "rate"),
    [
        ([0, 0, 1, 1], [1, 2, 3, 4], 0),
        ([0, 0, 1, 1], [4, 3, 2, 1], 1),
        ([0, 0, 0, 1], [7, 7, 7, 7], 0.5),
        ([0, 0, 0, 1, 0, 1, 1, 1], range(8), 0.25),
        ([0, 0, 1, 0], [1, 2, 3, 4], 1 / 3),
    ],
)
def test_known_rates(y, scores, rate):
    assert equal_error_rate(y, list(scores)) == pytest.approx(rate)
    assert equal_error_score(y, list(scores)) == pytest.approx(1 - rate)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(1, 20), st.integers(0, 1000))
def test_balanced_rate_is_the_error_at_the_median(half, seed):
    y = np.repeat([0, 1], half)
    scores = np.random.default_rng(seed).normal(y)
    assert equal_error_rate(y, scores) == pytest.approx(np.mean((scores > np.median(scores)) != y))


def test_labels_columns_and_weights():
    y, scores = np.array(list("aabbcc")), np.random.default_rng(0).random((6, 3))
    each = [equal_error_rate(y, scores[:, k], pos_label=name) for k, name in enumerate("abc")]
    assert equal_error_rate(y, scores) == pytest.approx(np.mean(each))
    assert equal_error_rate(y, scores, pos_label="b") == each[1]
    weights = [1, 3, 2, 1, 1, 2]
    assert equal_error_rate(y, scores, sample_weight=weights) == pytest.approx(
        equal_error_rate(y.repeat(weights), scores.repeat(weights, axis=0))
    )


@pytest.mark.parametrize(
    ("y", "scores", "options", "message"),
    [
        ([1, 1], [0, 1], {}, "two classes"),
        ([0, 1, 2], [0, 1, 2], {}, "pos_label"),
        ([0, 1], [0, 1], {"pos_label": 5}, "not among"),
        ([0, 1], np.ones((2, 3)), {}, "3 columns for 2"),
        ([0, 1], [0, np.nan], {}, "NaN"),
    ],
)
def test_bad_input(y, scores, options, message):
    with pytest.raises(ValueError, match=message):
        equal_error_rate(y, scores, **options)


@pytest.mark.parametrize("n_rows", [100, 150])
@pytest.mark.parametrize("model", [SVC(), GaussianNB()])
def test_scorer_in_a_search(model, n_rows):
    X, y = load_iris(return_X_y=True)
    names = np.array(["c", "a", "b"])[y]
    search = GridSearchCV(model, {}, scoring=equal_error_scorer, error_score="raise")
    assert search.fit(X[:n_rows], names[:n_rows]).best_score_ > 0.9
