"""The input of an estimator that only hands its samples on to others."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import validate_data

from sksegrec.core.images import Item
from sksegrec.core.inputs import Images, Records, check_images, is_table, record_type_of
from sksegrec.core.parallel import Deferred
from sksegrec.core.ragged import Ragged

#: Records, images or a table, once they are checked.
type SampleSet = Ragged | Sequence[Item] | np.ndarray


def check_samples(estimator: BaseEstimator, X: Images | Records, *, reset: bool) -> SampleSet:
    """Return records, images or a table in a form that has a length and that `take` can index."""
    if record_type_of(X):
        return X if isinstance(X, Ragged) else Ragged(cast(Sequence, X))
    if isinstance(X, pd.Series):
        return X
    if isinstance(X, pd.DataFrame):  # The parts may select columns by name.
        return validate_data(estimator, X, reset=reset, skip_check_array=True)
    if is_table(X):
        return validate_data(estimator, X, reset=reset, ensure_all_finite=False)
    return check_images(estimator, cast(Images, X), reset=reset)


def take(X: SampleSet, rows: np.ndarray) -> SampleSet:
    """Return the samples with these sorted and distinct indices."""
    if len(rows) == len(X):
        return X
    return X[rows] if isinstance(X, Ragged) else _safe_indexing(X, rows)


def held(X: SampleSet) -> SampleSet:
    """Compute a deferred batch, which is about to be read several times."""
    return Ragged(X) if isinstance(X, Deferred) else X
