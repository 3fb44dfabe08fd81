"""Discriminant analysis by optimal scoring: ridge regression on class indicators, rescaled."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import minimize
from scipy.special import log_softmax

_RELATIVE_PENALTIES = np.logspace(-3, 2, 11)
# The prior on the logarithm of the slope, and on the weight of the centroids' norms.
_CALIBRATION_MEAN, _CALIBRATION_SPREAD = np.array([2.0, 0.5]), np.array([0.7, 0.5])


class Spectrum(NamedTuple):
    """Eigenpairs of the centred kernel, and the map from their span to coefficients."""

    values: np.ndarray
    vectors: np.ndarray
    basis: np.ndarray
    mean_row: np.ndarray


@dataclass(frozen=True, eq=False)
class Discriminant:
    """Affine maps from a kernel row, or features, to class logits and discriminant coordinates."""

    coef: np.ndarray
    intercept: np.ndarray
    axes: np.ndarray
    origin: np.ndarray
    alpha: float


def kernel_spectrum(kernel: np.ndarray) -> Spectrum:
    """Decompose a kernel matrix; negative eigenvalues are dropped."""
    mean_row = kernel.mean(axis=0)
    centred = kernel - mean_row - mean_row[:, None] + mean_row.mean()
    values, vectors = _significant(centred, np.abs(kernel).max())
    return Spectrum(values, vectors, vectors, mean_row)


def feature_spectrum(features: np.ndarray) -> Spectrum:
    """Decompose a linear kernel through whichever of its two Gram matrices is smaller."""
    mean_row = features.mean(axis=0)
    centred = features - mean_row
    if len(features) <= features.shape[1]:
        values, vectors = _significant(centred @ centred.T, 0)
        return Spectrum(values, vectors, centred.T @ vectors, mean_row)
    values, axes = _significant(centred.T @ centred, 0)
    return Spectrum(values, centred @ (axes / np.sqrt(values)), axes * np.sqrt(values), mean_row)


def _significant(matrix: np.ndarray, magnitude: float) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = eigh(matrix, driver="evd")
    kept = values > 1e-10 * max(values[-1], magnitude, 1e-290)
    return values[kept], vectors[:, kept]


def fit_discriminant(spectrum: Spectrum, codes: np.ndarray, alpha: float | None) -> Discriminant:
    """Fit classes ``0..k-1``. With ``alpha=None``, leave-one-out log-loss picks the penalty."""
    indicators = np.eye(codes.max() + 1)[codes]
    scale = spectrum.values.sum() / len(codes) or 1.0
    alphas = scale * _RELATIVE_PENALTIES if alpha is None else [alpha]
    fits = [_fit(spectrum, indicators, float(alpha)) for alpha in alphas]
    return min(fits, key=lambda fit: fit[0])[1]


def ridge_values(
    spectrum: Spectrum, targets: np.ndarray, alpha: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the fitted and the leave-one-out values of a ridge regression on centred targets."""
    vectors, shrinkage = spectrum.vectors, spectrum.values / (spectrum.values + alpha)
    fitted = vectors @ (shrinkage[:, None] * (vectors.T @ targets))
    leverage = np.einsum("ij,ij,j->i", vectors, vectors, shrinkage)[:, None] + 1 / len(targets)
    return fitted, (fitted - leverage * targets) / np.maximum(1 - leverage, 1e-12)


def _fit(spectrum: Spectrum, indicators: np.ndarray, alpha: float) -> tuple[float, Discriminant]:
    values, vectors, basis, mean_row = spectrum
    n, priors = len(indicators), indicators.mean(axis=0)
    targets = indicators - priors
    fitted, left_out = ridge_values(spectrum, targets, alpha)
    # Leaving a sample out makes its class rarer. On a few samples that outweighs the signal.
    left_out += targets / (n - 1)

    # The optimal scores are the class codings that the regression reproduces best.
    roots = np.sqrt(priors)
    explained, rotation = eigh(targets.T @ fitted / n / roots / roots[:, None])
    explained = np.clip(explained[:0:-1], 1e-12, 1 - 1e-9)
    scores = rotation[:, :0:-1] / roots[:, None]
    scores *= np.sign(scores[np.abs(scores).argmax(axis=0), np.arange(len(explained))])

    # Nearest centroid in the discriminant space: a linear term less half a squared norm.
    linear = (scores / (1 - explained)) @ scores.T
    norms = scores**2 @ (explained / (1 - explained)) / 2
    loss, slope, offsets = _calibrate(left_out @ linear, norms, indicators)
    regression = basis @ (vectors.T @ targets / (values + alpha)[:, None])
    coef = slope * regression @ linear
    axes = regression @ (scores / np.sqrt(explained * (1 - explained)))
    return loss, Discriminant(coef, offsets - mean_row @ coef, axes, -mean_row @ axes, alpha)


def _calibrate(
    linear: np.ndarray, norms: np.ndarray, indicators: np.ndarray
) -> tuple[float, float, np.ndarray]:
    """Weigh the two terms on left-out values; in-sample ones would give saturated posteriors."""
    counts = indicators.sum(axis=0)
    log_priors = np.log(counts / counts.sum())
    unit = 1 / max(2 * norms.mean(), 1e-12)
    usable = indicators @ counts > 1  # An only example, once left out, cannot be predicted.
    # Smoothed targets and a weak prior keep the slope sensible when the samples are few.
    doubt = 1 / (usable.sum() + 2)
    targets = (1 - doubt) * indicators[usable] + doubt / len(counts)
    linear, offsets = unit * linear[usable], unit * (norms.mean() - norms)

    def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        slope, logits = np.exp(parameters[0]), linear + parameters[1] * offsets
        log_posterior = log_softmax(slope * logits + log_priors, axis=1)
        errors = slope * (np.exp(log_posterior) - targets)
        surprise = (parameters - _CALIBRATION_MEAN) / _CALIBRATION_SPREAD
        gradient = [
            np.sum(errors * logits),
            np.sum(errors @ offsets),
        ] + surprise / _CALIBRATION_SPREAD
        return surprise @ surprise / 2 - np.sum(targets * log_posterior), gradient

    bounds = [(-3, 25), (0, 1)]
    best = minimize(objective, _CALIBRATION_MEAN, jac=True, method="L-BFGS-B", bounds=bounds)
    slope = np.exp(best.x[0])
    return best.fun, slope * unit, log_priors + slope * best.x[1] * offsets
