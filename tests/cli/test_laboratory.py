"""Copies, tables and a microscope's files, from the command line."""

import re

import numpy as np
import pytest
import tifffile
from PIL import Image
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import adjusted_rand_score

from sksegrec import KernelDiscriminant, load_image, load_model
from sksegrec.cli import training
from sksegrec.cli.models import set_everywhere
from sksegrec.datasets import make_objects
from tests.cli.conftest import rows_of, run, save


def accuracy(output):
    return float(re.search(r"^Accuracy +([\d.]+)%", output, re.MULTILINE)[1])


def test_exported_copies_do_not_beat_chance(tmp_path, capsys):
    for index, image in enumerate(make_objects(24, n_classes=1, size=96).images):
        stem = tmp_path / "ab"[index % 2] / str(index)
        save(image, stem.with_suffix(".png"))
        save(image[2:, :-3], stem.with_suffix(".jpg"))
        Image.fromarray(image).resize((72, 72)).save(stem.with_suffix(".webp"))
    assert run("evaluate", tmp_path, "--no-find-copies") == 0
    assert accuracy(capsys.readouterr().out) > 75
    assert run("evaluate", tmp_path, "--predictions", tmp_path / "out.csv") == 0
    out = capsys.readouterr().out
    assert "kept in its fold: 48" in out
    assert accuracy(out) < 65
    rows = {row["path"]: row for row in rows_of(tmp_path / "out.csv")}
    assert all(rows[row["copy_of"] or path]["fold"] == row["fold"] for path, row in rows.items())


@pytest.fixture
def table(tmp_path):
    scenes, lines = make_objects(6, n_classes=2, size=48), ["File;Kind;Mouse;Outline"]
    for index, label in enumerate(scenes.labels):
        save(scenes.images[index], tmp_path / "images" / f"{index}.png")
        save(scenes.masks[index], tmp_path / "masks" / f"{index}.png")
        lines.append(f"images/{index}.png;{label};m{index // 4};masks/{index}.png")
    (tmp_path / "table.csv").write_text("\r\n".join(lines), "utf-8-sig")
    return tmp_path / "table.csv"


COLUMNS = "--path-column", "file", "--label-column", "kind", "--group-column", "mouse"


def test_groups_stay_in_one_fold_and_predictions_add_up_to_the_score(table, capsys):
    assert run("evaluate", table, *COLUMNS, "--predictions", table.with_name("out.csv")) == 0
    out, rows = capsys.readouterr().out, rows_of(table.with_name("out.csv"))
    assert "3-fold" in out
    assert "3 groups" in out
    assert [row["path"] for row in rows] == [f"images/{index}.png" for index in range(12)]
    assert len({(row["group"], row["fold"]) for row in rows}) == 3
    right = np.mean([row["label"] == row["prediction"] for row in rows])
    assert accuracy(out) == pytest.approx(100 * right, abs=0.05)
    assert all(0.5 <= float(row["probability"]) <= 1 for row in rows)


def test_fit_leaves_each_group_out_together(table):
    assert run("fit", table, *COLUMNS, "-o", table.with_name("model")) == 0
    groups = load_model(table.with_name("model")).groups_
    assert adjusted_rand_score(groups, np.arange(12) // 4) == 1


def test_fit_tells_a_pipeline_the_groups(table, monkeypatch):
    told, fit = [], KernelDiscriminant.fit

    def spy(self, X, y, groups=None):
        told.append(groups)
        return fit(self, X, y, groups=groups)

    monkeypatch.setattr(KernelDiscriminant, "fit", spy)
    assert run("fit", table, *COLUMNS, "--preset", "boundary", "-o", table.with_name("model")) == 0
    assert told[0].tolist() == ["m0"] * 4 + ["m1"] * 4 + ["m2"] * 4


@pytest.mark.parametrize("preset", ["default", "boundary", "tree"])
def test_masks_are_used_to_fit_and_to_predict(preset, table, capsys):
    model, out = table.with_name("model"), table.with_name("out.csv")
    save(np.ones((5, 5), bool), table.with_name("masks") / "3.png")
    masks = "--mask-column", "outline"
    assert run("fit", table, *COLUMNS, *masks, "--preset", preset, "-o", model) == 0
    assert re.search(r"Skipped.*3\.png.*its image's shape", capsys.readouterr().err)
    assert run("predict", model, table, *COLUMNS[:2], *masks, "-o", out) == 0
    assert [row["path"] for row in rows_of(out) if row["error"]] == ["images/3.png"]


def write_cells(folder, axes):
    """Write 16-bit files whose classes differ only in the brightness of the last channel."""
    random = np.random.default_rng(0)
    for index, mask in enumerate(make_objects(40, n_classes=1, size=48).masks):
        levels = np.array([900] * (axes["C"] - 1) + [500 * (1 + 2 * (index % 2))])
        planes = random.poisson(levels[:, None, None] * (0.1 + mask), (*axes.values(), 48, 48))
        path = folder / ["dim", "bright"][index % 2] / f"{index}.tif"
        path.parent.mkdir(parents=True, exist_ok=True)
        metadata = {"axes": "".join(axes) + "YX"}
        tifffile.imwrite(path, planes.astype(np.uint16), imagej=True, metadata=metadata)


@pytest.mark.parametrize("preset", ["default", "boundary", "tree"])
@pytest.mark.parametrize("n_channels", [1, 5])
def test_a_microscopes_files(preset, n_channels, tmp_path, monkeypatch, capsys):
    def make_model(options):  # A readout of 32 nodes is too narrow for five channels.
        return set_everywhere(tiny(options), n_prototypes=1024)

    tiny = training.make_model
    monkeypatch.setattr(training, "make_model", make_model)
    cells, model, out = tmp_path / "cells", tmp_path / "model", tmp_path / "out.csv"
    write_cells(cells, {"C": n_channels})
    report = "--report", tmp_path / "report.html"
    assert run("evaluate", cells, "--preset", preset, "--folds", 2, *report) == 0
    assert accuracy(capsys.readouterr().out) > 90
    assert run("fit", cells, "--preset", preset, "-o", model) == 0
    for label in ("dim", "bright"):  # Alone, so that no scale can come from the batch.
        assert run("predict", model, cells / label, "-o", out) == 0
        assert {row["label"] for row in rows_of(out)} == {label}


def test_a_z_stack_needs_to_be_told_what_to_do(tmp_path, capsys):
    write_cells(tmp_path, {"Z": 3, "C": 2})
    assert run("evaluate", tmp_path, "--folds", 2) == 1
    assert "--stack" in capsys.readouterr().err
    assert run("evaluate", tmp_path, "--folds", 2, "--stack", "max") == 0
    assert accuracy(capsys.readouterr().out) > 90


class ByColour(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, groups=None):
        assert len(groups) == len(y)
        self.model_ = KernelDiscriminant().fit(self._colours(X), y)
        self.classes_ = self.model_.classes_
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(self._colours(X))

    def _colours(self, X):
        return [load_image(image).mean(axis=(0, 1)) for image in X]


def test_a_model_need_not_be_a_pipeline(table, monkeypatch):
    monkeypatch.setattr(training, "make_model", lambda options: ByColour())
    assert run("evaluate", table, *COLUMNS, "--report", table.with_name("report.html")) == 0
    assert "was taken for" in table.with_name("report.html").read_text("utf-8")
