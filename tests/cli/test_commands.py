import csv
import io
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from sksegrec import ImageClassifier, load_model
from sksegrec.cli import models, prediction, training
from sksegrec.cli.arguments import _PRESETS, _STACKS
from sksegrec.core import images
from sksegrec.core.tiff import STACK_OPTIONS
from sksegrec.datasets import load_image_folder, make_objects
from sksegrec.presets.boundaries import PRESETS
from tests.cli.conftest import CLASSES, Page, run


@pytest.mark.parametrize("preset", _PRESETS)
def test_evaluate_reports_on_an_untidy_folder(preset, photos, tmp_path, capsys):
    report = tmp_path / "report.html"
    assert run("evaluate", photos, "--preset", preset, "--folds", 2, "--report", report) == 0
    out, err = capsys.readouterr()
    assert "9 images, 3 classes, 2-fold" in out
    assert out.count("of 4)") == 2
    assert "not tested" in out
    assert "broken.jpg" in err
    page = Page(report.read_text(encoding="utf-8"))
    assert set(CLASSES) <= set(page.texts)
    assert any("<b>broken.jpg" in text for text in page.texts)
    assert page.sources
    assert all(source.startswith("data:image/jpeg") for source in page.sources)


def test_a_browser_shows_the_names_as_text(photos, tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    report = tmp_path / "report.html"
    assert run("evaluate", photos, "--folds", 2, "--report", report) == 0
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom"
    flags += " --disable-background-networking --disable-component-update"
    flags += " --no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    command = [browser, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", report.as_uri()]
    shown = Page(subprocess.run(command, capture_output=True, check=True).stdout.decode())
    assert set(CLASSES) <= set(shown.texts)
    assert shown.sources == Page(report.read_text(encoding="utf-8")).sources


def test_the_demo_needs_no_arguments(monkeypatch, capsys):
    monkeypatch.setattr(training, "make_objects", lambda **k: make_objects(2, size=32, **k))
    assert run("evaluate", "--progress") == 0
    out, err = capsys.readouterr()
    assert "10 images, 5 classes" in out
    assert "Testing" in err


@pytest.mark.parametrize("preset", ["default", "boundary"])
def test_a_folder_too_large_to_hold_scores_the_same(preset, photos, monkeypatch, capsys):
    assert run("evaluate", photos, "--folds", 2, "--preset", preset) == 0
    held = capsys.readouterr().out
    monkeypatch.setattr("sksegrec.core.parallel.MAX_HELD_IMAGES", 3)
    monkeypatch.setattr("sksegrec.classifier.preparing._HELD_BYTES", 0)
    assert run("evaluate", photos, "--folds", 2, "--preset", preset) == 0
    assert capsys.readouterr().out == held


def test_the_default_is_the_image_classifier_as_python_has_it(photos, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "make_model", models.make_model)
    (photos / CLASSES[0] / "<b>broken.jpg").unlink()
    assert run("fit", photos, "-o", tmp_path / "model") == 0
    X, y = load_image_folder(photos, return_X_y=True)
    loaded, expected = load_model(tmp_path / "model"), ImageClassifier().fit(X, y)
    np.testing.assert_array_equal(loaded.left_out_proba_, expected.left_out_proba_)


@pytest.mark.parametrize("preset", ["default", "boundary"])
def test_fit_then_predict_with_masks(preset, photos, tmp_path, monkeypatch, capsys):
    model, table, masks = tmp_path / "m.skops", tmp_path / "out.csv", tmp_path / "masks"
    options = "--preset", preset, "--masks", "--background", "only one"
    assert run("fit", photos, "-o", model, *options) == 0
    assert "9 images of 3 classes; 1 unreadable" in capsys.readouterr().err
    monkeypatch.chdir(photos)
    monkeypatch.setattr(prediction, "_BATCH", 3)
    assert run("predict", model, *CLASSES, "missing.png", "-o", table, "--masks", masks) == 0
    text = table.read_text(encoding="utf-8")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert not any(value.startswith("=") for row in rows for value in row.values())
    assert [row["path"] for row in rows if row["error"]] == ["./=1+1/<b>broken.jpg", "missing.png"]

    good = [row for row in rows if not row["error"]]
    paths, loaded = [row["path"] for row in good], load_model(model)
    assert [row["label"].removeprefix("'") for row in good] == loaded.predict(paths).tolist()
    chances = [float(row["probability"]) for row in good]
    np.testing.assert_allclose(chances, loaded.predict_proba(paths).max(axis=1), atol=1e-4)
    maker, X = (loaded, paths) if preset == "default" else (loaded[2], loaded[:2].transform(paths))
    assert maker.background_label == "only one"
    for path, mask in zip(paths, maker.predict_mask(X), strict=True):
        np.testing.assert_array_equal(Image.open(masks / f"{path}.mask.png"), mask)

    assert run("predict", model, *CLASSES, "missing.png") == 0
    assert capsys.readouterr().out == text


def test_errors_are_one_line(photos, tmp_path, capsys):
    model = tmp_path / "m.skops"
    assert run("fit", photos, "-o", model, "--preset", "boundary") == 0
    (tmp_path / "empty").mkdir()
    for arguments, message in [
        (["evaluate", photos, "--folds", 1], "at least 2"),
        (["evaluate", photos / CLASSES[1]], "no class folders"),
        (["fit", photos, "-o", model, "--masks", "--preset", "tree"], "boundary preset"),
        (["fit", photos, "-o", model, "--include-images"], "keep no pictures"),
        (["fit", photos, "-o", model, "--background", "x"], "needs --masks"),
        (["predict", model, photos, "--masks", tmp_path], "cannot make masks"),
        (["predict", model, tmp_path / "empty"], "no images"),
        (["predict", model, "\x1b[2J.png"], "None of the images"),
        (["predict", photos / CLASSES[2] / "0.png", photos], "not written by save_model"),
    ]:
        assert run(*arguments) == 1
        err = capsys.readouterr().err
        assert message in err.splitlines()[-1]
        assert "\x1b" not in err
    with pytest.raises(SystemExit):
        run("fit", photos, "-o", tmp_path / "absent" / "m.skops")
    assert "existing folder" in capsys.readouterr().err


def test_every_preset_is_offered():
    assert set(_PRESETS) == {"boundary", *PRESETS, *models.TREE_PRESETS}
    assert _STACKS == STACK_OPTIONS


def test_models_are_saved_and_used_without_torch(photos, tmp_path):
    script = """if True:
        import sys
        from sksegrec.cli import main
        folder, model = sys.argv[1:]
        for preset in ("default", "boundary"):
            assert main(["fit", folder, "-o", model, "--preset", preset]) == 0
            assert main(["predict", model, folder]) == 0
        assert "torch" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script, photos, tmp_path / "m.skops"], check=True)


@pytest.mark.parametrize("preset", ["default", "boundary"])
def test_a_clean_folder_is_decoded_once(preset, photos, tmp_path, monkeypatch):
    (photos / CLASSES[0] / "<b>broken.jpg").unlink()
    decoded, decode = [], images.decode
    monkeypatch.setattr(images, "decode", lambda *a, **k: decoded.append(a[0]) or decode(*a, **k))
    assert run("fit", photos, "-o", tmp_path / "m.skops", "--preset", preset) == 0
    # The reader first looks at a few, to see that they are photographs.
    assert sum(map(images.is_path, decoded)) == 9 + images._ENOUGH_PHOTOGRAPHS
