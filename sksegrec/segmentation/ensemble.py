"""The estimator that segments each image many times."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Self

import cv2
import numpy as np
from sklearn.utils.validation import check_is_fitted

from sksegrec.core.base import (
    EXECUTION_CONSTRAINTS,
    CacheFolder,
    RaggedTransformer,
    Seed,
    all_or_nothing,
    draw_seed,
    execution,
    integer_from,
    real_from,
)
from sksegrec.core.images import ImageReader, Intensity, Item, WorkingImage, split_item
from sksegrec.core.inputs import check_images
from sksegrec.core.masks import read_label_maps
from sksegrec.core.parallel import map_records
from sksegrec.core.ragged import Ragged, Record
from sksegrec.core.reading_parameters import READING_CONSTRAINTS, fit_reader
from sksegrec.core.tiff import Stack
from sksegrec.segmentation.consensus import (
    boundary_probability,
    prototype_and_stability,
)
from sksegrec.segmentation.features import FEATURE_NAMES, site_features
from sksegrec.segmentation.mixture import fit_mixtures, label_sites
from sksegrec.segmentation.segmenters import (
    Segmenter,
    boundary_levels_of,
    check_segmenter,
    run_segmenter,
)

WORKING_SIZE = 180
MAX_MODES = 12
_COMPARED_SITES = 500


@dataclass(frozen=True, eq=False, repr=False)
class Segmentations(Record):
    """One image's stable segmentations, most stable first, at the working resolution.

    Attributes
    ----------
    image : ndarray of shape (H, W, 3), uint8
        The resized image, or the RGB view of its channels.
    original_shape : ndarray of shape (2,)
        The upright image's height and width before resizing.
    labels : ndarray of shape (n_prototypes, H, W)
        One prototype segmentation for each number of modes, or for each of the user's own.
    stability : ndarray of shape (n_prototypes,)
        1 where every resample gives the same segmentation, 0 at chance level.
    n_modes : ndarray of shape (n_prototypes,)
        The number of mixture modes behind each prototype.
    relevance : ndarray of shape (n_prototypes, 6)
        The shares of L, u, v and fine, medium and coarse texture in each prototype.
    boundary_levels : ndarray of shape (H, W), uint8
        `boundary_map`, stored in 255 steps.
    channels : ndarray of shape (H, W, C), uint8
        A measurement's channels on the learned scale. It is empty for a photograph.
    is_own : ndarray of shape (), bool
        Whether the labels come from a mask or a segmenter. Then 0 is no segment, stability is 1,
        ``n_modes`` counts the segments, and no feature has any relevance.

    Examples
    --------
    >>> from sksegrec import SegmentationEnsemble
    >>> from sksegrec.datasets import make_objects
    >>> segmented = SegmentationEnsemble().fit_transform(make_objects(1).images)[0]
    >>> sorted(segmented.n_modes.tolist())
    [2, 3, 4, 5, 6]
    """

    made_by: ClassVar[str] = "SegmentationEnsemble"

    image: np.ndarray
    original_shape: np.ndarray
    labels: np.ndarray
    stability: np.ndarray
    n_modes: np.ndarray
    relevance: np.ndarray
    boundary_levels: np.ndarray
    channels: np.ndarray = field(default_factory=partial(np.zeros, (0, 0, 0), np.uint8))
    is_own: np.ndarray = field(default_factory=partial(np.array, False))

    @property
    def boundary_map(self) -> np.ndarray:
        """Each pixel's probability of lying on a segment boundary."""
        return self.boundary_levels / np.float32(255)

    def summary(self) -> np.ndarray:
        """Return the boundary map averaged over an 8x8 grid."""
        return cv2.resize(self.boundary_map, (8, 8), interpolation=cv2.INTER_AREA).ravel()


