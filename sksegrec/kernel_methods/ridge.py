"""Weighted ridge regression in a kernel's space, and its values with whole groups left out."""

from typing import NamedTuple

import numpy as np

from sksegrec.kernel_methods.eigen import positive_spectrum

_ROUNDING = 1e-10
_NEGLIGIBLE_WEIGHT = 1e-12


class Spectrum(NamedTuple):
    """Eigenpairs of the centred, weighted kernel; one decomposition serves every penalty.

    ``vectors`` has a row for each sample, and its columns are orthonormal under ``weights``.
    ``basis`` takes their span to coefficients on a kernel row, or on features, less ``mean_row``.
    """

    values: np.ndarray
    vectors: np.ndarray
    basis: np.ndarray
    mean_row: np.ndarray
    weights: np.ndarray


def kernel_spectrum(kernel: np.ndarray, weights: np.ndarray) -> Spectrum:
    """Decompose a kernel matrix; negative eigenvalues are dropped."""
    used = weights > _NEGLIGIBLE_WEIGHT * weights.max()
    roots, mean_row = np.sqrt(weights[used]), weights @ kernel / weights.sum()
    centred = kernel[:, used] - mean_row[used]
    centred -= (centred @ (weights[used] / weights.sum()))[:, None]
    centred *= roots
    unused, centred = centred[~used], centred[used] * roots[:, None]
    values, axes = _significant(centred, _ROUNDING * np.abs(kernel).max() * weights.mean())
    vectors = np.empty((len(kernel), len(values)))
    vectors[used], vectors[~used] = axes / roots[:, None], unused @ axes / values
    return Spectrum(values, vectors, vectors * weights[:, None], mean_row, weights)


def feature_spectrum(features: np.ndarray, weights: np.ndarray) -> Spectrum:
    """Decompose a linear kernel through whichever of its two Gram matrices is smaller."""
    mean_row = weights @ features / weights.sum()
    centred, floor = features - mean_row, _ROUNDING**2 * weights.sum() * (mean_row @ mean_row)
    if len(features) <= features.shape[1]:
        dual = kernel_spectrum(centred @ centred.T, weights)
        kept = dual.values > floor
        basis = centred.T @ dual.basis[:, kept]
        return Spectrum(dual.values[kept], dual.vectors[:, kept], basis, mean_row, weights)
    values, axes = _significant(_scatter(centred, weights), floor)
    roots = np.sqrt(values)
    return Spectrum(values, centred @ (axes / roots), axes * roots, mean_row, weights)


def _scatter(centred: np.ndarray, weights: np.ndarray) -> np.ndarray:
    scaled = centred * np.sqrt(weights)[:, None]
    return scaled.T @ scaled


def _significant(matrix: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = positive_spectrum(matrix)
    kept = int((values > max(floor, 1e-30)).sum())
    return values[:kept], vectors[:, :kept]


class Ridge:
    """Regresses fixed ``targets``, whose weighted mean is zero, with any penalty.

    ``groups`` numbers the samples from 0.
    """

    def __init__(self, spectrum: Spectrum, targets: np.ndarray, groups: np.ndarray) -> None:
        self.spectrum, self.targets = spectrum, targets
        #: The targets' coordinates on the eigenvectors.
        self.loadings = spectrum.vectors.T @ (spectrum.weights[:, None] * targets)
        order = np.argsort(groups, kind="stable")
        sizes = np.bincount(groups)[groups[order]]
        self._stacks = [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]

    def shrinkage(self, alpha: float) -> np.ndarray:
        """Return the share of each loading that the fit reproduces."""
        return self.spectrum.values / (self.spectrum.values + alpha)

    def coefficients(self, alpha: float) -> np.ndarray:
        """Return the map from a centred kernel row, or centred features, to the targets."""
        return self.spectrum.basis @ (self.loadings / (self.spectrum.values + alpha)[:, None])

    def left_out(self, alpha: float) -> np.ndarray:
        """Return what a fit without its group would predict for each sample.

        With the hat matrix H, a group's residuals grow by the inverse of its block of I - H.
        """
        vectors, weights = self.spectrum.vectors, self.spectrum.weights
        shrinkage = self.shrinkage(alpha)
        residuals = self.targets - vectors @ (shrinkage[:, None] * self.loadings)
        for rows in self._stacks:  # All groups of one size at once.
            factors = np.empty((*rows.shape, len(shrinkage) + 1))
            np.multiply(vectors[rows], np.sqrt(shrinkage), out=factors[..., 1:])
            factors[..., 0] = weights.sum() ** -0.5  # The intercept.
            residuals[rows] = _grown(residuals[rows], factors, weights[rows])
        return self.targets - residuals


def _grown(residuals: np.ndarray, factors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Solve (I - F F' W) x = residuals for a stack of groups, in the smaller of F's dimensions."""
    size, rank = factors.shape[1:]
    turned = factors.swapaxes(1, 2)
    identity = (1 + 1e-12) * np.eye(min(size, rank))
    if size <= rank:
        return np.linalg.solve(identity - factors @ turned * weights[:, None], residuals)
    turned = turned * weights[:, None]
    return residuals + factors @ np.linalg.solve(identity - turned @ factors, turned @ residuals)
