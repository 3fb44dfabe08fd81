"""The image-level similarity: one image against a set of reference images."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from sksegrec.alignment.encoding import Encoder, fit_encoder
from sksegrec.alignment.panels import Panels, Strings
from sksegrec.alignment.pooling import Codebook, fit_codebooks, pool_bag
from sksegrec.boundaries.bag import StringBag
from sksegrec.core.parallel import map_items
from sksegrec.core.ragged import offsets_of
from sksegrec.kernel_methods.products import all_inner_products, inner_products

_TINY = 1e-12


class _Encoded(NamedTuple):
    strings: Strings
    self_score: float
    pooled: np.ndarray


@dataclass(frozen=True, eq=False)
class References:
    """Encoded reference images.

    Two images' alignment similarity is the sum, over the strings of both, of each string's best
    score in the other image, normalised so that an image has similarity 1 with itself. It is
    mixed with the cosine of the pooled vectors, each of which pools all poses.
    """

    encoder: Encoder
    codebooks: list[Codebook]
    pooling_weight: float
    panels: Panels
    string_offsets: np.ndarray
    self_scores: np.ndarray
    pooled: np.ndarray
    pooled_squares: np.ndarray

    @classmethod
    def build(cls, bags: list[StringBag], settings: Any, seed: int) -> Self:
        """Learn the score that an `AlignmentKernel`'s parameters describe, and encode the bags."""
        encoder = fit_encoder(bags, settings)
        codebooks = fit_codebooks(bags, encoder, settings, seed)
        encode = partial(_encode, encoder, codebooks)
        strings, self_scores, pooled = zip(
            *map_items(encode, bags, n_jobs=settings.n_jobs), strict=True
        )
        return cls(
            encoder=encoder,
            codebooks=codebooks,
            pooling_weight=float(settings.pooling_weight) if codebooks else 0.0,
            panels=encoder.pack(Strings.concatenate(list(strings))),
            string_offsets=offsets_of([len(bag.lengths) for bag in bags]),
            self_scores=np.array(self_scores),
            pooled=np.array(pooled),
            pooled_squares=np.array([_square(vector) for vector in pooled]),
        )

    def with_pooled(self, pooled: np.ndarray) -> Self:
        """Return the same strings with other pooled vectors."""
        return replace(self, pooled=pooled, pooled_squares=np.array([_square(v) for v in pooled]))

    def similarities(self, bag: StringBag) -> np.ndarray:
        """Return one image's similarity to each reference."""
        _, self_score, pooled = _encode(self.encoder, self.codebooks, bag)
        totals = self._totals(bag) if self.pooling_weight < 1 else 0
        return self._mix(totals, self_score, inner_products(self.pooled, pooled), _square(pooled))

    def similarities_of(self, same_strings: Self, totals: Any, n_jobs: int | None) -> np.ndarray:
        """Return the similarities of references that differ at most in their pooled vectors."""
        products = all_inner_products(same_strings.pooled, self.pooled, n_jobs)
        squares = same_strings.pooled_squares[:, None]
        return self._mix(totals, self.self_scores[:, None], products, squares)

    def _totals(self, bag: StringBag) -> np.ndarray:
        scores = self.encoder.align(bag, self.panels)
        starts = self.string_offsets[:-1]
        own = np.maximum.reduceat(scores, starts, axis=1).sum(axis=0, dtype=np.float64)
        return own + np.add.reduceat(scores.max(axis=0), starts, dtype=np.float64)

    def own_totals(self, bags: list[StringBag], **execution: Any) -> np.ndarray:
        """Return the references' sums of best string scores with each other."""
        if self.pooling_weight == 1:
            return np.zeros((len(bags), len(bags)))
        if len(self.encoder.poses) > 1:
            totals = np.array(list(map_items(partial(References._totals, self), bags, **execution)))
            return (totals + totals.T) / 2
        best = np.zeros((len(bags), self.string_offsets[-1]), np.float32)  # [image, string]
        halves = map_items(partial(References._own_half, self), range(len(bags)), **execution)
        for image, (of_own_strings, of_all_strings) in enumerate(halves):
            own = best[:, self.string_offsets[image] : self.string_offsets[image + 1]]
            np.maximum(own, of_own_strings.T, out=own)
            np.maximum(best[image], of_all_strings, out=best[image])
        totals = np.add.reduceat(best, self.string_offsets[:-1], axis=1, dtype=np.float64)
        return totals + totals.T

    def _own_half(self, image: int) -> tuple[np.ndarray, np.ndarray]:
        scores = self.panels.align_own(np.arange(*self.string_offsets[image : image + 2]))
        return np.maximum.reduceat(scores, self.string_offsets[:-1], axis=1), scores.max(axis=0)

    def _mix(self, totals: Any, own: Any, products: np.ndarray, square: Any) -> np.ndarray:
        aligned = totals / np.maximum(2 * np.sqrt(own * self.self_scores), _TINY)
        pooled = products / np.maximum(np.sqrt(square * self.pooled_squares), _TINY)
        return (1 - self.pooling_weight) * aligned + self.pooling_weight * pooled


def _encode(encoder: Encoder, codebooks: list[Codebook], bag: StringBag) -> _Encoded:
    strings = encoder.strings(bag)
    self_score = encoder.pack(strings).align(strings).max(axis=1).sum(dtype=np.float64)
    return _Encoded(strings, self_score, pool_bag(encoder, codebooks, bag))


def _square(pooled: np.ndarray) -> float:
    return inner_products(pooled[None], pooled)[0]
