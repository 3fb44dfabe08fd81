import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from sksegrec import (
    AlignmentKernel,
    BoundaryStringExtractor,
    ColourCue,
    ImageClassifier,
    KernelDiscriminant,
    explain,
    make_tree_pipeline,
)
from sksegrec.alignment import shares
from sksegrec.datasets import make_objects
from sksegrec.image.evidence import Places
from sksegrec.recognition.evidence_maps import draw_places

X, y = make_objects(5, n_classes=3, size=64, n_distractors=0, return_X_y=True)
NEW = X[-1, :, :50]
CLASSES = np.unique(y).tolist()


def strings(*rest, descriptors="default", **options):
    extractor = BoundaryStringExtractor(descriptors, max_strings=5)
    return make_pipeline(extractor, AlignmentKernel(n_centres=16, **options), *rest)


MODELS = {
    "classifier": ImageClassifier(),
    "kernel": strings(KernelDiscriminant("precomputed")),
    "landmarks": strings(StandardScaler(), LogisticRegression(), n_landmarks=6, mirror=True),
    "paper": strings(KernelDiscriminant("precomputed"), descriptors="paper", similarity="paper"),
}


@pytest.fixture(scope="module")
def fitted():
    return {name: model.fit(X[:12], y[:12]) for name, model in MODELS.items()}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("label", "against"), [(None, None), (0, None), (1, 2)])
def test_the_parts_sum_to_the_models_own_margin(fitted, name, label, against):
    model = fitted[name]
    named = [None if code is None else CLASSES[code] for code in (label, against)]
    why = explain(model, NEW, label=named[0], against=named[1])
    scores, chances = model.decision_function([NEW])[0], model.predict_proba([NEW])[0]
    own = scores.argmax() if label is None else label
    others = np.delete(np.arange(3), own)
    rival = scores[others].mean() if against is None else scores[against]
    assert why.label == CLASSES[own]
    assert why.margin == pytest.approx(scores[own] - rival, abs=1e-5)
    assert why.baseline + sum(why.cue_shares.values()) == pytest.approx(why.margin)
    assert abs(why.margin - why.baseline) > 0.01
    assert why.evidence_map.shape == (64, 50)
    assert why.evidence_map.sum() == pytest.approx(why.margin - why.baseline)
    for cue, share in why.cue_shares.items():
        assert why.cue_map(cue).sum() == pytest.approx(share, abs=1e-9)
    second = others[scores[others].argmax()]
    assert why.runner_up == CLASSES[second]
    assert_allclose([why.probability, why.runner_up_probability], chances[[own, second]], atol=1e-5)


@pytest.mark.parametrize("name", ["classifier", "kernel"])
def test_segments_and_outlines_hold_the_same_evidence(fitted, name):
    why = explain(fitted[name], NEW.repeat(9, axis=0).repeat(9, axis=1))
    total = pytest.approx(why.margin - why.baseline)
    labels, amounts = why.by_segment()
    assert labels.shape == (576, 450) and len(amounts) > 1 and amounts.sum() == total
    halves = why.evidence_map[:, :225].sum(), why.evidence_map[:, 225:].sum()
    assert_allclose(why.by_segment([[False, True]]).amounts, halves)
    outlines, amounts, elsewhere = why.by_outline()
    assert len(outlines) == len(amounts) and amounts.sum() + elsewhere == total
    assert (elsewhere == 0) == (name == "kernel")
    assert 300 < np.vstack(outlines).max() < 576
    with pytest.raises(ValueError, match="integers from 0"):
        why.by_segment([[0.5]])
    with pytest.raises(ValueError, match="not one of"):
        why.cue_map("smell")


def test_each_share_is_what_its_term_of_the_kernel_adds(fitted):
    extractor, kernel, classifier = fitted["kernel"]
    why = explain(fitted["kernel"], NEW, label=CLASSES[0], against=CLASSES[1], n_references=12)
    assert list(why.cue_shares) == ["gradient + colour", "stroke", "alignment"]

    def margin(similarities):
        return classifier.decision_function([similarities @ kernel.projection_])[0] @ [1, -1, 0]

    bags = extractor.transform([NEW])
    aligned = 0.3 * kernel.references_.named_transformers_.alignment.transform(bags)[0]
    assert why.baseline == pytest.approx(margin(0 * aligned))
    assert why.cue_shares["alignment"] == pytest.approx(margin(aligned) - why.baseline)
    for piece in why.evidence:
        row = kernel.similarities(bags)[0]
        row[piece.training_index] = min(row[piece.training_index], np.median(row))
        assert piece.support == pytest.approx(why.margin - margin(row), abs=1e-9)


def test_rounding_is_a_small_part_of_the_points_amounts(fitted, monkeypatch):
    found = []
    original = shares.point_shares
    monkeypatch.setattr(shares, "point_shares", lambda *a: found.append(original(*a)) or found[-1])
    why = explain(fitted["kernel"], NEW)
    unrounded = [amounts.sum() / 2**0.5 for amounts in found]
    assert_allclose(unrounded, list(why.cue_shares.values())[:2], rtol=0.03)


