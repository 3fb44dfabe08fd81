import io
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

from sksegrec import (
    ImageClassifier,
    KernelGMMForeground,
    MRTBuilder,
    explain,
    make_boundary_pipeline,
    make_tree_pipeline,
)
from sksegrec.boundaries.bag import bag_from_row
from sksegrec.datasets import make_objects
from sksegrec.plot import (
    AlignmentDisplay,
    BoundaryStringsDisplay,
    ExplanationDisplay,
    ForegroundDisplay,
    SegmentationDisplay,
    TreeDisplay,
)
from sksegrec.plot.drawing import matched_stretch
from tests.persistence.write_fixtures import shrink

X = make_objects(3, n_classes=2, size=48).images[:, :36]
y = np.array([r"$\nonsense{$", "a_b^c"] * 3)
BLANK = np.zeros((1, 9), np.uint8)


@pytest.fixture(autouse=True)
def _close_figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def strings():
    steps = list(make_boundary_pipeline())
    return shrink(make_pipeline(*steps[:2], KernelGMMForeground(), *steps[2:])).fit(X, y)


@pytest.fixture(scope="module")
def trees():
    return shrink(make_tree_pipeline()).fit(X, y)


def rendered(display):
    display.figure_.savefig(io.BytesIO(), format="raw", dpi=20)
    return display


def test_segmentations_show_the_boundary_map_and_each_prototype(strings):
    display = rendered(SegmentationDisplay.from_estimator(strings, X[0]))
    result = strings[0].transform(X[:1])[0]
    np.testing.assert_array_equal(display.axes_[1].images[0].get_array(), result.boundary_map)
    for ax, labels in zip(display.axes_[2:], result.labels, strict=True):
        n_edges = sum(np.count_nonzero(np.diff(labels, axis=axis)) for axis in (0, 1))
        assert len(ax.collections[0].get_segments()) == n_edges


def test_the_most_salient_string_is_drawn_on_top(strings):
    display = rendered(BoundaryStringsDisplay.from_estimator(strings, X[0], n_strings=None))
    bag, lines = display.bag, display.axes_[0].lines
    assert len(lines) == len(bag.lengths)
    np.testing.assert_array_equal(lines[-1].get_xydata()[: bag.lengths[0]], bag.points[bag.span(0)])


def test_each_match_gets_a_line(strings):
    display = rendered(AlignmentDisplay.from_estimator(strings, X[0], X[0], strings=(0, 0)))
    links = display.figure_.artists
    assert len(links) == len(display.alignment.matches) > 0
    assert all((link.xy1 == link.xy2).all() for link in links)


def test_the_foreground_is_that_of_the_step(strings):
    display = rendered(ForegroundDisplay.from_estimator(strings, X[0]))
    mask = strings[2].predict_mask(strings[:2].transform(X[:1]))[0]
    np.testing.assert_array_equal(display.mask, mask)
    assert len(display.axes_[1].lines) == len(display.bag.lengths)


def test_names_stay_text(strings, trees):
    display = ExplanationDisplay.from_estimator(
        strings, X[0], label=y[0], n_references=2, training_names=[f"{n}\udce9" for n in y]
    )
    titles = [ax.get_title() for ax in rendered(display).axes_]
    assert titles[0] == f"Why {y[0]}?"
    for title, evidence in zip(titles[1:3], display.explanation.evidence, strict=True):
        assert title.startswith(y[evidence.training_index])
    tree = rendered(TreeDisplay.from_estimator(trees, X[0], label=y[0]))
    assert y[0] in tree.axes_[-1].get_title()


@pytest.mark.parametrize(
    ("closed", "matched", "drawn"),
    [
        (False, [1, 4], [1, 2, 3, 4]),
        (False, [7, 5], [7, 6, 5]),
        (True, [6, 7, 1], [6, 7, 0, 1]),
        (True, [1, 0, 6], [1, 0, 7, 6]),
        (True, [0, 1, 6], [0, 1, 2, 3, 4, 5, 6]),
        (True, [3], [3]),
        (True, [], []),
    ],
)
def test_a_matched_stretch_follows_its_string(closed, matched, drawn):
    bag = replace(bag_from_row(np.arange(8.0)), closed=np.array([closed]))
    assert matched_stretch(bag, 0, np.array(matched, dtype=int))[:, 0].tolist() == drawn


@pytest.mark.parametrize("structure", ["dag", "forest"])
def test_an_adjacency_graph_has_one_level(structure):
    builder = MRTBuilder(structure, size=40).fit(X)
    assert len(rendered(TreeDisplay.from_estimator(builder, X[0])).axes_) == 2


def test_a_blank_image_can_be_drawn(strings, trees):
    kinds = [SegmentationDisplay, BoundaryStringsDisplay, ForegroundDisplay, ExplanationDisplay]
    displays = [kind.from_estimator(strings, BLANK) for kind in kinds]
    displays += [AlignmentDisplay.from_estimator(strings, BLANK, X[0])]
    displays += [TreeDisplay.from_estimator(trees, BLANK)]
    assert all(ax.images or ax.containers for each in displays for ax in rendered(each).axes_)


def test_given_axes_are_used_or_divided(strings):
    figure, axes = plt.subplots(2, 3)
    display = ForegroundDisplay.from_estimator(strings, X[0], ax=axes[0])
    assert display.figure_ is figure
    assert display.axes_.tolist() == axes[0].tolist()
    assert len(display.plot(axes[1, 0]).axes_) == 3
    assert len(figure.axes) == 8
    with pytest.raises(ValueError, match="1 or 3 axes; got 2"):
        display.plot(axes[1, 1:])


def test_a_missing_step_is_named(trees):
    with pytest.raises(TypeError, match="SegmentationEnsemble"):
        SegmentationDisplay.from_estimator(trees, X[0])


def texts(ax):
    return " ".join(text.get_text() for text in ax.texts)


def test_an_explanation_shows_the_image_its_evidence_and_its_cues():
    model = ImageClassifier().fit(X, y)
    display = ExplanationDisplay.from_estimator(model, X[0], against=y[1], training_images=X)
    why, (image, first, *_, places, cues) = display.explanation, rendered(display).axes_
    np.testing.assert_array_equal(image.images[0].get_array(), X[0])
    np.testing.assert_array_equal(first.images[0].get_array(), X[why.evidence[0].training_index])
    assert y[0] in first.get_title() and f"Runner-up: {y[1]}" in texts(image)
    overlay = places.images[1].get_array()
    np.testing.assert_array_equal(overlay[..., 0] > overlay[..., 2], why.evidence_map > 0)
    assert overlay[..., 3].argmax() == np.abs(why.evidence_map).argmax()
    assert sum(bar.get_width() for bar in cues.patches) == pytest.approx(why.margin)
    bare = rendered(ExplanationDisplay.from_estimator(model, X[0], label=y[1], n_references=1))
    assert "training_images" in texts(bare.axes_[1]) and "prefers" in texts(bare.axes_[0])


def test_an_outline_is_drawn_only_as_far_as_it_counted():
    widths = []
    for pooling_weight in (1, 0.5, 0):
        model = shrink(make_boundary_pipeline())
        model.set_params(alignmentkernel__pooling_weight=pooling_weight).fit(X, y)
        display = rendered(ExplanationDisplay(explain(model, X[0], n_references=1)).plot())
        widths.append(sum(line.get_linewidth() for line in display.axes_[0].lines))
    assert 0 == widths[0] < widths[1] < widths[2]
