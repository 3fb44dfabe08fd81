"""Turn bags into the strings of point vectors that an alignment score compares."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from sksegrec.alignment.panels import Panels, Strings
from sksegrec.alignment.points import UPRIGHT, USUAL_STRIDE, PointEncoder, Pose, Rows, layout_of
from sksegrec.alignment.smith_waterman import BINS, EMPTY_BIN
from sksegrec.boundaries.bag import StringBag
from sksegrec.boundaries.descriptors import PAPER_CUES
from sksegrec.core.ragged import offsets_of, run_indices
from sksegrec.kernel_methods.whitening import Projection, unit_rows

# A match multiplies two weights and, unlike a pooled cell, is not compressed afterwards.
_ALIGNMENT_FOCUS = 0.25


class ScoreSettings(Protocol):
    """The parameters of `StringAlignment` and `AlignmentKernel` that fix the string score."""

    similarity: str
    n_components: int
    threshold: float
    position_weight: float
    focus: float
    gap: float | None
    stride: int | None
    rotate: bool
    mirror: bool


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
        counts = -(-bag.lengths // self.stride)
        steps = run_indices(np.zeros_like(counts), counts)
        if pose.mirrored:  # A mirrored boundary runs anticlockwise.
            steps = np.repeat(counts - 1, counts) - steps
        return np.repeat(offsets_of(bag.lengths)[:-1], counts) + self.stride * steps, counts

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


def fit_encoder(bags: list[StringBag], settings: ScoreSettings) -> Encoder:
    """Fit the string score that an estimator's parameters describe."""
    paper = settings.similarity == "paper"
    encoder = Encoder(
        *layout_of(bags[0]),
        rotate=bool(settings.rotate),
        mirror=bool(settings.mirror),
        stride=(1 if paper else USUAL_STRIDE) if settings.stride is None else settings.stride,
        gap=(0.1 if paper else 0.005) if settings.gap is None else float(settings.gap),
        threshold=float(settings.threshold),
        position_weight=float(settings.position_weight),
        focus=float(settings.focus),
    )
    if not paper:
        sample = encoder.sample(bags)
        every_column = slice(0, sample.shape[1])
        projection = encoder.fit_projection(sample, every_column, settings.n_components)
        return replace(encoder, projection=projection)
    if encoder.cues != PAPER_CUES:
        raise ValueError(
            "similarity='paper' needs BoundaryStringExtractor(descriptors='paper'); the strings "
            f"have {encoder.cues}."
        )
    return encoder


def _paper_vectors(descriptors: np.ndarray) -> np.ndarray:
    shape, *patches = np.split(descriptors, [BINS, 2 * BINS], axis=1)
    parts = [1 / np.maximum(shape, 1 / EMPTY_BIN)]
    for patch in patches:
        centred = patch - patch.mean(axis=1, keepdims=True)
        is_flat = np.ptp(patch, axis=1, keepdims=True) < 1e-5
        parts.append(np.where(is_flat, 0, unit_rows(centred)))
    return np.hstack([*parts, shape.sum(axis=1, keepdims=True)], dtype=np.float32)
