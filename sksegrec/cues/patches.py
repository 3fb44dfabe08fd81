"""The cue of texture: small patches of pixels, at three scales and at any angle."""

from functools import cache
from typing import ClassVar

import cv2
import numpy as np

from sksegrec.core.base import Constraints, Seed, real_from
from sksegrec.core.jit import vectorised
from sksegrec.cues.base import attention
from sksegrec.cues.points import POINT_CONSTRAINTS, PointCue, Points, Pooling
from sksegrec.image.picture import View, channel_view, lab_at, shared
from sksegrec.image.rings import PolarGrid, sample_rings
from sksegrec.segmentation.features import blur

_SCALE_SHARES = (1 / 2, 1 / 3, 1 / 6)
_GRID = PolarGrid((1.2, 2.4, 3.6), n_angles=10, centre=0.0)
_COLOUR_GRID = PolarGrid((2.5,), n_angles=4, centre=0.0)
_SLOPE_GRID = PolarGrid((1.5,), n_angles=4)
_MARGIN = 4
_NOISE_LEVEL = 4.0
_N_SUMMARIES = 5
_WHOLE, _HALF = (1.0, 1.0), (0.5, 0.5)


class PatchCue(PointCue):
    """Pool patches of about seven pixels, each turned to face uphill, at three scales.

    Parameters
    ----------
    focus : float, default=0
        Patches are drawn by their objectness to this power; 0 takes the whole frame.
    colour_weight : float, default=0
        How much a patch's colours and its mean lightness count; 0 sees its grey pattern alone.
    n_points : int, default=1200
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
        n_points: int = 1200,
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

    def _points(self, view: View) -> Points:
        view = channel_view(view, self.channel)
        weights = attention(view, self.focus, view.picture.object_map.shape)
        running = np.cumsum(weights, dtype=np.float64)
        descriptors, places, spreads = [], [], []
        for scale, share in enumerate(_SCALE_SHARES):
            lightness, smooth, chroma = _planes(view, self.size, scale)
            count = max(round(share * self.n_points), 1)
            drawn = _scatter(running, *weights.shape, *lightness.shape[:2], _jitter(count))
            points = drawn.view(np.complex64).ravel()
            around = sample_rings([(smooth, 1)], _SLOPE_GRID, points, _ones(count), _HALF)
            frames = _facing_uphill(around)
            cells = sample_rings([(lightness, 1)], _GRID, points, frames, _WHOLE)
            tints = sample_rings([(chroma, 1)], _COLOUR_GRID, points, frames, _HALF)
            descriptors.append(_normalise(cells, tints, float(self.colour_weight), scale))
            places.append((drawn + 0.5) / lightness.shape[1::-1])
            spreads.append(np.full(count, 3 * 2**scale / self.size))
        joined = np.concatenate(descriptors)
        nowhere, even = np.zeros((len(joined), 2), np.float32), np.ones(len(joined), np.float32)
        return Points(joined, even, nowhere, np.concatenate(places), np.concatenate(spreads))


@shared
def _planes(view: View, size: int, scale: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return (H, W, C) maps of lightness and, at half that size, of smooth lightness and chroma."""
    lightness = lab_at(view, size, scale)[:, :, :1] - np.float32(128)
    smooth, *chroma = cv2.split(lab_at(view, size, scale + 1) - np.float32(128))
    return lightness, blur(smooth, 0.6)[:, :, None], cv2.merge(chroma)


@cache
def _jitter(count: int) -> np.ndarray:
    return np.random.default_rng(0).random((count, 3))


@cache
def _ones(count: int) -> np.ndarray:
    return np.ones(count, np.complex64)


@vectorised
def _scatter(
    running: np.ndarray, n_rows: int, n_columns: int, height: int, width: int, jitter: np.ndarray
) -> np.ndarray:
    """Return (x, y) points, one in each equal part of a map's ``running`` sum of weights."""
    points, cell = np.empty((len(jitter), 2), np.float32), 0
    for i in range(len(jitter)):
        level = (i + jitter[i, 0]) / len(jitter) * running[-1]
        while cell < len(running) - 1 and running[cell] < level:
            cell += 1
        x = (cell % n_columns + jitter[i, 1]) * width / n_columns - 0.5
        y = (cell // n_columns + jitter[i, 2]) * height / n_rows - 0.5
        points[i, 0] = min(max(x, min(_MARGIN, width / 2)), max(width - 1 - _MARGIN, width / 2))
        points[i, 1] = min(max(y, min(_MARGIN, height / 2)), max(height - 1 - _MARGIN, height / 2))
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
