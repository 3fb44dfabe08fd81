"""What predict says about images of which the model is not sure."""

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from sksegrec import ColourCue, ImageClassifier, make_boundary_pipeline, save_model
from sksegrec.datasets import make_objects
from tests.cli.conftest import rows_of, run, save
from tests.persistence.write_fixtures import shrink

X, _ = make_objects(14, n_classes=2, size=40, n_distractors=0, return_X_y=True)
LABELS = np.array(["=a", "b"] * 14)
NEW = [*X[20:], np.zeros_like(X[0])]
PATHS = [f"new/{index}.png" for index in range(len(NEW))]
FIRST_COLUMNS = ["path", "label", "probability", "error", "unknown"]


@pytest.fixture(scope="module")
def model():
    return shrink(ImageClassifier()).fit(X[:20], LABELS[:20])


@pytest.fixture
def predict(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path, image in zip(PATHS, NEW, strict=True):
        save(image, tmp_path / path)

    def predict(model, *options):
        save_model(model, "model")
        assert run("predict", "model", *PATHS, "-o", "out.csv", *options) == 0
        return rows_of(tmp_path / "out.csv")

    return predict


def test_an_unknown_image_is_marked_and_keeps_its_label(model, predict, capsys):
    rows = predict(model)
    assert list(rows[0]) == FIRST_COLUMNS
    assert [row["unknown"] for row in rows] == list(map(str, ~model.is_known(NEW)))
    assert rows[-1]["unknown"] == "True" != rows[0]["unknown"]
    assert all(row["label"] for row in rows)
    assert "unlike the training images" in capsys.readouterr().err


def test_every_class_has_its_probability_from_one_pass(model, predict, monkeypatch):
    expected, seen, describe = model.predict_proba(NEW), [], ColourCue.describe
    monkeypatch.setattr(ColourCue, "describe", lambda *a: seen.append(1) or describe(*a))
    rows = predict(model, "--probabilities")
    assert len(seen) == len(NEW)
    assert list(rows[0]) == [*FIRST_COLUMNS, "probability_=a", "probability_b"]
    found = [[float(row[f"probability_{name}"]) for name in model.classes_] for row in rows]
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_threshold_withholds_unsure_and_unknown_labels(model, predict, capsys):
    plain = predict(model)
    for threshold in (0, sorted(float(row["probability"]) for row in plain)[5]):
        rows = predict(model, "--threshold", threshold)
        assert list(rows[0]) == [*FIRST_COLUMNS, "guess"]
        for row, before in zip(rows, plain, strict=True):
            is_sure = float(before["probability"]) >= threshold and before["unknown"] == "False"
            assert row == before | {"guess": before["label"], "label": before["label"] * is_sure}
        n_left = sum(not row["label"] for row in rows)
        assert 0 < n_left < len(rows)
        assert f"without a label: {n_left} of {len(rows)}" in capsys.readouterr().err


def test_a_model_that_cannot_tell_leaves_the_column_empty(predict):
    rows = predict(shrink(make_boundary_pipeline()).fit(X[:8], LABELS[:8]), "--threshold", 0)
    assert all(row["label"] and not row["unknown"] for row in rows)


def test_bad_requests_are_refused(predict, capsys):
    rows = predict(make_pipeline(ColourCue(), LinearSVC()).fit(X[:8], LABELS[:8]))
    assert list(rows[0]) == FIRST_COLUMNS
    for options in (["--probabilities"], ["--threshold", 0]):
        assert run("predict", "model", "new", *options) == 1
        assert "gives no probabilities" in capsys.readouterr().err
    for threshold in (90, "90%", "nan", -0.1):
        with pytest.raises(SystemExit):
            run("predict", "model", "new", "--threshold", threshold)
        assert "from 0 to 1" in capsys.readouterr().err
