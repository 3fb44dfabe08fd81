"""The three parameters with which every estimator that takes images sets up its reader."""

from collections.abc import Sequence

import numpy as np
from sklearn.base import BaseEstimator

from sksegrec.core.base import Constraints, StrOptions, integer_from
from sksegrec.core.images import ImageReader, Item
from sksegrec.core.tiff import STACK_OPTIONS

READING_CONSTRAINTS: Constraints = {
    "intensity": [StrOptions({"auto", "shared", "per_image"}), tuple, list],
    "last_channel": [StrOptions({"auto", "alpha", "data"})],
    "stack": [StrOptions(set(STACK_OPTIONS)), integer_from(0)],
}


def fit_reader(estimator: BaseEstimator, items: Sequence[Item]) -> ImageReader:
    """Fit the reader that an estimator's parameters describe."""
    ends = estimator.intensity
    if not isinstance(ends, str):
        paired = len(ends) == 2 and np.shape(ends[0]) == np.shape(ends[1])
        numbers = paired and np.asarray(ends).dtype.kind in "uif" and np.isfinite(ends).all()
        if not numbers or not np.less(*ends).all():
            raise ValueError(f"intensity must be a name or (black, white), rising; got {ends!r}.")
    return ImageReader.fit(items, **{key: getattr(estimator, key) for key in READING_CONSTRAINTS})
