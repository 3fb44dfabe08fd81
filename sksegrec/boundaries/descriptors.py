"""The cues that describe a boundary point."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from sksegrec.boundaries.shape_context import shape_contexts
from sksegrec.core.ragged import offsets_of
from sksegrec.image import feature_maps
from sksegrec.image.feature_maps import ORIENTATIONS
from sksegrec.image.rings import PolarGrid, pool, turn_and_sharpen
from sksegrec.segmentation.features import blur

#: A cue's name, or a function from the (H, W, 3) working image to a dense map.
type Descriptor = str | Callable[[np.ndarray], ArrayLike]

DEFAULT_CUES = ("gradient", "coarse_gradient", "colour", "stroke")
PAPER_CUES = ("shape_context", "gabor", "grey")
#: A wider map, such as a network's, already describes its surroundings: it is read at the point.
MAX_POOLED_CHANNELS = 32

_PAPER_GRID = PolarGrid((4.0, 6.6, 11.0, 18.0, 30.0, 50.0), n_angles=10, spread=0.25)
_CUSTOM_GRID = PolarGrid((5.0, 12.0, 24.0, 44.0), centre=2.0)
_POINT_GRID = PolarGrid((), centre=0.0)


@dataclass(frozen=True)
class _Cue:
    grid: PolarGrid
    feature_map: Callable[[np.ndarray], np.ndarray] | None = None
    weight: float = 1.0
    oriented: bool = False
    compressed: bool = False
    #: Neighbouring cues of one family are pooled together.
    family: str = ""


class Sites(NamedTuple):
    """Complex points, x + iy; the unit numbers that turn their grids; and their strings."""

    points: np.ndarray
    frames: np.ndarray
    lengths: np.ndarray
    closed: np.ndarray


def _channel_levels(channels: np.ndarray) -> np.ndarray:
    """Each channel's level at half the resolution, raised by its spread over the whole image.

    Through the spread, a channel that lights up far from any string still shows at every point.
    """
    levels = np.atleast_3d(blur(feature_maps.halved(channels / np.float32(255)), 1.0))
    return levels + 2 * levels.std(axis=(0, 1))


_CUES = {
    "gradient": _Cue(
        PolarGrid((4.0, 9.0, 18.0, 34.0), spread=0.33, centre=0.66),
        feature_maps.fine_orientations,
        oriented=True,
    ),
    "coarse_gradient": _Cue(
        PolarGrid((8.0, 20.0, 44.0)), feature_maps.coarse_orientations, weight=0.7, oriented=True
    ),
    "colour": _Cue(
        PolarGrid((8.0, 20.0), centre=1.2), feature_maps.chroma, weight=0.036, compressed=True
    ),
    "stroke": _Cue(
        PolarGrid((7.0, 18.0), spread=0.45, centre=2.5),
        feature_maps.stroke_orientations,
        weight=0.4,
        oriented=True,
        family="stroke",
    ),
    "channels": _Cue(PolarGrid((16.0,), centre=2.0), _channel_levels, family="channels"),
    "shape_context": _Cue(_PAPER_GRID),
    "gabor": _Cue(_PAPER_GRID, feature_maps.gabor_energy),
    "grey": _Cue(_PAPER_GRID, feature_maps.grey),
}
# A bag may also name the user's own maps, or the numbers of a table's row.
ALL_CUES = _CUES | {
    "pooled_map": _Cue(_CUSTOM_GRID, family="own"),
    "point_map": _Cue(_POINT_GRID, family="own"),
    "sequence": _Cue(_POINT_GRID),
}


def resolve_cues(descriptors: Descriptor | Sequence[Descriptor]) -> tuple[Descriptor, ...]:
    """Turn the extractor's ``descriptors`` parameter into a tuple of names and callables."""
    if descriptors in ("default", "paper"):
        return DEFAULT_CUES if descriptors == "default" else PAPER_CUES
    cues = (
        (descriptors,)
        if isinstance(descriptors, str) or callable(descriptors)
        else tuple(descriptors)
    )
    if not cues or not all(callable(cue) or cue in list(_CUES) for cue in cues):
        raise ValueError(
            f"descriptors must be 'default', 'paper', or callables and names from {list(_CUES)}; "
            f"got {descriptors!r}."
        )
    return cues


def describe(
    cue: Descriptor,
    image: np.ndarray,
    boundary_levels: np.ndarray,
    emphasis: np.ndarray,
    sites: Sites,
) -> tuple[str, np.ndarray]:
    """Return a cue's name and its (n_points, width) values; ``emphasis`` weighs oriented maps."""
    points, frames, lengths, closed = sites
    if callable(cue):
        feature_map = _checked_map(cue(image / np.float32(255)))
        name = "pooled_map" if feature_map.shape[2] <= MAX_POOLED_CHANNELS else "point_map"
        cells = pool(feature_map, ALL_CUES[name].grid, points, frames, image.shape)
        return name, cells.reshape(len(points), -1)
    spec = _CUES[cue]
    if spec.feature_map is None:
        cuts = offsets_of(lengths)[1:-1]
        strings = zip(np.split(points, cuts), np.split(frames, cuts), closed.tolist(), strict=True)
        return cue, np.vstack([shape_contexts(boundary_levels, spec.grid, *s) for s in strings])
    feature_map = spec.feature_map(image)
    if spec.oriented:
        feature_map *= cv2.resize(emphasis, feature_map.shape[1::-1])[:, :, None]
    cells = pool(feature_map, spec.grid, points, frames, image.shape)
    if spec.oriented:
        turn_and_sharpen(cells, np.angle(frames) * (ORIENTATIONS / np.pi), spec.weight)
    elif spec.compressed:
        cells = np.copysign(np.sqrt(np.abs(cells)), cells) * np.float32(spec.weight)
    return cue, cells.reshape(len(points), -1)


def _checked_map(values: ArrayLike) -> np.ndarray:
    feature_map = np.array(values, dtype=np.float32, order="C")
    if feature_map.ndim not in (2, 3) or not feature_map.size:
        raise ValueError(f"A descriptor must return (h, w) or (h, w, C); got {feature_map.shape}.")
    if not np.isfinite(feature_map).all():
        raise ValueError("The descriptor returned NaN or infinity.")
    return np.atleast_3d(feature_map)


def family_columns(cues: tuple[str, ...], widths: tuple[int, ...]) -> list[slice]:
    """Return the columns of each run of cues that belong to one family."""
    runs = groupby(zip(cues, widths, strict=True), key=lambda cue: ALL_CUES[cue[0]].family)
    ends = offsets_of([sum(width for _, width in run) for _, run in runs]).tolist()
    return [slice(*pair) for pair in pairwise(ends)]
