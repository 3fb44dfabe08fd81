"""The input of an estimator that only hands its samples on to others."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import validate_data

from sksegrec.core.inputs import check_images, is_table, record_type_of
from sksegrec.core.parallel import Deferred
from sksegrec.core.ragged import Ragged


def check_samples(estimator: BaseEstimator, X: Any, *, reset: bool) -> Any:
    """Return records, images or a table in a form that has a length and that `take` can index."""
    if record_type_of(X):
        return X if isinstance(X, Ragged) else Ragged(X)
    if hasattr(X, "iloc"):  # The parts may select columns by name.
        return validate_data(estimator, X, reset=reset, skip_check_array=True) if X.ndim == 2 else X
    if is_table(X):
        return validate_data(estimator, X, reset=reset, ensure_all_finite=False)
    return check_images(estimator, X, reset=reset)


def take(X: Any, rows: np.ndarray) -> Any:
    """Return the samples, or labels, with these sorted and distinct indices."""
    if len(rows) == len(X):
        return X
    return X[rows] if isinstance(X, Ragged) else _safe_indexing(X, rows)


def held(X: Any) -> Any:
    """Compute a deferred batch, which is about to be read several times."""
    return Ragged(X) if isinstance(X, Deferred) else X
