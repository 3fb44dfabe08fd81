"""Choose which training images serve as references when there are too many."""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import type_of_target


def choose_landmarks(n_images: int, y: Any, n_landmarks: int, seed: int) -> np.ndarray:
    """Return sorted indices, drawn from the classes in turn so that rare ones are kept whole."""
    if n_images <= n_landmarks:
        return np.arange(n_images)
    order = np.random.default_rng(seed).permutation(n_images)
    if y is not None and type_of_target(y) in ("binary", "multiclass"):
        codes = np.unique(np.ravel(y), return_inverse=True)[1][order]
        by_class = np.argsort(codes, kind="stable")
        turn = np.arange(n_images) - np.searchsorted(codes[by_class], codes[by_class])
        order = order[np.lexsort([np.arange(n_images), turn[np.argsort(by_class)]])]
    return np.sort(order[:n_landmarks])
