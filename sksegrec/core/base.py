"""Base classes, and the only private scikit-learn imports in the package."""

from numbers import Integral, Real
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
from joblib import Memory
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions

__all__ = [
    "EXECUTION_CONSTRAINTS",
    "Interval",
    "RaggedTransformer",
    "StrOptions",
    "draw_seed",
    "execution",
    "integer_from",
    "real_from",
]

EXECUTION_CONSTRAINTS: dict[str, list[Any]] = {
    "n_jobs": [Integral, None],
    "memory": [str, PathLike, Memory, None],
    "verbose": ["verbose"],
}


def execution(estimator: Any, label: str) -> dict[str, Any]:
    """Return the keywords with which an estimator maps a function over images."""
    return {name: getattr(estimator, name) for name in EXECUTION_CONSTRAINTS} | {"label": label}


def integer_from(low: int, high: int | None = None) -> Interval:
    """Constrain a parameter to integers from ``low`` to ``high``, both included."""
    return Interval(Integral, low, high, closed="left" if high is None else "both")


def real_from(low: float, high: float | None = None) -> Interval:
    """Constrain a parameter to reals from ``low`` to ``high``, both included."""
    return Interval(Real, low, high, closed="left" if high is None else "both")


def draw_seed(random_state: Any) -> int:
    """Turn ``random_state`` into an integer seed, leaving NumPy's global state alone."""
    if isinstance(random_state, Integral):
        return int(random_state)
    source = np.random.RandomState() if random_state is None else check_random_state(random_state)
    return int(source.randint(2**31 - 1))


class RaggedTransformer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A pipeline step whose output is a `Ragged`."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(auto_wrap_output_keys=None, **kwargs)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Do nothing: ragged output has no data frame form, but later steps may have one."""
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
