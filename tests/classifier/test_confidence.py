"""Rare classes, copies, groups, wrong labels and unknown images."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from sksegrec import ImageClassifier
from sksegrec.datasets import make_objects
from tests.classifier.samples import draw, small, task

X, y = task("outline", 60)
NEW, NEW_LABELS = task("outline", 120, seed=1)
# Twenty images of two classes, and three of the last.
UNEVEN = np.flatnonzero((y < 2) | (np.arange(60) < 9))


@pytest.fixture(scope="module")
def model():
    return small().fit(X, y)


def fit_rows(rows, **parameters):
    return small(**parameters).fit([X[row] for row in rows], y[rows])


def rare_recall(model):
    return np.mean(model.predict(NEW[2::3]) == 2)


def crops(image):
    return [image[1:, 1:], image[:-1, :-2], image[2:, :-1]]


def test_repeating_a_rare_class_never_lowers_its_recall():
    once, rare = fit_rows(UNEVEN), [2, 5, 8]
    assert rare_recall(once) >= 0.8
    repeated = fit_rows([*UNEVEN, *rare * 5])
    assert_allclose(repeated.predict_proba(NEW[:9]), once.predict_proba(NEW[:9]), atol=1e-4)
    images = [X[row] for row in UNEVEN] + [crop for row in rare for crop in crops(X[row])]
    assert rare_recall(small().fit(images, [*y[UNEVEN], *[2] * 9])) >= rare_recall(once)


def test_copies_of_images_with_random_labels_inflate_no_confidence():
    originals = make_objects(24, n_classes=1, size=96).images
    labels = np.arange(18) % 3
    images = [copy for image in originals[:18] for copy in (image, image[3:, 4:], image[:-5, :-2])]
    model = ImageClassifier().fit(images, labels.repeat(3))
    assert adjusted_rand_score(model.groups_, np.arange(18).repeat(3)) == 1
    assert model.left_out_proba_[np.arange(54), labels.repeat(3)].mean() < 0.45
    assert model.predict_proba(originals[18:]).max(axis=1).mean() < 0.55


def test_a_group_is_left_out_together():
    rng, groups = np.random.default_rng(0), np.arange(24).repeat(5)
    stains, labels = rng.uniform(0.4, 1, (24, 3)), groups % 2
    images = [(draw(rng, colour=0) * stains[group]).astype(np.uint8) for group in groups]
    mixed, apart = (small().fit(images, labels, groups=given) for given in (None, groups))
    assert np.ptp(apart.groups_.reshape(24, 5), axis=1).max() == 0
    assert mixed.left_out_proba_[np.arange(120), labels].mean() > 0.75
    assert apart.left_out_proba_[np.arange(120), labels].mean() < 0.6


def test_left_out_probabilities_foretell_those_of_new_images(model):
    assert model.left_out_proba_.sum(axis=1) == pytest.approx(1)
    new = model.predict_proba(NEW)
    believed = model.left_out_proba_[np.arange(60), y].mean()
    assert believed == pytest.approx(new[np.arange(120), NEW_LABELS].mean(), abs=0.05)
    accuracy = np.mean(new.argmax(axis=1) == NEW_LABELS)
    assert new.max(axis=1).mean() == pytest.approx(accuracy, abs=0.08)


def test_wrong_labels_are_the_least_believed():
    flipped, labels = [4, 21, 47], y.copy()
    labels[flipped] = (y[flipped] + 1) % 3
    probabilities = small().fit(X, labels).left_out_proba_
    assert set(flipped) <= set(np.argsort(probabilities[np.arange(60), labels])[:6])
    assert_array_equal(probabilities[flipped].argmax(axis=1), y[flipped])


def test_a_class_of_one_image_is_learned():
    images, labels = task("colour", 30)
    rows = np.flatnonzero((labels < 2) | (np.arange(30) == 2))
    model = small().fit([images[row] for row in rows], labels[rows])
    assert model.score(*task("colour", 30, seed=1)) >= 0.9


def test_class_weights_are_the_priors():
    balanced = fit_rows(UNEVEN)
    known = [image for image, is_known in zip(NEW, balanced.is_known(NEW), strict=True) if is_known]
    for class_weight, priors in [(None, [20, 20, 3]), ({0: 3, 2: 10}, [60, 20, 30])]:
        model = fit_rows(UNEVEN, class_weight=class_weight)
        expected, found = balanced.predict_proba(known) * priors, model.predict_proba(known)
        assert_allclose(found, expected / expected.sum(axis=1, keepdims=True), atol=1e-5)
        assert_array_equal(model.predict(known), found.argmax(axis=1))


def test_a_weight_is_a_number_of_repeats():
    weights = np.random.default_rng(0).integers(0, 3, 24)
    weighted = small().fit(X[:24], y[:24], sample_weight=weights)
    repeated = fit_rows(np.arange(24).repeat(weights))
    assert_allclose(weighted.predict_proba(NEW[:9]), repeated.predict_proba(NEW[:9]), atol=1e-5)
    absent = np.flatnonzero(weights == 0)
    assert_array_equal(np.flatnonzero(weighted.groups_ == -1), absent)
    assert_allclose(weighted.left_out_proba_[absent], weighted.predict_proba(X[:24])[absent])


@pytest.fixture(scope="module")
def default_model():
    return ImageClassifier().fit(X[:30], y[:30])


@pytest.mark.parametrize(
    "strangers",
    [
        np.random.default_rng(0).integers(0, 256, (3, 40, 40, 3), np.uint8),
        [np.full((40, 40, 3), level, np.uint8) for level in (0, 50, 255)],
        make_objects(2, size=40).images,
    ],
    ids=["noise", "blank", "other"],
)
def test_strange_images_are_unknown_and_get_no_confident_class(default_model, strangers):
    probabilities, known = default_model.predict_proba_and_known(strangers)
    assert not known.any()
    assert probabilities.max() < 0.6
    scores = default_model.score_samples([*NEW[:10], *strangers])
    assert roc_auc_score(np.arange(len(scores)) < 10, scores) == 1


@pytest.mark.parametrize(("share", "margin"), [(0.95, 0.06), (0.6, 0.15)])
def test_the_stated_share_of_new_images_is_known(share, margin):
    assert small(known_share=share).fit(X, y).is_known(NEW).mean() == pytest.approx(
        share, abs=margin
    )


def test_all_the_answers_agree(model):
    images = [*NEW[:6], 0 * NEW[0]]
    probabilities, known = model.predict_proba_and_known(images)
    assert_array_equal(probabilities, model.predict_proba(images))
    assert_array_equal(known, model.is_known(images))
    assert_array_equal(known, model.score_samples(images) >= model.offset_)
    assert_array_equal(model.predict(images), probabilities.argmax(axis=1))
    assert_allclose(np.exp(model.decision_function(images)), probabilities)
