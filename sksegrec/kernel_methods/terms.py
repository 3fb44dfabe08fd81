"""The terms of a sum of kernels: a fitted transformer, and what it keeps of the references."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.metrics import pairwise_distances_argmin
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array, gen_batches

from sksegrec.core.ragged import Record
from sksegrec.kernel_methods.directions import Directions
from sksegrec.kernel_methods.samples import SampleSet

#: Takes one record to a vector. It is picklable, and holds all that the vector depends on.
type RecordFunction = Callable[..., np.ndarray]
_COLUMNS_AT_ONCE = 4096


class Others(NamedTuple):
    """Samples ``X`` to average into the references, and the class codes of both."""

    X: SampleSet
    codes: np.ndarray
    reference_codes: np.ndarray


class Kernels(NamedTuple):
    """The kernel among the references, and that of their own samples with them.

    The two differ only if other samples were averaged into the references.
    """

    among: np.ndarray
    own: np.ndarray


@dataclass(frozen=True, eq=False)
class KernelTerm:
    """A transformer whose output is a kernel already."""

    transformer: BaseEstimator

    @classmethod
    def fit(
        cls, transformer: BaseEstimator, X: SampleSet, y: ArrayLike | None
    ) -> tuple[Self, Kernels]:
        """Fit the transformer, with ``X`` as its references."""
        kernel = check_array(transformer.fit_transform(X, y), dtype=np.float64)
        if kernel.shape != (len(X), len(X)):
            raise ValueError(f"A kernel between {len(X)} samples cannot have shape {kernel.shape}.")
        return cls(transformer), Kernels(kernel, kernel)

    def rows(self, X: SampleSet) -> np.ndarray:
        """Return the (n_samples, n_references) kernel."""
        return check_array(self.transformer.transform(X), dtype=np.float64)

    def record_function(self) -> RecordFunction | None:
        """Return the function from a record to its row, if the transformer has one."""
        offers_one = hasattr(self.transformer, "record_function")
        return self.transformer.record_function() if offers_one else None


@dataclass(frozen=True, eq=False)
class FeatureTerm:
    """The inner products of a transformer's features."""

    transformer: BaseEstimator
    references: np.ndarray

    @classmethod
    def fit(
        cls, transformer: BaseEstimator, X: SampleSet, y: ArrayLike | None, others: Others | None
    ) -> tuple[Self, Kernels]:
        """Fit the transformer, and keep the features of ``X``, with the others averaged in."""
        own = _features(transformer.fit_transform(X, y))
        if others is None:
            kernel = _products(own, own)
            return cls(transformer, own.copy()), Kernels(kernel, kernel)
        features = _features(transformer.transform(others.X))
        sums, counts = own.copy(), np.ones(len(own))
        for code in np.intersect1d(others.codes, others.reference_codes):
            rows = np.flatnonzero(others.reference_codes == code)
            joining = features[others.codes == code]
            nearest = rows[pairwise_distances_argmin(joining, own[rows])]
            np.add.at(sums, nearest, joining)
            np.add.at(counts, nearest, 1)
        means = (sums / counts[:, None]).astype(own.dtype)
        return cls(transformer, means), Kernels(_products(means, means), _products(own, means))

    def rows(self, X: SampleSet) -> np.ndarray:
        """Return the (n_samples, n_references) kernel."""
        return _products(_features(self.transformer.transform(X)), self.references)

    def record_function(self) -> None:
        """Return None: an ordinary transformer takes whole batches."""


@dataclass(frozen=True, eq=False)
class DirectionTerm:
    """The inner products of unit features that a transformer also gives as int8 ``directions``."""

    transformer: BaseEstimator
    references: Directions

    @classmethod
    def fit(
        cls,
        transformer: BaseEstimator,
        X: SampleSet,
        y: ArrayLike | None,
        others: Others | None,
        n_jobs: int | None,
    ) -> tuple[Self, Kernels]:
        """Fit the transformer, and keep the directions of ``X``, with the others averaged in."""
        own = Directions.of(transformer.fit(X, y).directions(X))
        if others is None:
            kernel = own.all_cosines(own, n_jobs)
            return cls(transformer, own), Kernels(kernel, kernel)
        means = own.averaged(others.reference_codes, transformer.directions(others.X), others.codes)
        kernels = Kernels(means.all_cosines(means, n_jobs), means.all_cosines(own, n_jobs))
        return cls(transformer, means), kernels

    def rows(self, X: SampleSet) -> np.ndarray:
        """Return the (n_samples, n_references) kernel."""
        return np.array([self.references.cosines(row) for row in self.transformer.directions(X)])

    def record_function(self) -> RecordFunction:
        """Return the function from a record to its row."""
        return partial(_cosines, self.references, self.transformer.record_function())


type Term = KernelTerm | FeatureTerm | DirectionTerm


def fit_term(
    transformer: BaseEstimator,
    X: SampleSet,
    y: ArrayLike | None,
    others: Others | None,
    n_jobs: int | None,
) -> tuple[Term, Kernels]:
    """Fit a transformer as the kind of term that suits its output."""
    last = transformer
    while isinstance(last, Pipeline):
        last = last[-1]
    if getattr(last, "gives_kernel", False):
        return KernelTerm.fit(transformer, X, y)
    if hasattr(transformer, "directions"):
        return DirectionTerm.fit(transformer, X, y, others, n_jobs)
    return FeatureTerm.fit(transformer, X, y, others)


def _cosines(references: Directions, direction: RecordFunction, record: Record) -> np.ndarray:
    return references.cosines(direction(record))


def _features(output: ArrayLike) -> np.ndarray:
    return check_array(output, dtype=[np.float64, np.float32])


def _products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Multiply in float64, without holding long float32 features at twice their size."""
    out = np.zeros((len(first), len(second)))
    for columns in gen_batches(first.shape[1], _COLUMNS_AT_ONCE):
        out += first[:, columns].astype(np.float64) @ second[:, columns].astype(np.float64).T
    return out
