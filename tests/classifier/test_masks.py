from copy import copy
from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from sksegrec import ImageClassifier, load_model, save_model
from sksegrec.classifier import masks as mask_making
from sksegrec.datasets import make_objects
from tests.classifier.samples import own_cue, small, task

CLUTTERED = {"n_classes": 3, "object_size": 0.45, "off_centre": 1, "n_distractors": 4}


def mean_iou(masks, truths):
    return np.mean([(m & t).sum() / (m | t).sum() for m, t in zip(masks, truths, strict=True)])


def painted(rng, *layers):
    """Return a noisy image of (mask, colour) layers on grey."""
    image = np.full((*layers[0][0].shape, 3), 170.0)
    for mask, colour in layers:
        image[mask] = colour
    return (image + rng.normal(0, 4, image.shape)).clip(0, 255).astype(np.uint8)


def disc(centre, radius):
    return cv2.circle(np.zeros((96, 96), np.uint8), centre.tolist(), radius, 1, -1) > 0


@pytest.fixture(scope="module")
def model():
    train = make_objects(15, n_background=15, **CLUTTERED)
    return ImageClassifier(background_label="background", n_jobs=1).fit(train.images, train.labels)


def test_masks_find_an_off_centre_object_among_distractors(model):
    test = make_objects(5, random_state=1, **CLUTTERED)
    found = mean_iou(model.predict_mask(test.images), test.masks)
    maps = [picture.object_map for picture in model.objectness_.transform(test.images)]
    unlearned = mean_iou([cv2.resize(each, (128, 128)) > 0.5 for each in maps], test.masks)
    assert found > max(0.8, unlearned + 0.15)


def test_a_clear_background_gets_an_empty_mask_and_an_object_does_not(model):
    test = make_objects(1, n_background=10, random_state=2, **CLUTTERED)
    is_empty = np.array([not mask.any() for mask in model.predict_mask(test.images)])
    assert is_empty[model.predict(test.images) == "background"].all()
    assert is_empty[test.labels == "background"].mean() >= 0.8
    assert not is_empty[test.labels != "background"].any()


@pytest.mark.parametrize(
    ("on_backgrounds", "on_objects", "threshold"),
    [(0.9, 0.01, 0.5), (0.2, 0.01, 0.2), (0.2, 0.3, 0.3), (0.2, 0.8, 0.5)],
)
def test_left_out_images_set_how_likely_the_background_must_be(
    model, on_backgrounds, on_objects, threshold
):
    def proba(share):
        return np.array([share, 1 - share, 0, 0])

    assert model.classes_[0] == "background"
    model, is_background = copy(model), model.training_labels_[:, None] == "background"
    model.left_out_proba_ = np.where(is_background, proba(on_backgrounds), proba(on_objects))
    assert model.mask_maker_._is_background(model, proba(threshold + 0.01))
    assert not model.mask_maker_._is_background(model, proba(threshold - 0.01))


def test_a_warm_refit_summarises_only_new_images(tmp_path, monkeypatch):
    X, y = task("outline", 61)
    seen = Mock(wraps=mask_making.summarise)
    monkeypatch.setattr(mask_making, "summarise", seen)
    fitted = small(memory=tmp_path, warm_start=True).fit(X[:60], y[:60])
    first = seen.call_count
    fitted.fit(X, y)
    assert 20 < first < 60
    assert seen.call_count - first <= 1


@pytest.mark.parametrize("seed", range(2))
def test_holes_and_gaps_between_legs_stay_open(seed):
    rng, images, truths, openings = np.random.default_rng(seed), [], [], []
    for index in range(20):
        x, y = centre = rng.integers(42, 54, 2)
        whole, opening = disc(centre, 30), disc(centre, 12)
        if index % 2:
            whole, opening = np.zeros((2, 96, 96), bool)
            whole[y - 26 : y + 30, x - 24 : x + 24] = opening[y : y + 30, x - 7 : x + 7] = True
        images.append(painted(rng, (whole & ~opening, rng.uniform(20, 110, 3))))
        truths.append(whole & ~opening)
        openings.append(opening)
    masks = small().fit(images[:14], np.arange(14) % 2).predict_mask(images[14:])
    assert mean_iou(masks, truths[14:]) > 0.9
    assert max(mask[gap].mean() for mask, gap in zip(masks, openings[14:], strict=True)) < 0.05


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_drawn", [6, 14])
def test_training_masks_teach_which_part_is_meant(n_drawn):
    rng, images, cells, nuclei = np.random.default_rng(0), [], [], []
    for index in range(18):
        centre = rng.integers(40, 56, 2)
        cells.append(disc(centre, 32))
        nuclei.append(disc(centre + rng.integers(-8, 9, 2), 12 + 5 * (index % 2)))
        images.append(painted(rng, (cells[-1], (200, 90, 110)), (nuclei[-1], (70, 40, 150))))
    y, pairs = np.arange(14) % 2, list(zip(images, nuclei, strict=True))
    assert mean_iou(small().fit(images[:14], y).predict_mask(images[14:]), cells[14:]) > 0.9
    taught = small().fit(pairs[:n_drawn] + images[n_drawn:14], y)
    assert mean_iou(taught.predict_mask(images[14:]), nuclei[14:]) > 0.85
    np.testing.assert_array_equal(taught.predict_mask(pairs[15:16])[0], nuclei[15])


def test_masks_have_the_original_size_whatever_the_image():
    X, y = task("outline", 9)
    images = [X[0][:25], X[1][:, :1], X[2][:1, :1], np.zeros((300, 500)), X[3].repeat(20, axis=0)]
    masks = small().fit(X, y).predict_mask(images)
    assert [(mask.shape, mask.dtype) for mask in masks] == [(i.shape[:2], bool) for i in images]
    assert all(mask.any() for mask in masks)


def test_flat_rows_outside_cues_workers_and_files_give_the_same_masks(tmp_path):
    X, y = task("outline", 9)
    fitted = small().fit(X, y)
    expected, rows = fitted.predict_mask(X[:2]), np.reshape(X, (9, -1))
    save_model(fitted.set_params(n_jobs=2), tmp_path / "model")
    np.testing.assert_array_equal(load_model(tmp_path / "model").predict_mask(X[:2]), expected)
    flat = small(image_shape=X[0].shape).fit(rows, y)
    np.testing.assert_array_equal(flat.predict_mask(rows[:2]), expected)
    mixed = small(("mean", own_cue(np.mean))).fit(X, y)
    assert mean_iou(mixed.predict_mask(X[:2]), expected) > 0.9


def test_what_is_kept_for_masks_is_under_a_kilobyte_a_class(model):
    kept = sum(array.nbytes for array in vars(model.mask_maker_.prior).values())
    assert kept < 1000 * len(model.classes_)


def test_bad_input_is_named():
    X, y = task("outline", 6)
    with pytest.raises(ValueError, match="background_label='sky' is not in y"):
        small(background_label="sky").fit(X, y)
    with pytest.raises((OSError, ValueError), match=r"absent\.png"):
        small().fit(X, y).predict_mask([X[0], "absent.png"])
