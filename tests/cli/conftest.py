import csv
from html.parser import HTMLParser

import pytest
from PIL import Image

from sksegrec.cli import main, training
from sksegrec.datasets import make_objects
from tests.persistence.write_fixtures import shrink

CLASSES = ["=1+1", "<img src=x>&猫", "only one"]


@pytest.fixture(autouse=True)
def _tiny_models(monkeypatch):
    full_size = training.make_model
    monkeypatch.setattr(training, "make_model", lambda options: shrink(full_size(options)))


@pytest.fixture
def photos(tmp_path):
    """Two classes of four, a class of one, and a broken file. Labels are arbitrary."""
    folder = tmp_path / "photos"
    for index, image in enumerate(make_objects(3, n_classes=3, size=48).images):
        save(image[:40], folder / CLASSES[index // 4] / f"{index % 4}.png")
    (folder / CLASSES[0] / "<b>broken.jpg").write_bytes(b"not an image")
    return folder


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.texts, self.sources = [], []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def save(pixels, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def run(*arguments):
    return main([str(argument) for argument in arguments])


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
