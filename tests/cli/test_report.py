"""The report's findings, on a folder in which they are planted."""

import re

import numpy as np
import pytest

from sksegrec import default_cues
from sksegrec.cli import evaluation
from sksegrec.cli.report import page
from sksegrec.cli.report.cues import MEANINGS
from sksegrec.datasets import make_objects
from tests.cli.conftest import Page, rows_of, run, save

RED, BLUE = "<i>red", "blue 青"


@pytest.fixture
def sections(tmp_path, monkeypatch):
    """Colour tells the class. Two labels are wrong, and one image is also in the other class."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(evaluation, "MAX_EXPLAINED", 2)
    monkeypatch.setattr(page, "MAX_CARDS", 1)
    scenes = make_objects(48, n_classes=1, size=48)
    for index, (image, mask) in enumerate(zip(scenes.images, scenes.masks, strict=True)):
        image = image.mean(axis=2, keepdims=True).repeat(3, axis=2).astype(np.uint8)
        image[mask, 2 * (index % 2)] = 255
        save(image, tmp_path / "photos" / [RED, BLUE][index % 2 ^ (index < 2)] / f"<u>{index}.png")
        if index in (2, 3):
            save(image, tmp_path / "photos" / BLUE / f"copy of {index}.png")
    assert run("evaluate", "photos", "--report", "report.html", "--predictions", "out.csv") == 0
    source = (tmp_path / "report.html").read_text("utf-8")
    assert "<i>" not in source and "<u>" not in source
    return {re.match("[^:<]*", part)[0]: Page(part) for part in source.split("<h2>")[1:]}


def files_in(section):
    return [text.replace("\\", "/") for text in section.texts if text.startswith("photos")]


def test_the_report_finds_what_was_planted(sections, tmp_path):
    cues = [text for text in sections["What the task depends on"].texts if text.strip()]
    first = cues.index("Range over the folds") + 1
    assert "colour" in cues[first + 1]
    shares = [int(text[:-1]) for text in cues if re.fullmatch(r"\d+%", text)]
    assert shares == sorted(shares, reverse=True)
    assert sum(shares) == pytest.approx(100, abs=len(shares) / 2)

    planted = {f"photos/{BLUE}/<u>0.png", f"photos/{RED}/<u>1.png", f"photos/{BLUE}/copy of 2.png"}
    assert set(files_in(sections["Suspect labels"])) == planted
    assert len(sections["Suspect labels"].sources) == 3

    copies = sections["Sets of near-copies"]
    assert "whose labels differ" in copies.texts
    assert set(files_in(copies)[:2]) == {f"photos/{RED}/<u>2.png", f"photos/{BLUE}/copy of 2.png"}
    assert len(set(files_in(copies))) == 4

    wrong = [row for row in rows_of(tmp_path / "out.csv") if row["label"] != row["prediction"]]
    confidence = {row["path"].replace("\\", "/"): float(row["probability"]) for row in wrong}
    listed = files_in(sections["Mistakes"])
    assert [confidence[name] for name in listed] == sorted(confidence.values(), reverse=True)
    assert len(sections["Mistakes"].sources) == 2 < len(set(listed))
    for row in wrong:
        assert float(row["label_probability"]) == pytest.approx(1 - float(row["probability"]))


def test_every_default_cue_has_plain_words():
    assert set(MEANINGS) == set(dict(default_cues()))
