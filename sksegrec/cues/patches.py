"""The cue of texture: small patches of pixels, at three scales and at any angle."""

from functools import cache
from typing import ClassVar

import cv2
import numpy as np

from sksegrec.core.base import Constraints, Seed, real_from
from sksegrec.core.jit import vectorised
from sksegrec.cues.base import attention
from sksegrec.cues.points import POINT_CONSTRAINTS, PointCue, Points, Pooling, Sites
from sksegrec.image.picture import View, channel_view, grey_at, half_lab
from sksegrec.image.rings import PolarGrid, sample_rings
from sksegrec.segmentation.features import blur

_SCALE_SHARES = (1 / 2, 1 / 3, 1 / 6)
_GRID = PolarGrid((1.2, 2.4, 3.6), n_angles=10, centre=0.0)
_COLOUR_GRID = PolarGrid((2.5,), n_angles=4, centre=0.0)
_SLOPE_GRID = PolarGrid((1.5,), n_angles=4)
_MARGIN = 4
_NOISE_LEVEL = 4.0
_N_SUMMARIES = 5


class PatchCue(PointCue):
    """Pool patches of about seven pixels, each turned to face uphill, at three scales.

    Parameters
    ----------
    focus : float, default=0
        Patches are drawn by their objectness to this power; 0 takes the whole frame.
    colour_weight : float, default=0
        How much a patch's colours and its mean lightness count; 0 sees its grey pattern alone.
    n_points : int, default=900
        Patches an image.
    n_centres : int, default=128
        The number of centres round which patches are pooled.
    n_components : int, default=32
        Dimensions of the learned projection of the patches.
    size : int, default=180
        At the finest scale, images have about ``size ** 2`` pixels. Each other scale halves it.
    channel : int, default=None
        The only channel to look at. None takes the colour image, or a composite of all channels.
    random_state : int, RandomState or None, default=0
        Seeds the centres.

    Attributes
    ----------
    embedding_ : object
        The projection of the patches.
    centres_ : ndarray of shape (n_centres, n_dimensions)
        The centres. There are as many features as values here.

    See Also
    --------
    EdgeCue : Pools larger arrangements of edges.
    ImageClassifier : Learns which of several cues count.

    References
    ----------
    .. [1] M. Varma and A. Zisserman, "A Statistical Approach to Material Classification Using
       Image Patch Exemplars", 2009.

    Examples
    --------
    >>> from sksegrec import PatchCue
    >>> from sksegrec.datasets import make_objects
    >>> PatchCue(n_centres=8).fit_transform(make_objects(1).images).shape
    (5, 256)
    """

    _parameter_constraints: ClassVar[Constraints] = {
        "colour_weight": [real_from(0)],
        **POINT_CONSTRAINTS,
    }

    def __init__(
        self,
        *,
        focus: float = 0,
        colour_weight: float = 0,
        n_points: int = 900,
        n_centres: int = 128,
        n_components: int = 32,
        size: int = 180,
        channel: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.focus = focus
        self.colour_weight = colour_weight
        self.n_points = n_points
        self.n_centres = n_centres
        self.n_components = n_components
        self.size = size
        self.channel = channel
        self.random_state = random_state

    def _pooling(self) -> Pooling:
        colours = _GRID.n_cells + 2 * _COLOUR_GRID.posed_cells(0, True)[:, None] + np.arange(2)
        summaries = colours.max() + 1 + np.arange(_N_SUMMARIES)
        mirror = np.concatenate([_GRID.posed_cells(0, True), colours.ravel(), summaries])
        return Pooling(mirror, position_weight=0, whitening=0.35, sharpness=15, softness=0.3)

    def measure(self, view: View) -> Points:
        """Return one image's described points."""
        view = channel_view(view, self.channel)
        weights = attention(view, self.focus, view.picture.object_map.shape)
        counts = [max(round(share * self.n_points), 1) for share in _SCALE_SHARES]
        greys, colour_weight = _halvings(grey_at(view, self.size, 2)), float(self.colour_weight)
        chromas = _halvings(_chroma(view, self.size)) if colour_weight else []
        descriptors, sites = [], []
        for scale, count in enumerate(counts):
            grey, smooth = greys[scale], blur(greys[scale + 1], 0.6)
            points = _scatter(weights, *grey.shape, _jitter(count))
            frames = _facing_uphill(_sample(smooth, _SLOPE_GRID, points, np.ones_like(points), 0.5))
            cells = _sample(grey, _GRID, points, frames, 1.0)
            tints = np.zeros((count, _COLOUR_GRID.n_cells, 2), np.float32)
            if colour_weight:
                tints = _sample(chromas[scale], _COLOUR_GRID, points, frames, 0.5)
            descriptors.append(_normalise(cells, tints, colour_weight, scale))
            sites.append(Sites(points, grey.shape, 3 * 2**scale / self.size))
        nowhere, even = np.zeros((sum(counts), 2), np.float32), np.ones(sum(counts), np.float32)
        return Points(np.concatenate(descriptors), even, nowhere, sites)


def _chroma(view: View, size: int) -> np.ndarray:
    return cv2.merge(cv2.split(half_lab(view, size))[1:])


def _halvings(values: np.ndarray) -> list[np.ndarray]:
    """Return 8-bit values less 128, and the same at each coarser scale and at one more."""
    levels = [np.subtract(values, 128, dtype=np.float32)]
    for _ in _SCALE_SHARES:
        levels.append(
            cv2.resize(levels[-1], [max(side // 2, 2) for side in levels[-1].shape[1::-1]])
        )
    return levels


def _sample(
    values: np.ndarray, grid: PolarGrid, points: np.ndarray, frames: np.ndarray, zoom: float
) -> np.ndarray:
    layout, channels = np.array([[0, *values.shape[:2], 1]]), values[0, 0].size
    depths = np.zeros(grid.n_cells, np.int64)
    return sample_rings(
        values.ravel(), layout, channels, depths, grid.offsets, points, frames, zoom, zoom
    )


@cache
def _jitter(count: int) -> np.ndarray:
    return np.random.default_rng(0).random((count, 3))


@vectorised
def _scatter(weights: np.ndarray, height: int, width: int, jitter: np.ndarray) -> np.ndarray:
    """Return complex points, one in each equal part of the running sum of a map's weights."""
    (n_rows, n_columns), flat, whole = weights.shape, weights.ravel(), 0.0
    for cell in range(len(flat)):
        whole += flat[cell]
    points, cell, running = np.empty(len(jitter), np.complex64), 0, float(flat[0])
    for i in range(len(jitter)):
        level = (i + jitter[i, 0]) / len(jitter) * whole
        while cell < len(flat) - 1 and running < level:
            cell += 1
            running += flat[cell]
        x = (cell % n_columns + jitter[i, 1]) * width / n_columns - 0.5
        y = (cell // n_columns + jitter[i, 2]) * height / n_rows - 0.5
        x = min(max(x, min(_MARGIN, width / 2)), max(width - 1 - _MARGIN, width / 2))
        y = min(max(y, min(_MARGIN, height / 2)), max(height - 1 - _MARGIN, height / 2))
        points[i] = complex(x, y)
    return points


@vectorised
def _facing_uphill(around: np.ndarray) -> np.ndarray:
    """Return frames whose y axis points uphill, from the four values round each point."""
    frames = np.empty(len(around), np.complex64)
    for i in range(len(around)):
        dx, dy = around[i, 0, 0] - around[i, 2, 0], around[i, 1, 0] - around[i, 3, 0] + 1e-4
        frames[i] = complex(dy, -dx) / np.sqrt(dx * dx + dy * dy + 1e-20)
    return frames


@vectorised
def _normalise(
    cells: np.ndarray, tints: np.ndarray, colour_weight: float, scale: int
) -> np.ndarray:
    """Return each patch's pattern at unit contrast, then its colour, contrast and scale."""
    (n_points, n_cells, _), n_tints = cells.shape, tints.shape[1]
    width = n_cells + 2 * n_tints
    out = np.empty((n_points, width + _N_SUMMARIES), np.float32)
    for i in range(n_points):
        row, lightness, a, b, square = out[i], np.float32(0), 0.0, 0.0, np.float32(0)
        for k in range(n_cells):
            lightness += cells[i, k, 0] / np.float32(n_cells)
        for k in range(n_tints):
            a, b = a + tints[i, k, 0] / n_tints, b + tints[i, k, 1] / n_tints
        for k in range(n_cells):
            row[k] = cells[i, k, 0] - lightness
        for k in range(n_tints):
            row[n_cells + 2 * k] = colour_weight * (tints[i, k, 0] - a)
            row[n_cells + 2 * k + 1] = colour_weight * (tints[i, k, 1] - b)
        for k in range(width):
            square += row[k] * row[k]
        gain = np.float32(1 / np.sqrt(square / width + _NOISE_LEVEL**2))
        for k in range(width):
            row[k] *= gain
        compression = colour_weight * 0.4 / np.sqrt(np.sqrt(a * a + b * b) + 4)
        row[width] = colour_weight * lightness / 64
        row[width + 1], row[width + 2] = a * compression, b * compression
        row[width + 3], row[width + 4] = 1.25 * np.log(np.sqrt(square / width) + 1), scale
    return out
