import io

import cv2
import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from sksegrec.datasets import find_near_copies, list_image_files, make_objects

SCENES = make_objects(6, n_classes=2).images


def jpeg(pixels, quality=75):
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(Image.open(file))


EDITS = {
    "saved again": lambda image: jpeg(image, 60),
    "halved": lambda image: cv2.resize(image, (64, 64), interpolation=cv2.INTER_AREA),
    "squeezed": lambda image: jpeg(cv2.resize(image, (200, 120))),
    "cropped": lambda image: jpeg(image[8:-2, 3:-10]),
    "mirrored": lambda image: jpeg(image[:, ::-1]),
    "turned": lambda image: jpeg(np.rot90(image)),
    "darker": lambda image: jpeg((0.8 * image).astype(np.uint8)),
    "sixteen bits": lambda image: image * np.uint16(257),
}


@pytest.mark.parametrize("edit", EDITS)
def test_each_copy_joins_its_original(edit):
    groups = find_near_copies([*SCENES, *map(EDITS[edit], SCENES)])
    assert groups.tolist() == 2 * list(range(len(SCENES)))


def test_many_copies_of_two_versions_make_one_group():
    versions = SCENES[0], SCENES[0][8:, 8:]
    copies = [jpeg(version, quality) for version in versions for quality in range(80, 92)]
    assert find_near_copies([*copies, SCENES[1]]).tolist() == [0] * 24 + [1]


def test_a_small_difference_on_one_background_is_no_copy():
    marked = [cv2.circle(SCENES[0].copy(), (20 + 15 * n, 70), 3, (0, 0, 0), -1) for n in range(6)]
    assert find_near_copies(marked).tolist() == list(range(6))


def test_one_shape_in_other_colours_is_no_copy():
    assert find_near_copies([SCENES[0], SCENES[0][:, :, ::-1]]).tolist() == [0, 1]


def test_tiny_similar_images_are_no_copies():
    digits = load_digits()
    ones = (digits.images[digits.target == 1] * 15).astype(np.uint8)
    assert len(set(find_near_copies(ones[:80]))) == 80


@pytest.mark.filterwarnings("error")
def test_blank_images_are_copies_only_if_identical():
    blanks = [np.full(shape, 9, np.uint8) for shape in [(1, 1), (20, 9), (1, 1)]]
    assert find_near_copies(blanks).tolist() == [0, 1, 0]
    assert find_near_copies([]).tolist() == []


def test_given_groups_are_joined_through_their_copies():
    images = [SCENES[0], SCENES[1], jpeg(SCENES[1]), SCENES[2], SCENES[3]]
    assert find_near_copies(images, groups=list("aabbc")).tolist() == [0, 0, 0, 0, 1]


def test_the_same_gesture_before_one_wall_is_no_copy(data_home):
    if not (folder := data_home / "fields" / "hand_signs" / "6").is_dir():
        pytest.skip("the hand signs are not there")
    paths = list_image_files(folder)
    assert len(set(find_near_copies(paths))) == len(paths)
