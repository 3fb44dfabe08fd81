"""The cue of shapes: points on an image's edges, described by the edges round them."""

from functools import cache
from typing import ClassVar

import cv2
import numpy as np

from sksegrec.core.base import Constraints, Seed, StrOptions, real_from
from sksegrec.core.jit import compiled
from sksegrec.cues.base import attention
from sksegrec.cues.points import POINT_CONSTRAINTS, PointCue, Points, Pooling
from sksegrec.image.feature_maps import ORIENTATIONS, Gradients, gradients, stroke_orientations
from sksegrec.image.picture import View, channel_view, image_at, lab_at, resized, shared
from sksegrec.image.prior import centre_and_extent, emphasis_map
from sksegrec.image.rings import Level, PolarGrid, sample_rings, turn_and_sharpen

_N_LEVELS = 4
_HALF = (0.5, 0.5)
_UNMUTED = (-1, 1.0)
_TILT = np.radians(16)
#: A descriptor is drawn with this share of its mean radius as sigma.
_REACH = 0.65
_PROBE = PolarGrid((10.0,), n_angles=4, centre=1.0)
_BIN_ANGLES = np.exp(2j * np.pi * np.arange(ORIENTATIONS) / ORIENTATIONS).astype(np.complex64)


class EdgeCue(PointCue):
    """Pool points on an image's edges, each described by the orientations on rings round it.

    The descriptor follows DAISY [1]_, and the pooling VLAD [2]_.

    Parameters
    ----------
    edges : {"gradient", "strokes", "chroma", "silhouette"}, default="gradient"
        What is described: changes in any of red, green and blue; long edges, lines and double
        lines in grey; changes in colour but not in lightness; or the rim of the object map.
    frame : {"edge", "upright"}, default="edge"
        "edge" turns each descriptor with its edge, so that angle and mirroring do not count.
        "upright" keeps the image's axes, and also records where on the object each point lies.
    radii : tuple of float, default=(4, 9, 18, 34)
        The rings' radii, in pixels at ``size``.
    focus : float, default=4
        Points are weighted by their objectness to this power; 0 takes the whole frame.
    background_weight : float, default=1
        How much edges away from the object count in a descriptor.
    n_points : int, default=600
        The heaviest points are kept, up to this many an image.
    n_centres : int, default=256
        The number of centres round which points are pooled.
    n_components : int, default=60
        Dimensions of the learned projection of the descriptors.
    size : int, default=180
        Images are described at about ``size ** 2`` pixels.
    channel : int, default=None
        The only channel to look at. None takes the colour image, or a composite of all channels.
    random_state : int, RandomState or None, default=0
        Seeds the centres.

    Attributes
    ----------
    embedding_ : object
        The projection of the descriptors.
    centres_ : ndarray of shape (n_centres, n_dimensions)
        The centres. There are as many features as values here.

    See Also
    --------
    PatchCue : Pools small patches of pixels.
    ImageClassifier : Learns which of several cues count.

    References
    ----------
    .. [1] E. Tola, V. Lepetit and P. Fua, "DAISY: An Efficient Dense Descriptor Applied to
       Wide-Baseline Stereo", 2010.
    .. [2] H. Jegou et al., "Aggregating Local Descriptors into a Compact Image Representation",
       2010.

    Examples
    --------
    >>> from sksegrec import EdgeCue
    >>> from sksegrec.datasets import make_objects
    >>> EdgeCue(n_centres=8, n_components=12).fit_transform(make_objects(1).images).shape
    (5, 128)
    """

    _parameter_constraints: ClassVar[Constraints] = {
        "edges": [StrOptions({"gradient", "strokes", "chroma", "silhouette"})],
        "frame": [StrOptions({"edge", "upright"})],
        "radii": [tuple, list],
        "background_weight": [real_from(0, 1)],
        **POINT_CONSTRAINTS,
    }

    def __init__(
        self,
        edges: str = "gradient",
        *,
        frame: str = "edge",
        radii: tuple[float, ...] = (4, 9, 18, 34),
        focus: float = 4,
        background_weight: float = 1,
        n_points: int = 600,
        n_centres: int = 256,
        n_components: int = 60,
        size: int = 180,
        channel: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.edges = edges
        self.frame = frame
        self.radii = radii
        self.focus = focus
        self.background_weight = background_weight
        self.n_points = n_points
        self.n_centres = n_centres
        self.n_components = n_components
        self.size = size
        self.channel = channel
        self.random_state = random_state

    def _pooling(self) -> Pooling:
        if not 1 <= len(self.radii) <= 8 or not min(self.radii) > 0:
            raise ValueError(f"radii must hold 1 to 8 positive numbers; got {self.radii}.")
        if self.frame == "upright":
            return Pooling(None, position_weight=0.2, whitening=0.25, sharpness=25)
        mirror = _mirror_order(_grid(*self.radii)[0], self.edges)
        return Pooling(mirror, 0.05 * bool(self.focus), whitening=0.35, sharpness=14)

    def _points(self, view: View) -> Points:
        view = channel_view(view, self.channel)
        guide = "gradient" if self.edges == "strokes" else self.edges
        points, weights = _edge_points(view, guide, self.size, self.focus, self.n_points)
        height, width = shape = image_at(view, self.size).shape[:2]
        centre, scale = _centre_and_scale(view, bool(self.focus), shape)
        offsets = points - centre
        if self.frame == "upright":
            # Neighbours lean opposite ways, which forgives a leaning object or limb.
            angles = np.where(np.arange(len(points)) % 2, _TILT, -_TILT)
            positions = np.column_stack([offsets.real, offsets.imag]) / scale
        else:
            levels = [_level(view, guide, self.size, depth, _UNMUTED) for depth in (1, 2)]
            outwards = offsets if self.focus else None
            angles = _across_edges(levels, points, outwards, guide == "silhouette") - np.pi / 2
            positions = np.outer(np.abs(offsets), [0, 1 / np.sqrt(np.mean(scale**2))])
        angles = angles.astype(np.float32)
        grid, depths = _grid(*self.radii)
        muting = (min(depths), self.background_weight) if self.background_weight < 1 else _UNMUTED
        levels = [_level(view, self.edges, self.size, depth, muting) for depth in depths]
        frames = np.cos(angles) + np.complex64(1j) * np.sin(angles)
        cells = sample_rings(levels, grid, points, frames, _HALF)
        period = 2 * np.pi if self.edges == "silhouette" else np.pi
        turn_and_sharpen(cells, angles * (ORIENTATIONS / period), 1.0)
        places = (points.view(np.float32).reshape(-1, 2) + 0.5) / (width, height)
        spreads = np.full(len(points), _REACH * sum(self.radii) / len(self.radii) / self.size)
        descriptors = cells.reshape(len(points), -1)
        return Points(descriptors, weights, positions.astype(np.float32), places, spreads)


@cache
def _grid(*radii: float) -> tuple[PolarGrid, list[int]]:
    """Return the grid, and for each ring the pyramid level whose blur suits its radius."""
    depths = np.log2(np.array([radii[0], *radii]) / 4.5).round().clip(0, _N_LEVELS - 1)
    return PolarGrid(tuple(map(float, radii)), centre=1.0), depths.astype(int).tolist()


def _mirror_order(grid: PolarGrid, edges: str) -> np.ndarray:
    bins = (ORIENTATIONS // 2 * (edges == "silhouette") - np.arange(ORIENTATIONS)) % ORIENTATIONS
    n_histograms = 3 if edges == "strokes" else 1
    histograms = n_histograms * grid.posed_cells(0, True)[:, None] + np.arange(n_histograms)
    return (ORIENTATIONS * histograms.reshape(-1, 1) + bins).ravel()


@shared
def _gradients(view: View, edges: str, size: int) -> Gradients:
    image = image_at(view, size)
    if edges == "silhouette":
        object_map = resized(view.picture.object_map, image.shape) * np.float32(255)
        return gradients([object_map], sigma=1.0, floor=50.0, step=2, signed=True)
    if edges == "chroma":
        return gradients(cv2.split(lab_at(view, size, 0))[1:], sigma=1.0, step=2)
    return gradients(cv2.split(image), sigma=0.7, step=2)


@shared
def _level(view: View, edges: str, size: int, depth: int, muting: tuple[int, float]) -> Level:
    """Return the histograms halved ``depth`` times; ``muting`` is (depth, background weight)."""
    muted_at, background_weight = muting
    if depth == muted_at:
        plain, step = _level(view, edges, size, depth, _UNMUTED)
        emphasis = resized(emphasis_map(view.picture.object_map, background_weight), plain.shape)
        return plain * emphasis[:, :, None], step
    if depth > 0:
        return cv2.pyrDown(_level(view, edges, size, depth - 1, muting)[0]), 2**depth
    if edges == "strokes":
        return stroke_orientations(image_at(view, size)), 1
    return _gradients(view, edges, size).histograms, 1


@shared
def _edge_points(
    view: View, edges: str, size: int, focus: float, n_points: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the heaviest of the strongest pixels of small cells, and their weights."""
    _, energy, gain = _gradients(view, edges, size)
    # An object fills only a part of the frame, so it needs smaller cells.
    side = max(round((energy.size / n_points) ** 0.5), 2) if not focus else max(size // 60, 2)
    cells = _strongest_in_cells(energy, side)
    weights = np.sqrt(np.sqrt(energy.take(cells)) * gain.take(cells))
    if focus:
        weights *= cv2.dilate(attention(view, focus, energy.shape), np.ones((5, 5))).take(cells)
    lightest = np.sort(weights)[-n_points:][0]
    kept = np.flatnonzero((weights >= lightest) & (weights > 0))[:n_points]
    kept = kept if len(kept) else np.zeros(1, np.int64)
    rows, columns = np.divmod(cells[kept], energy.shape[1])
    return (2 * (columns + 1j * rows) + (0.5 + 0.5j)).astype(np.complex64), weights[kept]


@compiled
def _strongest_in_cells(energy: np.ndarray, side: int) -> np.ndarray:
    """Return the flat index of the largest value in each cell of about ``side`` pixels a side."""
    height, width = energy.shape
    n_rows, n_columns = max(height // side, 1), max(width // side, 1)
    found = np.zeros(n_rows * n_columns, np.int64)
    for row, column in np.ndindex(n_rows, n_columns):
        best, where = np.float32(-1), 0
        for y in range(row * height // n_rows, (row + 1) * height // n_rows):
            for x in range(column * width // n_columns, (column + 1) * width // n_columns):
                where = y * width + x if energy[y, x] > best else where
                best = max(best, energy[y, x])
        found[row * n_columns + column] = where
    return found


@shared
def _centre_and_scale(
    view: View, on_object: bool, shape: tuple[int, int]
) -> tuple[np.complex64, np.ndarray]:
    """Return the centre, and the (x, y) size that positions are measured in."""
    object_map = resized(view.picture.object_map, (shape[0] // 2, shape[1] // 2))
    centre, extent = centre_and_extent(object_map if on_object else np.ones_like(object_map))
    # The object's size is a rough estimate, so it is averaged with the picture's.
    return np.complex64(complex(*centre)), (extent + 2 * object_map.size**0.5) / 2


def _across_edges(
    levels: list[Level], points: np.ndarray, outwards: np.ndarray | None, signed: bool
) -> np.ndarray:
    """Return the angle across each point's edge: uphill, outwards, or towards the busier side."""
    probe = sample_rings(levels, _PROBE, points, np.ones_like(points), _HALF)
    mean = np.angle(probe[:, 0] @ _BIN_ANGLES)
    if signed:
        return mean
    if outwards is None:
        outwards = probe[:, 1:].reshape(len(points), -1) @ _PROBE.offsets[1:].repeat(ORIENTATIONS)
    return mean / 2 + np.pi * (np.cos(mean / 2 - np.angle(outwards)) < 0)
