"""Turn descriptors into the point vectors that an alignment score compares."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sksegrec.alignment.panels import Panels, Strings
from sksegrec.alignment.smith_waterman import BINS, EMPTY_BIN
from sksegrec.boundaries.bag import StringBag
from sksegrec.boundaries.descriptors import PAPER_CUES, n_rotations, posed_columns
from sksegrec.core.ragged import offsets_of, run_indices
from sksegrec.kernel_methods.whitening import Projection, unit_rows

MAX_ALIGNED_POINTS = 6144
MAX_POSED_POINTS = 32_000
_USUAL_STRIDE = 4
_POSITION_FREQUENCY = 4.0
_SMALLEST_WEIGHT = 0.002
# A match multiplies two weights and, unlike a pooled cell, is not compressed afterwards.
_ALIGNMENT_FOCUS = 0.25
_MAX_SAMPLE = 16_000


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
    projection: Projection | None = None

    @property
    def paper(self) -> bool:
        """Whether this is the paper's score."""
        return self.projection is None

    @property
    def poses(self) -> list[Pose]:
        """The poses in which a query is tried, upright first."""
        turns = range(n_rotations(self.cues) if self.rotate else 1)
        return [Pose(turn, flip) for flip in (False, True)[: 1 + self.mirror] for turn in turns]

    def sample(self, bags: list[StringBag]) -> np.ndarray:
        """Return enough of these bags' descriptors to learn projections from."""
        step = -(-sum(len(bag.points) for bag in bags) // _MAX_SAMPLE)
        return np.concatenate([self._checked(bag).codes[::step] * bag.scales for bag in bags])

    def fit_projection(self, sample: np.ndarray, columns: slice, n_components: int) -> Projection:
        """Learn a projection of some whole cues that treats all poses alike."""
        orders = [posed_columns(self.cues, self.cue_widths, *pose) for pose in self.poses]
        return Projection.fit(sample, columns, orders, n_components)

    def embed(self, bag: StringBag, pose: Pose = UPRIGHT, rows: Any = slice(None)) -> np.ndarray:
        """Return one vector for each point in ``rows``; the cosine score's have unit length."""
        if self.projection is None:
            return _paper_vectors(self._descriptors(bag, pose, rows))
        return self.project([self.projection], bag, pose, rows)

    def project(
        self, projections: list[Projection], bag: StringBag, pose: Pose, rows: Any = slice(None)
    ) -> np.ndarray:
        """Return unit vectors of appearance and position: the points under each projection."""
        descriptors = self._descriptors(bag, pose, rows)
        angle = 2 * np.pi * pose.turn / n_rotations(self.cues)
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        positions = bag.positions[rows] * [-1 if pose.mirrored else 1, 1]
        phases = _POSITION_FREQUENCY * positions @ turn
        waves = np.hstack([np.cos(phases), np.sin(phases)]) * (self.position_weight / 2) ** 0.5
        appearance = np.vstack([projection.apply(descriptors) for projection in projections])
        appearance *= (1 - self.position_weight) ** 0.5
        return np.hstack([appearance, np.tile(waves, (len(projections), 1))], dtype=np.float32)

    def _descriptors(self, bag: StringBag, pose: Pose, rows: Any) -> np.ndarray:
        codes, scales = self._checked(bag).codes[rows], bag.scales
        if pose != UPRIGHT:
            order = posed_columns(self.cues, self.cue_widths, *pose)
            codes, scales = codes.take(order, axis=1), scales[order]
        return codes * scales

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

    def strings(self, bag: StringBag, pose: Pose = UPRIGHT) -> Strings:
        """Return the bag's strings, ready to align."""
        rows, counts = self.aligned_rows(bag, pose)
        vectors = self.embed(bag, pose, rows)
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
        # Pooling reads every point, so a longer stride than the usual one does not raise the limit.
        most = min(MAX_ALIGNED_POINTS, MAX_POSED_POINTS // len(self.poses))
        most *= min(self.stride, _USUAL_STRIDE)
        if len(bag.points) > most:
            raise ValueError(
                f"An image's {len(bag.points)} boundary points are past the limit of {most} for "
                f"stride={self.stride}, rotate={self.rotate} and mirror={self.mirror}. Raise the "
                "extractor's spacing, or lower its max_strings."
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
        stride=(1 if paper else _USUAL_STRIDE) if settings.stride is None else settings.stride,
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
