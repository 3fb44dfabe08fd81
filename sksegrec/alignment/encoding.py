"""Turn descriptors into the point vectors that an alignment score compares."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import eigh

from sksegrec.alignment.panels import Panels, Strings
from sksegrec.alignment.smith_waterman import BINS, EMPTY_BIN
from sksegrec.boundaries.bag import StringBag
from sksegrec.boundaries.descriptors import PAPER_CUES, n_rotations, posed_columns
from sksegrec.core.ragged import offsets_of, run_indices

_POSITION_FREQUENCY = 4.0
_WHITENING = 0.25
_SMALLEST_WEIGHT = 0.002
# A match multiplies two weights and, unlike a pooled cell, is not compressed afterwards.
_ALIGNMENT_FOCUS = 0.25
_MAX_SAMPLE = 24_000


class Pose(NamedTuple):
    """A mirror, then a turn by ``turn`` steps of the polar grids."""

    turn: int = 0
    mirrored: bool = False


UPRIGHT = Pose()


@dataclass(frozen=True, eq=False)
class Encoder:
    """Everything that fixes the score of two strings. ``projection`` is None for the paper's."""

    cues: tuple[str, ...]
    cue_widths: tuple[int, ...]
    rotate: bool
    mirror: bool
    stride: int
    gap: float
    threshold: float
    position_weight: float
    focus: float
    mean: np.ndarray | None = None
    projection: np.ndarray | None = None

    @property
    def paper(self) -> bool:
        """Whether this is the paper's score."""
        return self.projection is None

    @property
    def poses(self) -> list[Pose]:
        """The poses in which a query is tried, upright first."""
        turns = range(n_rotations(self.cues) if self.rotate else 1)
        return [Pose(turn, flip) for flip in (False, True)[: 1 + self.mirror] for turn in turns]

    def fit_projection(self, bags: list[StringBag], n_components: int) -> "Encoder":
        """Return an encoder for the cosine score: PCA, half-way to whitening."""
        step = -(-sum(len(bag.points) for bag in bags) // _MAX_SAMPLE)
        sample = np.concatenate([self._checked(bag).codes[::step] * bag.scales for bag in bags])
        orders = [posed_columns(self.cues, self.cue_widths, *pose) for pose in self.poses]
        # Statistics averaged over the poses make the score of (a, b) that of (b, a).
        mean = np.mean([sample.mean(axis=0)[order] for order in orders], axis=0)
        sample -= mean
        scatter = (sample.T @ sample).astype(np.float64) / len(sample)
        variances, axes = eigh(np.mean([scatter[order][:, order] for order in orders], axis=0))
        variances, axes = variances[::-1], axes[:, ::-1]
        # A turn mixes axes of equal variance, so the cut must not fall between two of them.
        last = variances[min(n_components, len(variances)) - 1]
        kept = max(1, int((variances > max(last * (1 - 1e-9), 1e-9 * variances[0])).sum()))
        projection = axes[:, :kept] * np.maximum(variances[:kept], 1e-20) ** -_WHITENING
        return replace(self, mean=mean, projection=np.ascontiguousarray(projection, np.float32))

    def embed(self, bag: StringBag, pose: Pose = UPRIGHT) -> np.ndarray:
        """Return one vector a point; those of the cosine score have unit length."""
        descriptors = self._checked(bag).descriptors
        if pose != UPRIGHT:
            descriptors = descriptors[:, posed_columns(self.cues, self.cue_widths, *pose)]
        if self.paper:
            return _paper_vectors(descriptors)
        descriptors -= self.mean
        appearance = unit_rows(descriptors @ self.projection)
        angle = 2 * np.pi * pose.turn / n_rotations(self.cues)
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        phases = _POSITION_FREQUENCY * (bag.positions * [-1 if pose.mirrored else 1, 1]) @ turn
        return np.hstack(
            [
                appearance * (1 - self.position_weight) ** 0.5,
                np.hstack([np.cos(phases), np.sin(phases)]) * (self.position_weight / 2) ** 0.5,
            ],
            dtype=np.float32,
        )

    def point_weights(self, bag: StringBag) -> np.ndarray:
        """Return weights up to 1 that favour the points on the object."""
        relative = (bag.objectness + 1e-6) / (bag.objectness.max() + 1e-6)
        return np.maximum(relative**self.focus, _SMALLEST_WEIGHT).astype(np.float32)

    def aligned_rows(self, bag: StringBag, pose: Pose = UPRIGHT) -> tuple[np.ndarray, np.ndarray]:
        """Return the bag's points that take part in alignment, in order, and their counts."""
        counts = -(-bag.lengths // self.stride)
        steps = run_indices(np.zeros_like(counts), counts)
        if pose.mirrored:  # A mirrored boundary runs anticlockwise.
            steps = np.repeat(counts - 1, counts) - steps
        return np.repeat(offsets_of(bag.lengths)[:-1], counts) + self.stride * steps, counts

    def strings(
        self, bag: StringBag, pose: Pose = UPRIGHT, points: np.ndarray | None = None
    ) -> Strings:
        """Return the bag's strings, ready to align; ``points`` spares a second `embed`."""
        rows, counts = self.aligned_rows(bag, pose)
        vectors = (self.embed(bag, pose) if points is None else points)[rows]
        if self.paper:
            return Strings(vectors, counts, 1 + bag.closed.astype(np.int64))
        # Points that repeat within an image, as along a straight edge, share one vote.
        repeats = np.maximum(vectors @ vectors.T - np.float32(self.threshold), 0).sum(axis=1)
        weights = (np.maximum(repeats / (1 - self.threshold), 1) ** -0.5)[:, None]
        weights *= self.point_weights(bag)[rows, None] ** _ALIGNMENT_FOCUS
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

    def _checked(self, bag: StringBag) -> StringBag:
        if layout_of(bag) != (self.cues, self.cue_widths):
            raise ValueError(
                f"The strings have the descriptors {layout_of(bag)}, but those seen in fit had "
                f"{(self.cues, self.cue_widths)}."
            )
        return bag


def layout_of(bag: StringBag) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """Return the names and widths of a bag's cues."""
    return tuple(bag.cues.tolist()), tuple(bag.cue_widths.tolist())


def fit_encoder(bags: list[StringBag], settings: Any) -> Encoder:
    """Fit the string score that an `AlignmentKernel`'s parameters describe."""
    paper = settings.similarity == "paper"
    encoder = Encoder(
        *layout_of(bags[0]),
        rotate=bool(settings.rotate),
        mirror=bool(settings.mirror),
        stride=(1 if paper else 3) if settings.stride is None else settings.stride,
        gap=(0.1 if paper else 0.005) if settings.gap is None else float(settings.gap),
        threshold=float(settings.threshold),
        position_weight=float(settings.position_weight),
        focus=float(settings.focus),
    )
    if not paper:
        return encoder.fit_projection(bags, settings.n_components)
    if encoder.cues != PAPER_CUES:
        raise ValueError(
            "similarity='paper' needs BoundaryStringExtractor(descriptors='paper'); the strings "
            f"have {encoder.cues}."
        )
    return encoder


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Scale each row to unit length; a zero row stays zero."""
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return vectors / np.maximum(norms, np.float32(1e-20))


def _paper_vectors(descriptors: np.ndarray) -> np.ndarray:
    shape, *patches = np.split(descriptors, [BINS, 2 * BINS], axis=1)
    parts = [1 / np.maximum(shape, 1 / EMPTY_BIN)]
    for patch in patches:
        centred = patch - patch.mean(axis=1, keepdims=True)
        is_flat = np.ptp(patch, axis=1, keepdims=True) < 1e-5
        parts.append(np.where(is_flat, 0, unit_rows(centred)))
    return np.hstack([*parts, shape.sum(axis=1, keepdims=True)], dtype=np.float32)
