"""A Gaussian mixture in a kernel's space, started from labels (after Roth and Steinhage)."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.special import softmax

_RIDGE = 0.05


class Mixture(NamedTuple):
    """Memberships after EM, as (n_samples, n_modes), and how EM ended."""

    memberships: np.ndarray
    n_iter: int
    converged: bool


def leading_features(similarities: np.ndarray, n_components: int) -> np.ndarray:
    """Return kernel PCA coordinates on the largest eigenvalues; negative ones are dropped."""
    centred = similarities - similarities.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    n = len(centred)
    # positive_spectrum finds every eigenpair, in double precision: four times as slow for so few.
    values, vectors = eigh(centred, subset_by_index=(max(n - n_components, 0), n - 1))
    return vectors.astype(np.float64) * np.sqrt(np.maximum(values, 0))


def fit_mixture(
    features: np.ndarray, start: np.ndarray, priors: np.ndarray, *, max_iter: int, tol: float
) -> Mixture:
    """Run EM with one shared, regularised covariance, from the memberships ``start``.

    ``priors`` has the shape of ``start`` and stays fixed; a zero bars a sample from a mode.
    """
    n, d = features.shape
    total = features.T @ features / n
    total += (_RIDGE * np.trace(total) / d + 1e-12) * np.eye(d)
    with np.errstate(divide="ignore"):
        log_priors = np.log(priors)
    memberships = start
    for n_iter in range(1, max_iter + 1):
        masses = memberships.sum(axis=0)
        # One imaginary sample at the origin keeps an emptied mode defined.
        means = memberships.T @ features / (masses[:, None] + 1)
        weights = np.linalg.solve(total - means.T * (masses / n) @ means, means.T)
        logits = features @ weights - (means.T * weights).sum(axis=0) / 2
        memberships, previous = softmax(logits + log_priors, axis=1), memberships
        if np.abs(memberships - previous).mean() < tol:
            return Mixture(memberships, n_iter, True)
    return Mixture(memberships, max_iter, False)
