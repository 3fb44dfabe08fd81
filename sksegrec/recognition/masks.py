"""Turn weighted boundary strings into one object mask."""

import cv2
import numpy as np
from scipy.special import expit

from sksegrec.boundaries.bag import StringBag
from sksegrec.image.feature_maps import halved
from sksegrec.image.prior import read_scene
from sksegrec.masking.priors import MaskPrior, Sighting
from sksegrec.masking.refining import enclosure, refined_mask

# Log-odds for each cue of the strings, chosen on training images.
_EXTENT_WEIGHT, _ENCLOSURE_WEIGHT, _SEGMENT_WEIGHT, _OFFSET = 1.5, 2.0, 0.4, 0.25


def sighting(bag: StringBag) -> Sighting:
    """Return a bag's image at half its resolution, with its unlearned objectness."""
    scene = read_scene(bag.image)
    return Sighting(scene.lab, expit(scene.log_odds))


def object_mask(
    bag: StringBag, probabilities: np.ndarray, prior: MaskPrior, shares: np.ndarray
) -> np.ndarray:
    """Return a mask at the original size, given each string's and each class's probability."""
    seen = sighting(bag)
    weights = probabilities**3 * np.sqrt(bag.salience) + 1e-9
    weights /= weights.max()
    guess = (
        prior.log_odds(seen, shares)
        + _EXTENT_WEIGHT * _extent(seen.object_map.shape, bag, weights)
        + _ENCLOSURE_WEIGHT * enclosure(_drawn(seen.object_map.shape, bag, weights))
        + _SEGMENT_WEIGHT * _closed_segments(bag, weights)
        + _OFFSET
    )
    return refined_mask(bag.image, seen.object_map, guess, bag.original_shape)


def _extent(shape: tuple[int, ...], bag: StringBag, weights: np.ndarray) -> np.ndarray:
    """A soft ellipse with the moments of the weighted points."""
    points, shares = bag.points // 2, np.repeat(weights / (weights @ bag.lengths), bag.lengths)
    centre = shares @ points
    spread = (points - centre).T * shares @ (points - centre) + np.eye(2)
    offsets = np.moveaxis(np.indices(shape)[::-1], 0, 2) - centre
    return expit(1.2 * (2.4 - np.sum(offsets @ np.linalg.inv(spread) * offsets, axis=2)))


def _drawn(shape: tuple[int, ...], bag: StringBag, weights: np.ndarray) -> np.ndarray:
    """The strings as lines of their weights, the heaviest on top."""
    drawn = np.zeros(shape, np.float32)
    for string in np.argsort(weights):
        path = (bag.points[bag.span(string)] // 2).astype(np.int32)
        cv2.polylines(drawn, [path], bool(bag.closed[string]), (float(weights[string]),))
    return drawn


def _closed_segments(bag: StringBag, weights: np.ndarray) -> np.ndarray:
    """The insides of the closed strings, filled likewise."""
    filled = np.zeros(bag.image.shape[:2], np.float32)
    for string in np.argsort(weights):
        if bag.closed[string]:
            filled[bag.segment(string)] = weights[string]
    return halved(filled)
