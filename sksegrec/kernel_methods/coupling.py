"""Join two-class posteriors into one distribution (Hastie and Tibshirani's pairwise coupling)."""

import numpy as np

from sksegrec.core.jit import compiled

_TOLERANCE = 1e-9
_MAX_SWEEPS = 500


@compiled
def couple(pair_probabilities: np.ndarray, n_classes: int) -> np.ndarray:
    """Return (n, n_classes) posteriors from P(i | i or j) for the pairs i < j, in row order."""
    posteriors = np.empty((len(pair_probabilities), n_classes))
    wins = np.empty(n_classes)
    for row in range(len(posteriors)):
        wins[:] = 0
        pair = 0
        for i in range(n_classes):
            for j in range(i + 1, n_classes):
                probability = min(max(pair_probabilities[row, pair], 1e-9), 1 - 1e-9)
                wins[i] += probability
                wins[j] += 1 - probability
                pair += 1
        p = posteriors[row]
        p[:] = 1 / n_classes
        for _ in range(_MAX_SWEEPS):
            change = total = 0.0
            for i in range(n_classes):
                expected = 0.0
                for j in range(n_classes):
                    expected += p[i] / (p[i] + p[j]) * (i != j)
                change = max(change, abs(wins[i] / expected - 1))
                p[i] *= wins[i] / expected
                total += p[i]
            for i in range(n_classes):
                p[i] /= total
            if change < _TOLERANCE:
                break
    return posteriors
