import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter, map_coordinates

from sksegrec import ContourCue, EdgeCue, Objectness, PatchCue, PretrainedCue, default_cues
from sksegrec.cues import patches, spots
from sksegrec.cues.edge_points import _along_edges, _heaviest, _strongest_in_cells
from sksegrec.cues.points import Embedding
from sksegrec.image import prior
from sksegrec.image.feature_maps import gradients
from sksegrec.image.rings import PolarGrid, pyramid, sample_rings, turn_and_sharpen

seeded = settings(max_examples=15, deadline=None, derandomize=True)
seeds, sides = st.integers(0, 1000), st.integers(1, 20)


@pytest.fixture(scope="module")
def views(scenes):
    images = scenes.images[::3][:8]
    return list(map(Objectness().fit(images).viewing_function(), images))


@pytest.mark.parametrize(("name", "cue"), default_cues())
def test_places_sum_to_the_score(name, cue, views):
    features = cue.learn(list(map(cue.measure, views)))[1]
    np.testing.assert_array_equal(cue.describe(views[1]), features)
    direction = np.random.default_rng(0).normal(size=len(features)).astype(np.float32)
    places = cue.locate(views[1], direction, 0.7)
    total = sum(each.amounts.sum() for each in places)
    assert total == pytest.approx(features @ direction + 0.7, abs=2e-3)
    assert all(each.points.min() >= 0 and each.points.max() <= 1 for each in places)


@pytest.mark.parametrize(
    "cue",
    [EdgeCue(edges, n_centres=32) for edges in ("gradient", "strokes", "chroma", "silhouette")]
    + [PatchCue(n_centres=32), ContourCue(n_centres=8), EdgeCue(frame="upright", n_centres=32)],
)
def test_only_the_upright_frame_sees_a_turn_or_a_mirror(cue, scenes):
    images = list(scenes.images[::3][:8])
    features = cue.fit_transform(images)
    mean = features.mean(axis=0)
    for change in (np.rot90, np.fliplr):
        moved = cue.transform([change(image) for image in images])
        agreement = np.sum((moved - mean) * (features - mean)) / np.sum((features - mean) ** 2)
        assert (agreement > 0.55) != (getattr(cue, "frame", "") == "upright"), agreement


@seeded
@given(seeds, sides, sides, st.sampled_from([1, 2, 8, 11, 24]))
def test_rings_are_bilinear_samples_with_zeros_outside(seed, height, width, channels):
    rng, grid = np.random.default_rng(seed), PolarGrid((3.0,), n_angles=5, centre=0.0)
    level = rng.random((height, width, channels), np.float32)
    points = (rng.uniform(-4, 44, (21, 2)) @ [1, 1j]).astype(np.complex64)
    frames = np.exp(7j * rng.random(21)).astype(np.complex64)
    found = patches._sample(level, grid, points, frames, 0.5)
    at = (points[:, None] + frames[:, None] * grid.offsets) / 2 - 0.25 - 0.25j
    for k in range(channels):
        expected = map_coordinates(
            level[:, :, k], [at.imag, at.real], order=1, mode="grid-constant"
        )
        np.testing.assert_allclose(found[:, :, k], expected, atol=1e-4)


@seeded
@given(seeds, sides, sides, st.sampled_from([8, 24]))
def test_a_pyramid_is_opencvs(seed, height, width, channels):
    level = np.random.default_rng(seed).random((height, width, channels), np.float32)
    levels = pyramid(level, 1, 4)
    for depth in range(4):
        np.testing.assert_allclose(levels.level(depth), level, atol=1e-5)
        level = cv2.pyrDown(level)


def test_each_cell_reads_its_own_level():
    levels = pyramid(np.random.default_rng(0).random((20, 24, 8), np.float32), 2, 3)
    points, upright = np.complex64([16 + 8j, 24 + 32j]), np.ones(2, np.complex64)
    depths, offsets = np.array([2, 0, 1]), np.complex64([0, 2, 4j])
    found = sample_rings(*levels, depths, offsets, points, upright, 1.0, 1.0)
    for cell, (depth, offset) in enumerate(zip(depths, offsets, strict=True)):
        at = (points + offset) / 2 ** (depth + 1)
        expected = levels.level(depth)[at.imag.astype(int), at.real.astype(int)]
        np.testing.assert_allclose(found[:, cell], expected, atol=1e-6)


