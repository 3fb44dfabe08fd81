"""The estimator that turns bags of strings into a kernel."""

from copy import copy
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils.validation import check_is_fitted

from sksegrec.alignment.pooling import PooledPoints
from sksegrec.alignment.strings import Alignment, StringAlignment
from sksegrec.boundaries.bag import StringBag, check_bags
from sksegrec.core.base import (
    EXECUTION_CONSTRAINTS,
    CacheFolder,
    Constraints,
    Seed,
    Transformer,
    all_or_nothing,
    draw_seed,
    integer_from,
    real_from,
)
from sksegrec.core.cache import cached
from sksegrec.core.inputs import Records
from sksegrec.core.ragged import Ragged
from sksegrec.kernel_methods.landmarks import Landmarks, class_codes, project
from sksegrec.kernel_methods.samples import held
from sksegrec.kernel_methods.sums import MAX_REFERENCES, KernelSum


class AlignmentKernel(ClassNamePrefixFeaturesOutMixin, Transformer):
    """Compare images by their boundary strings: aligned (Smith-Waterman, with gaps), and pooled.

    It is `Landmarks` round a `KernelSum` of `StringAlignment` [1]_ [2]_ and `PooledPoints` [3]_.
    `transform` gives the kernel between images and up to 6,000 training images, for any estimator
    with ``kernel="precomputed"``. Negative eigenvalues of the training matrix are dropped, and new
    rows are projected onto the same eigenvectors. A row of a plain 2-D array is read as a sequence
    of numbers.

    Parameters
    ----------
    similarity : {"cosine", "paper"}, default="cosine"
        How two points are scored. "cosine" learns a projection of the descriptors. "paper" is
        Roth and Ommer's equation 1, with length normalisation, the 15-position rule and doubled
        closed strings; it needs their descriptors, and ignores the seven parameters that follow.
        `StringAlignment` describes both.
    n_components : int, default=76
        Dimensions of the learned projection.
    threshold : float, default=0.35
        The cosine above which two points count as a match.
    position_weight : float, default=0.2
        The share of the cosine that comes from where the points lie on their objects.
    focus : float, default=4
        Points are weighted by their objectness to this power; 0 treats all alike, which suits
        textures and scenes that fill the frame.
    pooling_weight : float, default=0.7
        The share of the image kernel that comes from pooling all points without regard to order.
    n_centres : int, default=768
        The number of centres round which points are pooled, for each family of cues.
    tilt : float, default=16
        Points are pooled as if turned this many degrees each way, which forgives a leaning
        object or limb; 0 pools them once, as they are.
    gap : float, default=None
        The cost of skipping a point. None is 0.005, or the paper's 0.1 with its score.
    stride : int, default=None
        Only every ``stride``-th point is aligned. None is 4, or 1 with the paper's score.
    rotate : bool, default=False
        Also try each pair of strings in every turn of the polar grid, by shifting indices. Each
        pose costs one more pass; `StringAlignment` gives the limits.
    mirror : bool, default=False
        Also try each pair of strings with one of them mirrored.
    n_landmarks : int, default=None
        If set, at most this many training images become references, and `transform` gives Nystrom
        features [4]_ for a linear classifier in place of a kernel. Up to that many images, their
        inner products equal the kernel. Past it, the other images' pooled points are averaged into
        the nearest landmark of their class.
    n_jobs : int, default=None
        Number of workers. None follows `joblib.parallel_config`, or else uses every core.
    memory : path or joblib.Memory, default=None
        Where to cache the fit and each image's similarities.
    random_state : int, RandomState or None, default=0
        Seeds the pooling centres and the choice of landmarks.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    reference_indices_ : ndarray of shape (n_references,)
        Which training images are the references.
    reference_bags_ : Ragged of StringBag
        Their pictures and outlines, without descriptors.
    references_ : KernelSum
        Their encoded strings and pooled points: the fitted sum of "alignment" and "pooled".
    projection_ : ndarray of shape (n_references, n_outputs)
        `transform` is ``similarities(X) @ projection_``.

    See Also
    --------
    PooledPoints, StringAlignment, KernelSum, Landmarks : Its parts.
    KernelDiscriminant : A classifier for the result.
    explain : Divides that classifier's margin among cues, places and training images.

    References
    ----------
    .. [1] V. Roth and B. Ommer, "Exploiting Low-level Image Segmentation for Object Recognition",
       2006, section 3.
    .. [2] T. F. Smith and M. S. Waterman, "Identification of Common Molecular Subsequences",
       Journal of Molecular Biology 147, 1981.
    .. [3] H. Jegou, M. Douze, C. Schmid and P. Perez, "Aggregating Local Descriptors into a
       Compact Image Representation", CVPR, 2010.
    .. [4] C. Williams and M. Seeger, "Using the Nystrom Method to Speed Up Kernel Machines",
       NIPS 13, 2001.

    Examples
    --------
    >>> from sksegrec import AlignmentKernel, BoundaryStringExtractor
    >>> from sksegrec.datasets import make_objects
    >>> bags = BoundaryStringExtractor().fit_transform(make_objects(2).images)
    >>> kernel = AlignmentKernel().fit(bags[:7])
    >>> kernel.transform(bags[7:]).shape
    (3, 7)
    >>> kernel.align(bags[0], bags[1]).matches.shape[1]
    2
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **StringAlignment._parameter_constraints,
        **PooledPoints._parameter_constraints,
        "pooling_weight": [real_from(0, 1)],
        "n_landmarks": [integer_from(1, MAX_REFERENCES), None],
    }

    def __init__(
        self,
        similarity: str = "cosine",
        *,
        n_components: int = 76,
        threshold: float = 0.35,
        position_weight: float = 0.2,
        focus: float = 4,
        pooling_weight: float = 0.7,
        n_centres: int = 768,
        tilt: float = 16,
        gap: float | None = None,
        stride: int | None = None,
        rotate: bool = False,
        mirror: bool = False,
        n_landmarks: int | None = None,
        n_jobs: int | None = None,
        memory: CacheFolder = None,
        random_state: Seed = 0,
        verbose: int = 0,
    ) -> None:
        self.similarity = similarity
        self.n_components = n_components
        self.threshold = threshold
        self.position_weight = position_weight
        self.focus = focus
        self.pooling_weight = pooling_weight
        self.n_centres = n_centres
        self.tilt = tilt
        self.gap = gap
        self.stride = stride
        self.rotate = rotate
        self.mirror = mirror
        self.n_landmarks = n_landmarks
        self.n_jobs = n_jobs
        self.memory = memory
        self.random_state = random_state
        self.verbose = verbose

    @property
    def gives_kernel(self) -> bool:
        """Whether `transform` gives a kernel, and not features."""
        return self.n_landmarks is None

    @all_or_nothing
    def fit(self, X: Records, y: ArrayLike | None = None) -> Self:
        """Learn the score from the bags ``X`` and keep them as references.

        The labels ``y`` are optional, and matter only with more images than ``n_landmarks``.
        """
        self._fit(X, y, transform=False)
        return self

    @all_or_nothing
    def fit_transform(self, X: Records, y: ArrayLike | None = None) -> np.ndarray:
        """Fit, and transform ``X``; each pair of references is aligned only once."""
        return self._fit(X, y, transform=True)

    def _fit(self, X: Records, y: ArrayLike | None, *, transform: bool) -> np.ndarray:
        self._validate_params()
        bags = check_bags(self, X, reset=True)
        if self.gives_kernel and len(bags) > MAX_REFERENCES:
            raise ValueError(
                f"A kernel between {len(bags)} images is past the limit of {MAX_REFERENCES}. Set "
                "n_landmarks, as make_boundary_pipeline does."
            )
        codes, seed = class_codes(y, len(bags)), draw_seed(self.random_state)
        landmarks = Landmarks(
            self._sum(seed), n_landmarks=self.n_landmarks or len(bags), random_state=seed
        )
        complete = len(bags) <= landmarks.n_landmarks
        samples = held(bags) if complete else bags

        def fit_landmarks() -> tuple[Landmarks, np.ndarray]:
            if transform or complete:  # Then one cache entry serves fit and fit_transform.
                return landmarks, np.asarray(landmarks.fit_transform(samples, codes))
            return landmarks.fit(samples, codes), np.empty(0)

        settings = {k: v for k, v in self.get_params().items() if k not in EXECUTION_CONSTRAINTS}
        fitted, out = cached(
            self.memory if complete else None,  # A key for a larger set would compute it all.
            lambda: (settings | {"random_state": seed}, list(samples)),
            fit_landmarks,
        )
        self.references_, self.projection_ = fitted.kernel_, fitted.projection_
        if self.gives_kernel:  # From V L^(-1/2) to V V': see positive_spectrum.
            back = (self.projection_ / (self.projection_**2).sum(axis=0)).T
            self.projection_ = self.projection_ @ back
            out = out @ back if transform else out
        self.reference_indices_ = fitted.indices_
        self.reference_bags_ = self._strings().reference_bags_
        self._n_features_out = self.projection_.shape[1]
        return out

    def string_alignment(self) -> StringAlignment:
        """Return the part that aligns strings, unfitted, with this estimator's parameters."""
        return self._configured(StringAlignment())

    def _sum(self, seed: int) -> KernelSum:
        parts: dict[str, Transformer] = {"alignment": self.string_alignment()}
        weights = {"alignment": 1.0}
        if self.similarity != "paper" and self.pooling_weight > 0:
            parts["pooled"] = self._configured(PooledPoints()).set_params(random_state=seed)
            weights = {"alignment": 1 - self.pooling_weight, "pooled": self.pooling_weight}
        return self._running(KernelSum(list(parts.items()), weights=weights, scale=False))

    def _configured[Part: Transformer](self, part: Part) -> Part:
        """Give a new part this estimator's parameters, but no cache: the whole is cached."""
        shared = self.get_params() | {"memory": None}
        return part.set_params(**{name: shared[name] for name in part.get_params()})

    def _running[Part: Transformer](self, part: Part) -> Part:
        """Return a part under the n_jobs, memory and verbose that this estimator has now."""
        return copy(part).set_params(n_jobs=self.n_jobs, memory=self.memory, verbose=self.verbose)

    def _strings(self) -> StringAlignment:
        check_is_fitted(self)
        return self._running(self.references_.named_transformers_["alignment"])

    def _bags(self, X: Records) -> Ragged[StringBag]:
        return check_bags(self, X, reset=False)

    def transform(self, X: Records) -> np.ndarray:
        """Return the (n_images, n_training_images) kernel, or the Nystrom features."""
        return project(self.similarities(X), self.projection_)

    def similarities(self, X: Records) -> np.ndarray:
        """Return the (n_images, n_references) similarities before their repair."""
        check_is_fitted(self)
        return np.asarray(self._running(self.references_).transform(self._bags(X)))

    def string_scores(self, X: Records, Y: Records | None = None) -> np.ndarray:
        """Return the scores of all pairs of strings; see `StringAlignment.string_scores`."""
        return self._strings().string_scores(self._bags(X), None if Y is None else self._bags(Y))

    def string_kernel(self, X: Records, Y: Records | None = None) -> np.ndarray:
        """Return a kernel between strings; see `StringAlignment.string_kernel`."""
        return self._strings().string_kernel(self._bags(X), None if Y is None else self._bags(Y))

    def align(
        self, first: StringBag, second: StringBag | int, strings: tuple[int, int] | None = None
    ) -> Alignment:
        """Trace back the alignment of one pair of strings; see `StringAlignment.align`.

        An integer ``second`` is an index into `reference_bags_`.
        """
        return self._strings().align(first, second, strings)
