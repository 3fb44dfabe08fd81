"""Divide a weighted sum of an image's similarities among the cues and the points behind it."""

from typing import NamedTuple

import numpy as np

from sksegrec.alignment.kernel import AlignmentKernel
from sksegrec.alignment.pooling import PooledPoints
from sksegrec.alignment.references import References
from sksegrec.boundaries.bag import StringBag
from sksegrec.core.ragged import offsets_of
from sksegrec.kernel_methods.codebook import point_shares
from sksegrec.kernel_methods.directions import length_of
from sksegrec.kernel_methods.terms import DirectionTerm

_FAMILY_NAMES = {"coarse_gradient": "gradient", "pooled_map": "own map", "point_map": "own map"}


class Shares(NamedTuple):
    """Each cue's amount at each point, and the part of each similarity that alignment gives."""

    points: dict[str, np.ndarray]
    aligned: np.ndarray


def divide_similarities(kernel: AlignmentKernel, bag: StringBag, weights: np.ndarray) -> Shares:
    """Return amounts that sum to ``kernel.similarities([bag])[0] @ weights``."""
    terms, factors = kernel.references_.terms_, kernel.references_.factors_
    points: dict[str, np.ndarray] = {}
    aligned = np.zeros(len(weights))
    if isinstance(pooled := terms.get("pooled"), DirectionTerm):
        direction = pooled.references.combination(factors["pooled"] * weights)
        points |= _pooled_shares(pooled.transformer, bag, direction)
    if "alignment" in factors:
        references: References = terms["alignment"].transformer.references_
        by_string = factors["alignment"] * references.string_similarities(bag)
        # Tracing every pair of strings back would take hundreds of times as long as scoring them.
        emphasis = references.encoder.match_weights(bag).astype(np.float64)
        totals = np.add.reduceat(emphasis, bag.starts)
        points["alignment"] = emphasis * np.repeat(by_string @ weights / totals, bag.lengths)
        aligned = by_string.sum(axis=0)
    return Shares(points, aligned)


def _pooled_shares(
    pooled: PooledPoints, bag: StringBag, direction: np.ndarray
) -> dict[str, np.ndarray]:
    vector = pooled.record_function()(bag)
    products = direction * vector / length_of(vector)
    ends = offsets_of([book.centres.size for book in pooled.codebooks_])
    shares: dict[str, np.ndarray] = {}
    for book, start, stop in zip(pooled.codebooks_, ends, ends[1:], strict=False):
        along = direction[start:stop].astype(np.float32)
        amounts = point_shares(*book.points(pooled.encoder_, bag), book.centres, along)
        amounts = amounts.reshape(-1, len(bag.points)).sum(axis=0, dtype=np.float64)
        amounts /= len(pooled.codebooks_) ** 0.5
        # The kernel sees the vector rounded to bytes. The points share that small difference.
        sizes = np.abs(amounts) + 1e-30
        amounts += (products[start:stop].sum() - amounts.sum()) * sizes / sizes.sum()
        name = _family_name(bag, book.projections[0].columns)
        shares[name] = shares.get(name, 0) + amounts
    return shares


def _family_name(bag: StringBag, columns: slice) -> str:
    starts = offsets_of(bag.cue_widths)[:-1]
    cues = bag.cues[(columns.start <= starts) & (starts < columns.stop)].tolist()
    return " + ".join(dict.fromkeys(_FAMILY_NAMES.get(cue, cue) for cue in cues))