def test_histograms_turn_by_interpolation():
    cells = np.random.default_rng(0).random((4, 3, 16), np.float32)
    turns, found = np.float32([0, 2.25, -1.5, 9.75]), cells.copy()
    turn_and_sharpen(found, turns, 2.0)
    for before, after, turn in zip(cells.reshape(4, 6, 8), found, turns, strict=True):
        roots = 2 * np.sqrt([np.interp(np.arange(8) + turn, range(8), h, period=8) for h in before])
        expected = roots - roots.mean(axis=1, keepdims=True) / 2
        np.testing.assert_allclose(after.ravel(), expected.ravel(), atol=1e-5)


@pytest.mark.parametrize("signed", [False, True])
def test_gradients_are_binned_between_their_two_angles(signed):
    planes = gaussian_filter(np.random.default_rng(0).random((2, 12, 14)) * 255, (0, 1, 1))
    found = gradients(list(np.float32(planes)), sigma=0.01, step=2, signed=signed)
    slopes = np.zeros(planes.shape, complex)
    slopes[:, :, 1:-1] += planes[:, :, 2:] - planes[:, :, :-2]
    slopes[:, 1:-1] += 1j * (planes[:, 2:] - planes[:, :-2])
    slope = np.where(abs(slopes[1]) > abs(slopes[0]), slopes[1], slopes[0])[:, :, None]
    away = (np.angle(slope) * 8 / np.pi / (1 + signed) - np.arange(8) + 4) % 8 - 4
    cells = (abs(slope) * np.maximum(1 - abs(away), 0)).reshape(6, 2, 7, 2, 8).mean(axis=(1, 3))
    np.testing.assert_allclose(found.histograms, cells * found.gain[:, :, None], atol=0.01)


def test_a_networks_tokens_earn_their_part_of_the_means_and_deviations(views, monkeypatch):
    def tokens(image, model, n_patches):
        patches = cv2.resize(image, (4, 3))
        return patches.max(axis=(0, 1)), patches

    monkeypatch.setattr("sksegrec.cues.pretrained.network_tokens", tokens)
    cue, direction = PretrainedCue("imitation"), np.random.default_rng(0).normal(size=15)
    features = cue.learn(list(map(cue.measure, views)))[1]
    patches = tokens(views[1].picture.image / np.float32(255), "", 0)[1]
    np.testing.assert_allclose(cue.measure(views[1])[9:12], 4 * patches.std(axis=(0, 1)), 1e-4)
    (places,) = cue.locate(views[1], direction, 0.7)
    assert places.amounts.sum() == pytest.approx(features @ direction + 0.7, abs=1e-4)


def test_each_cell_gives_its_strongest_pixel():
    energy = np.random.default_rng(0).random((9, 12), np.float32)
    gain, nearby = np.random.default_rng(1).random((2, 9, 12), np.float32)
    points, weights = _strongest_in_cells(energy, gain, nearby, 3)
    at = points.imag.astype(int) // 2, points.real.astype(int) // 2
    assert energy[at].tolist() == energy.reshape(3, 3, 4, 3).max(axis=(1, 3)).ravel().tolist()
    np.testing.assert_allclose(weights, (energy**0.25 * gain**0.5 * nearby)[at], rtol=1e-5)


@seeded
@given(seeds, st.integers(1, 60))
def test_the_heaviest_points_are_kept_in_order(seed, count):
    weights = np.random.default_rng(seed).normal(size=50).round(1).clip(0).astype(np.float32)
    expected = sorted(
        row for row in np.argsort(-weights, kind="stable")[:count] if weights[row] > 0
    )
    points, kept = _heaviest(np.arange(50, dtype=np.complex64), weights.copy(), count)
    assert points.tolist() == expected and kept.tolist() == weights[expected].tolist()


@pytest.mark.parametrize(("signed", "on_object"), [(True, True), (False, True), (False, False)])
def test_frames_lie_along_the_edges(signed, on_object):
    rng = np.random.default_rng(0)
    probe, offsets = rng.random((30, 5, 8), np.float32), np.exp(7j * rng.random(30, np.float32))
    angles, frames = _along_edges(probe, offsets, signed, on_object)
    across = np.exp(1j * np.angle(np.fft.ifft(probe[:, 0])[:, 1]) / (1 if signed else 2))
    side = offsets if on_object else probe[:, 1:].sum(axis=2) @ [1, 1j, -1, -1j]
    across *= 1 if signed else np.sign((across / side).real)
    np.testing.assert_allclose(frames * 1j, across, atol=1e-4)
    np.testing.assert_allclose(np.exp(1j * angles), frames, atol=1e-4)


