import errno
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sksegrec import explain, load_model
from sksegrec.cli import training
from tests.cli.conftest import CLASSES, rows_of, run, save


@pytest.fixture
def model(photos, tmp_path):
    assert run("fit", photos, "-o", tmp_path / "model", "--masks") == 0
    return tmp_path / "model"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_no_command_overwrites_an_input_or_a_picture(model, photos, tmp_path, capsys):
    photo, other = (photos / CLASSES[1] / name for name in ("0.png", "1.png"))
    (link := tmp_path / "link").symlink_to(model)
    (table := tmp_path / "table.csv").write_text(f"path,label\n{photo},a\n{other},b\n", "utf-8")
    before = contents(tmp_path)
    for arguments, message in [
        (["predict", model, photos, "-o", model], "one of the inputs"),
        (["predict", model, photos, "-o", link], "one of the inputs"),
        (["predict", model, photos, "-o", photo], "one of the inputs"),
        (["predict", model, table, "-o", table], "one of the inputs"),
        (["predict", model, "-o", photo, other], "it is an image"),
        (["fit", photos, "-o", photo], "one of the inputs"),
        (["fit", table, "-o", table], "one of the inputs"),
        (["evaluate", table, "--predictions", table], "one of the inputs"),
        (["evaluate", photos, "--report", model], "it is a model"),
        (["evaluate", photos, "--report", tmp_path / "a", "--predictions", tmp_path / "a"], "same"),
    ]:
        assert run(*arguments) == 1
        assert message in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_a_new_model_keeps_the_old_ones_permissions_and_holds_pictures_on_request(model, photos):
    photo = photos / CLASSES[1] / "0.png"
    assert run("fit", photos, "-o", model, "--preset", "boundary") == 0
    assert explain(load_model(model), photo).evidence[0].reference.image.size == 0
    model.chmod(0o600)
    assert run("fit", photos, "-o", model, "--preset", "boundary", "--include-images") == 0
    assert explain(load_model(model), photo).evidence[0].reference.image.size > 0
    assert model.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("command", ["fit -o", "evaluate --report", "evaluate --predictions"])
def test_a_folder_that_cannot_be_written_is_found_first(command, photos, monkeypatch, capsys):
    def refuse(path, mode):
        raise PermissionError(errno.EACCES, "Permission denied", str(path))

    monkeypatch.setattr(Path, "touch", refuse)
    monkeypatch.setattr(training, "on_readable_images", lambda *_: pytest.fail("It trained."))
    assert run(*command.split(), photos / "out", photos) == 1
    assert capsys.readouterr().err.endswith(f"Permission denied: '{photos / 'out'}'\n")


def test_masks_replace_only_their_own_unedited_files(model, photos, tmp_path, capsys):
    masks = tmp_path / "masks"
    for _ in range(2):
        assert run("predict", model, photos / CLASSES[1], "--masks", masks) == 0
    before = contents(masks)
    assert run("predict", model, photos / CLASSES[0], "--masks", masks) == 1
    assert "0.png.mask.png': it was not made from" in capsys.readouterr().err
    assert contents(masks) == before
    save(~np.asarray(Image.open(masks / "2.png.mask.png")), masks / "2.png.mask.png")
    assert run("predict", model, photos / CLASSES[1], "--masks", masks) == 1


def test_a_full_disk_truncates_no_mask(model, photos, tmp_path, monkeypatch, capsys):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    arguments = "predict", model, photos / CLASSES[1], "--masks", tmp_path / "masks"
    assert run(*arguments) == 0
    before = contents(tmp_path / "masks")
    monkeypatch.setattr(os, "fsync", full)
    assert run(*arguments) == 1
    assert "No space left" in capsys.readouterr().err
    assert contents(tmp_path / "masks") == before


def test_masks_inside_the_input_folder_do_not_come_back(model, photos, tmp_path, capsys):
    for _ in range(2):
        arguments = "--masks", photos / "out", "-o", tmp_path / "out.csv"
        assert run("predict", model, photos, *arguments) == 0
        assert len(rows_of(tmp_path / "out.csv")) == 10
    assert run("fit", photos, "-o", model) == 0
    err = capsys.readouterr().err
    assert "9 images of 3 classes" in err
    assert "Warning" not in err


@pytest.mark.parametrize("closed", ["by the reader", "from the start"])
def test_a_closed_standard_output_loses_no_report(closed, photos, tmp_path, monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe if closed == "by the reader" else None)
        assert run("evaluate", photos, "--folds", 2, "--report", tmp_path / "report.html") == 0
    assert (tmp_path / "report.html").read_text("utf-8").endswith("</html>\n")


def test_a_report_has_paths_as_they_were_given(photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(photos / CLASSES[0] / "<b>broken.jpg", photos / CLASSES[2] / "bad.jpg")
    assert run("evaluate", "photos", "--folds", 2, "--report", "report.html") == 0
    page = (tmp_path / "report.html").read_text("utf-8")
    assert str(Path("photos", CLASSES[2], "bad.jpg")) in page
    assert tmp_path.name not in page
