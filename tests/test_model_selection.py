import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    HalvingGridSearchCV,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline

from sksegrec import (
    AlignmentKernel,
    BoundaryStringExtractor,
    KernelDiscriminant,
    KernelGMMForeground,
    SegmentationEnsemble,
    make_boundary_pipeline,
    make_tree_pipeline,
)
from sksegrec.alignment import pooling
from sksegrec.core import parallel
from sksegrec.datasets import PerClassSplit, fetch_caltech101, make_objects
from sksegrec.segmentation import ensemble

X, y = make_objects(12, n_classes=2, n_distractors=0, off_centre=0, return_X_y=True)
ALPHAS = {"kerneldiscriminant__alpha": [0.01, 1.0]}


def small_pipeline(memory=None):
    return make_boundary_pipeline(memory=memory).set_params(
        segmentationensemble__n_segmentations=10,
        segmentationensemble__size=80,
        alignmentkernel__n_components=16,
        alignmentkernel__n_centres=16,
    )


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return small_pipeline(memory=tmp_path_factory.mktemp("cache"))


def count_calls(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args: calls.append(1) or function(*args))
    return calls


def test_a_search_reaches_every_step():
    steps = [
        SegmentationEnsemble(10, size=80),
        BoundaryStringExtractor(),
        KernelGMMForeground(),
        AlignmentKernel(n_components=16, n_centres=16),
    ]
    grid = [
        {},
        {"segmentationensemble__n_modes": [(2, 3)]},
        {"boundarystringextractor__descriptors": ["paper"]},
        {"kernelgmmforeground__keep": [0.9]},
        {"alignmentkernel__gap": [0.2]},
        {"kerneldiscriminant__alpha": [10.0]},
    ]
    pipeline = make_pipeline(*steps, KernelDiscriminant("precomputed"))
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss", error_score="raise").fit(
        X, y
    )
    assert len(set(search.cv_results_["mean_test_score"])) == len(grid)


def test_a_cached_search_segments_once_and_aligns_once_a_fold(tmp_path, monkeypatch):
    plain = GridSearchCV(small_pipeline(), ALPHAS, cv=2, scoring="neg_log_loss", refit=False)
    expected = plain.fit(X, y).cv_results_["mean_test_score"]
    segmented = count_calls(monkeypatch, ensemble, "site_features")
    encoded = count_calls(monkeypatch, pooling, "to_bytes")
    plain.set_params(estimator=small_pipeline(memory=tmp_path)).fit(X, y)
    assert (len(segmented), len(encoded)) == (len(X), 2 * len(X))
    np.testing.assert_array_equal(plain.cv_results_["mean_test_score"], expected)


def test_nested_and_halving_searches(model):
    assert cross_val_score(GridSearchCV(model, ALPHAS, cv=2), X, y, cv=2).mean() > 0.8
    halving = HalvingGridSearchCV(model, ALPHAS, cv=2, factor=2, min_resources=12, random_state=0)
    assert halving.fit(X, y).best_score_ > 0.8


def test_cross_val_predict_with_groups_and_processes(model):
    options = {"groups": np.arange(24) // 4, "cv": GroupKFold(2), "method": "predict_proba"}
    local = cross_val_predict(model, X, y, **options)
    assert (np.unique(y)[local.argmax(axis=1)] == y).mean() > 0.8
    np.testing.assert_allclose(
        cross_val_predict(small_pipeline(), X, y, n_jobs=2, **options), local
    )


def test_bags_can_be_cross_validated():
    tail = make_pipeline(AlignmentKernel(), KernelDiscriminant("precomputed"))
    assert cross_val_score(tail, BoundaryStringExtractor().fit_transform(X), y, cv=2).mean() > 0.8


def test_calibration_voting_and_stacking(model):
    members = [("boundary", model), ("tree", make_tree_pipeline())]
    for wrapper in (
        CalibratedClassifierCV(model, cv=2),
        VotingClassifier(members, voting="soft"),
        StackingClassifier(members, cv=2),
    ):
        assert wrapper.fit(X[:16], y[:16]).score(X[16:], y[16:]) >= 0.75


def test_set_output_gives_named_columns():
    pipeline = make_boundary_pipeline().set_output(transform="pandas").fit(X[:8], y[:8])
    assert pipeline.transform(X[:2]).columns.tolist() == ["kerneldiscriminant0"]
    assert pipeline[:-1].transform(X[:2]).columns[0] == "alignmentkernel0"


def test_flattened_digits():
    digits, labels = load_digits(n_class=4, return_X_y=True)
    pipeline = make_boundary_pipeline().set_params(segmentationensemble__image_shape=(8, 8))
    assert pipeline.fit(digits[:40], labels[:40]).score(digits[40:80], labels[40:80]) > 0.85


def test_a_batch_too_large_to_hold_streams_to_the_same_result(monkeypatch):
    pipeline = small_pipeline().set_params(alignmentkernel__n_landmarks=6)
    expected = pipeline.fit(X[:16], y[:16]).predict_proba(X)
    bags = pipeline[:2].transform(X)
    monkeypatch.setattr(parallel, "MAX_HELD_IMAGES", 7)
    segmented = count_calls(monkeypatch, ensemble, "site_features")
    np.testing.assert_array_equal(pipeline.fit(X[:16], y[:16]).predict_proba(X), expected)
    assert len(segmented) == 16 + 10 + 24  # Ten are first averaged into the landmarks.
    deferred = pipeline[:2].transform(X)
    assert isinstance(deferred, parallel.Deferred) and "values" not in vars(deferred)
    np.testing.assert_array_equal(deferred[3:][-1].codes, bags[-1].codes)
    np.testing.assert_array_equal(deferred.counts("points"), bags.counts("points"))
    with pytest.raises(ValueError, match=r"Image 24: .*NaN"):
        pipeline.predict([*X, np.full((4, 4), np.nan)])
    with pytest.raises(ValueError, match=r"Image 24: .*NaN"):
        pipeline.fit([*X, np.full((4, 4), np.nan)], [*y, y[0]])


def test_photographs_are_recognised(data_home):
    names = ["anchor", "cup", "dolphin", "pagoda", "starfish", "wrench"]
    paths, labels = fetch_caltech101(categories=names, data_home=data_home, return_X_y=True)
    split = PerClassSplit(10, n_splits=1, max_test_per_class=15)
    assert cross_val_score(make_boundary_pipeline(), paths, labels, cv=split)[0] > 0.92