@pytest.mark.parametrize("last", [KernelDiscriminant("precomputed"), SVC(kernel="precomputed")])
def test_with_two_classes_the_margin_is_the_decision_function(last):
    two = y != CLASSES[2]
    model = strings(last).fit(X[two], y[two])
    why = explain(model, NEW, label=CLASSES[1])
    assert why.margin == pytest.approx(model.decision_function([NEW])[0]) and why.cue_shares
    assert explain(model, NEW, label=CLASSES[0]).margin == pytest.approx(-why.margin)


def test_a_classifier_that_is_not_linear_gets_no_invented_shares():
    model = strings(SVC(), n_landmarks=9).fit(X[:9], y[:9])
    why = explain(model, X[0])
    assert why.cue_shares == {} and why.baseline == why.margin and not why.evidence_map.any()
    assert why.probability is None and why.evidence[0].training_index == 0


def test_the_evidence_lies_on_the_mark_that_tells_the_class():
    rng, labels = np.random.default_rng(0), np.arange(14) % 2
    images = rng.integers(100, 140, (14, 48, 72, 3), np.uint8)
    corners = rng.integers(4, [32, 56], (14, 2))
    for image, label, (top, left) in zip(images, labels, corners, strict=True):
        image[top : top + 12, left : left + 12] = [(220, 30, 30), (30, 30, 220)][label]
    model = ImageClassifier().fit(images[:12], labels[:12])
    for image, corner in zip(images[12:], corners[12:], strict=True):
        evidence = explain(model, image).evidence_map
        peak = np.unravel_index(evidence.argmax(), evidence.shape)
        assert np.abs(peak - corner - 5.5).max() <= 8


def test_searches_and_pipelines_name_their_training_files(tmp_path):
    paths = [tmp_path / f"{index}.png" for index in range(12)]
    for path, image in zip(paths, X, strict=False):
        Image.fromarray(image).save(path)
    steps = make_pipeline(
        FunctionTransformer(), "passthrough", ImageClassifier([("c", ColourCue())])
    )
    search = GridSearchCV(steps, {}, cv=2).fit(paths, y[:12])
    piece = explain(search, paths[4]).evidence[0]
    assert (piece.training_index, piece.name, piece.label, piece.picture) == (
        4,
        "4.png",
        y[4],
        None,
    )
    assert_array_equal(explain(search, X[4], training_images=paths).evidence[0].picture, X[4])
    for wrong in (paths[::-1], X):
        with pytest.raises(ValueError, match="same order"):
            explain(search, paths[4], training_images=wrong)


def test_a_row_of_a_table_is_one_input():
    table = pd.DataFrame({"image": list(X[:9]), "other": range(9)})
    select = FunctionTransformer(lambda rows: rows["image"])
    model = make_pipeline(select, strings(KernelDiscriminant("precomputed"))).fit(table, y[:9])
    assert explain(model, table[4:5], training_images=table).evidence[0].training_index == 4


def test_mistakes_are_named(fitted):
    for model in (ImageClassifier(), strings(SVC()), GridSearchCV(ImageClassifier(), {})):
        with pytest.raises(NotFittedError):
            explain(model, NEW)
    for model in (make_tree_pipeline(), AlignmentKernel()):
        with pytest.raises(TypeError, match="needs an ImageClassifier"):
            explain(model, NEW)
    cases = {
        "against 'dog' is not one": {"against": "dog"},
        "is the class explained": {"label": y[0], "against": y[0]},
        "n_references": {"n_references": -1},
    }
    for message, options in cases.items():
        with pytest.raises(ValueError, match=message):
            explain(fitted["classifier"], NEW, **options)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 700), st.integers(1, 700), st.floats(0, 0.5), st.integers(0, 9))
def test_a_map_keeps_its_sum_at_any_size_and_at_the_borders(height, width, spread, seed):
    rng = np.random.default_rng(seed)
    points, amounts = rng.uniform(-0.3, 1.3, (9, 2)).clip(0, 1), rng.normal(size=9)
    drawn = draw_places([Places(points, amounts, spread)], (height, width))
    assert drawn.shape == (height, width)
    assert drawn.sum() == pytest.approx(amounts.sum(), abs=1e-9)


@pytest.mark.parametrize("shape", [(100, 150), (600, 900)])
def test_a_patch_has_its_place_and_its_spread(shape):
    drawn = draw_places([Places(np.array([[0.7, 0.4]]), np.ones(1), 0.05)], shape)
    for axis, fraction in enumerate((0.4, 0.7)):
        profile, centres = drawn.sum(axis=1 - axis), np.arange(shape[axis]) + 0.5
        mean = profile @ centres
        assert mean / shape[axis] == pytest.approx(fraction, abs=0.006)
        sigma = (profile @ (centres - mean) ** 2) ** 0.5
        assert sigma == pytest.approx(0.05 * np.prod(shape) ** 0.5, rel=0.02)
