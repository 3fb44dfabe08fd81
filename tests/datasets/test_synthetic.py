import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

from sksegrec.datasets import make_objects


def accuracy(features, labels):
    return cross_val_score(SVC(C=10), np.reshape(features, (len(labels), -1)), labels).mean()


def test_more_scenes_keep_the_earlier_ones():
    few, many = make_objects(2, n_classes=2, size=32), make_objects(3, n_classes=3, size=32)
    assert_array_equal(few.images, many.images[[0, 1, 3, 4]])
    other, labels = make_objects(2, n_classes=2, size=32, random_state=1, return_X_y=True)
    assert_array_equal(labels, few.labels)
    assert not (other == few.images).all(axis=(1, 2, 3)).any()


def test_each_object_is_one_piece_inside_the_frame():
    scenes = make_objects(3, n_classes=12, n_background=2, off_centre=1, max_rotation=180)
    assert len(set(scenes.labels)) == 13
    assert scenes.labels[-2:].tolist() == ["background"] * 2
    pieces = [ndimage.label(mask, np.ones((3, 3)))[1] for mask in scenes.masks]
    assert pieces == [1] * 36 + [0] * 2
    assert scenes.masks[:, 1:-1, 1:-1].sum() == scenes.masks.sum()


def test_masks_lie_on_the_painted_edges():
    scenes = make_objects(2, n_distractors=0)
    for image, mask in zip(scenes.images.astype(float), scenes.masks, strict=True):
        steps, edge = np.abs(np.diff(image, axis=1)).sum(axis=2), np.diff(mask, axis=1)
        assert steps[edge].mean() > 2 * steps[~edge].mean()


@pytest.mark.parametrize(("off_centre", "low", "high"), [(0, 0, 0.02), (1, 0.2, 0.35)])
def test_off_centre(off_centre, low, high):
    masks = make_objects(4, size=64, object_size=0.4, off_centre=off_centre).masks
    middles = [(p.min(axis=0) + p.max(axis=0) + 1) / 128 for p in map(np.argwhere, masks)]
    assert low <= np.abs(np.array(middles) - 0.5).max() <= high


def test_shape_tells_the_class_but_pixels_colour_and_texture_do_not():
    scenes = make_objects(30, size=64)
    images, masks, labels = scenes.images / 255, scenes.masks, scenes.labels
    insides = [image[ndimage.binary_erosion(m)] for image, m in zip(images, masks, strict=True)]
    crops = [mask[ndimage.find_objects(mask.astype(int))[0]] for mask in masks]
    shapes = [ndimage.zoom(crop, np.divide(16, crop.shape), order=0) for crop in crops]
    assert accuracy(shapes, labels) > 0.9
    assert accuracy(images[:, ::4, ::4], labels) < 0.45
    assert accuracy([pixels.mean(axis=0) for pixels in insides], labels) < 0.33
    assert accuracy([pixels.std(axis=0) for pixels in insides], labels) < 0.33


def test_smallest_scenes_and_background_only():
    assert make_objects(2, n_classes=12, size=16, object_size=0.1).images.shape == (24, 16, 16, 3)
    assert make_objects(0, n_background=2, size=16).labels.tolist() == ["background"] * 2


@pytest.mark.parametrize("bad", [{"n_per_class": 0}, {"n_classes": 13}, {"off_centre": 2}])
def test_bad_parameters(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        make_objects(**bad)