def test_an_embedding_folds_the_mirror_and_adds_the_position():
    rng, odd = np.random.default_rng(0), np.array([False, True, False, True])
    descriptors, matrix, positions = (
        rng.normal(size=s).astype("f4") for s in [(9, 6), (6, 4), (9, 2)]
    )
    found = Embedding(matrix, np.ones(4, np.float32), odd, 0.5, 0.2).apply(descriptors, positions)
    vectors = descriptors @ matrix + 1
    vectors[:, odd] *= np.sign(vectors[:, [1]])
    vectors *= np.sqrt(0.8 / (np.sum(vectors**2, axis=1, keepdims=True) + 0.25))
    waves = 0.1**0.5 * np.hstack([np.cos(4 * positions), np.sin(4 * positions)])
    np.testing.assert_allclose(found, np.hstack([vectors, waves]), atol=1e-5)


def test_patches_fall_where_the_weight_is():
    weights = np.full((10, 10), 1e-3, np.float32)
    weights[3:5, 6:8] = 1
    points = patches._scatter(weights, 50, 50, patches._jitter(400))
    counts = np.histogram2d(points.imag, points.real, np.arange(-0.5, 50, 5))[0]
    np.testing.assert_allclose(counts[3:5, 6:8], 400 / weights.sum(), atol=2)


def test_a_patch_is_its_pattern_then_its_colour_contrast_and_scale():
    rng = np.random.default_rng(0)
    cells, tints = (rng.normal(9, 20, shape).astype("f4") for shape in [(1, 31, 1), (1, 5, 2)])
    pattern = np.append(cells - cells.mean(), 2 * (tints - tints.mean(axis=1)))
    contrast, tint = np.sqrt(np.mean(pattern**2)), tints[0].mean(axis=0)
    colour = 2 * np.append(cells.mean() / 64, 0.4 * tint / np.sqrt(np.hypot(*tint) + 4))
    expected = [*pattern / np.hypot(contrast, 4), *colour, 1.25 * np.log(contrast + 1), 1]
    np.testing.assert_allclose(patches._normalise(cells, tints, 2.0, 1)[0], expected, atol=1e-4)


@pytest.mark.parametrize("block", [1, 4])
def test_block_peaks_are_maxima_of_the_hessians_eigenvalues(block):
    plane, edge = np.random.default_rng(0).random((8, 12), np.float32), cv2.BORDER_REPLICATE
    found, energy = spots._block_peaks(cv2.copyMakeBorder(plane, 1, 1, 1, 8, edge), block)
    xx, yy, xy = (cv2.Sobel(plane, -1, *d, borderType=edge) for d in [(2, 0), (0, 2), (1, 1)])
    low, high = np.linalg.eigvalsh(np.transpose([[xx, xy], [xy, yy]], (2, 3, 0, 1))).transpose(
        2, 0, 1
    )
    maps = [low, -high, high - abs(low), -low - abs(high), abs(xx), abs(yy), abs(xy), xx**2 + yy**2]
    maps = np.reshape(maps, (8, 8 // block, block, 12 // block, block))
    np.testing.assert_allclose(found, maps[:7].max(axis=(2, 4)).clip(0), atol=1e-4)
    np.testing.assert_allclose(energy, maps[7].sum(axis=(1, 3)), rtol=1e-4, atol=1e-4)


def test_peaks_are_divided_by_the_contrast_and_its_mean():
    rng = np.random.default_rng(0)
    peaks, energy = rng.random((7, 5, 6), np.float32), rng.random((5, 6), np.float32)
    expected = peaks / (np.sqrt(energy) / 4 + np.sqrt(energy).mean() / 4)
    spots._divide_by_contrast(peaks, energy, 4)
    np.testing.assert_allclose(peaks, expected, rtol=1e-4)


@seeded
@given(seeds, sides, sides)
def test_the_prior_is_the_barrier_and_the_rarity_of_a_colour_on_the_border(seed, height, width):
    lab = np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8) // 64 * 12
    bins = np.ravel_multi_index(np.moveaxis(lab // (24, 10, 10), 2, 0), (11, 26, 26))
    densities = []
    for pixels in (bins.ravel(), bins[prior.border_of(bins.shape) > 0]):
        counts = np.bincount(pixels, minlength=11 * 26 * 26).reshape(11, 26, 26) / len(pixels)
        densities.append(gaussian_filter(counts, 0.5, radius=1).take(bins) + 3e-4)
    barrier = prior.minimum_barrier(lab)
    barrier = np.sqrt(barrier / (np.sqrt(np.mean(barrier**2)) + 1e-6))
    expected = 2.2 * barrier + 0.7 * np.log(densities[0] / densities[1]) - 2.4
    np.testing.assert_allclose(prior.scene_of(lab).log_odds, expected, atol=1e-4)
