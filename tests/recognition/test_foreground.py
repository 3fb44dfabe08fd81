import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from sksegrec import BoundaryStringExtractor, KernelGMMForeground
from sksegrec.datasets import make_objects
from sksegrec.recognition import prototypes
from sksegrec.recognition.masks import _inverses, object_mask


def mean_iou(masks, truths):
    return np.mean([(m & t).sum() / (m | t).sum() for m, t in zip(masks, truths, strict=True)])


@pytest.mark.parametrize("background", [None, "background"])
def test_masks_find_an_off_centre_object_among_distractors(background):
    options = {"n_classes": 3, "object_size": 0.45, "off_centre": 1, "n_distractors": 4}
    train = make_objects(15, n_background=15 * bool(background), **options)
    test = make_objects(8, random_state=1, **options)
    extract = BoundaryStringExtractor().fit_transform
    model, new = (
        KernelGMMForeground(background).fit(extract(train.images), train.labels),
        extract(test.images),
    )
    learned = mean_iou(model.predict_mask(new), test.masks)
    assert learned > 0.65
    assert learned > mean_iou([object_mask(bag, bag.salience) for bag in new], test.masks) + 0.03
    assert 0.2 < model.moved_fraction_ < 0.9


def test_background_images_stay_background(bags, scenes):
    model = KernelGMMForeground("background", n_categories=None).fit(bags, scenes.labels)
    for label, membership in zip(scenes.labels, model.memberships_, strict=True):
        assert (membership.max() > 0) == (label != "background")


def test_training_images_are_selected_as_new_ones_are(bags, scenes):
    model = KernelGMMForeground(keep=0.5)
    selected = model.fit_transform(bags, scenes.labels)
    np.testing.assert_array_equal(
        selected.stacked("points"), model.transform(bags).stacked("points")
    )
    assert selected.counts("points").sum() / bags.counts("points").sum() == pytest.approx(
        0.5, abs=0.05
    )
    # With its own prototypes in the comparison, a string would score far higher.
    own = model.judge_.class_scores(bags[0]).max()
    model.judge_.identities[0] = ""
    assert model.judge_.class_scores(bags[0]).max() > 1.5 * own


def test_large_classes_are_split_into_bounded_mixtures():
    codes, counts = np.repeat([0, 1, 2], 300), np.full(900, 20)
    groups = prototypes._draw_groups(codes, counts, 0, 2, 0)
    assert max(counts[group].sum() for group in groups) <= 2020
    assert all(set(codes[group]) == {0, 1, 2} for group in groups)
    assert sorted(np.concatenate(groups)) == list(range(900))


def test_lone_images_and_lone_strings_give_valid_results(bags):
    X = [bags[0].select([0]), bags[1], bags[2].select([1])]
    model = KernelGMMForeground().fit(X, ["a", "b", "c"])
    probabilities = np.concatenate(model.foreground_probability(X))
    assert ((probabilities >= 0) & (probabilities <= 1)).all()
    assert all(mask.any() for mask in model.predict_mask(X))


def test_masks_have_the_original_size(scenes):
    images = [scenes.images[0][:70], scenes.images[1][:, :1], np.zeros((300, 500))]
    X = BoundaryStringExtractor().fit_transform(images)
    masks = KernelGMMForeground().fit(X, [0, 1, 1]).predict_mask(X)
    assert [(mask.shape, mask.dtype) for mask in masks] == [
        (image.shape[:2], bool) for image in images
    ]


def test_bad_labels_are_refused(bags, scenes):
    with pytest.raises(ValueError, match="background_label='sky' is not in y"):
        KernelGMMForeground("sky").fit(bags, scenes.labels)
    with pytest.raises(ValueError, match="two classes"):
        KernelGMMForeground().fit(bags, np.zeros(len(bags)))


def test_unconverged_em_warns(bags, scenes):
    with pytest.warns(ConvergenceWarning):
        KernelGMMForeground(max_iter=1).fit(bags, scenes.labels)


def test_cofactors_invert_as_lapack_does():
    roots = np.random.default_rng(0).normal(size=(4, 5, 3, 3))
    matrices = roots @ roots.swapaxes(2, 3) + 3e-4 * np.eye(3)
    np.testing.assert_allclose(_inverses(matrices), np.linalg.inv(matrices), rtol=1e-8)
