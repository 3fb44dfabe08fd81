"""Exact inner products of vectors that are stored in a byte a value."""

from functools import reduce

import numpy as np

from sksegrec.core.jit import compiled, vectorised
from sksegrec.core.parallel import count_workers, map_items

_MAX_PRODUCT_PARTS = 4  # Each holds a whole matrix.


def to_bytes(vector: np.ndarray) -> np.ndarray:
    """Return a vector's direction as int8."""
    return scaled_bytes(np.ascontiguousarray(vector, np.float32)[None])[0][0]


@vectorised
def scaled_bytes(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return float32 rows as int8, and the value of each row's step."""
    codes, steps = np.empty(rows.shape, np.int8), np.empty(len(rows))
    for i in range(len(rows)):
        bits, peak = rows[i].view(np.int32), np.int32(0)
        for k in range(len(bits)):  # Magnitudes sort as their bits do, and integers vectorise.
            peak = max(peak, np.int32(bits[k] & 0x7FFFFFFF))
        steps[i] = np.maximum(np.int32(peak).view(np.float32), 1e-20) / 127
        factor = np.float32(1 / steps[i])
        for k in range(len(bits)):
            codes[i, k] = np.int32(np.rint(rows[i, k] * factor))
    return codes, steps


def all_inner_products(first: np.ndarray, second: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Return ``first @ second.T`` for int8 vectors, exactly, at the speed of float32."""
    n_parts = min(count_workers(n_jobs), _MAX_PRODUCT_PARTS)
    sides = (first,) if second is first else (first, second)
    parts = zip(*(np.array_split(side, n_parts, axis=1) for side in sides), strict=True)
    return reduce(np.add, map_items(_product_in_chunks, list(parts), n_jobs=n_jobs))


def _product_in_chunks(sides: tuple[np.ndarray, ...]) -> np.ndarray:
    chunk = 1024  # 127 * 127 * chunk is still a whole number in float32.
    out = np.zeros((len(sides[0]), len(sides[-1])))
    for start in range(0, sides[0].shape[1], chunk):
        blocks = [side[:, start : start + chunk].astype(np.float32) for side in sides]
        out += blocks[0] @ blocks[-1].T  # BLAS halves the work if they are one array.
    return out


@compiled
def inner_products(references: np.ndarray, query: np.ndarray) -> np.ndarray:
    """Return ``references @ query`` for int8 vectors, exactly."""
    chunk = 1 << 16  # 127 * 127 * chunk fits in int32, which vectorises far better than int64.
    out = np.zeros(len(references))
    for row in range(len(references)):
        for start in range(0, len(query), chunk):
            left, right = references[row, start : start + chunk], query[start : start + chunk]
            total = np.int32(0)
            for k in range(len(right)):
                total = np.int32(total + np.int32(left[k]) * np.int32(right[k]))
            out[row] += total
    return out
