import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import distance_transform_edt, gaussian_filter
from scipy.special import expit
from skimage.segmentation import slic

from sksegrec import BoundaryStringExtractor, SegmentationEnsemble
from sksegrec.image.prior import objectness_at, read_scene


def extract(items, *args, **options):
    return BoundaryStringExtractor(*args, **options).fit_transform(items)


def test_plain_images_get_the_default_ensemble(scenes, bags):
    through_ensemble = extract(SegmentationEnsemble().fit_transform(scenes.images[:2]))
    np.testing.assert_array_equal(through_ensemble[1].codes, bags[1].codes)


def test_points_lie_on_the_edge_of_their_segment(bags):
    bag = bags[0]
    assert (np.diff(bag.salience) <= 0).all()
    for string in range(len(bag.lengths)):
        segment = bag.segment(string)
        distance = distance_transform_edt(segment) + distance_transform_edt(~segment)
        x, y = bag.points[bag.span(string)].astype(int).T
        assert distance[y, x].max() < 2.5


def test_select_keeps_each_string_whole(bags):
    bag, chosen = bags[0], bags[0].select([2, 0])
    np.testing.assert_array_equal(chosen.descriptors[chosen.span(0)], bag.descriptors[bag.span(2)])
    np.testing.assert_array_equal(chosen.segment(1), bag.segment(0))


def test_the_papers_descriptor_has_three_cues_of_sixty(paper_bags):
    bag = paper_bags[0]
    assert bag.cue_widths.tolist() == [60, 60, 60]
    np.testing.assert_allclose(bag.descriptors[:, :60].sum(axis=1), 1, atol=0.03)


def test_min_stability_keeps_at_least_the_best_segmentation(scenes, bags):
    assert set(extract(scenes.images[:1], min_stability=1)[0].source) == {0} != set(bags[0].source)


def test_a_mask_gives_the_same_strings_in_every_form(scenes, tmp_path):
    index = int(np.flatnonzero(scenes.labels != "background")[0])
    image, mask = scenes.images[index], scenes.masks[index]
    Image.fromarray(mask).save(tmp_path / "mask.png")
    Image.fromarray(mask * np.uint8(255)).save(tmp_path / "mask.jpg", quality=90)
    colour = mask[:, :, None] * np.uint8([200, 0, 40])
    forms = [
        mask,
        7 * mask,
        0.9 * mask,
        mask[None],
        mask[:, :, None],
        colour,
        Image.fromarray(colour),
    ]
    found = extract([(image, form) for form in (*forms, *tmp_path.iterdir())])
    for bag in found:
        np.testing.assert_array_equal(bag.points, found[0].points)
    assert found[0].segment(0).mean() == pytest.approx(mask.mean(), rel=0.25)


def test_a_label_map_and_a_stack_give_a_string_for_each_segment():
    labels = np.zeros((50, 50), int)
    labels[5:20, 5:20], labels[30:45, 25:45] = 3, 9
    image = gaussian_filter(labels / 9, 1)
    of_map, of_stack = extract([(image, labels), (image, np.array([labels == 3, labels == 9]))])
    assert of_map.closed.tolist() == [True, True]
    assert of_stack.source.tolist() == [1, 0]


def test_pairs_pass_through_the_ensemble(scenes):
    pairs = list(zip(scenes.images[:2], scenes.masks, strict=False))
    through_ensemble = extract(SegmentationEnsemble().fit_transform(pairs))
    np.testing.assert_array_equal(through_ensemble[1].codes, extract(pairs)[1].codes)


@pytest.mark.parametrize("start_label", [0, 1])
def test_superpixels_are_no_object_mask(scenes, start_label):
    image = scenes.images[0]
    bag = extract([(image, slic(image, 40, start_label=start_label))])[0]
    prior = objectness_at(expit(read_scene(bag.image).log_odds), bag.points)
    np.testing.assert_array_equal(bag.objectness, prior)
    assert bag.objectness.min() < 0.5


def test_too_many_points_are_refused_before_they_are_described():
    image, stripes = np.zeros((180, 180)), np.indices((180, 180))[0] // 3
    with pytest.raises(ValueError, match="past the limit of 256 times the spacing"):
        BoundaryStringExtractor(spacing=1, max_strings=1000).fit([image])
    with pytest.raises(ValueError, match=r"Image 0.*limit is 8192. Raise spacing"):
        extract([(image, stripes)], np.sum, spacing=1, max_strings=200, max_overlap=1)


def test_a_mask_of_the_wrong_shape_names_its_image():
    with pytest.raises(ValueError, match=r"Image 1: .*\(8, 9\).*\(9, 8\)"):
        extract([(np.ones((8, 9)), np.ones(shape, bool)) for shape in ((8, 9), (9, 8))])


def test_a_wide_map_is_read_at_the_point_at_any_resolution(scenes):
    def columns(image):
        return np.broadcast_to((np.arange(45)[:, None] + 0.5) * 4 - 0.5, (20, 45, 40))

    bag = extract(scenes.images[:1], columns)[0]
    inner = (abs(bag.points - 90) < 80).all(axis=1)
    np.testing.assert_allclose(bag.descriptors[inner, 39], bag.points[inner, 0], atol=0.8)


def test_a_narrow_map_is_pooled_and_mixes_with_named_cues(scenes):
    bag = extract(scenes.images[:1], ["colour", lambda image: image[:, :, 0]])[0]
    assert bag.cue_widths.tolist() == [34, 33]


@pytest.mark.parametrize(
    ("descriptors", "message"),
    [
        ("sift", "descriptors must"),
        (lambda image: image * np.nan, "Image 0.*NaN"),
        (np.sum, "must return"),
    ],
)
def test_bad_descriptors_are_named(scenes, descriptors, message):
    with pytest.raises(ValueError, match=message):
        extract(scenes.images[:1], descriptors)