class SegmentationEnsemble(RaggedTransformer):
    """Segment each image many times, and keep what is stable under resampling.

    Each segmentation is a Gaussian mixture on LUV colour and three texture energies, fitted to a
    random sample of pixels (Roth and Ommer, 2006, section 2). Only the intensity scale is learned
    across images. The mask of an ``(image, mask)`` pair takes the place of the mixtures.

    Parameters
    ----------
    n_segmentations : int, default=100
        Mixtures an image in all, shared out evenly over ``n_modes``.
    n_modes : sequence of int, default=(2, 3, 4, 5, 6)
        The numbers of mixture modes to try, each from 2 to 12.
    n_sites : int, default=512
        Pixels sampled for each mixture.
    relevance_penalty : float, default=0.02
        Strength of the group lasso that switches irrelevant features off; 0 keeps them all.
    em_steps : int, default=12
        Most EM iterations a mixture.
    size : int, default=180
        Images are resized to about ``size ** 2`` pixels, keeping their proportions.
    segmenter : {"slic", "felzenszwalb", "watershed"}, callable or list of them, default=None
        Segment with these in place of the mixtures. A callable takes the (H, W, C) float working
        image, with grey repeated as RGB, and returns (H, W) labels.
    intensity : {"auto", "shared", "per_image"} or (float, float), default="auto"
        "shared" learns one scale for the whole set, so that differences in brightness count.
        "per_image" scales each image alone. "auto" does that for ordinary photographs only. A pair
        gives the values of black and white, for all channels or as a list for each.
    last_channel : {"auto", "alpha", "data"}, default="auto"
        What the last of two or four channels is. "auto" asks the file, or else the values.
    stack : {"refuse", "max", "mean", "channels", "first_page"} or int, default="refuse"
        What becomes of a TIFF's z or time axis; an integer chooses one plane.
    image_shape : tuple of int, default=None
        The shape of the images when ``X`` is a 2-D array of flattened ones. Without it a row is
        an image one pixel high.
    n_jobs : int, default=None
        Number of workers. None follows `joblib.parallel_config`, or else uses every core.
    memory : path or joblib.Memory, default=None
        Where to cache each image's result.
    random_state : int, RandomState or None, default=0
        Seeds the sampling, which is the same for every image.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    seed_ : int
        The seed drawn from ``random_state``.
    reader_ : ImageReader
        The number of channels and the intensity scale seen in ``fit``.

    See Also
    --------
    BoundaryStringExtractor : The next step.

    Examples
    --------
    >>> from sksegrec import SegmentationEnsemble
    >>> from sksegrec.datasets import make_objects
    >>> segmented = SegmentationEnsemble().fit_transform(make_objects(1).images)
    >>> segmented[0].labels.shape, segmented[0].boundary_map.shape
    ((5, 180, 180), (180, 180))
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_segmentations": [integer_from(1, 10_000)],
        "n_modes": ["array-like"],
        "n_sites": [integer_from(16, 100_000)],
        "relevance_penalty": [real_from(0)],
        "em_steps": [integer_from(1)],
        "size": [integer_from(16, 2048)],
        "segmenter": [str, callable, list, tuple, None],
        **READING_CONSTRAINTS,
        "image_shape": [tuple, list, None],
        "random_state": ["random_state"],
        **EXECUTION_CONSTRAINTS,
    }

    def __init__(
        self,
        n_segmentations: int = 100,
        *,
        n_modes: tuple[int, ...] = (2, 3, 4, 5, 6),
        n_sites: int = 512,
        relevance_penalty: float = 0.02,
        em_steps: int = 12,
        size: int = WORKING_SIZE,
        segmenter: Segmenter | Sequence[Segmenter] | None = None,
        intensity: Intensity = "auto",
        last_channel: str = "auto",
        stack: Stack = "refuse",
        image_shape: tuple[int, ...] | None = None,
        n_jobs: int | None = None,
        memory: CacheFolder = None,
        random_state: Seed = 0,
        verbose: int = 0,
    ) -> None:
        self.n_segmentations = n_segmentations
        self.n_modes = n_modes
        self.n_sites = n_sites
        self.relevance_penalty = relevance_penalty
        self.em_steps = em_steps
        self.size = size
        self.segmenter = segmenter
        self.intensity = intensity
        self.last_channel = last_channel
        self.stack = stack
        self.image_shape = image_shape
        self.n_jobs = n_jobs
        self.memory = memory
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Draw the seed, and learn the channels and intensity scale of the images ``X``."""
        self._validate_params()
        if not len(self.n_modes) or not set(self.n_modes) <= set(range(2, MAX_MODES + 1)):
            raise ValueError(f"n_modes must hold integers from 2 to {MAX_MODES}: {self.n_modes}.")
        for segmenter in self._segmenters():
            check_segmenter(segmenter)
        items = check_images(self, X, reset=True, image_shape=self.image_shape)
        self.reader_ = fit_reader(self, items)
        self.seed_ = draw_seed(self.random_state)
        return self

    def transform(self, X: Any) -> Ragged[Segmentations]:
        """Return the `Segmentations` of each image in ``X``."""
        check_is_fitted(self)
        images = check_images(self, X, reset=False, image_shape=self.image_shape)
        segment = self.segmentation_function()
        return map_records(segment, images, Segmentations, **execution(self, "Segmenting"))

    def segmentation_function(self) -> Callable[[Item], Segmentations]:
        """Return a picklable function from one image, or pair, to its `Segmentations`."""
        return partial(_read_and_segment, self.reader_, self.size, self.working_image_function())

    def working_image_function(self) -> Callable[[WorkingImage], Segmentations]:
        """Return the part of `segmentation_function` that follows reading, for plain images."""
        if segmenters := self._segmenters():
            return partial(_apply_segmenters, segmenters)
        return partial(
            _fit_ensemble,
            n_modes=np.resize(np.array(self.n_modes, dtype=np.int64), self.n_segmentations),
            n_sites=self.n_sites,
            penalty=float(self.relevance_penalty),
            max_iter=self.em_steps,
            seed=self.seed_,
        )

    def _segmenters(self) -> list[Segmenter]:
        if isinstance(self.segmenter, str) or callable(self.segmenter):
            return [self.segmenter]
        return list(self.segmenter or ())


