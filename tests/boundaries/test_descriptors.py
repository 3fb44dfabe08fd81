import heapq

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, map_coordinates

from sksegrec.boundaries.descriptors import Sites, describe
from sksegrec.boundaries.poses import n_rotations, posed_columns, tilt_matrix
from sksegrec.boundaries.shape_context import shape_contexts
from sksegrec.image.feature_maps import fine_orientations, stroke_orientations
from sksegrec.image.prior import emphasis_map, minimum_barrier
from sksegrec.image.rings import PolarGrid, pool

SIDE = 161
POINTS = np.array([70 + 80j, 90 + 75j, 85 + 95j], np.complex64)
UPRIGHT = np.ones(3, np.complex64)


def smooth_noise(channels, sigma):
    noise = np.random.default_rng(0).random((SIDE, SIDE, channels))
    noise = gaussian_filter(noise, (sigma, sigma, 0))
    return (noise - noise.min()) / np.ptp(noise)


def values(cue, image, points=POINTS, frames=UPRIGHT, emphasis=None):
    image = np.ascontiguousarray(image)
    levels = np.ascontiguousarray(image[:, :, 0])
    sites = Sites(points, frames, np.array([3]), np.array([False]))
    emphasis = np.ones((9, 9), np.float32) if emphasis is None else emphasis
    return describe(cue, image, levels, emphasis, sites)[1]


def test_pooling_matches_plain_gaussian_averages():
    feature_map, grid = smooth_noise(5, 4).astype(np.float32), PolarGrid((5.0, 30.0), centre=1.0)
    frames = np.exp(1j * np.array([0, 0.4, 2])).astype(np.complex64)
    cells = [(1.0, 0)] + [
        (0.4 * r, r * np.exp(2j * np.pi * a / 8)) for r in (5, 30) for a in range(8)
    ]
    found = pool(feature_map, grid, POINTS, frames, feature_map.shape)
    for cell, (sigma, offset) in enumerate(cells):
        at = POINTS + frames * offset
        expected = map_coordinates(gaussian_filter(feature_map[:, :, 4], sigma), [at.imag, at.real])
        np.testing.assert_allclose(found[:, cell, 4], expected, atol=0.012)


def test_shape_context_is_a_log_polar_histogram_of_the_tube_alone():
    rng = np.random.default_rng(0)
    levels = np.zeros((SIDE, SIDE), np.uint8)
    levels[77:84, 40:121] = rng.integers(255, size=(7, 81))
    near = levels.copy()
    levels[100:] = 255
    points = np.array([40 + 80j, 80 + 80j, 120 + 80j], np.complex64) + (0.13 + 0.21j)
    found = shape_contexts(levels, PolarGrid((4.0, 16.0, 64.0), 10), points, UPRIGHT, False)
    offsets = np.arange(SIDE) + 1j * np.arange(SIDE)[:, None] - points[1]
    angles = (np.angle(offsets) + np.pi / 10) % (2 * np.pi)
    bins = [[0, 8, 32, 128], np.linspace(0, 2 * np.pi, 11)]
    expected = np.histogram2d(abs(offsets).ravel(), angles.ravel(), bins, weights=near.ravel())[0]
    np.testing.assert_allclose(found[1], expected.ravel() / expected.sum(), atol=1e-6)


@pytest.mark.parametrize("orientation", range(8))
def test_stripes_fill_their_own_orientation(orientation):
    y, x = np.indices((60, 60))
    angle = orientation * np.pi / 8
    stripes = 127 + 100 * np.sin((x * np.cos(angle) + y * np.sin(angle)) / 3)
    image = np.dstack([0 * x, stripes, 0 * x]).astype(np.uint8)
    energy = fine_orientations(image)[10:-10, 10:-10].sum(axis=(0, 1))
    assert energy[orientation] > 0.85 * energy.sum()


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize(
    "cue", ["gradient", "coarse_gradient", "stroke", "colour", "grey", "gabor", "shape_context"]
)
def test_an_index_shift_describes_the_turned_image(cue, mirrored):
    image = np.uint8(255 * smooth_noise(3, 3))
    quarters = 1 if n_rotations([cue]) == 8 else 2
    offsets = POINTS - 80 * (1 + 1j)
    offsets = (-offsets.conj() if mirrored else offsets) * 1j**quarters
    turned = np.rot90(image[:, ::-1] if mirrored else image, -quarters)
    original, expected = values(cue, image), values(cue, turned, offsets + 80 * (1 + 1j))
    steps = quarters * n_rotations([cue]) // 4
    columns = posed_columns((cue,), (original.shape[1],), steps, mirrored)
    share = 0.2 if cue == "stroke" else 0.1  # Its samples lie half a pixel off on an odd side.
    assert abs(original[:, columns] - expected).mean() < share * abs(original - expected).mean()


