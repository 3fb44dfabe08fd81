"""Multi-class kernel discriminant analysis."""

from itertools import combinations
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit, log_softmax
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.metrics.pairwise import kernel_metrics, pairwise_kernels
from sklearn.utils import Tags, gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from sksegrec.core.base import Interval, StrOptions, integer_from, real_from
from sksegrec.core.inputs import holds_images, record_type_of
from sksegrec.core.labels import check_labels
from sksegrec.core.parallel import single_threaded_libraries
from sksegrec.kernel_methods.coupling import couple
from sksegrec.kernel_methods.scoring import feature_spectrum, fit_discriminant, kernel_spectrum

MAX_KERNEL_SAMPLES = 20_000
_BATCH = 1024


class KernelDiscriminant(
    ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator
):
    """Kernel discriminant analysis by optimal scoring, calibrated on leave-one-out values.

    Parameters
    ----------
    kernel : str or callable, default="rbf"
        "precomputed", a name from `sklearn.metrics.pairwise.kernel_metrics`, or a callable that
        takes two matrices and returns their kernel, as for `sklearn.svm.SVC`. "linear" scales to
        any number of samples; the others take up to 20,000.
    alpha : float or "auto", default="auto"
        The ridge penalty. "auto" minimises the leave-one-out log-loss, in closed form.
    gamma : float or "scale", default="scale"
        The kernel's coefficient. "scale" is ``1 / (n_features * X.var())``.
    degree : int, default=3
        The degree of the polynomial kernel.
    coef0 : float, default=1
        The constant of the polynomial and sigmoid kernels.
    coupling : bool, default=False
        Fit one model for each pair of classes and couple their probabilities.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    alpha_ : float
        The penalty used.
    coef_ : ndarray of shape (n_inputs, n_classes), or (n_inputs, n_pairs) with coupling
        Weights on a kernel row, or on the features for the linear kernel.
    intercept_ : ndarray of shape (n_classes,) or (n_pairs,)
        Their offsets.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sksegrec import KernelDiscriminant
    >>> X, y = load_iris(return_X_y=True)
    >>> model = KernelDiscriminant().fit(X, y)
    >>> model.predict(X[[0, 60, 120]]), model.transform(X).shape
    (array([0, 1, 2]), (150, 2))
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "kernel": [StrOptions({"precomputed", *kernel_metrics()}), callable],
        "alpha": [StrOptions({"auto"}), Interval(Real, 0, None, closed="neither")],
        "gamma": [StrOptions({"scale"}), real_from(0)],
        "degree": [integer_from(1)],
        "coef0": [Real],
        "coupling": ["boolean"],
    }

    def __init__(
        self,
        kernel: Any = "rbf",
        *,
        alpha: float | str = "auto",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 1,
        coupling: bool = False,
    ) -> None:
        self.kernel = kernel
        self.alpha = alpha
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.coupling = coupling

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to samples ``X``, or their square kernel, and their labels ``y``."""
        self._validate_params()
        X = self._check(X, reset=True)
        classes, codes = check_labels(self, y, len(X))
        linear = self.kernel == "linear"
        if self.kernel == "precomputed" and X.shape[0] != X.shape[1]:
            raise ValueError(
                f"A precomputed kernel must be square; got {X.shape}. Nystrom features, as from "
                "AlignmentKernel(n_landmarks=...), need kernel='linear'."
            )
        if not linear and len(X) > MAX_KERNEL_SAMPLES:
            raise ValueError(
                f"{len(X)} samples are past the limit of {MAX_KERNEL_SAMPLES} for a kernel. Use "
                "kernel='linear' on Nystrom features."
            )
        self.X_fit_ = None if self.kernel in ("linear", "precomputed") else X.copy()
        self.gamma_ = 1 / (X.shape[1] * (X.var() or 1)) if self.gamma == "scale" else self.gamma
        inputs = self._inputs(X)
        spectrum_of = feature_spectrum if linear else kernel_spectrum
        alpha = None if self.alpha == "auto" else float(self.alpha)
        model = fit_discriminant(spectrum_of(inputs), codes, alpha)
        self.coef_, self.intercept_ = model.coef, model.intercept
        if self.coupling:
            with single_threaded_libraries():  # Small problems only lose by threads.
                self.coef_, self.intercept_ = _fit_pairs(inputs, codes, model.alpha, linear)
        self.axes_, self.origin_, self.alpha_ = model.axes, model.origin, model.alpha
        self.classes_, self._n_features_out = classes, len(classes) - 1
        return self

    def _check(self, X: Any, *, reset: bool) -> np.ndarray:
        found = record_type_of(X)
        if found or holds_images(X):
            got = f"the output of {found.made_by}" if found else "images"
            raise TypeError(
                f"KernelDiscriminant takes a kernel or features, but got {got}. The steps before "
                "it are SegmentationEnsemble, BoundaryStringExtractor and AlignmentKernel."
            )
        return validate_data(self, X, reset=reset, dtype=np.float64)

    def _inputs(self, X: np.ndarray) -> np.ndarray:
        if self.X_fit_ is None:
            return X
        if callable(self.kernel):
            return np.asarray(self.kernel(X, self.X_fit_), dtype=np.float64)
        settings = {"gamma": self.gamma_, "degree": self.degree, "coef0": self.coef0}
        return pairwise_kernels(X, self.X_fit_, self.kernel, filter_params=True, **settings)

    def _apply(self, X: Any, weights: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        X = self._check(X, reset=False)
        batches = gen_batches(len(X), _BATCH)
        return np.vstack([self._inputs(X[batch]) @ weights for batch in batches]) + offsets

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithms of the (n_samples, n_classes) class probabilities."""
        check_is_fitted(self)
        logits = self._apply(X, self.coef_, self.intercept_)
        if self.coupling:
            return np.log(couple(expit(logits), len(self.classes_)))
        return log_softmax(logits, axis=1)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the (n_samples, n_classes) class probabilities."""
        return np.exp(self.predict_log_proba(X))

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the log-probabilities, or for two classes the log-odds of the second."""
        scores = self.predict_log_proba(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each sample."""
        best = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    def transform(self, X: Any) -> np.ndarray:
        """Return the (n_samples, n_classes - 1) discriminant coordinates, best first."""
        check_is_fitted(self)
        return self._apply(X, self.axes_, self.origin_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags


def _fit_pairs(
    inputs: np.ndarray, codes: np.ndarray, alpha: float, linear: bool
) -> tuple[np.ndarray, np.ndarray]:
    pairs = list(combinations(range(codes.max() + 1), 2))
    coef, intercept = np.zeros((inputs.shape[1], len(pairs))), np.zeros(len(pairs))
    for index, pair in enumerate(pairs):
        rows = np.flatnonzero(np.isin(codes, pair))
        columns = np.arange(inputs.shape[1]) if linear else rows
        spectrum = (feature_spectrum if linear else kernel_spectrum)(inputs[np.ix_(rows, columns)])
        model = fit_discriminant(spectrum, (codes[rows] == pair[1]).astype(int), alpha)
        coef[columns, index], intercept[index] = model.coef @ [1, -1], model.intercept @ [1, -1]
    return coef, intercept
