import csv
import io
import os
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

from sksegrec import cli, load_model
from sksegrec.cli import models, prediction, training
from sksegrec.core import images
from sksegrec.core.tiff import STACK_OPTIONS
from sksegrec.datasets import make_objects
from sksegrec.presets.boundaries import PRESETS
from tests.cli.conftest import CLASSES, run


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.texts, self.sources = [], []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.parametrize("preset", [*PRESETS, *models.TREE_PRESETS])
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
    assert "Segmenting" in err


def test_a_folder_too_large_to_hold_scores_the_same(photos, monkeypatch, capsys):
    assert run("evaluate", photos, "--folds", 2) == 0
    held = capsys.readouterr().out
    monkeypatch.setattr("sksegrec.core.parallel.MAX_HELD_IMAGES", 3)
    assert run("evaluate", photos, "--folds", 2) == 0
    assert capsys.readouterr().out == held


def test_fit_then_predict_with_masks(photos, tmp_path, monkeypatch, capsys):
    model, table, masks = tmp_path / "m.skops", tmp_path / "out.csv", tmp_path / "masks"
    assert run("fit", photos, "-o", model, "--masks", "--background", "only one") == 0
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
    assert loaded[2].background_label == "only one"
    for path, mask in zip(paths, loaded[2].predict_mask(loaded[:2].transform(paths)), strict=True):
        np.testing.assert_array_equal(Image.open(masks / f"{path}.mask.png"), mask)

    assert run("predict", model, *CLASSES, "missing.png") == 0
    assert capsys.readouterr().out == text


def test_errors_are_one_line(photos, tmp_path, capsys):
    model = tmp_path / "m.skops"
    assert run("fit", photos, "-o", model) == 0
    (tmp_path / "empty").mkdir()
    for arguments, message in [
        (["evaluate", photos, "--folds", 1], "at least 2"),
        (["evaluate", photos / CLASSES[1]], "no class folders"),
        (["fit", photos, "-o", model, "--masks", "--preset", "tree"], "boundary preset"),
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
    assert set(cli._PRESETS) == {*PRESETS, *models.TREE_PRESETS}
    assert cli._STACKS == STACK_OPTIONS


def test_import_and_help_load_nothing_heavy():
    script = """if True:
        import runpy, sys
        try:
            runpy.run_module("sksegrec", run_name="__main__")
        finally:
            print({"matplotlib", "skops", "torch"} & set(sys.modules))
    """
    done = subprocess.run([sys.executable, "-c", script, "--help"], capture_output=True, check=True)
    assert b"evaluate" in done.stdout
    assert done.stdout.splitlines()[-1] == b"set()"


def test_boundary_models_are_saved_and_used_without_torch(photos, tmp_path):
    script = """if True:
        import sys
        from sksegrec.cli import main
        folder, model = sys.argv[1:]
        assert main(["fit", folder, "-o", model]) == main(["predict", model, folder]) == 0
        assert "torch" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script, photos, tmp_path / "m.skops"], check=True)


def test_a_clean_folder_is_decoded_once(photos, tmp_path, monkeypatch):
    (photos / CLASSES[0] / "<b>broken.jpg").unlink()
    decoded, decode = [], images.decode
    monkeypatch.setattr(images, "decode", lambda *a, **k: decoded.append(a[0]) or decode(*a, **k))
    assert run("fit", photos, "-o", tmp_path / "m.skops") == 0
    # The reader first looks at a few, to see that they are photographs.
    assert sum(map(images.is_path, decoded)) == 9 + images._ENOUGH_PHOTOGRAPHS
