"""Linear maps that put labels of any units on one scale."""

import numpy as np

_BLOCK = 4096


def standardiser(*tables: np.ndarray) -> np.ndarray:
    """Return the columns' means and, as a second row, one over their spreads, or 0 if constant.

    Each table weighs the same, whatever its length.
    """
    weighed = [(rows, 1 / (max(len(rows), 1) * len(tables))) for rows in tables]
    mean = np.sum([rows.sum(axis=0, dtype=np.float64) * weight for rows, weight in weighed], axis=0)
    variance = np.zeros_like(mean)
    for rows, weight in weighed:
        for start in range(0, len(rows), _BLOCK):
            variance += np.square(rows[start : start + _BLOCK] - mean).sum(axis=0) * weight
    spread = np.sqrt(variance)
    varies = spread > 1e-10 * np.abs(mean)
    return np.array([mean, np.divide(1, spread, out=np.zeros_like(mean), where=varies)])


def standardise(rows: np.ndarray, scaling: np.ndarray, dtype: type = np.float64) -> np.ndarray:
    """Apply the result of `standardiser`."""
    scaled: np.ndarray = np.empty(rows.shape, dtype)
    for start in range(0, len(rows), _BLOCK):
        scaled[start : start + _BLOCK] = (rows[start : start + _BLOCK] - scaling[0]) * scaling[1]
    return scaled
