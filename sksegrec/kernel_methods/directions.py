"""Long vectors of which only the direction counts, held in a byte a value."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from sksegrec.core.jit import vectorised
from sksegrec.kernel_methods.products import all_inner_products, inner_products, to_bytes


@dataclass(frozen=True, eq=False)
class Directions:
    """Rows of int8 ``vectors``, and their ``lengths``; a zero vector's is 1."""

    vectors: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, vectors: Iterable[np.ndarray]) -> Self:
        """Collect int8 vectors."""
        rows = np.array(list(vectors))
        return cls(rows, np.array([length_of(row) for row in rows]))

    def cosines(self, vector: np.ndarray) -> np.ndarray:
        """Return an int8 vector's cosine with each row."""
        return inner_products(self.vectors, vector) / (self.lengths * length_of(vector))

    def all_cosines(self, others: Self, n_jobs: int | None) -> np.ndarray:
        """Return the cosines of each of the others' rows with each of these."""
        products = all_inner_products(others.vectors, self.vectors, n_jobs)
        return products / np.outer(others.lengths, self.lengths)

    def combination(self, weights: np.ndarray) -> np.ndarray:
        """Return the weighted sum of the unit vectors."""
        return _weighted_sum(self.vectors, weights / self.lengths)

    def averaged(
        self, codes: np.ndarray, others: Iterable[np.ndarray], other_codes: np.ndarray
    ) -> Self:
        """Average each other int8 vector into the nearest row that has its class code."""
        lengths = self.lengths.astype(np.float32)
        sums = self.vectors / lengths[:, None]
        rows_of = {code: np.flatnonzero(codes == code) for code in np.unique(codes).tolist()}
        vectors_of = {code: self.vectors[rows] for code, rows in rows_of.items()}
        for vector, code in zip(others, other_codes.tolist(), strict=True):
            if code in rows_of:
                rows = rows_of[code]
                nearest = rows[np.argmax(inner_products(vectors_of[code], vector) / lengths[rows])]
                sums[nearest] += vector / np.float32(length_of(vector))
        return self.of(map(to_bytes, sums))


def length_of(vector: np.ndarray) -> float:
    """Return an int8 vector's length, or 1 if it is zero."""
    return max(inner_products(vector[None], vector)[0] ** 0.5, 1.0)


@vectorised
def _weighted_sum(vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    total = np.zeros(vectors.shape[1])
    for row in range(len(vectors)):
        vector, weight = vectors[row], weights[row]
        for k in range(len(total)):
            total[k] += weight * vector[k]
    return total
