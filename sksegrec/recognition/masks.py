"""Turn weighted boundary strings into one object mask."""

from collections.abc import Callable

import cv2
import numpy as np
from scipy.ndimage import binary_fill_holes
from scipy.special import expit

from sksegrec.boundaries.bag import StringBag
from sksegrec.image.feature_maps import halved
from sksegrec.image.prior import Scene, colour_log_ratio, read_scene

# Log-odds for each cue of the strings, chosen on training images.
_EXTENT_WEIGHT, _ENCLOSURE_WEIGHT, _SEGMENT_WEIGHT, _OFFSET = 2.0, 2.2, 0.7, -3.0
_COLOUR_WEIGHT = 0.9
_THRESHOLD = 0.42
_SMOOTHING_WINDOW = (11, 11)
_SMALLEST_PART = 0.5


def string_weights(bag: StringBag, probabilities: np.ndarray) -> np.ndarray:
    """Return weights for `object_mask` that favour sure and salient foreground strings."""
    return probabilities**3 * np.sqrt(bag.salience)


def object_mask(bag: StringBag, weights: np.ndarray) -> np.ndarray:
    """Return a boolean mask at the image's original size, given a weight for each string."""
    scene = read_scene(bag.image)
    weights = (weights + 1e-9) / (weights.max() + 1e-9)
    point_weights = np.repeat(weights, bag.lengths)
    log_odds = (
        scene.log_odds
        + _EXTENT_WEIGHT * _extent(scene, bag.points // 2, point_weights)
        + _ENCLOSURE_WEIGHT * _enclosure(scene, bag, weights)
        + _SEGMENT_WEIGHT * _closed_segments(bag, weights)
        + _OFFSET
    )
    probability = _follow_colours(scene, np.clip(log_odds, -4, 4))
    working = cv2.resize(probability, bag.image.shape[1::-1])
    found = working > min(_THRESHOLD, 0.9 * working.max())
    solid = _main_parts(found, bag.points, point_weights) * np.uint8(255)
    return cv2.resize(solid, bag.original_shape[::-1].tolist()) > 127


def _extent(scene: Scene, points: np.ndarray, point_weights: np.ndarray) -> np.ndarray:
    """A soft ellipse with the moments of the weighted points."""
    shares = point_weights / point_weights.sum()
    centre = shares @ points
    spread = (points - centre).T * shares @ (points - centre) + np.eye(2)
    offsets = np.moveaxis(np.indices(scene.bins.shape)[::-1], 0, 2) - centre
    return expit(1.2 * (2.4 - np.sum(offsets @ np.linalg.inv(spread) * offsets, axis=2)))


def _enclosure(scene: Scene, bag: StringBag, weights: np.ndarray) -> np.ndarray:
    """The geometric mean of the strongest string met going up, down, left and right."""
    drawn = np.zeros(scene.bins.shape, np.float32)
    for string in np.argsort(weights):
        path = (bag.points[bag.span(string)] // 2).astype(np.int32)
        cv2.polylines(drawn, [path], bool(bag.closed[string]), (float(weights[string]),))
    views = [np.rot90(np.maximum.accumulate(np.rot90(drawn, k)), -k) for k in range(4)]
    return np.prod(views, axis=0) ** 0.25


def _closed_segments(bag: StringBag, weights: np.ndarray) -> np.ndarray:
    filled = np.zeros(bag.image.shape[:2], np.float32)
    for string in np.argsort(weights):
        if bag.closed[string]:
            filled[bag.segment(string)] = weights[string]
    return halved(filled)


def _follow_colours(scene: Scene, log_odds: np.ndarray) -> np.ndarray:
    """Alternate between the image's own colour model and edge-aware smoothing."""
    smooth = _guided_filter(scene.lab / np.float32(255))
    probability = expit(log_odds)
    for _ in range(3):
        by_colour = colour_log_ratio(scene.bins, probability, 1 - probability)
        probability = np.clip(smooth(expit(log_odds + _COLOUR_WEIGHT * by_colour)), 0, 1)
    return probability


def _guided_filter(guide: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Smooth by fitting, in each window, a linear function of the guide's colour."""

    def mean(values: np.ndarray) -> np.ndarray:
        return cv2.blur(values, _SMOOTHING_WINDOW)

    def covariance_with(values: np.ndarray) -> np.ndarray:
        return mean(guide * values[:, :, None]) - colour * mean(values)[:, :, None]

    colour = mean(guide)
    covariance = np.stack([covariance_with(channel) for channel in cv2.split(guide)], axis=3)
    precision = _inverses(covariance + 3e-4 * np.eye(3))

    def smooth(values: np.ndarray) -> np.ndarray:
        slope = np.einsum("hwij,hwj->hwi", precision, covariance_with(values))
        return np.sum(mean(slope) * guide, axis=2) + mean(mean(values) - np.sum(slope * colour, 2))

    return smooth


def _inverses(matrices: np.ndarray) -> np.ndarray:
    """Invert symmetric 3x3 matrices by cofactors; a LAPACK call for each costs far more."""
    cofactors = np.cross(np.roll(matrices, -1, axis=2), np.roll(matrices, -2, axis=2))
    determinants = np.einsum("hwi,hwi->hw", matrices[:, :, 0], cofactors[:, :, 0])
    return cofactors / determinants[:, :, None, None]


def _main_parts(mask: np.ndarray, points: np.ndarray, point_weights: np.ndarray) -> np.ndarray:
    """Keep the connected parts that the heaviest strings touch, and fill their holes."""
    n_parts, parts = cv2.connectedComponents(mask.view(np.uint8))
    columns, rows = points.astype(int).T
    touched = cv2.dilate(parts.astype(np.float32), np.ones((7, 7), np.uint8))[rows, columns]
    support = np.bincount(touched.astype(int), point_weights, n_parts) + 1e-12
    support[0] = 0
    return binary_fill_holes((support > _SMALLEST_PART * support.max())[parts])
