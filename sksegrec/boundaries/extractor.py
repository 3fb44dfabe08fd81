"""The estimator that turns segmentations into strings of descriptors."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self, cast

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.utils.validation import check_is_fitted

from sksegrec.boundaries.bag import MAX_STRING_POINTS, StringBag, quantise
from sksegrec.boundaries.descriptors import Descriptor, Sites, describe, resolve_cues
from sksegrec.boundaries.tracing import Curve, central_ellipse, sample_curve, trace_curves
from sksegrec.core.base import (
    EXECUTION_CONSTRAINTS,
    CacheFolder,
    Constraints,
    RaggedTransformer,
    StrOptions,
    all_or_nothing,
    execution,
    integer_from,
    real_from,
)
from sksegrec.core.images import Item
from sksegrec.core.inputs import Images, Records, check_images, check_records, record_type_of
from sksegrec.core.masks import marks_objects
from sksegrec.core.parallel import map_records
from sksegrec.core.ragged import Ragged
from sksegrec.image.feature_maps import halved
from sksegrec.image.prior import (
    centre_and_extent,
    emphasis_map,
    objectness_at,
    read_scene,
)
from sksegrec.segmentation.ensemble import SegmentationEnsemble
from sksegrec.segmentation.features import blur
from sksegrec.segmentation.record import Segmentations

#: Aligning an image takes memory in the square of its points.
MAX_POINTS = 8192
MAX_STRINGS_A_SPACING = 256


class BoundaryStringExtractor(RaggedTransformer):
    """Trace the boundaries of each image's segments, and describe points along them.

    Segments and their holes are traced, and the curves are cut where they meet the image's border
    [1]_. Points are placed clockwise along the most salient ones. An image with no boundary gets
    one ellipse round its centre. Each point also gets an objectness, which is high where a
    contrast barrier [2]_ separates it from the border, and where its colour is rare along the
    border. Positions are measured from the centre of that map.

    Takes the output of `SegmentationEnsemble`. Plain images and ``(image, mask)`` pairs go through
    a default one; a mask is a boolean array, a label map, a stack of either, or a picture file.
    A mask that marks an object also sets the objectness; superpixels do not.

    Parameters
    ----------
    descriptors : "default", "paper", callable, or a sequence of cues, default="default"
        Each cue is pooled over a polar grid round the point. "default" is these, with the number
        of values that each gives:

        - "gradient" (264): colour-gradient energy in 8 orientations, out to 34 working pixels.
        - "coarse_gradient" (192): the same after smoothing, out to 44.
        - "colour" (34): CIELAB a and b.
        - "stroke" (408): long edge, line and double-line filters in 8 orientations, out to 18.
        - "channels" (9 a channel), for anything but photographs: each channel's level on the
          learned scale, out to 16.

        "paper" is these:

        - "shape_context" (60): the boundary map inside a tube round the string [3]_.
        - "gabor" (60): Gabor energy.
        - "grey" (60): intensity.

        A callable takes the (H, W, 3) float working image and returns a dense (h, w, C) map that
        covers it, at any resolution. A map of up to 32 channels is pooled over a polar grid; a
        wider one is read at the point. Among other cues, the map's scale sets its weight in the
        alignment. Later steps' ``rotate``, ``mirror`` and ``tilt`` assume that its channels have
        no direction.
    max_strings : int, default=24
        The most salient strings are kept, up to this many an image; at most 256 times
        ``spacing``. Salience is the mean boundary probability times the root of the length.
    spacing : float, default=8
        Distance between points, in working pixels. A string has at most 256 points, and an
        image with more than 8,192 is refused.
    min_length : float, default=24
        Shorter boundaries are dropped, in working pixels.
    max_overlap : float, default=0.9
        A boundary is dropped when more salient ones cover more than this share of it.
    min_stability : float, default=0
        Less stable segmentations are ignored, except for an image's most stable one.
    background_weight : float, default=0.15
        How much edges away from the object count in the gradient and stroke cues. 1 treats all
        alike, which suits textures and scenes that fill the frame.
    frame : {"upright", "radial"}, default="upright"
        "radial" turns each descriptor to face away from the object's centre, which
        makes it invariant to rotation.
    image_shape : tuple of int, default=None
        The shape of the images when ``X`` is a 2-D array of flattened ones.
    n_jobs : int, default=None
        Number of workers. None follows `joblib.parallel_config`, or else uses every core.
    memory : path or joblib.Memory, default=None
        Where to cache each image's result.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    ensemble_ : SegmentationEnsemble
        The ensemble that plain images get.

    See Also
    --------
    StringBag : The result for one image.
    SegmentationEnsemble : The step before.
    AlignmentKernel : The next step.
    DinoV2Features : A pretrained descriptor.

    References
    ----------
    .. [1] V. Roth and B. Ommer, "Exploiting Low-level Image Segmentation for Object Recognition",
       2006, section 3.
    .. [2] J. Zhang et al., "Minimum Barrier Salient Object Detection at 80 FPS", ICCV, 2015.
    .. [3] S. Belongie, J. Malik and J. Puzicha, "Matching Shapes", ICCV, 2001.

    Examples
    --------
    >>> from sksegrec import BoundaryStringExtractor
    >>> from sksegrec.datasets import make_objects
    >>> scenes = make_objects(1)
    >>> BoundaryStringExtractor().fit_transform(list(zip(scenes.images, scenes.masks)))
    Ragged(5 x StringBag)
    """

    _parameter_constraints: ClassVar[Constraints] = {
        "descriptors": [str, callable, list, tuple],
        "max_strings": [integer_from(1)],
        "spacing": [real_from(1)],
        "min_length": [real_from(0)],
        "max_overlap": [real_from(0, 1)],
        "min_stability": [real_from(0, 1)],
        "background_weight": [real_from(0, 1)],
        "frame": [StrOptions({"upright", "radial"})],
        "image_shape": [tuple, list, None],
        **EXECUTION_CONSTRAINTS,
    }

    def __init__(
        self,
        descriptors: Descriptor | Sequence[Descriptor] = "default",
        *,
        max_strings: int = 24,
        spacing: float = 8,
        min_length: float = 24,
        max_overlap: float = 0.9,
        min_stability: float = 0,
        background_weight: float = 0.15,
        frame: str = "upright",
        image_shape: tuple[int, ...] | None = None,
        n_jobs: int | None = None,
        memory: CacheFolder = None,
        verbose: int = 0,
    ) -> None:
        self.descriptors = descriptors
        self.max_strings = max_strings
        self.spacing = spacing
        self.min_length = min_length
        self.max_overlap = max_overlap
        self.min_stability = min_stability
        self.background_weight = background_weight
        self.frame = frame
        self.image_shape = image_shape
        self.n_jobs = n_jobs
        self.memory = memory
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Images | Records, y: ArrayLike | None = None) -> Self:
        """Check the parameters and the form of ``X``, and fit the ensemble on plain images."""
        self._validate_params()
        resolve_cues(self.descriptors)
        if self.max_strings > MAX_STRINGS_A_SPACING * self.spacing:
            raise ValueError(
                f"max_strings={self.max_strings} at spacing={self.spacing} is past the limit of "
                f"{MAX_STRINGS_A_SPACING} times the spacing. Raise spacing or lower max_strings."
            )
        items = self._check_input(X, reset=True)
        # After segmented images, any plain ones that come later are read as photographs.
        images = [np.zeros((2, 2))] if isinstance(items, Ragged) else items
        self.ensemble_ = SegmentationEnsemble().fit(images)
        return self

    def transform(self, X: Images | Records) -> Ragged[StringBag]:
        """Return the `StringBag` of each item in ``X``."""
        check_is_fitted(self)
        recipe = _Recipe(
            cues=resolve_cues(self.descriptors),
            adds_channels=self.descriptors == "default",
            max_strings=self.max_strings,
            spacing=self.spacing,
            min_length=self.min_length,
            max_overlap=self.max_overlap,
            min_stability=self.min_stability,
            background_weight=float(self.background_weight),
            frame=self.frame,
        )
        extract = partial(_extract, recipe, self.ensemble_.segmentation_function())
        items = self._check_input(X, reset=False)
        return map_records(extract, items, StringBag, **execution(self, "Describing"))

    def _check_input(
        self, X: Images | Records, *, reset: bool
    ) -> Ragged[Segmentations] | list[Item]:
        if record_type_of(X) is Segmentations:
            return check_records(self, cast(Records, X), Segmentations, None, reset=reset)
        return check_images(self, cast(Images, X), reset=reset, image_shape=self.image_shape)


@dataclass(frozen=True)
class _Recipe:
    cues: tuple[Descriptor, ...]
    adds_channels: bool
    max_strings: int
    spacing: float
    min_length: float
    max_overlap: float
    min_stability: float
    background_weight: float
    frame: str


def _extract(
    recipe: _Recipe, segment: Callable[[Item], Segmentations], item: Item | Segmentations
) -> StringBag:
    segmented = item if isinstance(item, Segmentations) else segment(item)
    curves = trace_curves(
        _segment_masks(segmented, recipe.min_stability),
        segmented.boundary_levels,
        max_curves=recipe.max_strings,
        min_length=recipe.min_length,
        max_overlap=recipe.max_overlap,
    )
    return _describe_curves(recipe, curves or [central_ellipse(segmented.image.shape)], segmented)


def _segment_masks(
    segmented: Segmentations, min_stability: float
) -> Iterator[tuple[int, np.ndarray]]:
    for source in range(max(1, int((segmented.stability >= min_stability).sum()))):
        labels = segmented.labels[source]
        for mode in range(segmented.n_modes[source]):
            if segmented.is_own:
                yield source, (labels == mode + 1).view(np.uint8)
            else:
                yield source, (blur((labels == mode) * np.uint8(255), 1.5) > 127).view(np.uint8)


def _object_map(segmented: Segmentations) -> np.ndarray:
    """Return the objectness at half the resolution: the user's objects, or else the prior."""
    if segmented.is_own and (masks := [m for m in segmented.labels if marks_objects(m)]):
        return halved(np.any(masks, axis=0).astype(np.float32))
    return expit(read_scene(segmented.image).log_odds)


