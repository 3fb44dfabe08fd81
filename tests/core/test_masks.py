import cv2
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from sksegrec.core.masks import marks_objects, read_label_map, read_labels

SHAPE = (48, 56)
DISC = np.hypot(*(np.indices(SHAPE) - 22.0)) < 13


def read(mask):
    return read_label_map(mask, SHAPE, SHAPE)


def saved(folder, image, name="mask.png", **options):
    image = image if isinstance(image, Image.Image) else Image.fromarray(image)
    image.save(folder / name, **options)
    return folder / name


@pytest.mark.parametrize("ground", [0, 255])
@pytest.mark.parametrize("colour", [(255, 0, 0), (0, 0, 0), (255, 255, 255), (0,), (255,)])
@pytest.mark.parametrize("opacity", [255, 100])
def test_any_colour_on_transparent(tmp_path, colour, ground, opacity):
    pixels = np.where(DISC[:, :, None], [*colour, opacity], [ground] * len(colour) + [0])
    pixels = pixels.astype(np.uint8)
    assert_array_equal(read(saved(tmp_path, pixels)), DISC)
    if len(colour) == 3:
        assert_array_equal(read(pixels), DISC)


@pytest.mark.parametrize("suffix", [".png", ".gif", ".tif"])
@pytest.mark.parametrize(
    ("indices", "palette"),
    [
        (DISC, [68, 1, 84, 253, 231, 36]),
        (DISC, [255, 255, 255, 0, 0, 0]),
        (~DISC, [255, 255, 255, 0, 0, 0]),
        (DISC, [0, 0, 0, 128, 0, 0]),
    ],
)
def test_a_palettes_ground(tmp_path, indices, palette, suffix):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(palette)
    assert_array_equal(read(image), DISC)
    assert_array_equal(read(saved(tmp_path, image, f"mask{suffix}")), DISC)


def test_a_palettes_transparent_entry_is_the_ground(tmp_path):
    image = Image.fromarray((~DISC).astype(np.uint8))
    image.putpalette([0, 0, 0, 9, 99, 9])
    assert_array_equal(read(saved(tmp_path, image, transparency=1)), DISC)


def test_deep_labels_keep_their_numbers(tmp_path):
    labels = np.zeros(SHAPE, np.uint16)
    labels[2:9, 2:9], labels[12:20, 12:20], labels[30:40, 30:40] = 1, 2, 300
    tifffile.imwrite(tmp_path / "mask.tif", labels * np.uint32(70_000))
    assert_array_equal(read_labels(saved(tmp_path, labels), SHAPE), [labels])
    assert_array_equal(read_labels(tmp_path / "mask.tif", SHAPE), [labels * np.uint32(70_000)])
    assert read(tmp_path / "mask.png").max() == 3


@pytest.mark.parametrize("side", [1, 2, 4])
def test_small_labels_beside_a_255_are_not_antialiasing(tmp_path, side):
    labels = np.zeros(SHAPE, np.uint8)
    labels[30:44, 30:50] = 255
    for index in range(20):
        top, left = 2 + 6 * (index // 7), 2 + 7 * (index % 7)
        labels[top : top + side, left : left + side] = index + 1
    assert read(labels).max() == read(saved(tmp_path, labels)).max() == 21


def test_many_packed_labels_are_not_antialiasing():
    labels = np.random.default_rng(0).permutation(256)[:168].reshape(12, 14).astype(np.uint8)
    labels = np.kron(labels, np.ones((4, 4), np.uint8))
    assert_array_equal(read_labels(labels, SHAPE), [labels])


@pytest.mark.parametrize("colour", [(255,), (255, 255, 255), (200, 0, 0)])
@pytest.mark.parametrize("softening", ["jpeg", 0.6, 3.0])
def test_softened_edges_are_cut_at_one_half(tmp_path, softening, colour):
    pixels = (DISC[:, :, None] * np.uint8(colour)).squeeze()
    if softening == "jpeg":
        path = saved(tmp_path, pixels, "mask.jpg", quality=70)
    else:
        path = saved(tmp_path, cv2.GaussianBlur(pixels, (0, 0), softening))
    assert read(path).max() == 1
    assert (read(path) != DISC).mean() < 0.02


def test_layers_combine_and_superpixels_mark_no_object():
    left = np.indices(SHAPE)[1] < 22
    assert read(np.array([DISC, left])).max() == 3
    grid = np.kron(np.arange(42).reshape(6, 7), np.ones((8, 8), int))
    assert marks_objects(read(DISC * grid))
    assert not marks_objects(read(grid))
    assert not marks_objects(read(grid + 1))
