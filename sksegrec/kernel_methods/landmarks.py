"""Let a bounded set of references stand for all the training samples."""

from typing import ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, clone
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted

from sksegrec.core.base import (
    Constraints,
    Seed,
    Transformer,
    all_or_nothing,
    draw_seed,
    integer_from,
)
from sksegrec.core.inputs import Images, Records
from sksegrec.core.labels import refuse_missing
from sksegrec.core.parallel import single_threaded_libraries
from sksegrec.kernel_methods.eigen import positive_spectrum
from sksegrec.kernel_methods.samples import SampleSet, check_samples, take
from sksegrec.kernel_methods.sums import MAX_REFERENCES, KernelSum
from sksegrec.kernel_methods.terms import Others

_SAMPLES_A_LANDMARK = 8


class Landmarks(ClassNamePrefixFeaturesOutMixin, Transformer):
    """Turn a kernel into Nystrom features, comparing each sample with a bounded set of others.

    With up to ``n_landmarks`` training samples, the features' inner products are the kernel, less
    its negative eigenvalues. With more, they approximate it [1]_, and landmarks are drawn from the
    classes in turn, so that rare ones are kept whole. Long feature vectors are nearly orthogonal,
    and no choice of single samples spans the rest; so the features of up to seven times as many
    others are averaged into the nearest landmark of their class.

    Parameters
    ----------
    kernel : transformer, default=None
        A `KernelSum`, or anything that can be one of its transformers. It is cloned and fitted on
        the landmarks. None is ``KernelSum()``, a linear kernel.
    n_landmarks : int, default=1000
        The most references to keep, up to 6,000. Time and memory grow in proportion.
    random_state : int, RandomState or None, default=0
        Seeds the choice of landmarks.

    Attributes
    ----------
    indices_ : ndarray of shape (n_references,)
        Which training samples are the landmarks.
    kernel_ : KernelSum
        The fitted kernel.
    projection_ : ndarray of shape (n_references, n_outputs)
        `transform` is ``kernel_.transform(X) @ projection_``.

    See Also
    --------
    KernelSum : The kernel itself, against every training sample.
    sklearn.kernel_approximation.Nystroem : The same for a table, with landmarks drawn uniformly.

    References
    ----------
    .. [1] C. Williams and M. Seeger, "Using the Nystrom Method to Speed Up Kernel Machines",
       NIPS 13, 2001.

    Examples
    --------
    >>> from sksegrec import BoundaryStringExtractor, Landmarks, StringAlignment
    >>> from sksegrec.datasets import make_objects
    >>> X, y = make_objects(2, return_X_y=True)
    >>> bags = BoundaryStringExtractor().fit_transform(X)
    >>> Landmarks(StringAlignment(), n_landmarks=5).fit_transform(bags, y).shape
    (10, 5)
    """

    _parameter_constraints: ClassVar[Constraints] = {
        "kernel": [BaseEstimator, None],
        "n_landmarks": [integer_from(1, MAX_REFERENCES)],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        kernel: BaseEstimator | None = None,
        *,
        n_landmarks: int = 1000,
        random_state: Seed = 0,
    ) -> None:
        self.kernel = kernel
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: Images | Records, y: ArrayLike | None = None) -> Self:
        """Choose the landmarks, and fit the kernel on them. The labels ``y`` are optional."""
        self._fit(check_samples(self, X, reset=True), y)
        return self

    @all_or_nothing
    def fit_transform(self, X: Images | Records, y: ArrayLike | None = None) -> np.ndarray:
        """Fit, and transform ``X``; each pair of landmarks is compared only once."""
        X = check_samples(self, X, reset=True)
        own = self._fit(X, y)
        out = np.empty((len(X), self._n_features_out))
        out[self.indices_] = own @ self.projection_
        others = np.setdiff1d(np.arange(len(X)), self.indices_)
        if len(others):
            out[others] = project(self.kernel_.transform(take(X, others)), self.projection_)
        return out

    def _fit(self, X: SampleSet, y: ArrayLike | None) -> np.ndarray:
        self._validate_params()
        seed, codes = draw_seed(self.random_state), class_codes(y, len(X))
        indices = choose_landmarks(codes, self.n_landmarks, seed)
        members = choose_landmarks(codes, _SAMPLES_A_LANDMARK * len(indices), seed)
        rest = np.setdiff1d(members, indices)
        others = Others(take(X, rest), codes[rest], codes[indices]) if len(rest) else None
        kernel = KernelSum() if self.kernel is None else clone(self.kernel)
        if not isinstance(kernel, KernelSum):
            kernel = KernelSum([("kernel", kernel)], scale=False)
        labels = None if y is None else np.asarray(y)[indices]
        among, own = kernel.fit_references(take(X, indices), labels, others)
        with single_threaded_libraries():
            values, vectors = positive_spectrum(among)
        self.indices_, self.kernel_, self.projection_ = indices, kernel, vectors / values**0.5
        self._n_features_out = len(values)
        return own

    def transform(self, X: Images | Records) -> np.ndarray:
        """Return the (n_samples, n_outputs) features."""
        check_is_fitted(self)
        X = check_samples(self, X, reset=False)
        return project(self.kernel_.transform(X), self.projection_)


def project(rows: np.ndarray, projection: np.ndarray) -> np.ndarray:
    """Return ``rows @ projection``, which must be no wider, in the memory of ``rows``."""
    rows, width = np.require(rows, float, ["C", "W"]), projection.shape[1]
    for row in rows:  # One by one, so that rounding ignores the batch.
        row[:width] = row @ projection
    return np.ascontiguousarray(rows[:, :width])


def class_codes(y: ArrayLike | None, n_images: int) -> np.ndarray:
    """Return each image's class number; without class labels, all images are of one class."""
    if y is not None:
        refuse_missing(y, "y")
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
    # A sample's turn is the number of its class that come before it.
    turns = pd.Series(order).groupby(codes[order]).cumcount().to_numpy()
    return np.sort(order[np.argsort(turns, kind="stable")[:n_landmarks]])
