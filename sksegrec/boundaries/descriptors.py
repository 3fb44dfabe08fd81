"""The cues that describe a boundary point, and how their indices move with the image's pose."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import cv2
import numpy as np
from scipy.linalg import block_diag, circulant

from sksegrec.boundaries.channels import channel_levels
from sksegrec.boundaries.shape_context import shape_contexts
from sksegrec.core.ragged import offsets_of
from sksegrec.image import feature_maps
from sksegrec.image.feature_maps import ORIENTATIONS
from sksegrec.image.rings import PolarGrid, pool, turn_and_sharpen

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
    "channels": _Cue(PolarGrid((16.0,), centre=2.0), channel_levels, family="channels"),
    "shape_context": _Cue(_PAPER_GRID),
    "gabor": _Cue(_PAPER_GRID, feature_maps.gabor_energy),
    "grey": _Cue(_PAPER_GRID, feature_maps.grey),
}
# A bag may also name the user's own maps, or the numbers of a table's row.
_ALL_CUES = _CUES | {
    "pooled_map": _Cue(_CUSTOM_GRID, family="own"),
    "point_map": _Cue(_POINT_GRID, family="own"),
    "sequence": _Cue(_POINT_GRID),
}


def resolve_cues(descriptors: Any) -> tuple[Any, ...]:
    """Turn the extractor's ``descriptors`` parameter into a tuple of names and callables."""
    if descriptors in ("default", "paper"):
        return DEFAULT_CUES if descriptors == "default" else PAPER_CUES
    cues = tuple(descriptors) if isinstance(descriptors, list | tuple) else (descriptors,)
    if not cues or not all(callable(cue) or cue in list(_CUES) for cue in cues):
        raise ValueError(
            f"descriptors must be 'default', 'paper', or callables and names from {list(_CUES)}; "
            f"got {descriptors!r}."
        )
    return cues


def describe(
    cue: Any, image: np.ndarray, boundary_levels: np.ndarray, emphasis: np.ndarray, sites: Sites
) -> tuple[str, np.ndarray]:
    """Return a cue's name and its (n_points, width) values; ``emphasis`` weighs oriented maps."""
    points, frames, lengths, closed = sites
    if callable(cue):
        feature_map = _checked_map(cue(image / np.float32(255)))
        name = "pooled_map" if feature_map.shape[2] <= MAX_POOLED_CHANNELS else "point_map"
        cells = pool(feature_map, _ALL_CUES[name].grid, points, frames, image.shape)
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


def _checked_map(values: Any) -> np.ndarray:
    feature_map = np.array(values, dtype=np.float32, order="C")
    if feature_map.ndim not in (2, 3) or not feature_map.size:
        raise ValueError(f"A descriptor must return (h, w) or (h, w, C); got {feature_map.shape}.")
    if not np.isfinite(feature_map).all():
        raise ValueError("The descriptor returned NaN or infinity.")
    return np.atleast_3d(feature_map)


def n_rotations(cues: Sequence[str]) -> int:
    """Return the number of turns that are index shifts for all of these cues."""
    return int(np.gcd.reduce([_ALL_CUES[cue].grid.n_angles for cue in cues]))


@lru_cache
def posed_columns(
    cues: tuple[str, ...], widths: tuple[int, ...], turn: int, mirrored: bool
) -> np.ndarray:
    """Return the column order that describes the image mirrored, then turned by ``turn`` steps."""
    columns = []
    for name, width, start in zip(cues, widths, offsets_of(widths), strict=False):
        cue = _ALL_CUES[name]
        steps = turn * cue.grid.n_angles // n_rotations(cues)
        n_channels = width // cue.grid.n_cells
        channels = np.arange(n_channels)
        if cue.oriented:
            turned = channels - steps * 2 * ORIENTATIONS // cue.grid.n_angles
            channels += (-turned if mirrored else turned) % ORIENTATIONS - channels % ORIENTATIONS
        cells = cue.grid.posed_cells(steps, mirrored)
        columns.append(start + (n_channels * cells[:, None] + channels).ravel())
    return np.concatenate(columns)


def tilt_matrix(cues: tuple[str, ...], widths: tuple[int, ...], angle: float) -> np.ndarray:
    """Return the matrix that, from the right, turns descriptors by any angle, in radians.

    It interpolates round each ring and each orientation histogram.
    """
    blocks = []
    for name, width in zip(cues, widths, strict=True):
        grid = _ALL_CUES[name].grid
        rings = [_circular_shift(grid.n_angles, angle)] * len(grid.radii)
        cells = block_diag(*[1.0] * (grid.centre is not None), *rings)
        histogram = _circular_shift(ORIENTATIONS if _ALL_CUES[name].oriented else 1, 2 * angle)
        channels = np.kron(np.eye(width // grid.n_cells // len(histogram)), histogram)
        blocks.append(np.kron(cells, channels).astype(np.float32))
    return block_diag(*blocks)


def _circular_shift(n_bins: int, angle: float) -> np.ndarray:
    phases = np.exp(-1j * angle * n_bins * np.fft.fftfreq(n_bins))
    return circulant(np.fft.ifft(phases).real).T


def family_columns(cues: tuple[str, ...], widths: tuple[int, ...]) -> list[slice]:
    """Return the columns of each run of cues that belong to one family."""
    runs = groupby(zip(cues, widths, strict=True), key=lambda cue: _ALL_CUES[cue[0]].family)
    ends = offsets_of([sum(width for _, width in run) for _, run in runs]).tolist()
    return [slice(*pair) for pair in pairwise(ends)]
