"""The ROC equal error rate, and a scorer for model selection."""

from collections.abc import Hashable

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import make_scorer, roc_curve
from sklearn.utils.validation import check_array, column_or_1d

__all__ = ["equal_error_rate", "equal_error_score", "equal_error_scorer"]


def equal_error_rate(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Hashable = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return the error rate at which false positives and false negatives are equally likely.

    The ROC curve is interpolated linearly, so constant scores give 0.5.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true classes, at least two.
    y_score : array-like of shape (n_samples,) or (n_samples, n_classes)
        The positive class's scores, or one column a class in sorted order, as ``predict_proba``
        gives. Columns give the mean rate of each class against the rest.
    pos_label : label, default=None
        The class to set against the rest. With two classes the default is the greater.
    sample_weight : array-like of shape (n_samples,), default=None
        The samples' weights.

    Returns
    -------
    float
        From 0, the best, to 1.

    See Also
    --------
    equal_error_score : One minus this, so that higher is better.
    sklearn.metrics.roc_curve : The curve on which the point lies.

    Examples
    --------
    >>> from sksegrec.metrics import equal_error_rate
    >>> equal_error_rate(["cat", "cat", "dog", "dog"], [0.1, 0.6, 0.4, 0.9])
    0.5
    """
    labels, scores = column_or_1d(y_true), check_array(y_score, ensure_2d=False)
    classes = np.unique(labels).tolist()
    if len(classes) < 2:
        raise ValueError("The equal error rate needs at least two classes in y_true.")
    if pos_label is not None and pos_label not in classes:
        raise ValueError(f"pos_label={pos_label!r} is not among the classes {classes}.")
    if scores.ndim == 1 or scores.shape[1] == 1:
        if pos_label is None and len(classes) > 2:
            raise ValueError("With more than two classes, give pos_label or one column a class.")
        positive = classes[-1] if pos_label is None else pos_label
        return _crossing(labels == positive, scores.ravel(), sample_weight)
    if scores.shape[1] != len(classes):
        raise ValueError(f"y_score has {scores.shape[1]} columns for {len(classes)} classes.")
    rates = [
        _crossing(labels == label, column, sample_weight)
        for label, column in zip(classes, scores.T, strict=True)
        if pos_label is None or label == pos_label
    ]
    return float(np.mean(rates))


def equal_error_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Hashable = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return one minus `equal_error_rate`: the accuracy at that point, which papers report.

    ``equal_error_scorer`` is this score for ``GridSearchCV(..., scoring=equal_error_scorer)``.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true classes, at least two.
    y_score : array-like of shape (n_samples,) or (n_samples, n_classes)
        The positive class's scores, or one column a class in sorted order.
    pos_label : label, default=None
        The class to set against the rest. With two classes the default is the greater.
    sample_weight : array-like of shape (n_samples,), default=None
        The samples' weights.

    Returns
    -------
    float
        From 0 to 1, the best.

    See Also
    --------
    equal_error_rate : The error rate itself.

    Examples
    --------
    >>> from sksegrec.metrics import equal_error_score
    >>> equal_error_score([0, 0, 1, 1], [0.1, 0.2, 0.4, 0.9])
    1.0
    """
    return 1 - equal_error_rate(y_true, y_score, pos_label=pos_label, sample_weight=sample_weight)


def _crossing(positive: np.ndarray, scores: np.ndarray, sample_weight: ArrayLike | None) -> float:
    false_alarms, hits, _ = roc_curve(positive, scores, sample_weight=sample_weight)
    # Misses equal false alarms where hits and false alarms sum to 1.
    return float(np.interp(1, false_alarms + hits, false_alarms))


#: `equal_error_score` for ``scoring=``, from ``decision_function`` or else ``predict_proba``.
equal_error_scorer = make_scorer(
    equal_error_score, response_method=("decision_function", "predict_proba")
)
