"""Turn boundary points into unit vectors of appearance and position, in any pose."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sksegrec.boundaries.bag import StringBag
from sksegrec.boundaries.poses import n_rotations, posed_columns
from sksegrec.core.base import Constraints, integer_from, real_from
from sksegrec.kernel_methods.whitening import Projection

#: The limits on an image's points, for each step of stride up to the usual one.
MAX_ALIGNED_POINTS = 6144
MAX_POSED_POINTS = 32_000
USUAL_STRIDE = 4
_POSITION_FREQUENCY = 4.0
_SMALLEST_WEIGHT = 0.002
_MAX_SAMPLE = 16_000

type Rows = slice | np.ndarray
POINT_CONSTRAINTS: Constraints = {
    "n_components": [integer_from(1)],
    "position_weight": [real_from(0, 1)],
    "focus": [real_from(0)],
    "rotate": ["boolean"],
    "mirror": ["boolean"],
}


class Pose(NamedTuple):
    """A mirror, then a turn by ``turn`` steps of the polar grids."""

    turn: int = 0
    mirrored: bool = False


UPRIGHT = Pose()


@dataclass(frozen=True, eq=False)
class PointEncoder:
    """What pooling and alignment share: the cues, the poses, and the points' weights."""

    cues: tuple[str, ...]
    cue_widths: tuple[int, ...]
    rotate: bool
    mirror: bool
    position_weight: float
    focus: float

    @property
    def poses(self) -> list[Pose]:
        """The poses in which a query is tried, upright first."""
        turns = range(n_rotations(self.cues) if self.rotate else 1)
        flips = (False, True) if self.mirror else (False,)
        return [Pose(turn, flip) for flip in flips for turn in turns]

    def sample(self, bags: list[StringBag]) -> np.ndarray:
        """Return enough of these bags' descriptors to learn projections from."""
        step = -(-sum(len(bag.points) for bag in bags) // _MAX_SAMPLE)
        return np.concatenate([self._checked(bag).codes[::step] * bag.scales for bag in bags])

    def fit_projection(self, sample: np.ndarray, columns: slice, n_components: int) -> Projection:
        """Learn a projection of some whole cues that treats all poses alike."""
        orders = [posed_columns(self.cues, self.cue_widths, *pose) for pose in self.poses]
        return Projection.fit(sample, columns, orders, n_components)

    def project(
        self, projections: list[Projection], bag: StringBag, pose: Pose, rows: Rows = slice(None)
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

    def _descriptors(self, bag: StringBag, pose: Pose, rows: Rows) -> np.ndarray:
        codes, scales = self._checked(bag).codes[rows], bag.scales
        if pose != UPRIGHT:
            order = posed_columns(self.cues, self.cue_widths, *pose)
            codes, scales = codes.take(order, axis=1), scales[order]
        return codes * scales

    def point_weights(self, bag: StringBag) -> np.ndarray:
        """Return weights up to 1 that favour the points on the object."""
        relative = (bag.objectness + 1e-6) / (bag.objectness.max() + 1e-6)
        return np.maximum(relative**self.focus, _SMALLEST_WEIGHT).astype(np.float32)

    def _stride(self) -> int:
        return USUAL_STRIDE

    def _checked(self, bag: StringBag) -> StringBag:
        if layout_of(bag) != (self.cues, self.cue_widths):
            raise ValueError(
                f"The strings have the descriptors {layout_of(bag)}, but those seen in fit had "
                f"{(self.cues, self.cue_widths)}."
            )
        stride = min(self._stride(), USUAL_STRIDE)
        most = stride * min(MAX_ALIGNED_POINTS, MAX_POSED_POINTS // len(self.poses))
        if len(bag.points) > most:
            short = f"stride={stride}, " if stride < USUAL_STRIDE else ""
            raise ValueError(
                f"An image's {len(bag.points)} boundary points are past the limit of {most} for "
                f"{short}rotate={self.rotate} and mirror={self.mirror}. Raise the extractor's "
                "spacing, or lower its max_strings."
            )
        return bag


def layout_of(bag: StringBag) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """Return the names and widths of a bag's cues."""
    return tuple(bag.cues.tolist()), tuple(bag.cue_widths.tolist())
