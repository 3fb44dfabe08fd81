import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage import data, measure

from sksegrec.trees import growing, leaves, surroundings


def same_partition(first, second):
    pairs = set(zip(np.ravel(first), np.ravel(second), strict=True))
    return len(pairs) == len(np.unique(first)) == len(np.unique(second))


def test_kmeans_ends_at_a_fixed_point_of_lloyds_algorithm():
    rng = np.random.default_rng(0)
    points = rng.normal(60 * rng.integers(2, size=(200, 3)), 8)
    weights = rng.integers(1, 9, 200).astype(float)
    clusters = leaves._kmeans(points, weights, 8)
    centres = [np.average(points[clusters == k], 0, weights[clusters == k]) for k in range(8)]
    assert_array_equal(clusters, np.linalg.norm(points[:, None] - centres, axis=2).argmin(axis=1))


def test_leaves_of_a_palette_image_are_its_components():
    indices = np.random.default_rng(0).integers(4, size=(23, 31))
    colors = np.uint8([[0, 0, 0], [200, 0, 0], [0, 200, 0], [9, 9, 200]])[indices]
    expected = measure.label(indices, background=-1, connectivity=1)
    assert same_partition(leaves.find_leaves(colors, leaves.cluster_colors(colors, 6), 1), expected)


def test_a_speck_joins_its_most_similar_neighbour():
    colors = np.zeros((10, 10, 3), np.uint8)
    colors[:, 5:], colors[4:6, 4:6] = 200, 150
    assert same_partition(
        leaves.find_leaves(colors, leaves.cluster_colors(colors, 3), 5), colors[:, :, 0] > 0
    )


def test_k_rises_with_texture():
    images = [np.zeros((64, 64, 3), np.uint8), data.astronaut(), data.astronaut()[::16, ::16]]
    flat, smooth, busy = (leaves.count_clusters(image, 6, 16) for image in images)
    assert 6 == flat < smooth < busy == 16


@pytest.mark.parametrize("max_group_size", [3, 7])
def test_one_round_equals_the_algorithm_on_pixels(max_group_size):
    colors = np.ascontiguousarray(data.astronaut()[::8, ::8])
    regions = leaves.find_leaves(colors, leaves.cluster_colors(colors, 8), 12)
    count = regions.max() + 1
    means = [colors[regions == r].mean(axis=0) for r in range(count)]
    groups = []
    for seed in range(count):
        mask = np.pad(regions == seed, 1)
        around = mask[2:, 1:-1] | mask[:-2, 1:-1] | mask[1:-1, 2:] | mask[1:-1, :-2]
        adjacent = set(regions[around]) - {seed}
        nearest = sorted((np.linalg.norm(means[r] - means[seed]), r) for r in adjacent)
        groups.append([seed, *(r for _, r in nearest[: max_group_size - 1])])
    owners = {}
    for group in sorted(groups, key=lambda g: colors[np.isin(regions, g)].var(axis=0).sum()):
        if group[0] not in owners:
            owners = dict.fromkeys(group, group[0]) | owners
    (found,) = growing.grow(colors, regions, max_group_size, growing.inverse_variance, count)
    assert same_partition(found, [owners[r] for r in range(count)])


def test_orientation_pooling_equals_sums_over_pixels():
    rng = np.random.default_rng(0)
    strength = rng.random((20, 30), np.float32)
    angle = rng.random((20, 30), np.float32) * np.float32(2 * np.pi)
    away = (angle[:, :, None] * 8 / np.pi - np.arange(8) + 4) % 8 - 4
    maps = strength[:, :, None] * np.maximum(1 - np.abs(away), 0)
    cells = np.array([[0, 0, 0.3], [1.0, -0.9, 0.2]])
    integral = surroundings._integrate(strength, angle)
    pooled = surroundings._pool(integral, *np.array([[12.0], [9.0], [10.0]]), cells)
    expected = [maps[6:12, 9:15].sum(axis=(0, 1)) / 36, maps[:2, 20:24].sum(axis=(0, 1)) / 16]
    assert_allclose(pooled.reshape(2, 8), expected, atol=1e-5)
