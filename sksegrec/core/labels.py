"""Validate what comes with each training image: its label, its weight and its group."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

type ClassWeight = dict[Hashable, float] | str | None


def check_labels(
    estimator: object, y: ArrayLike | None, n_samples: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, at least two, and each sample's index among them."""
    name = type(estimator).__name__
    if y is None:
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")
    refuse_missing(y, "y")
    labels = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
    _check_length(labels, "y", n_samples)
    check_classification_targets(labels)
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"{name} needs at least two classes, but y holds only one class.")
    return classes, codes


def check_weights(sample_weight: ArrayLike | None, n_samples: int) -> np.ndarray:
    """Return one finite, non-negative weight a sample; None gives ones."""
    if sample_weight is None:
        return np.ones(n_samples)
    refuse_missing(sample_weight, "sample_weight")
    weights = np.array(np.asarray(sample_weight), dtype=np.float64)
    weights = np.full(n_samples, weights) if weights.ndim == 0 else weights
    _check_length(weights, "sample_weight", n_samples)
    bad = (weights < 0) | np.isinf(weights)
    if bad.any():
        raise ValueError(
            f"sample_weight[{bad.argmax()}] is {weights[bad.argmax()]}; a weight must be finite "
            "and not negative."
        )
    if not weights.any():
        raise ValueError("Every weight in sample_weight is zero.")
    return weights


def weigh_classes(
    weights: np.ndarray, classes: np.ndarray, codes: np.ndarray, class_weight: ClassWeight
) -> np.ndarray:
    """Multiply sample weights by class weights. "balanced" gives each class the same total."""
    totals = np.bincount(codes, weights)
    if not totals.all():
        raise ValueError(
            f"Every sample of the class {classes.tolist()[totals.argmin()]!r} has zero weight."
        )
    factors = compute_class_weight(
        class_weight, classes=classes, y=classes[codes], sample_weight=weights
    )
    if not (np.isfinite(factors).all() and (factors > 0).all()):
        raise ValueError(f"Class weights must be positive; got {class_weight}.")
    return weights * factors[codes]


def check_groups(groups: ArrayLike | None, n_samples: int) -> np.ndarray:
    """Return each sample's group as a number from 0; with None, each is a group of its own."""
    if groups is None:
        return np.arange(n_samples)
    refuse_missing(groups, "groups")
    names = np.asarray(groups, dtype=object)
    _check_length(names, "groups", n_samples)
    numbers = pd.factorize(names)[0]
    if not numbers.any():
        raise ValueError("All samples are in one group, so none can be left out. Omit groups.")
    return numbers


def join_groups(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Number the samples from 0, so that those that share a number in either array share one.

    The new groups come in the order of their lowest numbers in ``first``.
    """
    size = first.max() + second.max() + 2
    links = coo_array((np.ones(len(first)), (first, second + first.max() + 1)), (size, size))
    return np.unique(connected_components(links, directed=False)[1][first], return_inverse=True)[1]


def refuse_missing(values: ArrayLike, name: str) -> None:
    """Name the first None or NaN. NumPy would turn a NaN among strings into the string "nan"."""
    items = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    missing = np.argwhere(np.atleast_1d(pd.isna(items)) | np.ma.getmask(values))
    if len(missing):
        raise ValueError(
            f"{name} is missing (None or NaN) at index {missing[0, 0]}. Fill it in, or leave that "
            "image out."
        )


def _check_length(values: np.ndarray, name: str, n_samples: int) -> None:
    if values.ndim != 1:
        raise ValueError(f"{name} must hold one value a sample, but has shape {values.shape}.")
    if len(values) != n_samples:
        raise ValueError(
            f"Found inconsistent numbers of samples: {n_samples} in X, {len(values)} in {name}."
        )
