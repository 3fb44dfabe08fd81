"""Let a bounded set of references stand for all the training images."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.utils.multiclass import type_of_target

from sksegrec.kernel_methods.products import inner_products, to_bytes


def class_codes(y: Any, n_images: int) -> np.ndarray:
    """Return each image's class number; without class labels, all images are of one class."""
    if y is None or type_of_target(y) not in ("binary", "multiclass"):
        return np.zeros(n_images, np.int64)
    codes = np.unique(np.ravel(np.asarray(y)), return_inverse=True)[1]
    if len(codes) != n_images:
        raise ValueError(
            f"Found inconsistent numbers of samples: {n_images} in X, {len(codes)} in y."
        )
    return codes


def choose_landmarks(codes: np.ndarray, n_landmarks: int, seed: int) -> np.ndarray:
    """Return sorted indices, drawn from the classes in turn so that rare ones are kept whole.

    With the same seed, a larger choice includes a smaller one.
    """
    order = np.random.default_rng(seed).permutation(len(codes))
    by_class = np.argsort(codes[order], kind="stable")
    ranked = codes[order][by_class]
    turn = np.arange(len(codes)) - np.searchsorted(ranked, ranked)
    return np.sort(order[np.argsort(turn[np.argsort(by_class)], kind="stable")][:n_landmarks])


def average_into_landmarks(
    pooled: np.ndarray, codes: np.ndarray, others: Iterable[np.ndarray], other_codes: np.ndarray
) -> np.ndarray:
    """Average each other image's pooled vector into that of the nearest landmark of its class.

    Pooled vectors are nearly orthogonal, so no choice of single images spans the rest. Their means
    keep what the images of a class share.
    """
    norms = np.array([_norm(vector) for vector in pooled], np.float32)
    sums = pooled / norms[:, None]
    rows_of = {code: np.flatnonzero(codes == code) for code in np.unique(codes).tolist()}
    pooled_of = {code: pooled[rows] for code, rows in rows_of.items()}
    for vector, code in zip(others, other_codes.tolist(), strict=True):
        if code in rows_of:
            rows = rows_of[code]
            nearest = rows[np.argmax(inner_products(pooled_of[code], vector) / norms[rows])]
            sums[nearest] += vector / np.float32(_norm(vector))
    return np.array([to_bytes(total) for total in sums])


def _norm(vector: np.ndarray) -> float:
    return max(inner_products(vector[None], vector)[0] ** 0.5, 1)
