"""Masks, tables, channels, and other ways of finding the object."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline

from sksegrec import ColourCue, ImageClassifier, KernelDiscriminant, Objectness
from tests.classifier.samples import SIDE, draw, shape, small, task

LABELS = np.arange(48) % 2
LEFT = np.tile(np.arange(2 * SIDE) < SIDE, (SIDE, 1))


def two_objects(sides):
    """Every image has a red and a green object. The label is the colour of the one on a side."""
    rng = np.random.default_rng(0)
    return [
        np.hstack([draw(rng, colour=label ^ side), draw(rng, colour=1 - label ^ side)])
        for label, side in zip(LABELS, sides, strict=True)
    ]


def held_out_score(model, X):
    return model.fit(X[:24], LABELS[:24]).score(X[24:], LABELS[24:])


def by_colour(**parameters):
    return ImageClassifier([("colour", ColourCue())], n_jobs=1, **parameters)


def test_a_mask_says_which_object_is_meant():
    sides = np.arange(48) // 2 % 2
    images = two_objects(sides)
    pairs = [(image, LEFT ^ bool(side)) for image, side in zip(images, sides, strict=True)]
    assert held_out_score(by_colour(), images) < 0.75
    model = by_colour()
    assert held_out_score(model, pairs) == 1
    with pytest.warns(UserWarning, match="fitted on images with masks"):
        model.predict(images[:1])
    with pytest.raises(ValueError, match=r"Image 1.*shape"):
        model.predict([pairs[0], (images[1], LEFT[:, :9])])


def on_the_left(image):
    return np.array([[1.0, 1, 0, 0]])


@pytest.mark.parametrize("objectness", [on_the_left, Objectness(on_the_left, colour_weight=0)])
def test_objectness_can_be_replaced(objectness):
    images = two_objects([0] * 48)
    assert held_out_score(by_colour(), images) < 0.75
    assert held_out_score(by_colour(objectness=objectness), images) == 1
    assert not hasattr(objectness, "loader_")


def test_an_objectness_that_gives_no_probabilities_is_refused():
    with pytest.raises(ValueError, match="map of probabilities"):
        by_colour(objectness=lambda image: image[:, :, 0]).fit(*task("colour", 6))


def test_a_tables_columns_are_images_and_masks(tmp_path):
    images = two_objects([0] * 48)[:12]
    paths = [str(tmp_path / f"{index}.png") for index in range(12)]
    for path, image in zip(paths, images, strict=True):
        Image.fromarray(image).save(path)
    Image.fromarray(LEFT).save(mask := str(tmp_path / "mask.png"))
    table = pd.DataFrame({"path": paths, "mask": mask, "label": LABELS[:12]}, range(24, 0, -2))
    for columns, same in [
        ("path", images),
        (["path"], images),
        (["path", "mask"], [(image, LEFT) for image in images]),
    ]:
        model = small().fit(table[columns], table["label"])
        expected = small().fit(same, LABELS[:12]).predict_proba(same)
        assert_array_equal(model.predict_proba(table[columns][::-1]), expected[::-1])
        assert model.training_names_ == [f"{index}.png" for index in range(12)]


def test_images_join_a_tables_other_columns():
    images, colours = task("colour", 48, n_classes=2)
    heavy = np.arange(48) // 2 % 2
    table = pd.DataFrame({"image": images, "mass": heavy, "kind": 2 * colours + heavy})
    table = table.sample(frac=1, random_state=0)
    columns = make_column_transformer((small(), "image"), ("passthrough", ["mass"]))
    model = make_pipeline(columns.set_output(transform="pandas"), KernelDiscriminant())
    assert model.fit(table[:32], table["kind"][:32]).score(table[32:], table["kind"][32:]) == 1


@pytest.mark.parametrize(("count", "channel"), [(2, 0), (6, 4), (16, 9)])
def test_a_shape_in_one_channel_is_found_among_unrelated_shapes(count, channel):
    rng = np.random.default_rng(0)
    kinds = 2 * rng.integers(2, size=(48, count))
    kinds[:, channel] = 2 * LABELS
    shapes = np.array([np.dstack([shape(rng, kind) for kind in row]) for row in kinds])
    images = list(rng.normal(500 + 1500 * shapes, 40).astype(np.uint16))
    model = small()
    assert held_out_score(model, images) >= 0.95
    assert max(model.cue_weights_, key=model.cue_weights_.get) == f"channel_{channel}"
    without = small(per_channel=False).fit(images[:6], LABELS[:6])
    assert list(without.cue_weights_) == ["outline", "texture", "colour"]


def test_images_of_any_size_and_kind_are_taken_together():
    images, labels = task("colour", 8, n_classes=2)
    odd = [np.zeros((40, 40)), np.ones((1, 1, 3)), images[0][:1], Image.fromarray(images[1][:3])]
    probabilities = ImageClassifier().fit(images + odd, [*labels, 0, 1, 0, 1]).predict_proba(odd)
    assert probabilities.sum(axis=1) == pytest.approx(1)


def test_bad_images_are_named(tmp_path):
    (tmp_path / "broken.jpg").write_text("not a picture")
    images, labels = task("colour", 6)
    model = small().fit(images, labels)
    for message, bad in {
        "NaN": np.full((9, 9), np.nan),
        "broken.jpg": tmp_path / "broken.jpg",
        "absent.jpg": tmp_path / "absent.jpg",
    }.items():
        with pytest.raises((ValueError, FileNotFoundError), match=f"Image 5.*{message}"):
            small().fit([*images[:5], bad], labels)
        with pytest.raises((ValueError, FileNotFoundError), match=f"Image 1.*{message}"):
            model.predict([images[0], bad])
