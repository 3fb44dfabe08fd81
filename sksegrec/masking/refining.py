"""From rough log-odds to a mask that follows the image's own colours and edges."""

import cv2
import numpy as np
from scipy.special import expit

from sksegrec.core.resample import working_shape
from sksegrec.image.picture import MAP_SIZE, resized
from sksegrec.image.prior import border_of
from sksegrec.masking.appearance import Appearance
from sksegrec.masking.regions import Regions
from sksegrec.segmentation.features import blur

# Log-odds for each kind of evidence, chosen on training images.
_GUESS, _OVERALL, _NEARBY, _REACH, _OFFSET = 0.26, 0.6, 0.33, 2.65, -0.27
_GENEROSITY, _SEGMENT_SHARE = 0.25, 0.3
_N_ROUNDS = 6
_THRESHOLD = -0.3
_SMALLEST_PART = 0.03


def refined_log_odds(image: np.ndarray, object_map: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """Alternate between the object's place and its appearance, as GrabCut does, from a guess.

    ``image`` is RGB. The ``guess`` is in log-odds; it and the ``object_map`` may have any size.
    """
    shape = working_shape(image.shape, MAP_SIZE)
    guess, object_map = resized(guess, shape), resized(object_map, shape)
    regions, appearance = Regions.of(image, shape), Appearance.of(image, shape)
    log_odds, likeness = regions.averaged(guess) + _GENEROSITY, np.zeros(guess.shape)
    for _ in range(_N_ROUNDS):
        probability = expit(log_odds)
        # What looks like the ground does not count as object, or a hole would vouch for itself.
        inside = expit(1.7 * log_odds) * np.exp(0.7 * likeness.clip(max=0))
        # What stands out, or lies beside the object, may be a part that was missed so far.
        outside = expit(-3 * log_odds) * np.exp(-0.7 * (object_map**2 + blur(probability, 8)))
        likeness = appearance.overall(inside, outside)
        summed = (
            _GUESS * guess
            + _OVERALL * likeness
            + _NEARBY * appearance.nearby(inside, outside)
            + _REACH * _reach(regions, blur(probability, 2))
            + _OFFSET
        ).astype(np.float32)
        log_odds = summed + _SEGMENT_SHARE * (regions.averaged(summed) - summed)
    return regions.flattened(log_odds.clip(-4, 4))


def _reach(regions: Regions, probability: np.ndarray) -> np.ndarray:
    """From 1 where no edge parts a pixel from the object's core, to -1 for the sure ground."""
    to_core = regions.distances(probability >= 0.85 * probability.max())
    to_ground = regions.distances(probability < np.where(border_of(probability.shape), 0.4, 0.12))
    return (to_ground - to_core) / (to_ground + to_core + 3)


def mask_of(log_odds: np.ndarray, original_shape: np.ndarray) -> np.ndarray:
    """Return the main parts of the likely area, or else the likeliest, at the original size."""
    excess = log_odds - min(_THRESHOLD, log_odds.max() - 0.5)
    parts = cv2.connectedComponents((excess > 0).view(np.uint8))[1]
    masses = np.bincount(parts.ravel(), excess.clip(0).ravel())
    excess = np.where((masses > _SMALLEST_PART * masses.max())[parts], excess, -np.abs(excess))
    # In bytes, since the original may be large.
    levels = (127.5 + 25 * excess).round().clip(0, 255).astype(np.uint8)
    return cv2.resize(levels, original_shape[::-1].tolist()) > 127


def enclosure(strengths: np.ndarray) -> np.ndarray:
    """Return the geometric mean of the strongest values met going up, down, left and right."""
    views = [np.rot90(np.maximum.accumulate(np.rot90(strengths, k)), -k) for k in range(4)]
    return np.prod(views, axis=0) ** 0.25
