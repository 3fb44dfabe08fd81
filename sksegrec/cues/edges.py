"""The cue of shapes: points on an image's edges, described by the edges round them."""

from functools import cache, lru_cache
from math import hypot
from typing import ClassVar

import cv2
import numpy as np

from sksegrec.core.base import Constraints, Seed, StrOptions, real_from
from sksegrec.cues.base import attention
from sksegrec.cues.edge_points import choose_points, edge_frames, leaning_frames
from sksegrec.cues.points import POINT_CONSTRAINTS, PointCue, Points, Pooling, Sites
from sksegrec.image.feature_maps import ORIENTATIONS, Gradients, gradients, stroke_orientations
from sksegrec.image.picture import View, channel_view, half_lab, image_at, resized, shared
from sksegrec.image.prior import centre_and_extent, emphasis_map
from sksegrec.image.rings import Levels, PolarGrid, pyramid, sample_rings, turn_and_sharpen

_N_LEVELS = 4
#: A descriptor is drawn with this share of its mean radius as sigma.
_REACH = 0.65
_NEARBY = np.ones((5, 5), np.uint8)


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
    n_points : int, default=400
        The heaviest points are kept, up to this many an image.
    n_centres : int, default=128
        The number of centres round which points are pooled.
    n_components : int, default=44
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
        n_points: int = 400,
        n_centres: int = 128,
        n_components: int = 44,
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

    def _validate_params(self) -> None:
        super()._validate_params()
        if not 1 <= len(self.radii) <= 8 or not min(self.radii) > 0:
            raise ValueError(f"radii must hold 1 to 8 positive numbers; got {self.radii}.")

    def _pooling(self) -> Pooling:
        if self.frame == "upright":
            return Pooling(None, position_weight=0.2, whitening=0.25, sharpness=25)
        mirror = _mirror_order(_grid(*self.radii)[0], self.edges)
        return Pooling(mirror, 0.05 * bool(self.focus), whitening=0.35, sharpness=14)

    def measure(self, view: View) -> Points:
        """Return one image's described points."""
        view = channel_view(view, self.channel)
        guide = "gradient" if self.edges == "strokes" else self.edges
        points, weights = _edge_points(view, guide, self.size, self.focus, self.n_points)
        shape = image_at(view, self.size).shape[:2]
        centre, scale = _centre_and_scale(view, bool(self.focus), shape)
        offsets, positions = points - centre, np.zeros((len(points), 2), np.float32)
        if self.frame == "upright":
            angles, frames = leaning_frames(len(points))
            positions[:, 0], positions[:, 1] = offsets.real / scale[0], offsets.imag / scale[1]
        else:
            guides, signed = _levels(view, guide, self.size), guide == "silhouette"
            angles, frames = edge_frames(guides, points, offsets, signed, bool(self.focus))
            positions[:, 1] = np.abs(offsets) * (2**0.5 / hypot(*scale))
        grid, depths = _grid(*self.radii)
        levels = _levels(view, self.edges, self.size)
        if self.background_weight < 1:
            levels = _muted(levels, depths.min(), view, self.background_weight)
            depths = depths - depths.min()
        cells = sample_rings(*levels, depths, grid.offsets, points, frames, 0.5, 0.5)
        period = 2 * np.pi if self.edges == "silhouette" else np.pi
        turn_and_sharpen(cells, angles * (ORIENTATIONS / period), 1.0)
        spread = _REACH * sum(self.radii) / len(self.radii) / self.size
        descriptors = cells.reshape(len(points), -1)
        return Points(descriptors, weights, positions, [Sites(points, shape, spread)])


@cache
def _grid(*radii: float) -> tuple[PolarGrid, np.ndarray]:
    """Return the grid, and for each cell the pyramid level whose blur suits its radius."""
    grid = PolarGrid(tuple(map(float, radii)), centre=1.0)
    depths = np.log2(np.array([radii[0], *radii]) / 4.5).round().clip(0, _N_LEVELS - 1)
    return grid, depths.astype(np.int64)[grid.rings]


def _mirror_order(grid: PolarGrid, edges: str) -> np.ndarray:
    bins = (ORIENTATIONS // 2 * (edges == "silhouette") - np.arange(ORIENTATIONS)) % ORIENTATIONS
    n_histograms = 3 if edges == "strokes" else 1
    histograms = n_histograms * grid.posed_cells(0, True)[:, None] + np.arange(n_histograms)
    return (ORIENTATIONS * histograms.reshape(-1, 1) + bins).ravel()


@shared
def _gradients(view: View, edges: str, size: int) -> Gradients:
    """Return the gradients at half the resolution, which is all that colour and masks have."""
    if edges == "gradient":
        return gradients(cv2.split(image_at(view, size)), sigma=0.7, step=2)
    lab = half_lab(view, size)
    if edges == "chroma":
        return gradients(cv2.split(lab)[1:], sigma=0.7, floor=10.0, window=3.0)
    object_map = resized(view.picture.object_map, lab.shape) * np.float32(255)
    return gradients([object_map], sigma=0.7, floor=100.0, window=3.0, signed=True)


@shared
def _levels(view: View, edges: str, size: int) -> Levels:
    if edges == "strokes":
        return pyramid(stroke_orientations(image_at(view, size)), 1, _N_LEVELS)
    return pyramid(_gradients(view, edges, size).histograms, 1, _N_LEVELS)


def _muted(levels: Levels, depth: int, view: View, background_weight: float) -> Levels:
    """Return the levels from ``depth`` on, with the edges away from the object weakened."""
    plain = levels.level(depth)
    emphasis = resized(emphasis_map(view.picture.object_map, background_weight), plain.shape)
    return pyramid(plain * emphasis[:, :, None], 2**depth, _N_LEVELS - depth)


@shared
def _edge_points(
    view: View, edges: str, size: int, focus: float, n_points: int
) -> tuple[np.ndarray, np.ndarray]:
    found = _gradients(view, edges, size)
    # An object fills only a part of the frame, so it needs smaller cells.
    side = size // 60 if focus else round((found.energy.size / n_points) ** 0.5)
    nearby = _attention_nearby(view, focus, found.energy.shape)
    return choose_points(found, nearby, max(side, 2), n_points)


@shared
def _attention_nearby(view: View, focus: float, shape: tuple[int, int]) -> np.ndarray:
    return cv2.dilate(attention(view, focus, shape), _NEARBY)


@shared
def _centre_and_scale(
    view: View, on_object: bool, shape: tuple[int, int]
) -> tuple[np.complex64, list[float]]:
    """Return the centre, and the (x, y) size that positions are measured in."""
    object_map = resized(view.picture.object_map, (shape[0] // 2, shape[1] // 2))
    centre, extent = centre_and_extent(object_map) if on_object else _whole_frame(object_map.shape)
    # The object's size is a rough estimate, so it is averaged with the picture's.
    return np.complex64(complex(*centre)), (extent / 2 + object_map.size**0.5).tolist()


@lru_cache(256)
def _whole_frame(shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    return centre_and_extent(np.ones(shape))
