"""Linear maps that put labels of any units on one scale."""

import numpy as np

_BLOCK = 4096
_SHRINKAGE = 0.1


def standardiser(rows: np.ndarray) -> np.ndarray:
    """Return the columns' means and, as a second row, one over their spreads, or 0 if constant."""
    count = max(len(rows), 1)
    mean = rows.sum(axis=0, dtype=np.float64) / count
    variance = np.zeros_like(mean)
    for start in range(0, len(rows), _BLOCK):
        variance += np.square(rows[start : start + _BLOCK] - mean).sum(axis=0) / count
    spread = np.sqrt(variance)
    varies = spread > 1e-10 * np.abs(mean)
    return np.array([mean, np.divide(1, spread, out=np.zeros_like(mean), where=varies)])


def standardise(rows: np.ndarray, scaling: np.ndarray, dtype: type = np.float64) -> np.ndarray:
    """Apply the result of `standardiser`."""
    scaled: np.ndarray = np.empty(rows.shape, dtype)
    for start in range(0, len(rows), _BLOCK):
        scaled[start : start + _BLOCK] = (rows[start : start + _BLOCK] - scaling[0]) * scaling[1]
    return scaled


def half_whitener(standardised: np.ndarray) -> np.ndarray:
    """Return a matrix that evens out the principal variances halfway, keeping their mean at 1."""
    variances, axes = np.linalg.eigh(standardised.T @ standardised / len(standardised))
    gains = (np.maximum(variances, 0) + _SHRINKAGE) ** -0.25
    return (axes * gains) @ axes.T / np.sqrt(max(np.mean(variances * gains**2), 1e-12))
