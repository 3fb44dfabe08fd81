"""How unlike the training images an image is, and how far its probabilities fall for that."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

_SMALLEST_SPREAD = 0.02
# How much a weak best logit counts, beside the distances.
_LOGIT_WEIGHT = 0.35
_FADING = 0.4


@dataclass(frozen=True, eq=False)
class Novelty:
    """Standardises each cue's log-distance to its nearest class, and the best logit.

    An image's strangeness is the root mean square of the distances that are above the usual, plus
    a part of how far its best logit is below the usual.
    """

    floors: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray
    threshold: float = 0.0

    @classmethod
    def fit(cls, distances: np.ndarray, logits: np.ndarray, known_share: float) -> Self:
        """Learn from left-out images' (n_images, n_cues) squared distances and their logits."""
        floors = 1e-3 * distances.mean(axis=0) + 1e-6
        signs = _signs(floors, distances, logits)
        # A few images understate the spread, and would make every new one strange.
        spreads = signs.std(axis=0) + _SMALLEST_SPREAD + 1 / len(signs)
        novelty = cls(floors, signs.mean(axis=0), spreads)
        level = min(known_share * (1 + 1 / len(signs)), 1)  # For a new image, not for these.
        strangeness = novelty.strangeness(distances, logits)
        return replace(
            novelty, threshold=float(np.quantile(strangeness, level, method="inverted_cdf"))
        )

    def strangeness(self, distances: np.ndarray, logits: np.ndarray) -> np.ndarray:
        """Return a value for each image that is higher the less it is like the training images."""
        surprises = (_signs(self.floors, distances, logits) - self.centres) / self.spreads
        far = np.sqrt(np.mean(np.maximum(surprises[:, :-1], 0) ** 2, axis=1))
        return far - _LOGIT_WEIGHT * surprises[:, -1]

    def trust(self, strangeness: np.ndarray) -> np.ndarray:
        """Return the factor on each image's logits: 1 up to the threshold, then falling to 0."""
        return 1 / (1 + (np.maximum(strangeness - self.threshold, 0) / _FADING) ** 2)


def _signs(floors: np.ndarray, distances: np.ndarray, logits: np.ndarray) -> np.ndarray:
    return np.column_stack([np.log(distances + floors), logits.max(axis=1) - logits.mean(axis=1)])
