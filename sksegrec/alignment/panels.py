"""Encoded strings, and the layout in which references meet the alignment kernel."""

from dataclasses import dataclass
from typing import Self, TypedDict

import numpy as np

from sksegrec.alignment.smith_waterman import (
    MATCH,
    SKIP_QUERY,
    SKIP_REFERENCE,
    START,
    TILE,
    align_panels,
    aligned_buffer,
)
from sksegrec.core.lanes import LANES
from sksegrec.core.parallel import map_items
from sksegrec.core.ragged import offsets_of, run_indices

_NO_TRAIL = np.empty(0, np.float32)


@dataclass(frozen=True, eq=False)
class Strings:
    """Point vectors of consecutive strings; ``laps`` is 2 for a string to be doubled, else 1."""

    vectors: np.ndarray
    lengths: np.ndarray
    laps: np.ndarray

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        """Join collections of strings, in order."""
        return cls(
            np.concatenate([part.vectors for part in parts]),
            np.concatenate([part.lengths for part in parts]),
            np.concatenate([part.laps for part in parts]),
        )

    def take(self, strings: np.ndarray) -> Strings:
        """Return the strings with these indices."""
        rows = run_indices(offsets_of(self.lengths)[strings], self.lengths[strings])
        return Strings(self.vectors[rows], self.lengths[strings], self.laps[strings])


class _SavedPanels(TypedDict):
    strings: Strings
    paper: bool
    gap: float


@dataclass(frozen=True, eq=False)
class Panels:
    """Reference strings, sorted by length and interleaved sixteen at a time.

    String s lies in panel ``slots[s] // LANES``. For the cosine score the last dimension holds
    the root of the threshold, and queries negate it, so that an inner product is the whole score.
    ``norms`` are the roots of the strings' scores with themselves; the paper's score is already
    normalised, so there they are 1.
    """

    values: np.ndarray
    offsets: np.ndarray
    lengths: np.ndarray
    laps: np.ndarray
    slots: np.ndarray
    norms: np.ndarray
    paper: bool
    gap: float

    @classmethod
    def pack(cls, strings: Strings, *, paper: bool, gap: float) -> Self:
        """Lay strings out as references, to be scored by the paper's equation or by cosine."""
        order = np.lexsort([strings.lengths, strings.laps])
        slots = np.argsort(order)
        lengths, laps = np.zeros((2, -(-len(order) // LANES), LANES), np.int64)
        lengths.flat[slots], laps.flat[slots] = strings.lengths, strings.laps
        offsets = offsets_of(lengths.max(axis=1))
        dimensions = strings.vectors.shape[1]
        values = aligned_buffer(offsets[-1] * dimensions).reshape(-1, dimensions, LANES)
        values[:] = 0
        norms = np.ones(len(slots)) if paper else _cosine_norms(strings)
        panels = cls(
            values, offsets, lengths.astype(np.float32), laps, slots, norms, paper, float(gap)
        )
        values[panels._cells(slots, strings.lengths)] = strings.vectors
        return panels

    def saved_state(self) -> _SavedPanels:
        """Return what a model file holds: the strings, without their layout."""
        strings = self.unpack(np.arange(len(self.slots)))
        return {"strings": strings, "paper": self.paper, "gap": self.gap}

    def load_state(self, state: _SavedPanels) -> None:
        """Lay out the strings of a `saved_state`."""
        vars(self).update(vars(self.pack(**state)))

    def _cells(
        self, slots: np.ndarray, lengths: np.ndarray
    ) -> tuple[np.ndarray, slice, np.ndarray]:
        positions = run_indices(self.offsets[slots // LANES], lengths)
        return positions, slice(None), np.repeat(slots % LANES, lengths)

    def unpack(self, strings: np.ndarray) -> Strings:
        """Return the references with these indices."""
        slots = self.slots[strings]
        lengths = self.lengths.flat[slots].astype(np.int64)
        return Strings(self.values[self._cells(slots, lengths)], lengths, self.laps.flat[slots])

    def align(self, query: Strings) -> np.ndarray:
        """Return the (query string, reference string) scores."""
        return self._align(query, np.zeros(len(query.lengths), np.int64))

    def align_own(self, strings: np.ndarray) -> np.ndarray:
        """Score some of the references against all, skipping half the pairs.

        Of the two entries for a pair, one may be left 0; their maximum is the score.
        """
        order = np.argsort(self.slots[strings])
        scores = self._align(self.unpack(strings[order]), self.slots[strings[order]] // LANES)
        return scores[np.argsort(order)]

    def normalised_scores(self, n_jobs: int | None = 1) -> np.ndarray:
        """Return the square matrix of the references' scores, divided by their norms."""
        blocks = np.array_split(np.arange(len(self.slots)), -(-len(self.slots) // LANES))
        scores = np.vstack(list(map_items(self.align_own, blocks, n_jobs=n_jobs)))
        return np.maximum(scores, scores.T) / np.outer(self.norms, self.norms)

    def _align(
        self, query: Strings, first_panels: np.ndarray, trail: np.ndarray = _NO_TRAIL
    ) -> np.ndarray:
        vectors = np.zeros((len(query.vectors) + TILE, query.vectors.shape[1]), np.float32)
        vectors[:-TILE] = query.vectors
        if not self.paper:
            vectors[:, -1] *= -1
        references = [self.values.ravel(), self.offsets, self.lengths, self.laps]
        scores = align_panels(
            vectors, offsets_of(query.lengths), np.array(query.laps), first_panels,
            *map(_read_only, references), self.paper, self.gap, trail,
        )  # fmt: skip
        return scores.reshape(len(first_panels), -1).take(self.slots, axis=1)

    def trace(self, query: Strings) -> tuple[float, np.ndarray]:
        """Align one string with the only reference; return the score and the matched positions."""
        length, width = int(query.lengths[0]), int(self.lengths[0, 0])
        trail = np.empty((width * self.laps[0, 0], length * query.laps[0], 2, LANES), np.float32)
        score = self._align(query, np.zeros(1, np.int64), trail.ravel()).item()
        values, moves = trail[:, :, 0, 0], trail[:, :, 1, 0]
        j, i = np.unravel_index(values.argmax(), values.shape)
        matches = []
        while values[j, i] > 0:
            move = moves[j, i]
            if move in (START, MATCH):
                matches.append((i % length, j % width))
            if move == START:
                break
            i, j = i - (move != SKIP_REFERENCE), j - (move != SKIP_QUERY)
        return score, np.array(matches[::-1], dtype=np.int64).reshape(-1, 2)


def _cosine_norms(strings: Strings) -> np.ndarray:
    vectors = strings.vectors
    own = np.einsum("ij,ij->i", vectors, vectors) - 2 * vectors[:, -1] ** 2
    return np.sqrt(np.add.reduceat(np.maximum(own, 1e-12), offsets_of(strings.lengths)[:-1]))


def _read_only(array: np.ndarray) -> np.ndarray:
    """Loaded and memory-mapped arrays are read-only; one compiled version then serves all."""
    view = array.view()
    view.flags.writeable = False
    return view
