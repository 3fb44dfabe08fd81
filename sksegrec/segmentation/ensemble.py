"""The estimator that segments each image many times."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from sksegrec.core.base import (
    EXECUTION_CONSTRAINTS,
    CacheFolder,
    Constraints,
    RaggedTransformer,
    Seed,
    all_or_nothing,
    draw_seed,
    execution,
    integer_from,
    real_from,
)
from sksegrec.core.images import ImageReader, Intensity, Item, WorkingImage, split_item
from sksegrec.core.inputs import Images, check_images
from sksegrec.core.masks import read_label_maps
from sksegrec.core.parallel import map_records
from sksegrec.core.ragged import Ragged
from sksegrec.core.reading_parameters import READING_CONSTRAINTS, fit_reader
from sksegrec.core.tiff import Stack
from sksegrec.segmentation.consensus import (
    boundary_probability,
    medoid_and_stability,
)
from sksegrec.segmentation.features import FEATURE_NAMES, site_features
from sksegrec.segmentation.mixture import fit_mixtures, label_sites
from sksegrec.segmentation.record import Segmentations, from_own_labels
from sksegrec.segmentation.segmenters import (
    Segmenter,
    check_segmenter,
    run_segmenter,
)

MAX_MODES = 12
_COMPARED_SITES = 500


class SegmentationEnsemble(RaggedTransformer):
    """Segment each image many times, and keep what is stable under resampling.

    Each segmentation is a Gaussian mixture on LUV colour and three band-pass energies, fitted to
    its own random sample of pixels [1]_. The modes share a covariance, and irrelevant features are
    switched off [2]_. For each number of modes, the segmentation that agrees best with the others
    is kept, and these are ranked by their stability [3]_. Only the intensity scale is learned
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
        Segment with these in place of the mixtures, once with each. The names are scikit-image's
        functions, with settings that suit the working size. A callable takes the (H, W, C) float
        working image, with grey repeated as RGB, and returns (H, W) labels, which count as a mask
        does. scikit-image's ``watershed`` is given the image's gradient. Borders between
        superpixels are ranked by their contrast.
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
    Segmentations : The result for one image.
    BoundaryStringExtractor : The next step.

    References
    ----------
    .. [1] V. Roth and B. Ommer, "Exploiting Low-level Image Segmentation for Object Recognition",
       2006, section 2.
    .. [2] V. Roth and T. Lange, "Adaptive Feature Selection in Image Segmentation", DAGM, 2004.
    .. [3] T. Lange, V. Roth, M. Braun and J. Buhmann, "Stability-based Validation of Clustering
       Solutions", Neural Computation 16(6), 2004.

    Examples
    --------
    >>> from sksegrec import SegmentationEnsemble
    >>> from sksegrec.datasets import make_objects
    >>> segmented = SegmentationEnsemble().fit_transform(make_objects(1).images)
    >>> segmented[0].labels.shape, segmented[0].boundary_map.shape
    ((5, 180, 180), (180, 180))
    """

    _parameter_constraints: ClassVar[Constraints] = {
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
        size: int = 180,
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
    def fit(self, X: Images, y: ArrayLike | None = None) -> Self:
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

    def transform(self, X: Images) -> Ragged[Segmentations]:
        """Return the `Segmentations` of each image in ``X``."""
        check_is_fitted(self)
        images = check_images(self, X, reset=False, image_shape=self.image_shape)
        segment = self.segmentation_function()
        return map_records(segment, images, Segmentations, **execution(self, "Segmenting"))

    def segmentation_function(self) -> Callable[[Item], Segmentations]:
        """Return a picklable function from one image, or pair, to its `Segmentations`."""
        if segmenters := self._segmenters():
            segment = partial(_apply_segmenters, segmenters)
        else:
            segment = partial(
                _fit_ensemble,
                n_modes=np.resize(np.array(self.n_modes, dtype=np.int64), self.n_segmentations),
                n_sites=self.n_sites,
                penalty=float(self.relevance_penalty),
                max_iter=self.em_steps,
                seed=self.seed_,
            )
        return partial(_read_and_segment, self.reader_, self.size, segment)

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
        label_maps = read_label_maps(mask, image.original_shape, image.rgb.shape)
        result = from_own_labels(image, label_maps)
    return result if reader.reads_photographs else replace(result, channels=image.channels)


def _apply_segmenters(segmenters: list[Segmenter], image: WorkingImage) -> Segmentations:
    return from_own_labels(image, [run_segmenter(segmenter, image) for segmenter in segmenters])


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
    features = site_features(image).reshape(len(FEATURE_NAMES), -1)
    rng = np.random.default_rng(seed)
    compared = rng.integers(features.shape[1], size=_COMPARED_SITES)
    draws = rng.random((len(n_modes), n_sites))
    scores, relevances = fit_mixtures(features, draws, n_modes, penalty, max_iter)
    labels = label_sites(features, scores, n_modes)
    sampled = labels.take(compared, axis=1)
    medoids, stabilities = [], []
    for count in np.unique(n_modes):
        members = np.flatnonzero(n_modes == count)
        medoid, stability = medoid_and_stability(sampled[members], count)
        medoids.append(members[medoid])
        stabilities.append(stability)
    order = np.argsort(np.negative(stabilities), kind="stable")
    ranked = np.take(medoids, order)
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
