import pickle

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GroupKFold, cross_val_score

from sksegrec import ImageClassifier, extract_objects, make_boundary_pipeline, make_tree_pipeline
from sksegrec.core import decoding
from sksegrec.core.images import ImageReader
from sksegrec.datasets import make_cells
from sksegrec.objects import extraction

CELLS = make_cells(2, n_cells=18)
IMAGE, LABELS = CELLS.images[0], CELLS.label_images[0]


@pytest.fixture(scope="module")
def objects():
    return extract_objects(CELLS.images, CELLS.label_images)


def test_rows_samples_and_groups_agree(objects):
    assert objects.groups.tolist() == [0] * 18 + [1] * 18
    for (crop, mask), (_, row) in zip(objects.samples, objects.table.iterrows(), strict=True):
        inside = CELLS.label_images[int(row["field"])] == row["label"]
        assert_array_equal(crop[mask], CELLS.images[int(row["field"])][inside])
        assert row["area"] == inside.sum()
        assert_allclose(row["intensity_mean-1"], crop[mask][:, 1].mean())
        assert_allclose(row["centroid-0"], np.nonzero(inside)[0].mean())


@pytest.mark.parametrize("make", [ImageClassifier, make_boundary_pipeline, make_tree_pipeline])
def test_cells_are_told_apart_by_shape_and_brightness(objects, make):
    options = {"groups": objects.groups, "cv": GroupKFold(2)}
    assert cross_val_score(make(), objects.samples, CELLS.labels, **options).mean() > 0.85


@pytest.mark.parametrize("make", [ImageClassifier, make_boundary_pipeline, make_tree_pipeline])
def test_border_and_one_pixel_objects_and_empty_fields_are_predicted(objects, make):
    model = make().fit(objects.samples[:9], CELLS.labels[:9])
    labels = np.zeros_like(LABELS, np.uint32)
    labels[0, 0], labels[:20, -9:], labels[99, 99], labels[-1] = 4_000_000_000, 5, 300, 9
    odd = extract_objects([IMAGE, IMAGE], [0 * labels, labels])
    table = odd.predict(model)
    assert table["label"].tolist() == [5, 9, 300, 4_000_000_000]
    assert table["area"].tolist() == [180, labels.shape[1], 1, 1]
    assert table["prediction"].tolist() == model.predict(odd.samples).tolist()
    assert table.notna().all(axis=None)
    painted = odd.paint(table["prediction"], classes=model.classes_, field=1)
    assert_array_equal(painted > 0, labels > 0)
    assert model.classes_[painted[99, 99] - 1] == table["prediction"][2]
    empty = extract_objects(IMAGE, 0 * labels)
    assert list(empty.predict(model).columns) == list(table.columns)
    assert not empty.paint([], classes=model.classes_).any()


def test_crops_of_an_eight_bit_field_keep_their_brightness():
    labels = np.kron([[1, 0, 2, 0, 3]], np.pad(np.ones((10, 10), int), 10))
    samples = extract_objects(np.uint8([0, 40, 80, 240])[labels], labels).samples
    samples = pickle.loads(pickle.dumps(samples))
    reader = ImageReader.fit(samples)
    dim, middle, bright = (np.ptp(reader.read(crop, 26).channels) for crop, _ in samples)
    assert (middle / dim, bright / dim) == pytest.approx((2, 6), rel=0.05)


@pytest.mark.parametrize("margin", [0, 100])
def test_crops_do_not_change_with_the_callers_array(margin):
    image = IMAGE.copy()
    crop, _ = extract_objects(image, LABELS, margin=margin).samples[0]
    image[:] = 0
    assert crop.min() > 0


def test_files_are_decoded_once(objects, tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "a.tif", np.moveaxis(IMAGE, 2, 0), imagej=True)
    tifffile.imwrite(tmp_path / "labels.tif", LABELS)
    calls, decode = [], decoding.decode_tiff
    monkeypatch.setattr(decoding, "decode_tiff", lambda *a: calls.append(1) or decode(*a))
    table = extract_objects(tmp_path / "a.tif", tmp_path / "labels.tif").table
    assert table.equals(objects.table[:18])
    assert len(extract_objects(tmp_path / "a.tif", segmenter="otsu")) == 18
    assert len(calls) == 3


@pytest.mark.parametrize("segmenter", ["otsu", "otsu_watershed", lambda a: a[:, :, 0] > 0.18])
def test_a_segmenter_finds_the_cells(segmenter):
    found = extract_objects(IMAGE, segmenter=segmenter)
    assert len(found) == 18
    assert adjusted_rand_score(found.paint(np.arange(18)).ravel(), LABELS.ravel()) > 0.9


def test_touching_objects_are_parted_and_dark_ones_found():
    y, x = np.indices((60, 90))
    pair = (np.hypot(y - 30, x - 33) < 14) | (np.hypot(y - 30, x - 57) < 14)
    assert len(extract_objects(1.0 - pair, segmenter="otsu")) == 1
    areas = extract_objects(1.0 - pair, segmenter="otsu_watershed").table["area"]
    assert areas.tolist() == pytest.approx([pair.sum() / 2] * 2, rel=0.1)
    assert len(extract_objects(np.ones((9, 9)), segmenter="otsu_watershed")) == 0


def test_a_plain_masks_parts_are_the_objects():
    assert len(extract_objects(IMAGE, (LABELS > 0) * np.uint8(255))) == 18


def test_floats_are_painted_as_they_are(objects):
    painted = objects.paint(objects.table["area"], field=0)
    assert_array_equal(np.isnan(painted), LABELS == 0)
    assert set(painted[LABELS == 3]) == {(LABELS == 3).sum()}


def test_mistakes_are_named(objects, monkeypatch):
    cases = {
        "either label_images or a segmenter": lambda: extract_objects(IMAGE),
        "2 images and 1 label": lambda: extract_objects([IMAGE] * 2, [LABELS]),
        "Image 1.*shape": lambda: extract_objects([IMAGE] * 2, [LABELS, LABELS[1:]]),
        "positive; got -1": lambda: extract_objects(IMAGE, LABELS - 1),
        "one of": lambda: extract_objects(IMAGE, segmenter="cellpose"),
        "Choose one with field": lambda: objects.paint(CELLS.labels),
        "Expected 36 values": lambda: objects.paint([1], field=0),
        "not among": lambda: objects.paint(CELLS.labels, classes=["round"], field=0),
    }
    for message, call in cases.items():
        with pytest.raises(ValueError, match=message):
            call()
    monkeypatch.setattr(extraction, "MAX_CROPPED_PIXELS", 1000)
    with pytest.raises(ValueError, match="limit is 1,000"):
        extract_objects(IMAGE, LABELS)
