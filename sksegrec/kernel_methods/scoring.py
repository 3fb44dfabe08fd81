"""Discriminant analysis by optimal scoring: ridge regression on class indicators, rescaled."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import minimize
from scipy.special import log_softmax

from sksegrec.kernel_methods.ridge import Ridge, Spectrum

_RELATIVE_PENALTIES = np.logspace(-3, 2, 11)
# The prior on the logarithm of the slope, and on the weight of the centroids' norms. It is a Cauchy
# distribution, so that it gives way when the labels turn out to mean nothing.
_CALIBRATION_MEAN, _CALIBRATION_SPREAD = np.array([2.3, 0.5]), np.array([1.0, 0.5])


@dataclass(frozen=True, eq=False)
class Discriminant:
    """Affine maps from a kernel row, or features, to class logits and discriminant coordinates."""

    coef: np.ndarray
    intercept: np.ndarray
    axes: np.ndarray
    origin: np.ndarray
    alpha: float
    left_out_logits: np.ndarray


class _Trial(NamedTuple):
    """One penalty's left-out loss, and its maps from regressed class indicators."""

    loss: float
    alpha: float
    calibration: np.ndarray
    to_logits: np.ndarray
    offsets: np.ndarray
    to_axes: np.ndarray
    left_out_logits: np.ndarray


def fit_discriminant(
    spectrum: Spectrum,
    codes: np.ndarray,
    groups: np.ndarray,
    class_totals: np.ndarray,
    alpha: float | None,
) -> Discriminant:
    """Fit classes ``0..k-1``. With ``alpha=None``, the log-loss on left-out groups picks it.

    The spectrum's weights count distinct samples, and ``groups`` numbers the samples from 0. The
    prior probabilities are in proportion to ``class_totals``.
    """
    problem = _Problem(spectrum, codes, groups)
    scale = spectrum.values.sum() / problem.total or 1.0
    first, *others = scale * _RELATIVE_PENALTIES if alpha is None else [alpha]
    best = trial = problem.attempt(first, _CALIBRATION_MEAN)
    for other in others:
        trial = problem.attempt(other, trial.calibration)
        best = trial if trial.loss < best.loss - 1e-6 else best
    regression = problem.ridge.coefficients(best.alpha)
    coef, axes = regression @ best.to_logits, regression @ best.to_axes
    to_priors = np.log(class_totals / class_totals.sum() / problem.priors)
    intercept = best.offsets + to_priors - spectrum.mean_row @ coef
    origin = -spectrum.mean_row @ axes
    left_out = best.left_out_logits + to_priors
    return Discriminant(coef, intercept, axes, origin, float(best.alpha), left_out)


class _Problem:
    """What the attempts with every penalty share."""

    def __init__(self, spectrum: Spectrum, codes: np.ndarray, groups: np.ndarray) -> None:
        self.total = spectrum.weights.sum()
        shares, indicators = spectrum.weights / self.total, np.eye(codes.max() + 1)[codes]
        self.priors = shares @ indicators
        self.ridge = Ridge(spectrum, indicators - self.priors, groups)

        in_group = np.zeros((groups.max() + 1, len(self.priors)))
        np.add.at(in_group, (groups, codes), shares)
        outside = (self.priors - in_group)[groups]
        remaining = outside.sum(axis=1, keepdims=True)
        self.has_others = remaining > 1e-9
        # Leaving a sample out makes its class rarer. On a few samples that outweighs the signal.
        self.rarity = self.priors - outside / np.maximum(remaining, 1e-9)

        # A class's only example, once left out, cannot be predicted.
        self.usable = outside[np.arange(len(codes)), codes] > 1e-9 * self.priors[codes]
        # Smoothed targets keep the slope sensible when there is little.
        self.evidence = spectrum.weights[self.usable]
        doubt = 0.5 / (self.evidence.sum() + 2)
        self.truth = (1 - doubt) * indicators[self.usable] + doubt / len(self.priors)
        self.truth *= self.evidence[:, None]

    def attempt(self, alpha: float, start: np.ndarray) -> _Trial:
        # The optimal scores are the class codings that the regression reproduces best.
        loadings = self.ridge.loadings / np.sqrt(self.priors * self.total)
        constant = np.sqrt(np.outer(self.priors, self.priors))  # This coding is ranked last.
        explained, rotation = eigh(loadings.T * self.ridge.shrinkage(alpha) @ loadings - constant)
        explained = np.clip(explained[:0:-1], 0, 1 - 1e-9)
        scores = rotation[:, :0:-1] / np.sqrt(self.priors)[:, None]
        scores *= np.sign(scores[np.abs(scores).argmax(axis=0), np.arange(len(explained))])
        to_axes = scores / np.sqrt(np.maximum(explained, 1e-12) * (1 - explained))

        # Nearest centroid in the discriminant space: a linear term less half a squared norm.
        norms = scores**2 @ (explained / (1 - explained)) / 2
        unit = 1 / max(2 * norms.mean(), 1e-10)
        linear = unit * (scores / (1 - explained)) @ scores.T
        offsets = unit * (norms.mean() - norms)
        left_out = (self.ridge.left_out(alpha) + self.rarity) * self.has_others @ linear
        loss, calibration = self._calibrate(left_out[self.usable], offsets, start)
        slope = np.exp(calibration[0])
        offsets = np.log(self.priors) + slope * calibration[1] * offsets
        logits = slope * left_out + offsets
        return _Trial(loss, alpha, calibration, slope * linear, offsets, to_axes, logits)

    def _calibrate(
        self, linear: np.ndarray, offsets: np.ndarray, start: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Weigh the two terms on left-out values; in-sample ones would saturate the posteriors."""

        def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            slope, logits = np.exp(parameters[0]), linear + parameters[1] * offsets
            log_posterior = log_softmax(slope * logits + np.log(self.priors), axis=1)
            errors = np.exp(log_posterior) * self.evidence[:, None] - self.truth
            surprise = (parameters - _CALIBRATION_MEAN) / _CALIBRATION_SPREAD
            gradient = slope * np.array([np.sum(errors * logits), errors.sum(axis=0) @ offsets])
            loss = np.log1p(surprise**2).sum() - np.sum(self.truth * log_posterior)
            return loss, gradient + 2 * surprise / (1 + surprise**2) / _CALIBRATION_SPREAD

        best = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=[(-3, 25), (0, 1)])
        return best.fun, best.x