def _describe_curves(recipe: _Recipe, curves: list[Curve], segmented: Segmentations) -> StringBag:
    image, levels, object_map = segmented.image, segmented.boundary_levels, _object_map(segmented)
    strings = [sample_curve(c, image.shape, recipe.spacing, MAX_STRING_POINTS) for c in curves]
    lengths = np.array([len(string) for string in strings])
    if lengths.sum() > MAX_POINTS:
        raise ValueError(
            f"Its strings have {lengths.sum()} points; the limit is {MAX_POINTS}. Raise spacing or "
            "lower max_strings."
        )
    closed = np.array([curve.closed for curve in curves])
    points = np.concatenate(strings)
    positions, frames = _positions_and_frames(points, object_map, recipe.frame)
    sites = Sites(points.view(np.complex64).ravel(), frames, lengths, closed)
    emphasis = emphasis_map(object_map, recipe.background_weight)
    cues, channels = recipe.cues, image
    if segmented.channels.size:
        channels = segmented.channels
        cues += ("channels",) if recipe.adds_channels else ()
    described = []
    for cue in cues:
        name, values = describe(
            cue, channels if cue == "channels" else image, levels, emphasis, sites
        )
        described.append((name, *quantise(values)))
    names, codes, scales = zip(*described, strict=True)
    outlines = [cv2.approxPolyDP(curve.outline, 0.5, True).reshape(-1, 2) for curve in curves]
    return StringBag(
        image=image,
        original_shape=segmented.original_shape,
        lengths=lengths,
        closed=closed,
        salience=np.array([curve.salience for curve in curves]),
        source=np.array([curve.source for curve in curves]),
        points=points,
        positions=positions,
        objectness=objectness_at(object_map, points),
        codes=np.hstack(codes),
        scales=np.hstack(scales),
        cues=np.array(names),
        cue_widths=np.array([len(part) for part in scales]),
        outlines=np.concatenate(outlines).astype(np.int16),
        outline_lengths=np.array([len(outline) for outline in outlines]),
    )


def _positions_and_frames(
    points: np.ndarray, object_map: np.ndarray, frame: str
) -> tuple[np.ndarray, np.ndarray]:
    """Return each point's offset from the centre in its own frame, and the frame's rotation."""
    centre, extent = centre_and_extent(object_map)
    # The object's size is a rough estimate, so it is averaged with the picture's.
    scale = (extent + 2 * object_map.size**0.5) / 2
    offsets = points - centre
    if frame == "upright":
        return (offsets / scale).astype(np.float32), np.ones(len(points), np.complex64)
    # Outwards is the frame's y axis, so a mirror flips x in either kind of frame.
    frames = np.exp(1j * (np.arctan2(offsets[:, 1], offsets[:, 0]) - np.pi / 2))
    positions = np.outer(np.hypot(*offsets.T) / np.sqrt(np.mean(scale**2)), [0, 1])
    return positions.astype(np.float32), frames.astype(np.complex64)
