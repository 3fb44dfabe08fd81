"""Base classes, and the only private scikit-learn imports in the package."""

from collections.abc import Callable
from functools import wraps
from numbers import Integral, Real
from os import PathLike
from typing import ClassVar, Self, TypedDict, cast

import numpy as np
import pandas as pd
from joblib import Memory
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.metaestimators import _BaseComposition as NamedParts
from sklearn.utils.validation import check_is_fitted

from sksegrec.core.ragged import Ragged

__all__ = [
    "EXECUTION_CONSTRAINTS",
    "CacheFolder",
    "Constraints",
    "Interval",
    "NamedParts",
    "RaggedTransformer",
    "Seed",
    "StrOptions",
    "Transformer",
    "all_or_nothing",
    "draw_seed",
    "execution",
    "forget_fit",
    "integer_from",
    "real_from",
]

#: The types of ``memory``, of ``random_state`` and of ``_parameter_constraints``.
type CacheFolder = str | PathLike[str] | Memory | None
type Seed = int | np.random.RandomState | None
type Constraints = dict[str, list[object]]

EXECUTION_CONSTRAINTS: Constraints = {
    "n_jobs": [Integral, None],
    "memory": [str, PathLike, Memory, None],
    "verbose": ["verbose"],
}


class Execution(TypedDict):
    """The keywords with which an estimator maps a function over images."""

    n_jobs: int | None
    memory: CacheFolder
    verbose: int
    label: str


def execution(estimator: BaseEstimator, label: str) -> Execution:
    """Return an estimator's keywords; ``label`` is its progress bar's."""
    return Execution(
        n_jobs=estimator.n_jobs, memory=estimator.memory, verbose=estimator.verbose, label=label
    )


def integer_from(low: int, high: int | None = None) -> Interval:
    """Constrain a parameter to integers from ``low`` to ``high``, both included."""
    return Interval(Integral, low, high, closed="left" if high is None else "both")


def real_from(low: float, high: float | None = None) -> Interval:
    """Constrain a parameter to reals from ``low`` to ``high``, both included."""
    return Interval(Real, low, high, closed="left" if high is None else "both")


def draw_seed(random_state: Seed) -> int:
    """Turn ``random_state`` into an integer seed, leaving NumPy's global state alone."""
    if isinstance(random_state, Integral):
        return int(random_state)
    source = np.random.RandomState() if random_state is None else check_random_state(random_state)
    return int(source.randint(2**31 - 1))


def forget_fit(estimator: object) -> None:
    """Make an estimator unfitted, by removing the attributes whose names end in an underscore."""
    for name in [name for name in vars(estimator) if name.endswith("_")]:
        del vars(estimator)[name]


def all_or_nothing[Method: Callable[..., object]](fit: Method) -> Method:
    """Decorate ``fit`` or ``fit_transform``: it starts unfitted, and ends so if it raises.

    Keeping the old state would not do, since a pipeline's earlier steps are already fitted anew.
    """

    @wraps(fit)
    def guarded(self: object, *args: object, **kwargs: object) -> object:
        try:
            forget_fit(self)
            return fit(self, *args, **kwargs)
        except BaseException:
            forget_fit(self)
            raise

    return cast(Method, guarded)


def _keeping_row_labels[Method: Callable[..., object]](transform: Method) -> Method:
    @wraps(transform)
    def labelled(self: object, X: object, *args: object, **kwargs: object) -> object:
        out = transform(self, X, *args, **kwargs)
        is_pandas = isinstance(X, pd.Series | pd.DataFrame)
        labels = getattr(X, "index" if is_pandas else "row_labels", None)
        if labels is not None and isinstance(out, Ragged):
            out.row_labels = labels
        elif labels is not None and isinstance(out, pd.DataFrame):
            out.index = labels
        return out

    return cast(Method, labelled)


class Transformer(TransformerMixin, BaseEstimator):
    """A pipeline step that hands a pandas index on, also into and out of a `Ragged`.

    pandas joins columns by index, so without it a step's results would land on other images.
    """

    _parameter_constraints: ClassVar[Constraints]

    def __init_subclass__(cls, **kwargs: object) -> None:
        super().__init_subclass__(**kwargs)  # It wraps the same methods, for set_output.
        for name in {"transform", "fit_transform"} & vars(cls).keys():
            setattr(cls, name, _keeping_row_labels(vars(cls)[name]))

    fit_transform = all_or_nothing(TransformerMixin.fit_transform)


class RaggedTransformer(Transformer, auto_wrap_output_keys=None):
    """A pipeline step whose output is a `Ragged`."""

    def __init_subclass__(cls, **kwargs: object) -> None:
        super().__init_subclass__(auto_wrap_output_keys=None, **kwargs)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Do nothing: ragged output has no data frame form, but later steps may have one."""
        return self

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return one name, for the one record of each image."""
        check_is_fitted(self)
        return np.array([type(self).__name__.lower()], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
