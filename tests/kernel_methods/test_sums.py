import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from sksegrec import (
    AlignmentKernel,
    BoundaryStringExtractor,
    KernelSum,
    Landmarks,
    PooledPoints,
    StringAlignment,
)
from sksegrec.kernel_methods.directions import Directions

X = np.random.default_rng(0).normal(size=(40, 4))
y = (X[:, 0] > 0).astype(int)


def columns(*indices, times=1):
    return FunctionTransformer(lambda table: times * table[:, indices])


def test_features_add_up_as_their_inner_products():
    model = KernelSum([("a", columns(0)), ("b", columns(1, 2))], weights={"b": 3}, scale=False)
    expected = X[:, :3] * [1, 3, 3] @ X[:30, :3].T
    assert_allclose(model.fit_transform(X[:30]), expected[:30])
    assert_allclose(model.transform(X[30:]), expected[30:])


def test_scaling_ignores_units_and_constant_features():
    plain = KernelSum([("a", columns(0)), ("b", columns(1))])
    constant = FunctionTransformer(lambda table: np.full((len(table), 3), 0.1))
    other = KernelSum([("a", columns(0, times=1000)), ("b", columns(1)), ("c", constant)])
    assert_allclose(other.fit(X).transform(X[:5]), plain.fit(X).transform(X[:5]))
    assert list(other.factors_) == ["a", "b"]


def test_a_search_reaches_the_weights_and_the_parts():
    total = KernelSum([("signal", columns(0)), ("noise", StandardScaler())])
    grid = [
        {"kernelsum__signal": ["drop"], "kernelsum__noise": [columns(1)]},
        {"kernelsum__weights": [{"noise": 0}], "kernelsum__noise__with_std": [False]},
    ]
    search = GridSearchCV(make_pipeline(total, SVC(kernel="precomputed")), grid, cv=2).fit(X, y)
    assert search.best_index_ == 1 and search.best_score_ > 0.85
    assert search.best_estimator_[0].named_transformers_.noise.with_std is False


def test_parts_select_the_columns_of_a_data_frame():
    table = pd.DataFrame(X, columns=list("abcd"), index=np.arange(40)[::-1])
    part = make_column_transformer(("passthrough", ["b"]))
    with config_context(transform_output="pandas"):
        found = Landmarks(part, n_landmarks=5).fit_transform(table, y)
    assert found.index.equals(table.index)
    assert_allclose(np.outer(found, found), np.outer(X[:, 1], X[:, 1]))


def test_kernels_and_features_of_bags_mix(bags):
    parts = [
        ("pooled", PooledPoints(n_centres=8)),
        ("strings", StringAlignment()),
        ("means", StandardScaler()),
    ]
    model = KernelSum(parts, scale=False).fit(bags[:5])
    pooled, strings, means = (part.fit(bags[:5]).transform(bags[:7]) for _, part in parts)
    expected = pooled @ pooled[:5].T + strings + means @ means[:5].T
    assert_allclose(model.transform(bags[:7]), expected, atol=1e-5)


def test_a_pipeline_that_ends_in_a_kernel_takes_images(scenes):
    images = list(scenes.images[:5, ::2, ::2])
    steps = make_pipeline(BoundaryStringExtractor(), AlignmentKernel(n_centres=8))
    found = KernelSum([("strings", steps)], scale=False).fit(images[:4]).transform(images[4:])
    assert_allclose(found, steps.fit(images[:4]).transform(images[4:]))


def test_landmarks_of_features_are_means_within_a_class():
    table, labels = np.array([[1.0, 0], [3, 0], [0, 2], [0, 6]]), [0, 0, 1, 1]
    model = Landmarks(FunctionTransformer(), n_landmarks=2)
    features = model.fit_transform(table, labels)
    assert_allclose(model.kernel_.transform(np.eye(2)), [[2, 0], [0, 4]])
    assert_allclose(features @ features.T, table @ table.T, atol=1e-12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"transformers": [StandardScaler()]}, "name, transformer"),
        ({"transformers": [("a", "passthrough")]}, "'a' must be a transformer"),
        ({"transformers": [("a", "drop")]}, "at least one"),
        ({"transformers": [("a", columns(0)), ("a", columns(1))]}, "not unique"),
        ({"transformers": [("broken", columns(0, times=np.nan))]}, "'broken'"),
        ({"weights": {"typo": 1}}, "'typo'"),
        ({"weights": {"columns": -1}}, "0 or more"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        KernelSum(**options).fit(X)


def test_too_many_references_are_refused():
    with pytest.raises(ValueError, match="Landmarks"):
        KernelSum().fit(np.zeros((6001, 1)))


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(1, 6), st.integers(1, 70), st.integers(0, 9))
def test_directions_agree_with_plain_arithmetic(n_rows, width, seed):
    rng = np.random.default_rng(seed)
    vectors, weights = rng.integers(-127, 128, (n_rows, width), np.int8), rng.normal(size=n_rows)
    units = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)
    directions = Directions.of(vectors)
    assert_allclose(directions.combination(weights), weights @ units, atol=1e-12)
    assert_allclose(directions.cosines(vectors[0]), units @ units[0], atol=1e-12)
    assert_allclose(directions.all_cosines(directions, 1), units @ units.T, atol=1e-12)
