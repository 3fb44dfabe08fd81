"""scikit-learn's contracts, for every public estimator and on real ragged input."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from numpydoc.docscrape import NumpyDocString
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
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

PUBLIC = [
    getattr(module, name)
    for module in (sksegrec, sksegrec.datasets, sksegrec.metrics, sksegrec.plot)
    for name in module.__all__
]
ESTIMATORS = [each for each in PUBLIC if inspect.isclass(each) and issubclass(each, BaseEstimator)]
PIPELINES = {name: make_boundary_pipeline(name) for name in PRESETS} | {
    "tree": make_tree_pipeline()
}


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_check_estimator(estimator):
    results = check_estimator(estimator(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) >= 40


@pytest.mark.parametrize(
    "public", [each for each in PUBLIC if hasattr(each, "__name__")], ids=lambda p: p.__name__
)
def test_docstrings_have_an_example_and_every_parameter(public):
    sections = NumpyDocString(inspect.getdoc(public))
    assert sections["Examples"]
    if public in ESTIMATORS:
        assert [p.name for p in sections["Parameters"]] == list(
            inspect.signature(public).parameters
        )


@pytest.mark.parametrize("name", PIPELINES)
def test_contracts_on_ragged_images(name, scenes):
    images = [image[: 128 - 5 * i, i:] for i, image in enumerate(scenes.images[:8])]
    odd = [np.zeros((40, 40)), np.ones((1, 1, 3)), scenes.images[9][:1], scenes.images[9][:3, :2]]
    y = np.array(["b", "a", "c"] * 4)
    model, copies = clone(PIPELINES[name]), [image.copy() for image in images]
    with pytest.raises(NotFittedError):
        model.predict(images)
    numpy_state, torch_state = pickle.dumps(np.random.get_state()), torch.get_rng_state()  # noqa: NPY002
    expected = model.fit(images + odd, y).predict_proba(images + odd)
    assert pickle.dumps(np.random.get_state()) == numpy_state  # noqa: NPY002
    assert torch.equal(torch.get_rng_state(), torch_state)
    np.testing.assert_allclose(expected.sum(axis=1), 1, rtol=1e-5)
    assert all(map(np.array_equal, images, copies))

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
