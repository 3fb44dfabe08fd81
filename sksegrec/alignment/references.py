"""The alignment similarity: one image's strings against those of a set of reference images."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from sksegrec.alignment.encoding import Encoder
from sksegrec.alignment.panels import Panels, Strings
from sksegrec.boundaries.bag import StringBag
from sksegrec.core.parallel import map_items
from sksegrec.core.ragged import offsets_of

_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class References:
    """Encoded reference images.

    Two images' similarity is the sum, over the strings of both, of each string's best score in the
    other image, normalised so that an image has similarity 1 with itself.
    """

    encoder: Encoder
    panels: Panels
    string_offsets: np.ndarray
    self_scores: np.ndarray

    @classmethod
    def build(cls, encoder: Encoder, bags: list[StringBag], n_jobs: int | None) -> Self:
        """Encode the bags."""
        encoded = map_items(partial(_encode, encoder), bags, n_jobs=n_jobs)
        strings, self_scores = zip(*encoded, strict=True)
        return cls(
            encoder=encoder,
            panels=encoder.pack(Strings.concatenate(list(strings))),
            string_offsets=offsets_of([len(bag.lengths) for bag in bags]),
            self_scores=np.array(self_scores),
        )

    def strings_of(self, reference: int) -> Strings:
        """Return a reference's strings."""
        return self.panels.unpack(self._string_numbers(reference))

    def _string_numbers(self, reference: int) -> np.ndarray:
        return np.arange(self.string_offsets[:-1][reference], self.string_offsets[1:][reference])

    def similarities(self, bag: StringBag) -> np.ndarray:
        """Return one image's similarity to each reference."""
        return self.string_similarities(bag).sum(axis=0)

    def string_similarities(self, bag: StringBag) -> np.ndarray:
        """Return the (n_strings, n_references) parts of an image's similarities."""
        return self._string_totals(bag) / self._norms(_encode(self.encoder, bag)[1])

    def own_similarities(
        self, bags: list[StringBag], n_jobs: int | None, verbose: int
    ) -> np.ndarray:
        """Return the similarities among the references, given the bags that they came from."""
        each = partial(map_items, n_jobs=n_jobs, verbose=verbose, label="Aligning")
        if len(self.encoder.poses) > 1:  # Only the query is posed, so both orders are scored.
            totals = np.array(list(each(partial(References._totals, self), bags))) / 2
        else:
            halves = each(partial(References._own_half, self), range(len(bags)))
            totals = self._joined_totals(halves)
        return (totals + totals.T) / self._norms(self.self_scores[:, None])

    def _norms(self, self_score: float | np.ndarray) -> np.ndarray:
        return np.maximum(2 * np.sqrt(self_score * self.self_scores), _TINY)

    def _string_totals(self, bag: StringBag) -> np.ndarray:
        """Give a string its best score in each reference, and the scores that it is best for."""
        scores, starts = self.encoder.align(bag, self.panels), self.string_offsets[:-1]
        totals = np.maximum.reduceat(scores, starts, axis=1).astype(np.float64)
        owners = np.repeat(np.arange(len(starts)), np.diff(self.string_offsets))
        cells = scores.argmax(axis=0) * len(starts) + owners
        return totals + np.bincount(cells, scores.max(axis=0), totals.size).reshape(totals.shape)

    def _totals(self, bag: StringBag) -> np.ndarray:
        return self._string_totals(bag).sum(axis=0)

    def _joined_totals(self, halves: Iterable[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        """Return each reference's sum of best string scores in each other, from `_own_half`."""
        best = np.zeros((len(self.self_scores), self.string_offsets[-1]), np.float32)
        for image, (of_own_strings, of_all_strings) in enumerate(halves):
            own = best[:, self.string_offsets[image] : self.string_offsets[image + 1]]
            np.maximum(own, of_own_strings.T, out=own)
            np.maximum(best[image], of_all_strings, out=best[image])
        return np.add.reduceat(best, self.string_offsets[:-1], axis=1, dtype=np.float64)

    def _own_half(self, image: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the best scores found so far: of its strings in each image, and of all in it."""
        scores = self.panels.align_own(self._string_numbers(image))
        return np.maximum.reduceat(scores, self.string_offsets[:-1], axis=1), scores.max(axis=0)


def _encode(encoder: Encoder, bag: StringBag) -> tuple[Strings, float]:
    """Return a bag's strings, and the sum of their best scores among themselves."""
    strings = encoder.strings(bag)
    return strings, encoder.pack(strings).align(strings).max(axis=1).sum(dtype=np.float64)
