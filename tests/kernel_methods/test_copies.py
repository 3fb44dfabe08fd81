import io

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits, make_blobs, make_circles

from sksegrec import make_boundary_pipeline
from sksegrec.core.labels import join_groups
from sksegrec.datasets import make_objects
from sksegrec.kernel_methods import copies
from sksegrec.kernel_methods.copies import find_copies


def together(numbers):
    return numbers[:, None] == numbers


@pytest.mark.parametrize("most", [1, 3, 12])
@pytest.mark.parametrize("linear", [False, True])
def test_noisy_copies_are_found_among_similar_samples(most, linear):
    rng = np.random.default_rng(most)
    originals, classes = make_blobs(32, 400, centers=4, random_state=0)
    rows = rng.permutation(np.repeat(np.arange(32), rng.integers(1, most + 1, 32)))
    features = rng.normal(originals[rows], rng.choice([0, 0.3, 0.6], (len(rows), 1)))
    found = find_copies(features if linear else features @ features.T, classes[rows], linear=linear)
    assert (together(found) == together(rows)).all()


def test_a_tight_class_is_no_copy_even_with_a_wrong_label_or_two_kinds():
    features, kinds = make_blobs(60, 400, centers=6, random_state=0)
    codes = np.minimum(kinds, 4)
    codes[0] = (codes[0] + 1) % 5
    assert find_copies(features, codes, linear=True).tolist() == list(range(60))


@pytest.mark.parametrize(
    "data", [make_circles(200, noise=0.05, random_state=0), load_digits(n_class=3, return_X_y=True)]
)
def test_scattered_points_in_few_dimensions_are_rarely_merged(data):
    assert find_copies(*data, linear=True).max() > 0.9 * len(data[1])


def test_a_large_set_is_searched_in_blocks(monkeypatch):
    monkeypatch.setattr(copies, "_BLOCK", 100)
    rng, rows = np.random.default_rng(0), np.repeat(np.arange(200), 2)
    features = rng.normal(rng.normal(size=(200, 300))[rows], 0.1)
    found = find_copies(features, rows % 2, linear=True)
    assert np.mean(found[::2] == found[1::2]) > 0.95
    assert not (together(found) & ~together(rows)).any()


def test_groups_are_joined_through_their_members():
    assert join_groups(np.array([0, 0, 1, 2]), np.array([0, 1, 1, 2])).tolist() == [0, 0, 0, 1]


def test_cropped_resized_and_resaved_images_are_found():
    images, labels = make_objects(8, n_classes=2, return_X_y=True)
    pictures = [Image.fromarray(image) for image in images]
    pictures[2].save(saved := io.BytesIO(), "JPEG", quality=80)
    pictures += [
        pictures[0].crop((4, 2, 124, 122)),
        pictures[1].resize((96, 96)),
        Image.open(saved),
    ]
    model = make_boundary_pipeline().fit(pictures, [*labels, *labels[:3]])
    assert model[-1].groups_.tolist() == [*range(16), 0, 1, 2]
