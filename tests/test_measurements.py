"""The classifier and both pipelines on a microscope's images."""

import numpy as np
import pytest
import tifffile
from sklearn.model_selection import GridSearchCV

from sksegrec import (
    ImageClassifier,
    load_model,
    make_boundary_pipeline,
    make_tree_pipeline,
    save_model,
)
from sksegrec.core.images import ImageReader
from sksegrec.segmentation import ensemble
from tests.persistence.write_fixtures import FIXTURES

LABELS = np.arange(44) % 2
MODELS = pytest.mark.parametrize(
    "make", [ImageClassifier, make_boundary_pipeline, make_tree_pipeline]
)


def blob(rng, square=False):
    offsets = np.indices((48, 48)) - rng.integers(17, 32, (2, 1, 1))
    return np.linalg.norm(offsets, np.inf if square else 2, axis=0) < rng.integers(9, 13)


def shape_in_one_channel(rng, label, count):
    return 1500 * blob(rng, square=label)[:, :, None] * (np.arange(count) == count - 1)


def marker_in_one_channel(rng, label, count):
    levels = rng.uniform(900, 1100, count)
    levels[count // 2] *= 1 + label
    return blob(rng)[:, :, None] * levels


def reader_of(model):
    return (model.objectness_.loader_ if isinstance(model, ImageClassifier) else model[0]).reader_


def images_of(signal, count):
    rng = np.random.default_rng(0)
    gains = np.exp(rng.uniform(-1.5, 1.5, count))
    grounds = rng.normal(500, 40, (len(LABELS), 48, 48, count))
    signals = [signal(rng, label, count) for label in LABELS]
    return list(((grounds + signals) * gains).astype(np.uint16))


@MODELS
@pytest.mark.parametrize(
    ("signal", "count"),
    [(shape_in_one_channel, 64), (marker_in_one_channel, 64), (marker_in_one_channel, 1)],
)
def test_a_class_in_any_channel_or_in_brightness_is_learned(make, signal, count):
    X = images_of(signal, count)
    assert make().fit(X[:24], LABELS[:24]).score(X[24:], LABELS[24:]) >= 0.9


@MODELS
def test_a_model_of_two_channel_files_is_saved_with_its_scale(make, tmp_path):
    paths = [tmp_path / f"{index}.tif" for index in range(24)]
    for path, image in zip(paths, images_of(shape_in_one_channel, 2), strict=False):
        tifffile.imwrite(path, np.moveaxis(image, 2, 0), imagej=True, metadata={"axes": "CYX"})
    model = make().fit(paths[:14], LABELS[:14])
    assert model.score(paths[14:], LABELS[14:24]) >= 0.9
    save_model(model, tmp_path / "model.skops")
    loaded = load_model(tmp_path / "model.skops")
    assert reader_of(loaded) == reader_of(model)
    np.testing.assert_array_equal(loaded.predict_proba(paths[:2]), model.predict_proba(paths[:2]))
    with pytest.raises(ValueError, match=r"Pass \[image\]"):
        model.predict(np.zeros((40, 30)))


def test_a_cached_search_segments_each_image_once(tmp_path, monkeypatch):
    calls, features = [], ensemble.site_features
    monkeypatch.setattr(ensemble, "site_features", lambda a: calls.append(1) or features(a))
    grid = {"kerneldiscriminant__alpha": [0.01, 1.0]}
    X = images_of(shape_in_one_channel, 4)[:12]
    GridSearchCV(make_boundary_pipeline(memory=tmp_path), grid, cv=3).fit(X, LABELS[:12])
    assert len(calls) == len(X)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", ["boundary-default", "tree-default"])
def test_a_first_release_model_reads_as_it_did(name, tmp_path):
    step = load_model(FIXTURES / "0.1.0" / f"{name}.skops")[0]
    assert step.reader_ == ImageReader(3, None, "alpha", "first_page", ground=255)
    image = images_of(marker_in_one_channel, 2)[0]
    tifffile.imwrite(path := tmp_path / "a.tif", np.moveaxis(image, 2, 0), imagej=True)
    from_file, from_first_channel = np.asarray(step.transform([path, image[:, :, 0]]))
    np.testing.assert_array_equal(from_file, from_first_channel)
