from itertools import product

import cv2
import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.stats import multivariate_normal
from sklearn.linear_model import Ridge

from sksegrec.masking.appearance import Appearance
from sksegrec.masking.priors import MaskPrior, Sighting, summarise
from sksegrec.masking.refining import main_parts
from sksegrec.masking.regions import LAB_WEIGHTS, Regions, guided_filter, lab_of


def steps(rng, height, width, low, high):
    shapes = (height - 1, width), (height, width - 1)
    return [rng.uniform(low, high, shape).astype(np.float32) for shape in shapes]


@pytest.mark.parametrize("seed", range(4))
def test_sweeps_find_dijkstras_distances(seed):
    rng, nodes = np.random.default_rng(seed), np.arange(63).reshape(7, 9)
    tolls = steps(rng, 7, 9, 0.2, 1)
    ends = np.append(nodes[:-1], nodes[:, :-1]), np.append(nodes[1:], nodes[:, 1:])
    graph, seeds = sparse.csr_array((np.append(*tolls), ends), (63, 63)), rng.choice(63, 2)
    expected = dijkstra(graph, directed=False, indices=seeds, min_only=True)
    found = Regions(None, tolls, None).distances(np.isin(nodes, seeds))
    np.testing.assert_allclose(found.ravel(), expected, rtol=1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_a_threshold_of_the_flattened_map_is_the_best_of_all_cuts(seed):
    rng = np.random.default_rng(seed)
    bonds, values = steps(rng, 3, 4, 0, 0.6), rng.normal(size=(3, 4))
    masks = np.reshape(list(product([0, 1], repeat=12)), (-1, 3, 4))
    costs = -np.tensordot(masks, values)
    for axis, bond in enumerate(bonds):
        costs += np.tensordot(np.abs(np.diff(masks, axis=axis + 1)), bond)
    found = Regions(None, None, bonds).flattened(values) > 0
    np.testing.assert_array_equal(found, masks[costs.argmin()])


def test_the_guided_filter_averages_each_windows_ridge_regression():
    rng = np.random.default_rng(0)
    image, values = rng.integers(60, 200, (14, 14, 3), np.uint8), rng.normal(size=(7, 7))
    colours, targets = lab_of(image, (14, 14)) * LAB_WEIGHTS, cv2.resize(values, (14, 14))
    predictions = []
    for top, left in np.ndindex(7, 7):  # These windows hold the pixel (6, 6).
        window = np.s_[top : top + 7, left : left + 7]
        ridge = Ridge(49 * 20).fit(colours[window].reshape(49, 3), targets[window].ravel())
        predictions.append(ridge.predict(colours[6, 6:7]))
    assert guided_filter(image, values)[6, 6] == pytest.approx(np.mean(predictions), abs=1e-5)


def test_mixtures_from_moments_equal_plain_gaussians():
    rng = np.random.default_rng(0)
    image = rng.integers(90, 150, (60, 60, 3), np.uint8)
    appearance, inside = (
        Appearance.of(image, (60, 60)),
        np.tile(np.linspace(0, 1, 60) ** 3, (60, 1)),
    )
    pixels = appearance.products[:, 20:24]

    def density(weights):
        parts = []
        for mode in appearance.modes * weights.ravel():
            size = mode.sum() + 0.01  # Every mode starts with a trace of a standard normal.
            mean = mode @ pixels / size
            spread = (mode * pixels.T @ pixels + 0.01 * np.eye(4)) / size - np.outer(mean, mean)
            gaussian = multivariate_normal(mean, spread + 10 * np.eye(4))
            parts.append(size / (weights.sum() + 0.08) * gaussian.pdf(pixels))
        return np.sum(parts, axis=0)

    expected = np.log(density(inside) / density(1 - inside))
    assert expected.std() > 0.05
    np.testing.assert_allclose(appearance.overall(inside, 1 - inside).ravel(), expected, atol=1e-4)


def test_each_class_learns_its_own_place_and_colour():
    lab = np.full((32, 32, 3), 128, np.uint8)
    left = np.tile(np.arange(32) < 16, (32, 1))
    lab[left, 1] = 160
    seen = [Sighting(lab, side.astype(np.float32)) for side in (left, ~left)] * 10
    prior = MaskPrior.fit(np.array(list(map(summarise, seen))), np.arange(20) % 2, 2)
    red, grey, blank = lab[:, :1].repeat(32, 1), lab[:, -1:].repeat(32, 1), np.zeros((32, 32), "f4")
    for shares, sign in zip(np.eye(2), (1, -1), strict=True):
        on_red, on_grey = (prior.log_odds(Sighting(each, blank), shares) for each in (red, grey))
        assert sign * (on_red[left].mean() - on_red[~left].mean()) > 4
        assert (sign * (on_red - on_grey) > 1).all()


def test_specks_are_dropped_and_a_faint_object_is_still_found():
    log_odds, expected = np.full((40, 40), -4, np.float32), np.zeros((40, 40), bool)
    expected[5:20, 5:20] = expected[25:35, 25:35] = True
    log_odds[expected] = log_odds[2, 36] = 4
    for faintness in (log_odds, log_odds / 4 - 3):
        np.testing.assert_array_equal(main_parts(faintness, np.array([40, 40])), expected)
