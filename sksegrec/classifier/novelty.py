"""How unlike the training images an image is, and how far its probabilities fall for that."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

_SMALLEST_SPREAD = 0.02
# One cue counts only so far, and an extrapolated logit must not make an image known.
_LARGEST_SURPRISE, _LARGEST_ASSURANCE = 6.0, 1.5
_ODDNESS_WEIGHT, _LOGIT_WEIGHT = 0.7, 0.33
_SHRINKAGE = 0.3
_FADING, _LEAST_TRUST = 0.35, 1e-3


@dataclass(frozen=True, eq=False)
class Novelty:
    """Standardises each cue's log-distance to its nearest class, and the best logit.

    An image is strange if its distances are above the usual, if they combine in an unusual way
    (their Mahalanobis length), or if its best logit is below the usual.
    """

    floors: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray
    precision: np.ndarray
    threshold: float = 0.0

    @classmethod
    def fit(cls, distances: np.ndarray, logits: np.ndarray, known_share: float) -> Self:
        """Learn from left-out images' (n_images, n_cues) squared distances and their logits."""
        floors, (n_images, n_cues) = 1e-3 * distances.mean(axis=0) + 1e-6, distances.shape
        signs = _signs(floors, distances, logits)
        # A few images understate the spread, and would make every new one strange.
        centres, spreads = signs.mean(axis=0), signs.std(axis=0) + _SMALLEST_SPREAD + 1 / n_images
        surprises = ((signs - centres) / spreads)[:, :-1]
        shrinkage = (_SHRINKAGE + n_cues / n_images) * np.eye(n_cues)
        precision = np.linalg.inv(surprises.T @ surprises / n_images + shrinkage) / n_cues
        novelty = cls(floors, centres, spreads, precision)
        level = min(known_share * (1 + 1 / n_images), 1)  # For a new image, not for these.
        threshold = np.quantile(
            novelty.strangeness(distances, logits), level, method="inverted_cdf"
        )
        return replace(novelty, threshold=float(threshold))

    def strangeness(self, distances: np.ndarray, logits: np.ndarray) -> np.ndarray:
        """Return a value for each image that is higher the less it is like the training images."""
        standard = (_signs(self.floors, distances, logits) - self.centres) / self.spreads
        surprises = standard[:, :-1].clip(-_LARGEST_SURPRISE, _LARGEST_SURPRISE)
        far = np.sqrt(np.mean(surprises.clip(0) ** 2, axis=1))
        odd = np.sqrt(np.einsum("ni,ij,nj->n", surprises, self.precision, surprises))
        assurance = np.minimum(standard[:, -1], _LARGEST_ASSURANCE)
        return far + _ODDNESS_WEIGHT * odd - _LOGIT_WEIGHT * assurance

    def trust(self, strangeness: np.ndarray) -> np.ndarray:
        """Return the factor on each image's logits: 1 up to the threshold, then nearly to 0."""
        return np.exp((self.threshold - strangeness).clip(max=0) / _FADING).clip(_LEAST_TRUST)


def _signs(floors: np.ndarray, distances: np.ndarray, logits: np.ndarray) -> np.ndarray:
    return np.column_stack([np.log(distances + floors), logits.max(axis=1) - logits.mean(axis=1)])