def test_a_turned_frame_describes_the_turned_image():
    image = np.uint8(255 * smooth_noise(3, 3))
    points = (POINTS - 80 * (1 + 1j)) * 1j + 80 * (1 + 1j)
    turned = values("gradient", np.rot90(image, -1), points, 1j * UPRIGHT)
    np.testing.assert_allclose(turned, values("gradient", image), atol=0.01)


@pytest.mark.parametrize("shape", [(14, 12), (13, 15), (2, 3)])
def test_strokes_match_a_plain_loop(shape):
    grey = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    found, padded = stroke_orientations(np.dstack([grey] * 3)), np.pad(grey, (4, 5), "symmetric")
    assert found.shape == ((shape[0] + 1) // 2, (shape[1] + 1) // 2, 24)
    y, x = np.mgrid[-4.5:5, -4.5:5]
    profiles = [(1, lambda u: u), (1, lambda u: u**2 - 1), (1.2, lambda u: u**3 - 3 * u)]
    for row, column in np.ndindex(found.shape[:2]):
        patch = padded[2 * row :, 2 * column :][:10, :10]
        expected = np.zeros((3, 8))
        for stroke, orientation in np.ndindex(3, 8):
            (sigma, profile), angle = profiles[stroke], orientation * np.pi / 8
            across = (x * np.cos(angle) + y * np.sin(angle)) / sigma
            along = (y * np.cos(angle) - x * np.sin(angle)) / 2
            weights = profile(across) * np.exp(-(across**2 + along**2) / 2)
            weights -= weights.mean()
            expected[stroke, orientation] = abs(np.sum(weights * patch)) / np.linalg.norm(weights)
        expected = np.maximum(expected - 0.6 * expected.mean(axis=1, keepdims=True), 0)
        expected /= np.sqrt(patch.var() + 30)
        np.testing.assert_allclose(found[row, column], expected.ravel(), atol=1e-4)


@pytest.mark.parametrize("cue", ["gradient", "coarse_gradient", "stroke", "colour", "grey"])
def test_a_tilt_interpolates_between_index_shifts(cue):
    image = np.uint8(255 * smooth_noise(3, 6))
    upright = values(cue, image)
    layout = (cue,), (upright.shape[1],)
    step = upright @ tilt_matrix(*layout, 2 * np.pi / n_rotations([cue]))
    np.testing.assert_allclose(step, upright[:, posed_columns(*layout, 1, False)], atol=1e-5)
    expected = values(cue, image, frames=UPRIGHT * np.complex64(np.exp(-0.28j)))
    tilted = upright @ tilt_matrix(*layout, 0.28)
    assert abs(tilted - expected).mean() < 0.6 * abs(upright - expected).mean()


def test_edges_away_from_the_object_are_muted():
    object_map = np.zeros((80, 80))
    object_map[:5, :5] = 0.5
    assert (emphasis_map(object_map, 1) == 1).all()
    emphasis, image = emphasis_map(object_map, 0.04), np.uint8(255 * smooth_noise(3, 3))
    assert emphasis[5, 5] == pytest.approx(1)
    for cue, factor in (("stroke", 0.2), ("colour", 1)):
        muted = values(cue, image, emphasis=emphasis)
        np.testing.assert_allclose(muted, factor * values(cue, image), atol=1e-4)


def exact_barrier(image):
    queue = [(0, y, x, v, v) for (y, x), v in np.ndenumerate(image) if {y, x} & {0, len(image) - 1}]
    barrier, seen = np.full(image.shape, np.inf), set()
    while queue:
        cost, y, x, low, high = state = heapq.heappop(queue)
        if state not in seen:
            seen.add(state)
            barrier[y, x] = min(barrier[y, x], cost)
            for near in ((y + 1, x), (y - 1, x), (y, x + 1), (y, x - 1)):
                if min(near) >= 0 and max(near) < len(image):
                    lower, higher = min(low, image[near]), max(high, image[near])
                    heapq.heappush(queue, (higher - lower, *near, lower, higher))
    return barrier


def test_the_scanned_barrier_is_a_close_upper_bound():
    image = (9 * smooth_noise(1, 3)[:20, :20, 0]).astype(int)
    excess = minimum_barrier(image.astype(np.uint8)[:, :, None]) - exact_barrier(image)
    assert excess.min() == 0 and excess.mean() < 0.15
