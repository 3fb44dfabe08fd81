import numpy as np

from sksegrec.kernel_methods.products import all_inner_products, inner_products


def test_inner_products_are_exact_past_int32():
    vectors = np.random.default_rng(0).choice(np.int8([-127, 127]), (3, 200_001))
    expected = vectors.astype(np.int64) @ vectors[0]
    assert expected[0] > 2**31
    np.testing.assert_array_equal(inner_products(vectors, vectors[0]), expected)


def test_products_of_two_sets_are_exact():
    vectors = np.random.default_rng(0).choice(np.int8([-127, 126, 127]), (4, 5001))
    for other in (vectors, vectors[:2]):
        expected = vectors.astype(np.int64) @ other.T
        np.testing.assert_array_equal(all_inner_products(vectors, other, 2), expected)
