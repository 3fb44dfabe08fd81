"""From a rough guess to a mask that follows the image's own colours and edges."""

import cv2
import numpy as np
from scipy.special import expit

from sksegrec.core.resample import working_shape
from sksegrec.image.picture import MAP_SIZE, resized
from sksegrec.image.prior import border_of
from sksegrec.masking.appearance import Appearance
from sksegrec.masking.regions import Regions, guided_filter
from sksegrec.segmentation.features import blur

# Log-odds for each kind of evidence. All constants here were chosen on training images.
_GUESS, _OVERALL, _NEARBY, _REACH, _OFFSET = 0.27, 0.58, 0.3, 2.65, -0.27
_RESTRAINT, _USUAL_AREA = 0.55, 0.28
_GENEROSITY, _SEGMENT_SHARE = 0.25, 0.25
_N_ROUNDS = 6
_THRESHOLD = -0.3
_SMALLEST_PART = 0.03


def refined_mask(
    image: np.ndarray, object_map: np.ndarray, guess: np.ndarray, original_shape: np.ndarray
) -> np.ndarray:
    """Alternate between the object's place and its appearance, as GrabCut does [1]_.

    ``image`` is RGB. The ``guess`` is in log-odds; it and the ``object_map`` may have any size.

    References
    ----------
    .. [1] C. Rother, V. Kolmogorov and A. Blake, "GrabCut: Interactive Foreground Extraction
       Using Iterated Graph Cuts", 2004.
    """
    shape = working_shape(image.shape, MAP_SIZE)
    guess, object_map = resized(guess, shape), resized(object_map, shape)
    regions, appearance = Regions.of(image, shape), Appearance.of(image, shape)
    log_odds, likeness = regions.averaged(guess) + _GENEROSITY, np.zeros(shape)
    for _ in range(_N_ROUNDS):
        probability = expit(log_odds)
        inside, outside = _examples(log_odds, likeness, object_map)
        likeness = appearance.overall(inside, outside)
        summed = (
            _GUESS * guess
            + _OVERALL * likeness
            + _NEARBY * appearance.nearby(inside, outside)
            + _REACH * _reach(regions, blur(probability, 2), blur(likeness, 2))
            # Whatever a mask takes in vouches for itself, so a large one needs more evidence.
            - _RESTRAINT * np.log(max(probability.mean() / _USUAL_AREA, 1))
            + _OFFSET
        ).astype(np.float32)
        log_odds = summed + _SEGMENT_SHARE * (regions.averaged(summed) - summed)
    flattened = regions.flattened(log_odds.clip(-4, 4))
    return main_parts(guided_filter(image, flattened), original_shape)


def _examples(
    log_odds: np.ndarray, likeness: np.ndarray, object_map: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return how much each pixel teaches about the object's appearance, and the ground's."""
    # What looks like the ground does not count as object, or a hole would vouch for itself.
    inside = expit(1.6 * log_odds) * np.exp(0.5 * likeness.clip(max=0))
    # What stands out, or lies beside the object, may be a part that was missed so far.
    doubt = 0.7 * object_map**2 + 0.45 * blur(expit(log_odds), 8)
    return inside, expit(-2.7 * log_odds) * np.exp(-doubt)


def _reach(regions: Regions, probability: np.ndarray, likeness: np.ndarray) -> np.ndarray:
    """From 1 where no edge parts a pixel from the object's core, to -1 for the sure ground."""
    to_core = regions.distances(probability >= 0.85 * probability.max())
    # No path leads out of a hole, so a patch that looks just like ground counts as the border.
    is_suspect = (border_of(probability.shape) > 0) | (likeness < -4.5)
    to_ground = regions.distances(probability < np.where(is_suspect, 0.35, 0.1))
    return (to_ground - to_core) / (to_ground + to_core + 3)


def main_parts(log_odds: np.ndarray, original_shape: np.ndarray) -> np.ndarray:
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
