"""scikit-learn's contracts, for every public estimator and on real ragged input."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from numpydoc.docscrape import NumpyDocString
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import sksegrec
from sksegrec import (
    AlignmentKernel,
    BoundaryStringExtractor,
    KernelDiscriminant,
    KernelGMMForeground,
    SegmentationEnsemble,
    SegmentVoteClassifier,
    make_boundary_pipeline,
    make_tree_pipeline,
)
from sksegrec.presets.boundaries import PRESETS
from tests.persistence.write_fixtures import NETWORK, write_network

PUBLIC = [
    getattr(module, name)
    for module in (sksegrec, sksegrec.datasets, sksegrec.metrics, sksegrec.plot)
    for name in module.__all__
]
ESTIMATORS = [each for each in PUBLIC if inspect.isclass(each) and issubclass(each, BaseEstimator)]
PIPELINES = {name: make_boundary_pipeline(name) for name in PRESETS} | {
    "tree": make_tree_pipeline(),
}
MODELS = PIPELINES | {"classifier": sksegrec.ImageClassifier()}


@pytest.fixture(params=ESTIMATORS)
def estimator(request, tmp_path, monkeypatch):
    if request.param is not sksegrec.PretrainedCue:
        return request.param()
    pytest.importorskip("transformers")
    monkeypatch.chdir(tmp_path)
    write_network()  # A tiny one, so nothing is downloaded.
    return sksegrec.PretrainedCue(NETWORK, n_patches=4)


def test_check_estimator(estimator):
    results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) >= 40


@pytest.mark.parametrize(
    "public", [each for each in PUBLIC if hasattr(each, "__name__")], ids=lambda p: p.__name__
)
def test_docstrings_have_an_example_links_and_every_parameter(public):
    sections = NumpyDocString(inspect.getdoc(public))
    assert sections["Examples"] and sections["See Also"]
    if public in ESTIMATORS:
        assert [p.name.lstrip("*") for p in sections["Parameters"]] == list(
            inspect.signature(public).parameters
        )


@pytest.mark.parametrize("name", MODELS)
def test_contracts_on_ragged_images(name, scenes):
    images = [image[: 128 - 5 * i, i:] for i, image in enumerate(scenes.images[:8])]
    odd = [np.zeros((40, 40)), np.ones((1, 1, 3)), scenes.images[9][:1], scenes.images[9][:3, :2]]
    y = np.array(["b", "a", "c"] * 4)
    model, copies = clone(MODELS[name]), [image.copy() for image in images]
    with pytest.raises(NotFittedError):
        model.predict(images)
    numpy_state, torch_state = pickle.dumps(np.random.get_state()), torch.get_rng_state()  # noqa: NPY002
    expected = model.fit(images + odd, y).predict_proba(images + odd)
    assert pickle.dumps(np.random.get_state()) == numpy_state  # noqa: NPY002
    assert torch.equal(torch.get_rng_state(), torch_state)
    np.testing.assert_allclose(expected.sum(axis=1), 1, rtol=1e-5)
    assert all(map(np.array_equal, images, copies, strict=True))

    serial = clone(model).set_params(
        **{key: 1 for key in model.get_params() if key.endswith("n_jobs")}
    )
    serial = pickle.loads(pickle.dumps(serial.fit(pd.Series(images + odd), list(y))))
    np.testing.assert_allclose(serial.predict_proba(images[::-2]), expected[7::-2], atol=1e-5)


@pytest.mark.parametrize(
    ("steps", "missing"),
    [
        ([AlignmentKernel()], "BoundaryStringExtractor"),
        ([SegmentationEnsemble(), AlignmentKernel()], "Put BoundaryStringExtractor"),
        ([SegmentationEnsemble(), KernelGMMForeground()], "Put BoundaryStringExtractor"),
        ([SegmentVoteClassifier()], "Put BoundaryStringExtractor"),
        ([BoundaryStringExtractor(), KernelDiscriminant("precomputed")], "AlignmentKernel"),
        ([BoundaryStringExtractor(), SegmentationEnsemble()], "takes images"),
        ([KernelDiscriminant("precomputed")], "AlignmentKernel"),
    ],
)
def test_a_missing_step_is_named(steps, missing, scenes):
    with pytest.raises(TypeError, match=missing):
        make_pipeline(*steps).fit(scenes.images[:2], [0, 1])


def test_bad_images_are_named(scenes, tmp_path):
    (tmp_path / "broken.jpg").write_text("not a picture")
    cases = {
        "Image 1.*NaN": np.full((9, 9), np.nan),
        "Image 1.*shape": np.zeros((2, 9, 9, 3)),
        "Image 1.*broken.jpg": tmp_path / "broken.jpg",
        "Image 1.*absent.jpg": tmp_path / "absent.jpg",
    }
    for message, bad in cases.items():
        with pytest.raises((ValueError, FileNotFoundError), match=message):
            make_boundary_pipeline().fit([scenes.images[0], bad], [0, 1])


def interrupt(*args, **kwargs):
    raise KeyboardInterrupt


def test_a_failed_fit_leaves_an_estimator_unfitted(estimator):
    X, y = np.random.default_rng(0).random((6, 5)), [0, 1] * 3
    model = estimator.fit(X, y)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X * np.nan, y)
    assert not [name for name in vars(model) if name.endswith("_")]


@pytest.mark.parametrize("name", PIPELINES)
@pytest.mark.parametrize("failure", ["labels", "image"])
def test_a_failed_fit_leaves_no_mixed_model_in_a_plain_pipeline(name, failure, scenes):
    X, y = [image[::3, ::3] for image in scenes.images[:4]], [0, 1, 0, 1]
    model = make_pipeline(*clone(PIPELINES[name])).fit(X, y)
    bad = (X[::-1], [0, 1, None, 1]) if failure == "labels" else ([*X[1:], X[0] * np.nan], y)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(*bad)
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("missing", [np.nan, None, pd.NA], ids=str)
def test_a_missing_name_among_the_labels_is_found(name, missing, scenes):
    X = [image[::4, ::4] for image in scenes.images[:3]]
    with pytest.raises(ValueError, match=r"y is missing .* at index 1"):
        clone(MODELS[name]).fit(X, ["a", missing, "b"])


def test_an_interrupted_preset_is_unfitted_whoever_wrote_its_steps(scenes, monkeypatch):
    X, y = scenes.images[:4], [0, 1, 0, 1]
    model = make_boundary_pipeline().set_params(kerneldiscriminant=SVC()).fit(X, y)
    monkeypatch.setattr(SVC, "fit", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X[::-1], y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_weights_and_groups_pass_through_the_presets(scenes):
    X, y, groups = scenes.images[:6], [0, 1] * 3, ["a", "a", "b", "b", "c", "c"]
    for name, step in (("default", -1), ("paper_combined", 2)):
        model = make_boundary_pipeline(name).fit(X, y, groups=groups)
        assert model[step].groups_.tolist() == [0, 0, 1, 1, 2, 2]
    with pytest.raises(TypeError, match="No step of this pipeline takes sample_weight"):
        model.fit(X, y, sample_weight=np.ones(6))
    for model in (make_boundary_pipeline(), make_tree_pipeline()):
        first, second = (
            model.fit(X, y, sample_weight=weights * 3).predict_proba(scenes.images[6:9])[:, 0]
            for weights in ([20, 1], [1, 20])
        )
        assert first.mean() > second.mean() + 0.2


def test_pandas_rows_stay_with_their_images(scenes):
    table = pd.DataFrame({"image": list(scenes.images[:8]), "number": range(8)})
    shuffled = table.sample(frac=1, random_state=0)
    steps = make_pipeline(*make_boundary_pipeline()[:-1])
    joined = ColumnTransformer([("shape", steps, "image")], remainder="passthrough")
    found = joined.set_output(transform="pandas").fit_transform(shuffled)
    expected = steps.fit_transform(list(shuffled["image"]))
    assert found["remainder__number"].tolist() == found.index.tolist() == shuffled.index.tolist()
    np.testing.assert_allclose(found.iloc[:, :-1], expected, atol=1e-6)
    pd.testing.assert_frame_equal(joined.transform(shuffled[2:5]), found[2:5], atol=1e-5)
    assert joined.get_feature_names_out().tolist() == found.columns.tolist()


@pytest.mark.parametrize("name", ["default", "tree"])
def test_the_steps_before_the_classifier_name_their_columns(name, scenes):
    steps = clone(PIPELINES[name]).fit(scenes.images[:4], [0, 1, 0, 1])[:-1]
    assert len(steps.get_feature_names_out()) == steps.transform(scenes.images[:1]).shape[1]
