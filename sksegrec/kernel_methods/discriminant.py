"""Multi-class kernel discriminant analysis."""

from collections.abc import Callable
from contextlib import nullcontext
from itertools import combinations
from numbers import Real
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_softmax
from sklearn.base import ClassifierMixin, ClassNamePrefixFeaturesOutMixin
from sklearn.metrics.pairwise import kernel_metrics, pairwise_kernels
from sklearn.utils import Tags, gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from sksegrec.core.base import (
    Constraints,
    Interval,
    StrOptions,
    Transformer,
    all_or_nothing,
    integer_from,
    real_from,
)
from sksegrec.core.inputs import holds_images, record_type_of
from sksegrec.core.labels import (
    ClassWeight,
    check_groups,
    check_labels,
    check_weights,
    join_groups,
    weigh_classes,
)
from sksegrec.core.parallel import single_threaded_libraries
from sksegrec.kernel_methods.copies import evidence_weights, find_copies
from sksegrec.kernel_methods.coupling import couple
from sksegrec.kernel_methods.ridge import Spectrum, feature_spectrum, kernel_spectrum
from sksegrec.kernel_methods.scoring import fit_discriminant

MAX_KERNEL_SAMPLES = 20_000
_BATCH = 1024
# On fewer inputs BLAS threads mostly wait for each other, and on a busy machine for very long.
_WORTH_THREADS = 500_000


