from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline

from sksegrec import (
    AlignmentKernel,
    BoundaryStringExtractor,
    KernelGMMForeground,
    StringAlignment,
    load_model,
)
from sksegrec.core import parallel
from sksegrec.datasets import make_objects
from sksegrec.masking.priors import MaskPrior
from sksegrec.recognition import foreground, labelling
from sksegrec.recognition.judges import kept_strings
from sksegrec.recognition.masks import object_mask
from tests.persistence.write_fixtures import FIXTURES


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
    prior = MaskPrior.unlearned(1)
    unlearned = [object_mask(bag, np.ones(len(bag.lengths)), prior, np.ones(1)) for bag in new]
    assert learned > mean_iou(unlearned, test.masks) + 0.03
    assert 0.2 < model.moved_fraction_ < 0.9


def test_background_images_stay_background(bags, scenes):
    model = KernelGMMForeground("background", n_categories=None).fit(bags, scenes.labels)
    for label, membership in zip(scenes.labels, model.memberships_, strict=True):
        assert (membership.max() > 0) == (label != "background")


@pytest.mark.parametrize("selection", ["scores", "coupled"])
def test_fit_transform_cross_fits_and_transform_knows_no_image(bags, scenes, selection):
    model = KernelGMMForeground(keep=0.5, selection=selection)
    crossed, plain = model.fit_transform(bags, scenes.labels), model.transform(bags)
    share = crossed.counts("points").sum() / bags.counts("points").sum()
    assert share == pytest.approx(0.5, abs=0.05)
    prototypes = model.judge_.prototypes

    def prototypes_kept(selected):
        places = zip(prototypes.images, prototypes.strings, strict=True)
        return np.mean([bags[i].salience[s] in selected[i].salience for i, s in places])

    assert prototypes_kept(plain) > prototypes_kept(crossed)
    moved = replace(bags[0], points=np.nextafter(bags[0].points, 0))
    np.testing.assert_allclose(*model.foreground_probability([bags[0], moved]), atol=1e-4)


@pytest.mark.parametrize("selection", ["scores", "discriminant"])
def test_copies_and_groups_are_cross_fitted_together(bags, scenes, selection):
    rows = np.array([*range(12), 0, 1])
    model = KernelGMMForeground(selection=selection)
    held = model.fit_transform(bags[rows], scenes.labels[rows], groups=[*range(11), 10, 12, 13])
    assert model.groups_.tolist() == [*range(11), 10, 0, 1]
    judge, bag = model.judge_, bags[0]
    own = np.isin(judge.prototypes.images, [0, 12])
    kept = kept_strings(bag, judge.probability(bag, judge.prototypes.align(bag), own), 0.6)
    for row in (0, 12):
        np.testing.assert_array_equal(held[row].salience, bag.salience[kept])


def test_a_deferred_batch_is_cross_fitted_as_a_held_one(scenes, monkeypatch):
    monkeypatch.setattr(foreground, "MAX_LEARNING_IMAGES", 6)
    steps = make_pipeline(BoundaryStringExtractor(), KernelGMMForeground())
    held = steps.fit_transform(scenes.images[:9], scenes.labels[:9])
    monkeypatch.setattr(parallel, "MAX_HELD_IMAGES", 7)
    deferred = steps.fit_transform(scenes.images[:9], scenes.labels[:9])
    assert isinstance(deferred, parallel.Deferred)
    np.testing.assert_array_equal(deferred.stacked("points"), held.stacked("points"))


def test_every_offered_parameter_of_the_alignment_acts(bags, scenes):
    changes = {
        "n_components": 9, "threshold": 0.6, "position_weight": 0.6, "focus": 0, "gap": 0.3,
        "stride": 5, "rotate": True, "mirror": True,
    }  # fmt: skip
    model = KernelGMMForeground(alignment=StringAlignment(stride=9))
    offered = {name for name in model.get_params() if name.startswith("alignment__")}
    assert offered == {f"alignment__{name}" for name in [*changes, "similarity"]}

    def result(**change):
        fitted = clone(model).set_params(**change).fit(bags[:6], [0, 1] * 3)
        return fitted.foreground_probability(bags[6:7])[0]

    plain = result()
    for name, value in changes.items():
        assert not np.allclose(result(**{f"alignment__{name}": value}), plain), name
    np.testing.assert_array_equal(result(alignment=AlignmentKernel(stride=9)), plain)
    model.set_params(alignment=AlignmentKernel())
    with pytest.raises(ValueError, match="Invalid parameter 'alignment__n_centres'"):
        model.set_params(alignment__n_centres=8)


def test_the_alignment_is_cloned_and_fitted(bags):
    fitted = []

    class Recording(StringAlignment):
        def fit(self, X, y=None):
            fitted.append(self)
            return super().fit(X)

    alignment = Recording(stride=9)
    model = KernelGMMForeground(alignment=alignment).fit(bags[:4], [0, 1] * 2)
    assert model.judge_.prototypes.encoder is fitted[0].references_.encoder
    assert not hasattr(alignment, "references_")


def test_large_classes_are_split_into_bounded_mixtures():
    codes, counts = np.repeat([0, 1, 2], 300), np.full(900, 20)
    groups = labelling._draw_groups(codes, counts, 0, 2, 0)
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


def test_a_named_background_mostly_gets_empty_masks():
    options = {"n_classes": 2, "n_distractors": 1}
    train = make_objects(12, n_background=12, **options)
    test = make_objects(3, n_background=8, random_state=1, **options)
    extract = BoundaryStringExtractor().fit_transform
    model = KernelGMMForeground("background").fit(extract(train.images), train.labels)
    is_empty = np.array([not mask.any() for mask in model.predict_mask(extract(test.images))])
    assert is_empty[6:].mean() >= 0.75
    assert is_empty[:6].mean() <= 0.25


def test_a_format_1_model_makes_masks_without_learned_places():
    model = load_model(FIXTURES / "0.1.0" / "boundary-paper_combined.skops")
    test = make_objects(2, n_classes=2, n_distractors=0)
    assert mean_iou(model[2].predict_mask(model[:2].transform(test.images)), test.masks) > 0.8
