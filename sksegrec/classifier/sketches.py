"""Training features in about a bit a value: enough to tell which images are like a new one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sksegrec.core.jit import vectorised
from sksegrec.core.lanes import broadcast8, load8, store8

_RUN = 64
# Errors average out over many features. Fewer features get several rounds of signs.
_FEWEST_BITS = 8192
_MOST_ROUNDS = 4
_SIGNS_OF_BYTE = 2 * np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1) - np.float32(1)


@dataclass(frozen=True, eq=False)
class Sketch:
    """Each run of 64 centred features as its signs and one size, and so again for what is left."""

    mean: np.ndarray
    signs: np.ndarray
    sizes: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, centred: np.ndarray, mean: np.ndarray) -> Self:
        """Sketch the rows of ``centred``, which had this mean."""
        n_rounds = min(max(_FEWEST_BITS // centred.shape[1], 1), _MOST_ROUNDS)
        signs, sizes = _encode(centred, n_rounds)
        lengths = np.sqrt(np.einsum("ij,ij->i", centred, centred))
        return cls(mean, signs, sizes.astype(np.float16), lengths)

    def cosines(self, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Estimate the cosines of an image's features with some rows, both centred."""
        query = np.zeros(self.sizes.shape[2] * _RUN, np.float32)
        query[: len(features)] = features - self.mean
        products = _products(self.signs[rows], self.sizes[rows].astype(np.float32), query)
        return products / (self.lengths[rows] * np.linalg.norm(query) + 1e-30)


@vectorised
def _encode(centred: np.ndarray, n_rounds: int) -> tuple[np.ndarray, np.ndarray]:
    n_rows, width = centred.shape
    n_runs = -(-width // _RUN)
    signs = np.empty((n_rows, n_rounds, n_runs, _RUN // 8), np.uint8)
    sizes, rest = np.empty((n_rows, n_rounds, n_runs), np.float32), np.empty(n_runs * _RUN, "f4")
    for row in range(n_rows):
        rest[width:] = 0
        for k in range(width):
            rest[k] = centred[row, k]
        for turn, run in np.ndindex(n_rounds, n_runs):
            values, size, square, bits = (
                rest[run * _RUN :],
                np.float32(0),
                np.float32(0),
                np.uint64(0),
            )
            for k in range(_RUN):
                size, square = size + abs(values[k]), square + values[k] * values[k]
                bits |= np.uint64(values[k] > 0) << np.uint64(k ^ 7)
            # The last round is scaled up, so that products are right on average, not shrunk.
            size = square / (size + np.float32(1e-30)) if turn == n_rounds - 1 else size / _RUN
            for k in range(_RUN):
                values[k] -= size if values[k] > 0 else -size
            for k in range(_RUN // 8):
                signs[row, turn, run, k] = bits >> np.uint64(8 * k)
            sizes[row, turn, run] = size
    return signs, sizes


@vectorised
def _products(signs: np.ndarray, sizes: np.ndarray, query: np.ndarray) -> np.ndarray:
    lanes = np.empty((len(signs), 8), np.float32)
    for row in range(len(signs)):
        product = broadcast8(0)
        for turn, run in np.ndindex(sizes.shape[1:]):
            part = broadcast8(0)
            for k in range(_RUN // 8):
                byte = np.int64(signs[row, turn, run, k])
                part += load8(_SIGNS_OF_BYTE, 8 * byte) * load8(query, run * _RUN + 8 * k)
            product += part * sizes[row, turn, run]
        store8(lanes, 8 * row, product)
    return lanes.sum(axis=1)
