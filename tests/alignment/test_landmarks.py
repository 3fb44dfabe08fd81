import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sksegrec import AlignmentKernel
from sksegrec.kernel_methods.directions import Directions
from sksegrec.kernel_methods.landmarks import choose_landmarks


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 3), min_size=1, max_size=40), st.integers(1, 40), st.integers(0, 9))
def test_classes_take_turns_and_a_larger_choice_includes_a_smaller(codes, count, seed):
    codes = np.array(codes)
    chosen = choose_landmarks(codes, count, seed)
    assert len(set(chosen)) == min(count, len(codes))
    assert set(chosen) <= set(choose_landmarks(codes, count + 5, seed))
    taken, available = np.bincount(codes[chosen], minlength=4), np.bincount(codes, minlength=4)
    assert ((taken == available) | (taken >= taken.max() - 1)).all()


def test_an_image_joins_the_nearest_landmark_of_its_own_class():
    landmarks = np.int8([[100, 0, 0], [0, 10, 0], [0, 0, 100]])
    others = np.int8([[0, 30, 40], [9, 9, 9]])
    means = Directions.of(landmarks).averaged(np.array([0, 0, 1]), others, np.array([0, 2]))
    assert means.vectors.tolist() == [[127, 0, 0], [0, 127, 64], [0, 0, 127]]


def test_every_training_image_shapes_the_landmarks(bags, scenes):
    model = AlignmentKernel(n_landmarks=8, pooling_weight=1).fit(bags, scenes.labels)
    own = scenes.labels[:, None] == scenes.labels[model.reference_indices_]
    assert own[np.arange(len(bags)), model.similarities(bags).argmax(axis=1)].all()


def test_the_cache_does_not_hide_a_changed_image_that_is_no_landmark(bags, tmp_path):
    model = AlignmentKernel(n_landmarks=3, memory=tmp_path).fit(bags[:6])
    before, rows = model.similarities(bags[30:31]), np.arange(6)
    rows[np.setdiff1d(rows, model.reference_indices_)[0]] = 20
    assert not np.array_equal(model.fit(bags[rows]).similarities(bags[30:31]), before)


def test_labels_must_match_the_images(bags):
    with pytest.raises(ValueError, match="6 in X, 2 in y"):
        AlignmentKernel(n_landmarks=3).fit(bags[:6], [0, 1])
