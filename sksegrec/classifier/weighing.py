"""Learn how much each cue counts, from the scores that it gives to images it has not seen.

This is stacking (Wolpert, 1992), as in Gehler and Nowozin, "On Feature Combination for Multiclass
Object Classification", 2009. With tens of images a class it beats one ridge on a sum of kernels.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

# Priors: on the sum of the slopes; on the logarithms of that and of each slope; on class offsets.
_USUAL_SLOPE = 14.0
_COMMON_SPREAD, _OWN_SPREAD, _OFFSET_SPREAD = 1.0, 1.0, 0.5
_EVENING, _SHARPENING, _LEAST_ERROR = 0.75, 2.5, 0.01
# A cue must beat chance by this many standard errors, or by this share of the best cue's.
_SIGNIFICANCE, _SHARE_OF_BEST = 3.0, 0.4
_SMALLEST_SHARE = 0.04


class Weighing(NamedTuple):
    """Logits are ``slopes @ scores + offsets``. ``shares`` are the cues' parts in their spread."""

    slopes: np.ndarray
    offsets: np.ndarray
    shares: np.ndarray


def weigh_cues(
    scores: np.ndarray, codes: np.ndarray, weights: np.ndarray, groups: np.ndarray
) -> Weighing:
    """Weigh (n_cues, n_images, n_classes) left-out scores, for classes that are equally likely."""
    n_cues, _, n_classes = scores.shape
    sizes = np.bincount(codes, weights)
    weights = weights * (sizes.mean() / sizes)[codes]
    spreads = np.sqrt(np.average(scores.var(axis=2), axis=1, weights=weights))
    # A class of one group cannot be recognised once that group is left out.
    n_groups = np.bincount(np.unique(np.column_stack([codes, groups]), axis=0)[:, 0])
    weights = weights * (n_groups > 1)[codes]
    correlations = _correlations(scores, codes, weights)
    used = _beat_chance(correlations * np.sqrt(weights.sum() * (n_classes - 1))) & (spreads > 1e-9)
    # Once the log-loss is nearly 0 it prefers no cue, so the prior must favour the cleanest.
    unexplained = 1 + _LEAST_ERROR - correlations.clip(0) ** 2
    usual = np.maximum(spreads, 1e-9) ** -_EVENING * unexplained**-_SHARPENING
    slopes, offsets = np.zeros(n_cues), np.zeros(n_classes)
    while used.any():
        slopes[:] = 0
        slopes[used], offsets = _fit(scores[used], codes, weights, usual[used])
        shares = slopes * spreads / (slopes @ spreads)
        slight = used & (shares < min(_SMALLEST_SHARE, 0.5 / used.sum()))
        if not slight.any():
            return Weighing(slopes, offsets * (n_groups > 1), shares)
        used &= ~slight
    return Weighing(slopes, offsets, np.full(n_cues, 1 / n_cues))  # All images look the same.


def _correlations(scores: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the correlation of each cue's scores with the class indicators."""
    leads = scores[:, np.arange(len(codes)), codes] - scores.mean(axis=2)
    norms = np.sqrt(scores.var(axis=2) @ weights * weights.sum() * (scores.shape[2] - 1))
    return leads @ weights / np.maximum(norms, 1e-12)


def _beat_chance(merits: np.ndarray) -> np.ndarray:
    """Tell which cues do better than noise would, from their leads in standard errors."""
    if merits.max() < _SIGNIFICANCE:  # There are too few images to tell.
        return np.ones(len(merits), bool)
    return merits >= min(_SIGNIFICANCE, _SHARE_OF_BEST * merits.max())


def _fit(
    scores: np.ndarray, codes: np.ndarray, weights: np.ndarray, usual: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise the log-loss, with priors that decide while the images are few."""
    n_cues, _, n_classes = scores.shape
    usual = np.log(_USUAL_SLOPE * usual / usual.sum())
    doubt = 1 / (weights.sum() + 2)  # No run of successes proves a probability of 1.
    truth = (1 - doubt) * np.eye(n_classes)[codes] + doubt / n_classes
    flat = scores.reshape(n_cues, -1)

    def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        changes, offsets = np.split(parameters, [n_cues])
        slopes, common = np.exp(usual + changes), changes.mean()
        logs = log_softmax((slopes @ flat).reshape(truth.shape) + offsets, axis=1)
        errors = weights[:, None] * (np.exp(logs) - truth)
        pulls = (changes - common) / _OWN_SPREAD**2 + common / _COMMON_SPREAD**2 / n_cues
        pulls = np.concatenate([pulls, offsets / _OFFSET_SPREAD**2])
        gradient = np.concatenate([flat @ errors.ravel() * slopes, errors.sum(axis=0)]) + pulls
        return pulls @ parameters / 2 - weights @ np.sum(truth * logs, axis=1), gradient

    start = np.zeros(n_cues + n_classes)
    best = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=[(-9, 9)] * len(start)).x
    return np.exp(usual + best[:n_cues]), best[n_cues:]
