"""Learned linear maps from descriptors to short unit vectors."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sksegrec.kernel_methods.eigen import positive_spectrum


def half_whitening(
    covariance: np.ndarray, n_components: int | None = None, power: float = 0.25
) -> np.ndarray:
    """Return the leading principal axes as columns, scaled so that variances become their roots.

    Full whitening, a ``power`` of 0.5, would make noise as loud as signal.
    """
    variances, axes = positive_spectrum(covariance, n_components)
    return axes * np.maximum(variances, 1e-20) ** -power


@dataclass(frozen=True, eq=False)
class Projection:
    """PCA, half-way to whitening, of the descriptor columns from ``first`` on."""

    first: int
    matrix: np.ndarray
    offset: np.ndarray

    @classmethod
    def fit(
        cls,
        sample: np.ndarray,
        columns: slice,
        orders: list[np.ndarray],
        n_components: int,
        power: float = 0.25,
    ) -> Self:
        """Learn from a sample of descriptors; ``orders`` are its column orders in each pose."""
        sample, orders = sample[:, columns], [order[columns] - columns.start for order in orders]
        # Statistics averaged over the poses make the score of (a, b) that of (b, a).
        mean = sample.mean(axis=0)[orders].mean(axis=0)
        centred = sample - mean
        scatter = (centred.T @ centred).astype(np.float64) / len(sample)
        scatter = np.mean([scatter[order][:, order] for order in orders], axis=0)
        matrix = half_whitening(scatter, n_components, power)
        return cls(columns.start, np.ascontiguousarray(matrix, np.float32), -mean @ matrix)

    @property
    def columns(self) -> slice:
        """The descriptor columns that it reads."""
        return slice(self.first, self.first + len(self.matrix))

    def after(self, change: np.ndarray) -> Self:
        """Return the projection of ``descriptors @ change``, which must keep the cues apart."""
        return replace(self, matrix=change[self.columns, self.columns] @ self.matrix)

    def apply(self, descriptors: np.ndarray) -> np.ndarray:
        """Return one unit vector a row."""
        return unit_rows(descriptors[:, self.columns] @ self.matrix + np.float32(self.offset))


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Scale each row to unit length; a zero row stays zero."""
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return vectors / np.maximum(norms, np.float32(1e-20))
