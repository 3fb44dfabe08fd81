"""The weighted sum of kernels."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from numbers import Real
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, clone
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from sksegrec.core.base import (
    EXECUTION_CONSTRAINTS,
    CacheFolder,
    Constraints,
    NamedParts,
    Transformer,
    all_or_nothing,
    execution,
)
from sksegrec.core.inputs import Images, Records, record_type_of
from sksegrec.core.parallel import map_items
from sksegrec.core.ragged import Ragged, Record
from sksegrec.kernel_methods.samples import SampleSet, check_samples, held
from sksegrec.kernel_methods.terms import Kernels, Others, RecordFunction, Term, fit_term

MAX_REFERENCES = 6000
_ROUNDING = 1e-12


class KernelSum(ClassNamePrefixFeaturesOutMixin, Transformer, NamedParts):
    """Add up the kernels of several transformers, with weights.

    `transform` gives the kernel between samples and the training samples, for any estimator with
    ``kernel="precomputed"``. Up to 6,000 training samples are taken; `Landmarks` bounds them.

    Parameters
    ----------
    transformers : list of (str, transformer), default=None
        Named transformers, as in `FeatureUnion`. Each is cloned and given the whole input. Its
        kernel is the inner products of its output, unless it, or a pipeline's last step, has the
        attribute ``gives_kernel = True``, as `StringAlignment` has. "drop" leaves one out. None
        takes the columns of a table as the only features. Their parameters are reached as
        ``name__parameter``. For another kernel on some features, end their pipeline in
        scikit-learn's ``Nystroem``. The vectors of a bare `PooledPoints` are held in a byte a
        value, and other features as they come.
    weights : dict of str to float, default=None
        The weight of each name; the default is 1. A transformer of weight 0 is only fitted.
    scale : bool, default=True
        Whether to divide each kernel by the training samples' variance under it, so that equal
        weights count equally. A constant kernel then gets no weight.
    n_jobs : int, default=None
        Number of workers. If the transformers are all `PooledPoints` or `StringAlignment`,
        `transform` takes each bag through them in one pass, under this and the next two
        parameters. Otherwise each transformer follows its own.
    memory : path or joblib.Memory, default=None
        Where that pass caches each image's row.
    verbose : int, default=0
        Whether that pass shows a progress bar.

    Attributes
    ----------
    named_transformers_ : Bunch
        The fitted transformers, by name.
    factors_ : dict of str to float
        What each kernel is multiplied by: its weight, after scaling. Those at 0 are left out.

    See Also
    --------
    Landmarks : Turns a kernel into features, against a bounded set of references.
    KernelDiscriminant : A classifier for the result.
    sklearn.pipeline.FeatureUnion : Joins features in place of adding their kernels.

    Examples
    --------
    >>> from sksegrec import BoundaryStringExtractor, KernelSum, PooledPoints, StringAlignment
    >>> from sksegrec.datasets import make_objects
    >>> bags = BoundaryStringExtractor().fit_transform(make_objects(2).images)
    >>> parts = [("pooled", PooledPoints(n_centres=32)), ("alignment", StringAlignment())]
    >>> KernelSum(parts, weights={"alignment": 0.5}).fit(bags[:7]).transform(bags[7:]).shape
    (3, 7)
    """

    gives_kernel = True
    _parameter_constraints: ClassVar[Constraints] = {
        "transformers": [list, None],
        "weights": [Mapping, None],
        "scale": ["boolean"],
        **EXECUTION_CONSTRAINTS,
    }

    def __init__(
        self,
        transformers: list[tuple[str, BaseEstimator | str]] | None = None,
        *,
        weights: Mapping[str, float] | None = None,
        scale: bool = True,
        n_jobs: int | None = None,
        memory: CacheFolder = None,
        verbose: int = 0,
    ) -> None:
        self.transformers = transformers
        self.weights = weights
        self.scale = scale
        self.n_jobs = n_jobs
        self.memory = memory
        self.verbose = verbose

    def get_params(self, deep: bool = True) -> dict[str, object]:
        """Return the parameters, with those of the transformers as ``name__parameter``."""
        return self._get_params("transformers", deep=deep)

    def set_params(self, **params: object) -> Self:
        """Set parameters; a transformer's name replaces it."""
        return self._set_params("transformers", **params)

    @property
    def named_transformers_(self) -> Bunch:
        """The fitted transformers, by name."""
        weighted = {name: term.transformer for name, term in self.terms_.items()}
        return Bunch(**weighted, **self.idle_)

    def fit(self, X: Images | Records, y: ArrayLike | None = None) -> Self:
        """Fit the transformers, and keep the samples ``X`` as references."""
        self.fit_references(X, y)
        return self

    def fit_transform(self, X: Images | Records, y: ArrayLike | None = None) -> np.ndarray:
        """Fit, and return the kernel among the samples ``X``."""
        return self.fit_references(X, y).own

    @all_or_nothing
    def fit_references(
        self, X: Images | Records, y: ArrayLike | None, others: Others | None = None
    ) -> Kernels:
        """Fit as `Landmarks` does, with the features of ``others`` averaged into those of ``X``."""
        self._validate_params()
        parts = self._weighted_parts()
        X = check_samples(self, X, reset=True)
        if len(X) > MAX_REFERENCES:
            raise ValueError(
                f"A kernel between {len(X)} samples is past the limit of {MAX_REFERENCES}. Put it "
                "in Landmarks."
            )
        X = held(X)
        among = np.zeros((len(X), len(X)))
        own = among if others is None else among.copy()
        self.terms_: dict[str, Term] = {}
        self.idle_: dict[str, BaseEstimator] = {}
        self.factors_: dict[str, float] = {}
        for name, transformer, weight in parts:
            with _naming(name):
                if weight == 0:
                    self.idle_[name] = clone(transformer).fit(X, y)
                    continue
                term, kernels = fit_term(clone(transformer), X, y, others, self.n_jobs)
            self.terms_[name] = term
            if factor := weight * (_inverse_variance(kernels.among) if self.scale else 1.0):
                self.factors_[name] = factor
                among += factor * kernels.among
                if others is not None:
                    own += factor * kernels.own
        self.record_type_, self._n_features_out = record_type_of(X), len(X)
        return Kernels(among, own)

    def _weighted_parts(self) -> list[tuple[str, BaseEstimator, float]]:
        default = [("columns", FunctionTransformer(validate=True))]
        parts = default if self.transformers is None else self.transformers
        weights = self.weights or {}
        if not all(isinstance(part, tuple | list) and len(part) == 2 for part in parts):
            raise TypeError(f"transformers must be a list of (name, transformer); got {parts!r}.")
        names = [name for name, _ in parts]
        self._validate_names(names)
        for name, weight in weights.items():
            if name not in names:
                raise ValueError(f"weights has {name!r}, which is not one of the names {names}.")
            if not isinstance(weight, Real) or not 0 <= float(weight) < np.inf:
                raise ValueError(f"The weight of {name!r} must be 0 or more; got {weight!r}.")
        kept = [(name, part, float(weights.get(name, 1))) for name, part in parts if part != "drop"]
        for name, part, _ in kept:
            if not hasattr(part, "fit_transform"):
                raise TypeError(f"{name!r} must be a transformer or 'drop'; got {part!r}.")
        if not any(weight for _, _, weight in kept):
            raise ValueError("KernelSum needs at least one transformer with a weight above 0.")
        return kept

    def transform(self, X: Images | Records) -> np.ndarray:
        """Return the (n_samples, n_training_samples) kernel."""
        check_is_fitted(self)
        X = check_samples(self, X, reset=False)
        function = self.record_function()
        if function and isinstance(X, Ragged) and X.record_type is self.record_type_:
            rows = map_items(function, X, **execution(self, "Comparing"))
        else:
            pieces = X.pieces() if isinstance(X, Ragged) else [X]
            rows = (row for piece in pieces for row in self._rows(piece))
        return stack_rows(rows, len(X), self._n_features_out)

    def _rows(self, X: SampleSet) -> np.ndarray:
        total = np.zeros((len(X), self._n_features_out))
        for name, factor in self.factors_.items():
            with _naming(name):
                total += factor * self.terms_[name].rows(X)
        return total

    def record_function(self) -> RecordFunction | None:
        """Return the function from one record to its row, if every transformer has one."""
        terms = [
            (factor, function)
            for name, factor in self.factors_.items()
            if (function := self.terms_[name].record_function())
        ]
        return partial(_weighted_row, terms) if 0 < len(terms) == len(self.factors_) else None


def stack_rows(
    rows: Iterable[np.ndarray], n_rows: int, width: int, dtype: type = float
) -> np.ndarray:
    """Collect rows in one array as they come, so that they are not held twice."""
    out: np.ndarray = np.empty((n_rows, width), dtype)
    for index, row in enumerate(rows):
        out[index] = row
    return out


def _weighted_row(terms: list[tuple[float, RecordFunction]], record: Record) -> np.ndarray:
    return np.sum([factor * function(record) for factor, function in terms], axis=0)


def _inverse_variance(kernel: np.ndarray) -> float:
    square = kernel.diagonal().mean()
    variance = square - kernel.mean()
    return float(1 / variance) if variance > _ROUNDING * abs(square) else 0.0


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        error.add_note(f"Raised by the kernel's transformer {name!r}.")
        raise
