"""How a descriptor's columns move when its image is turned or mirrored."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.linalg import block_diag, circulant

from sksegrec.boundaries.descriptors import ALL_CUES
from sksegrec.core.ragged import offsets_of
from sksegrec.image.feature_maps import ORIENTATIONS


def n_rotations(cues: Sequence[str]) -> int:
    """Return the number of turns that are index shifts for all of these cues."""
    return int(np.gcd.reduce([ALL_CUES[cue].grid.n_angles for cue in cues]))


@lru_cache
def posed_columns(
    cues: tuple[str, ...], widths: tuple[int, ...], turn: int, mirrored: bool
) -> np.ndarray:
    """Return the column order that describes the image mirrored, then turned by ``turn`` steps."""
    columns = []
    for name, width, start in zip(cues, widths, offsets_of(widths), strict=False):
        cue = ALL_CUES[name]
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
        grid = ALL_CUES[name].grid
        rings = [_circular_shift(grid.n_angles, angle)] * len(grid.radii)
        cells = block_diag(*[1.0] * (grid.centre is not None), *rings)
        histogram = _circular_shift(ORIENTATIONS if ALL_CUES[name].oriented else 1, 2 * angle)
        channels = np.kron(np.eye(width // grid.n_cells // len(histogram)), histogram)
        blocks.append(np.kron(cells, channels).astype(np.float32))
    return block_diag(*blocks)


def _circular_shift(n_bins: int, angle: float) -> np.ndarray:
    phases = np.exp(-1j * angle * n_bins * np.fft.fftfreq(n_bins))
    return circulant(np.fft.ifft(phases).real).T
