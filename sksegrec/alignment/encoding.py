"""Turn bags into the strings of point vectors that an alignment score compares."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sksegrec.alignment.panels import Panels, Strings
from sksegrec.alignment.points import UPRIGHT, PointEncoder, Pose, Rows
from sksegrec.alignment.smith_waterman import BINS, EMPTY_BIN
from sksegrec.boundaries.bag import StringBag
from sksegrec.kernel_methods.whitening import Projection, unit_rows

# A match multiplies two weights and, unlike a pooled cell, is not compressed afterwards.
_ALIGNMENT_FOCUS = 0.25


@dataclass(frozen=True, eq=False)
class Encoder(PointEncoder):
    """Everything that fixes the score of two strings. ``projection`` is None for the paper's."""

    stride: int
    gap: float
    threshold: float
    projection: Projection | None = None

    @property
    def paper(self) -> bool:
        """Whether this is the paper's score."""
        return self.projection is None

    def embed(self, bag: StringBag, pose: Pose = UPRIGHT, rows: Rows = slice(None)) -> np.ndarray:
        """Return one vector for each point in ``rows``; the cosine score's have unit length."""
        if self.projection is None:
            return _paper_vectors(self._descriptors(bag, pose, rows))
        return self.project([self.projection], bag, pose, rows)

    def aligned_rows(self, bag: StringBag, pose: Pose = UPRIGHT) -> tuple[np.ndarray, np.ndarray]:
        """Return the bag's points that take part in alignment, in order, and their counts."""
        # A mirrored boundary runs anticlockwise.
        return bag.strided_rows(self.stride, backwards=pose.mirrored)

    def match_weights(self, bag: StringBag) -> np.ndarray:
        """Return how much each point's place on the object lets it count in a match."""
        return self.point_weights(bag) ** (0 if self.paper else _ALIGNMENT_FOCUS)

    def strings(self, bag: StringBag, pose: Pose = UPRIGHT) -> Strings:
        """Return the bag's strings, ready to align."""
        rows, counts = self.aligned_rows(bag, pose)
        vectors = self.embed(bag, pose, rows)
        if self.paper:
            return Strings(vectors, counts, 1 + bag.closed.astype(np.int64))
        # Points that repeat within an image, as along a straight edge, share one vote.
        repeats = np.maximum(vectors @ vectors.T - np.float32(self.threshold), 0).sum(axis=1)
        weights = (np.maximum(repeats / (1 - self.threshold), 1) ** -0.5)[:, None]
        weights *= self.match_weights(bag)[rows, None]
        bias = np.full_like(weights, self.threshold**0.5)
        return Strings(np.hstack([vectors, bias]) * weights, counts, np.ones_like(counts))

    def pack(self, strings: Strings) -> Panels:
        """Lay strings out as references."""
        return Panels.pack(strings, paper=self.paper, gap=self.gap)

    def pack_bags(self, bags: Iterable[StringBag]) -> Panels:
        """Lay all the strings of these bags out as references."""
        return self.pack(Strings.concatenate([self.strings(bag) for bag in bags]))

    def align(self, bag: StringBag, references: Panels) -> np.ndarray:
        """Return the (bag string, reference) scores, each in the pose that suits the pair best."""
        return np.max([references.align(self.strings(bag, pose)) for pose in self.poses], axis=0)

    def _stride(self) -> int:
        return self.stride


def _paper_vectors(descriptors: np.ndarray) -> np.ndarray:
    shape, *patches = np.split(descriptors, [BINS, 2 * BINS], axis=1)
    parts = [1 / np.maximum(shape, 1 / EMPTY_BIN)]
    for patch in patches:
        centred = patch - patch.mean(axis=1, keepdims=True)
        is_flat = np.ptp(patch, axis=1, keepdims=True) < 1e-5
        parts.append(np.where(is_flat, 0, unit_rows(centred)))
    return np.hstack([*parts, shape.sum(axis=1, keepdims=True)], dtype=np.float32)