class KernelDiscriminant(ClassNamePrefixFeaturesOutMixin, ClassifierMixin, Transformer):
    """Kernel discriminant analysis by optimal scoring [1]_, calibrated on left-out samples.

    It does ridge regression on class indicators in the kernel's space, then finds the discriminant
    coordinates. Closed-form leave-one-out values choose the penalty and calibrate the
    probabilities, so no folds are held out.

    Whenever a sample is left out, so are its copies, which are found from the kernel, and the rest
    of its group. Repeating a sample is the same as raising its weight. A class's total weight sets
    its prior probability and nothing else, so raising it never lowers the class's recall.

    Parameters
    ----------
    kernel : str or callable, default="rbf"
        "precomputed", a name from `sklearn.metrics.pairwise.kernel_metrics`, or a callable that
        takes two matrices and returns their kernel, as for `sklearn.svm.SVC`. "linear" scales to
        any number of samples; the others take up to 20,000.
    alpha : float or "auto", default="auto"
        The ridge penalty. "auto" minimises the left-out log-loss, in closed form.
    gamma : float or "scale", default="scale"
        The kernel's coefficient. "scale" is ``1 / (n_features * X.var())``.
    degree : int, default=3
        The degree of the polynomial kernel.
    coef0 : float, default=1
        The constant of the polynomial and sigmoid kernels.
    coupling : bool, default=False
        Fit one model for each pair of classes and couple their probabilities [2]_ [3]_.
    class_weight : dict or "balanced", default=None
        Multiplies the sample weights. "balanced" gives every class the same total, and so the same
        prior probability.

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
    left_out_proba_ : ndarray of shape (n_samples, n_classes)
        Each training sample's probabilities from a fit without its group in `groups_`.
    groups_ : ndarray of shape (n_samples,)
        Samples that share a number were left out together: copies, and the given groups.

    See Also
    --------
    AlignmentKernel : A kernel between images.
    sklearn.discriminant_analysis.LinearDiscriminantAnalysis : The linear case, without a penalty.

    References
    ----------
    .. [1] V. Roth and V. Steinhage, "Nonlinear Discriminant Analysis Using Kernel Functions",
       NIPS 12, 1999.
    .. [2] V. Roth and K. Tsuda, "Pairwise Coupling for Machine Recognition of Hand-printed
       Japanese Characters", CVPR, 2001.
    .. [3] T. Hastie and R. Tibshirani, "Classification by Pairwise Coupling", Annals of
       Statistics 26(2), 1998.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sksegrec import KernelDiscriminant
    >>> X, y = load_iris(return_X_y=True)
    >>> model = KernelDiscriminant().fit(X, y)
    >>> model.predict(X[[0, 60, 120]]), model.transform(X).shape
    (array([0, 1, 2]), (150, 2))
    """

    _parameter_constraints: ClassVar[Constraints] = {
        "kernel": [StrOptions({"precomputed", *kernel_metrics()}), callable],
        "alpha": [StrOptions({"auto"}), Interval(Real, 0, None, closed="neither")],
        "gamma": [StrOptions({"scale"}), real_from(0)],
        "degree": [integer_from(1)],
        "coef0": [Real],
        "coupling": ["boolean"],
        "class_weight": [dict, StrOptions({"balanced"}), None],
    }
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self,
        kernel: str | Callable[[np.ndarray, np.ndarray], ArrayLike] = "rbf",
        *,
        alpha: float | str = "auto",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 1,
        coupling: bool = False,
        class_weight: ClassWeight = None,
    ) -> None:
        self.kernel = kernel
        self.alpha = alpha
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.coupling = coupling
        self.class_weight = class_weight

    @all_or_nothing
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the discriminant, and calibrate it.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features) or (n_samples, n_samples)
            The samples, or their precomputed kernel.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each sample counts.
        groups : array-like of shape (n_samples,), default=None
            Equal values mark samples that are not independent, such as one patient's images.
        """
        self._validate_params()
        X = self._check(X, reset=True)
        classes, codes = check_labels(self, y, len(X))
        sample_weights, given = check_weights(sample_weight, len(X)), check_groups(groups, len(X))
        weights = weigh_classes(sample_weights, classes, codes, self.class_weight)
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
        self.kernel_, self.coupling_ = self.kernel, bool(self.coupling)
        self.degree_, self.coef0_ = self.degree, self.coef0
        scaled = self.gamma == "scale" and self.X_fit_ is not None
        self.gamma_ = _scale_gamma(X, sample_weights) if scaled else self.gamma
        inputs = self._inputs(X)
        totals = np.bincount(codes, weights)
        alpha = None if self.alpha == "auto" else float(self.alpha)
        with single_threaded_libraries() if inputs.size < _WORTH_THREADS else nullcontext():
            copies = find_copies(inputs, codes, linear=linear, weights=weights)
            self.groups_ = join_groups(copies, given)
            weights = evidence_weights(weights, codes, copies)
            spectrum = self._spectrum(inputs, weights)
            model = fit_discriminant(spectrum, codes, self.groups_, totals, alpha)
        self.coef_, self.intercept_, left_out = model.coef, model.intercept, model.left_out_logits
        if self.coupling_:
            with single_threaded_libraries():  # Small problems only lose by threads.
                left_out = self._fit_pairs(inputs, codes, weights, totals, model.alpha)
        self.axes_, self.origin_, self.alpha_ = model.axes, model.origin, model.alpha
        self.classes_, self._n_features_out = classes, len(classes) - 1
        self.left_out_proba_ = np.exp(self._log_proba(left_out))
        return self

    def _spectrum(self, inputs: np.ndarray, weights: np.ndarray) -> Spectrum:
        decompose = feature_spectrum if self.kernel_ == "linear" else kernel_spectrum
        return decompose(inputs, weights)

    def _fit_pairs(
        self,
        inputs: np.ndarray,
        codes: np.ndarray,
        weights: np.ndarray,
        totals: np.ndarray,
        alpha: float,
    ) -> np.ndarray:
        """Fit a model to each pair of classes, and return the samples' left-out log-odds."""
        pairs, linear = list(combinations(range(codes.max() + 1), 2)), self.kernel_ == "linear"
        coef, intercept = np.zeros((inputs.shape[1], len(pairs))), np.zeros(len(pairs))
        left_out = np.full((len(inputs), len(pairs)), np.nan)
        for index, pair in enumerate(pairs):
            in_pair = np.isin(codes, pair)
            # Samples of other classes come along, weightless, if they share a group with the pair.
            rows = np.flatnonzero(np.isin(self.groups_, self.groups_[in_pair]))
            columns = np.arange(inputs.shape[1]) if linear else rows
            spectrum = self._spectrum(inputs[np.ix_(rows, columns)], (weights * in_pair)[rows])
            is_first = (codes[rows] == pair[0]).astype(int)
            model = fit_discriminant(
                spectrum, is_first, self.groups_[rows], totals[[pair[1], pair[0]]], alpha
            )
            coef[columns, index], intercept[index] = model.coef @ [-1, 1], model.intercept @ [-1, 1]
            left_out[rows, index] = model.left_out_logits @ [-1, 1]
        self.coef_, self.intercept_ = coef, intercept
        return np.where(np.isnan(left_out), inputs @ coef + intercept, left_out)

    def _check(self, X: ArrayLike, *, reset: bool) -> np.ndarray:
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
        if callable(self.kernel_):
            return np.asarray(self.kernel_(X, self.X_fit_), dtype=np.float64)
        settings = {"gamma": self.gamma_, "degree": self.degree_, "coef0": self.coef0_}
        return pairwise_kernels(X, self.X_fit_, self.kernel_, filter_params=True, **settings)

    def _apply(self, X: ArrayLike, weights: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        X = self._check(X, reset=False)
        batches = gen_batches(len(X), _BATCH)
        return np.vstack([self._inputs(X[batch]) @ weights for batch in batches]) + offsets

    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the logarithms of the (n_samples, n_classes) class probabilities."""
        check_is_fitted(self)
        return self._log_proba(self._apply(X, self.coef_, self.intercept_))

    def _log_proba(self, logits: np.ndarray) -> np.ndarray:
        if self.coupling_:
            return np.log(couple(expit(logits), len(self.classes_)))
        return log_softmax(logits, axis=1)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the (n_samples, n_classes) class probabilities."""
        return np.exp(self.predict_log_proba(X))

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return the log-probabilities, or for two classes the log-odds of the second."""
        scores = self.predict_log_proba(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the most probable class of each sample."""
        best = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the (n_samples, n_classes - 1) discriminant coordinates, best first."""
        check_is_fitted(self)
        return self._apply(X, self.axes_, self.origin_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags


def _scale_gamma(X: np.ndarray, weights: np.ndarray) -> float:
    mean = np.average(X.mean(axis=1), weights=weights)
    variance = np.average(X.var(axis=1) + (X.mean(axis=1) - mean) ** 2, weights=weights)
    return 1 / (X.shape[1] * (variance or 1))
