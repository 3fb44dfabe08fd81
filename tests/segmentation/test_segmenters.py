from functools import partial

import numpy as np
import pytest
from skimage.segmentation import felzenszwalb, slic, watershed
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV

from sksegrec import (
    MRTBuilder,
    SegmentationEnsemble,
    load_model,
    make_boundary_pipeline,
    make_tree_pipeline,
    save_model,
)
from sksegrec.datasets import make_objects

SCENES = make_objects(6, n_classes=2, n_distractors=0, size=64)
IMAGE = SCENES.images[0]
GRID = np.kron(np.arange(8).reshape(2, 4), np.ones((32, 16), int))


def columns(image):
    return 1 + np.indices(image.shape[:2])[1] * 4 // image.shape[1]


@pytest.mark.parametrize(
    "segmenter",
    ["slic", "felzenszwalb", "watershed", slic, felzenszwalb, partial(watershed, markers=20)],
)
def test_scikit_images_segmenters_follow_the_objects_outline(segmenter):
    truth = SCENES.masks[0].ravel()
    segmented = SegmentationEnsemble(segmenter=segmenter, size=64).fit_transform([IMAGE])[0]
    tree = MRTBuilder(segmenter=segmenter, size=64, min_region_size=4).fit_transform([IMAGE])[0]
    for labels in (segmented.labels[0].ravel(), tree.label_map(0).ravel()):
        sizes = np.maximum(np.bincount(labels), 1)
        mostly_object = (np.bincount(labels, truth) / sizes > 0.5)[labels]
        assert (mostly_object & truth).sum() / (mostly_object | truth).sum() > 0.6


def test_a_functions_labels_are_the_segments_and_the_leaves():
    expected = columns(IMAGE)
    both = SegmentationEnsemble(segmenter=[columns, "slic"], size=64).fit_transform([IMAGE])[0]
    assert len(both.labels) == 2
    np.testing.assert_array_equal(both.labels[0], expected)
    tree = MRTBuilder(segmenter=columns, size=64).fit_transform([IMAGE])[0]
    assert adjusted_rand_score(tree.label_map(0).ravel(), expected.ravel()) == 1


def test_a_function_gets_every_channel():
    shapes = []
    ensemble = SegmentationEnsemble(segmenter=lambda a: shapes.append(a.shape) or columns(a))
    ensemble.fit_transform([np.dstack([IMAGE, IMAGE])])
    assert shapes == [(180, 180, 6)]


def test_a_pairs_labels_are_the_leaves_and_an_objects_outline_cuts_them():
    mask = GRID == 5
    of_labels, of_mask = MRTBuilder(size=64).fit_transform([(IMAGE, GRID), (IMAGE, mask)])
    assert adjusted_rand_score(of_labels.label_map(0).ravel(), GRID.ravel()) == 1
    inside, outside = set(of_mask.label_map(0)[mask]), set(of_mask.label_map(0)[~mask])
    assert not inside & outside
    assert len(outside) > 1


@pytest.mark.parametrize("make", [make_boundary_pipeline, make_tree_pipeline])
def test_a_search_varies_the_segmenter_and_its_result_is_saved(make, tmp_path):
    model = make()
    name = model.steps[0][0]
    grid = {f"{name}__segmenter": ["felzenszwalb", slic, watershed], f"{name}__size": [64]}
    search = GridSearchCV(model, grid, cv=2, scoring="neg_log_loss", error_score="raise")
    scores = search.fit(SCENES.images, SCENES.labels).cv_results_["mean_test_score"]
    assert len(set(scores)) == 3
    save_model(search, tmp_path / "model.skops")
    loaded = load_model(tmp_path / "model.skops")
    np.testing.assert_array_equal(loaded.predict_proba([IMAGE]), search.predict_proba([IMAGE]))


@pytest.mark.parametrize("step", [SegmentationEnsemble, MRTBuilder])
@pytest.mark.parametrize(
    ("segmenter", "message"),
    [("sift", "one of"), (np.copy, "Image 0.*one integer"), (lambda a: a[:, :, 0], "float64")],
)
def test_bad_segmenters_are_named(step, segmenter, message):
    with pytest.raises(ValueError, match=message):
        step(segmenter=segmenter).fit_transform([IMAGE])
