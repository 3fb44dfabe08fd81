import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sksegrec.core.resample import resample, working_shape

sides = st.integers(1, 40)
cases = given(st.tuples(sides, sides, st.sampled_from([1, 3])), st.tuples(sides, sides))
quick = settings(derandomize=True, deadline=None, max_examples=60)


def random_pixels(shape):
    pixels = np.random.default_rng(shape).integers(0, 256, shape, np.uint8)
    pixels[0, 0] = 255
    return pixels


def triangle_weights(n_in, n_out):
    scale = n_in / n_out
    distances = np.arange(n_in) + 0.5 - (np.arange(n_out)[:, None] + 0.5) * scale
    weights = np.maximum(1 - np.abs(distances) / max(scale, 1), 0)
    return weights / weights.sum(axis=1, keepdims=True)


@quick
@cases
def test_matches_a_dense_triangle_filter(shape, target):
    pixels = random_pixels(shape)
    rows, columns = map(triangle_weights, shape[:2], target, strict=True)
    expected = np.einsum("yi,xj,ijc->yxc", rows, columns, pixels, optimize=True)
    assert_allclose(resample(pixels, target), expected, atol=0.5 + 1e-9, rtol=0)


@quick
@cases
def test_commutes_exactly_with_flips_and_turns(shape, target):
    pixels = random_pixels(shape)
    small = resample(pixels, target)
    assert_array_equal(resample(pixels[::-1], target), small[::-1])
    assert_array_equal(resample(np.rot90(pixels), target[::-1]), np.rot90(small))


def test_dark_images_are_brightened_and_black_stays_black():
    pixels = np.array([[[0], [8], [16]]], np.uint8)
    assert resample(pixels, (1, 3)).ravel().tolist() == [0, 64, 128]
    assert not resample(pixels * 0, (2, 2)).any()


@pytest.mark.parametrize(
    ("shape", "expected"), [((7, 7), (100, 100)), ((400, 100), (200, 50)), ((1, 9999), (25, 400))]
)
def test_working_shape(shape, expected):
    assert working_shape(shape, 100) == expected
    assert working_shape(shape[::-1], 100) == expected[::-1]