def _read_and_segment(
    reader: ImageReader, size: int, segment: Callable[[WorkingImage], Segmentations], item: Item
) -> Segmentations:
    source, mask = split_item(item)
    image = reader.read(source, size)
    if mask is None:
        result = segment(image)
    else:
        result = from_own_labels(
            image, read_label_maps(mask, image.original_shape, image.rgb.shape)
        )
    return result if reader.reads_photographs else replace(result, channels=image.channels)


def _apply_segmenters(segmenters: list[Segmenter], image: WorkingImage) -> Segmentations:
    return from_own_labels(image, [run_segmenter(segmenter, image) for segmenter in segmenters])


def from_own_labels(image: WorkingImage, label_maps: list[np.ndarray]) -> Segmentations:
    """Return the record for label maps of the working shape, in which 0 is no segment."""
    labels = np.array(label_maps, np.uint16)
    return Segmentations(
        image=image.rgb,
        original_shape=np.array(image.original_shape),
        labels=labels,
        stability=np.ones(len(labels)),
        n_modes=labels.max(axis=(1, 2)).astype(np.int64),
        relevance=np.zeros((len(labels), len(FEATURE_NAMES))),
        boundary_levels=boundary_levels_of(label_maps, image.rgb),
        is_own=np.array(True),
    )


def _fit_ensemble(
    working: WorkingImage,
    *,
    n_modes: np.ndarray,
    n_sites: int,
    penalty: float,
    max_iter: int,
    seed: int,
) -> Segmentations:
    """Fit one mixture for each entry of ``n_modes`` and summarise their labellings."""
    _, image, original_shape = working
    features = site_features(image).reshape(6, -1)
    rng = np.random.default_rng(seed)
    compared = rng.integers(features.shape[1], size=_COMPARED_SITES)
    draws = rng.random((len(n_modes), n_sites))
    scores, relevances = fit_mixtures(features, draws, n_modes, penalty, max_iter)
    labels = label_sites(features, scores, n_modes)
    sampled = labels.take(compared, axis=1)
    prototypes, stabilities = [], []
    for count in np.unique(n_modes):
        members = np.flatnonzero(n_modes == count)
        medoid, stability = prototype_and_stability(sampled[members], count)
        prototypes.append(members[medoid])
        stabilities.append(stability)
    order = np.argsort(np.negative(stabilities), kind="stable")
    ranked = np.take(prototypes, order)
    labels = labels.reshape(-1, *image.shape[:2])
    return Segmentations(
        image=image,
        original_shape=np.array(original_shape),
        labels=labels[ranked],
        stability=np.take(stabilities, order),
        n_modes=n_modes[ranked],
        relevance=relevances[ranked],
        boundary_levels=np.rint(255 * boundary_probability(labels)).astype(np.uint8),
    )
