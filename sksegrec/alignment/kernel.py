"""The estimator that turns bags of strings into a kernel."""

from collections.abc import Iterable
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils.validation import check_is_fitted

from sksegrec.alignment.encoding import Encoder
from sksegrec.alignment.landmarks import average_into_landmarks, choose_landmarks, class_codes
from sksegrec.alignment.pooling import pool_bag
from sksegrec.alignment.references import References
from sksegrec.boundaries.bag import StringBag, check_bags
from sksegrec.core.base import (
    EXECUTION_CONSTRAINTS,
    StrOptions,
    Transformer,
    all_or_nothing,
    draw_seed,
    execution,
    integer_from,
    real_from,
)
from sksegrec.core.cache import cached
from sksegrec.core.parallel import map_items, single_threaded_libraries
from sksegrec.core.ragged import Ragged
from sksegrec.kernel_methods.eigen import positive_spectrum

MAX_REFERENCES = 6000
MAX_KERNEL_STRINGS = 15_000
_IMAGES_A_LANDMARK = 8


class Alignment(NamedTuple):
    """The best local alignment of two strings.

    ``matches`` has a row for each matched pair: an index into the first bag's ``points``, and one
    into the second's.
    """

    score: float
    strings: tuple[int, int]
    matches: np.ndarray


class AlignmentKernel(ClassNamePrefixFeaturesOutMixin, Transformer):
    """Compare images by aligning their boundary strings (Smith-Waterman, with gaps).

    `transform` gives the kernel between images and the training images, repaired to be positive
    semi-definite, for any estimator with ``kernel="precomputed"``. A row of a plain 2-D array is
    read as a sequence of numbers.

    Parameters
    ----------
    similarity : {"cosine", "paper"}, default="cosine"
        How two points are scored. "cosine" learns a projection of the descriptors. "paper" is
        Roth and Ommer's equation 1, with length normalisation, the 15-position rule and doubled
        closed strings; it needs their descriptors, and ignores the seven parameters that follow.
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
        Also try each pair of strings in every turn of the polar grid, by shifting indices.
    mirror : bool, default=False
        Also try each pair of strings with one of them mirrored.
    n_landmarks : int, default=None
        If set, at most this many training images become references, and `transform` gives Nystrom
        features for a linear classifier in place of a kernel. Up to that many images, their inner
        products equal the kernel. Past it, the other images' pooled points are averaged into the
        nearest landmark of their class.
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
    references_ : object
        Their encoded strings.
    projection_ : ndarray of shape (n_references, n_outputs)
        `transform` is ``similarities(X) @ projection_``.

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

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "similarity": [StrOptions({"cosine", "paper"})],
        "n_components": [integer_from(1)],
        "threshold": [real_from(0, 0.99)],
        "position_weight": [real_from(0, 1)],
        "focus": [real_from(0)],
        "pooling_weight": [real_from(0, 1)],
        "n_centres": [integer_from(1)],
        "tilt": [real_from(0, 90)],
        "gap": [real_from(0), None],
        "stride": [integer_from(1), None],
        "rotate": ["boolean"],
        "mirror": ["boolean"],
        "n_landmarks": [integer_from(1, MAX_REFERENCES), None],
        "random_state": ["random_state"],
        **EXECUTION_CONSTRAINTS,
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
        memory: Any = None,
        random_state: Any = 0,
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

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the score from the bags ``X`` and keep them as references.

        The labels ``y`` are optional, and matter only with more images than ``n_landmarks``.
        """
        self._fit(X, y)
        return self

    @all_or_nothing
    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit, and transform ``X``; each pair of references is aligned only once."""
        bags, similarities = self._fit(X, y)
        out = np.empty((len(bags), self.projection_.shape[1]))
        out[self.reference_indices_] = similarities @ self.projection_
        others = np.setdiff1d(np.arange(len(bags)), self.reference_indices_)
        if len(others):
            out[others] = self._project(self._rows(bags[others]), len(others))
        return out

    def _fit(self, X: Any, y: Any) -> tuple[Ragged[StringBag], np.ndarray]:
        self._validate_params()
        bags = check_bags(self, X, reset=True)
        if self.n_landmarks is None and len(bags) > MAX_REFERENCES:
            raise ValueError(
                f"A kernel between {len(bags)} images is past the limit of {MAX_REFERENCES}. Set "
                "n_landmarks, as make_boundary_pipeline does."
            )
        seed, codes = draw_seed(self.random_state), class_codes(y, len(bags))
        indices = choose_landmarks(codes, self.n_landmarks or len(bags), seed)
        complete = len(indices) == len(bags)
        chosen = list(bags if complete else bags[indices])

        def fit_references() -> tuple[References, np.ndarray, np.ndarray]:
            with single_threaded_libraries():
                references = images = References.build(chosen, self, seed)
                if not complete and images.codebooks:
                    references = self._average(images, bags, codes, indices, seed)
                return references, *self._compare(references, images, chosen)

        settings = {k: v for k, v in self.get_params().items() if k not in EXECUTION_CONSTRAINTS}
        self.references_, similarities, self.projection_ = cached(
            self.memory if complete else None,  # The key knows only the chosen images.
            lambda: (settings | {"random_state": seed}, chosen),
            fit_references,
        )
        self.reference_indices_ = indices
        self.reference_bags_ = Ragged([bag.without_descriptors() for bag in chosen])
        self._n_features_out = self.projection_.shape[1]
        return bags, similarities

    def _compare(
        self, references: References, images: References, bags: list[StringBag]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the similarities of the references' own images, and the projection."""
        totals = images.own_totals(bags, n_jobs=self.n_jobs, verbose=self.verbose, label="Aligning")
        similarities = references.similarities_of(references, totals, self.n_jobs)
        values, vectors = positive_spectrum(similarities)
        if images is not references:
            similarities = references.similarities_of(images, totals, self.n_jobs)
        as_kernel = self.n_landmarks is None
        return similarities, vectors @ vectors.T if as_kernel else vectors / values**0.5

    def _average(
        self,
        references: References,
        bags: Ragged[StringBag],
        codes: np.ndarray,
        landmarks: np.ndarray,
        seed: int,
    ) -> References:
        members = choose_landmarks(codes, _IMAGES_A_LANDMARK * len(landmarks), seed)
        others = np.setdiff1d(members, landmarks)
        pool = partial(pool_bag, references.encoder, references.codebooks)
        pooled = map_items(pool, bags[others], **execution(self, "Pooling"))
        return references.with_pooled(
            average_into_landmarks(references.pooled, codes[landmarks], pooled, codes[others])
        )

    def transform(self, X: Any) -> np.ndarray:
        """Return the (n_images, n_training_images) kernel, or the Nystrom features."""
        check_is_fitted(self)
        bags = check_bags(self, X, reset=False)
        return self._project(self._rows(bags), len(bags))

    def similarities(self, X: Any) -> np.ndarray:
        """Return the (n_images, n_references) similarities before their repair."""
        check_is_fitted(self)
        return np.array(list(self._rows(check_bags(self, X, reset=False))))

    def _rows(self, bags: Ragged[StringBag]) -> Iterable[np.ndarray]:
        compare = partial(References.similarities, self.references_)
        return map_items(compare, bags, **execution(self, "Aligning"))

    def _project(self, rows: Iterable[np.ndarray], n_rows: int) -> np.ndarray:
        out = np.empty((n_rows, self.projection_.shape[1]))
        for index, row in enumerate(rows):  # Row by row, so that rounding ignores the batch.
            out[index] = row @ self.projection_
        return out

    def string_scores(self, X: Any, Y: Any = None) -> np.ndarray:
        """Return the alignment scores of all strings in ``X`` with all in ``Y``.

        Strings are numbered through their bags, in order. ``Y`` defaults to the references.
        """
        check_is_fitted(self)
        encoder, panels = self.references_.encoder, self.references_.panels
        if Y is not None:
            panels = encoder.pack_bags(check_bags(self, Y, reset=False))
        align = partial(Encoder.align, encoder, references=panels)
        bags = check_bags(self, X, reset=False)
        return np.vstack(list(map_items(align, bags, **execution(self, "Aligning"))))

    def string_kernel(self, X: Any, Y: Any = None) -> np.ndarray:
        """Return a positive semi-definite kernel between the strings of ``X`` and of ``Y``.

        The scores among ``Y``'s strings are repaired, and those of ``X`` are projected the same
        way. ``Y`` defaults to ``X``, and may hold at most 15,000 strings.
        """
        check_is_fitted(self)
        basis = X if Y is None else Y
        n_strings = check_bags(self, basis, reset=False).counts("lengths").sum()
        if n_strings > MAX_KERNEL_STRINGS:
            raise ValueError(f"{n_strings} strings are past the limit of {MAX_KERNEL_STRINGS}.")
        scores = self.string_scores(basis, basis)
        values, vectors = positive_spectrum((scores + scores.T) / 2)
        return (vectors * values if Y is None else self.string_scores(X, Y) @ vectors) @ vectors.T

    def align(
        self, first: StringBag, second: StringBag | int, strings: tuple[int, int] | None = None
    ) -> Alignment:
        """Trace back the alignment of one pair of strings.

        Parameters
        ----------
        first : StringBag
            One image's bag.
        second : StringBag or int
            Another bag, or an index into `reference_bags_`.
        strings : (int, int), default=None
            A string of each bag. The default is the pair with the highest score.

        Returns
        -------
        Alignment
            The ``score``, the two ``strings``, and the ``matches`` between their points.
        """
        check_is_fitted(self)
        references, encoder = self.references_, self.references_.encoder
        if isinstance(second, StringBag):
            others = encoder.strings(second)
        else:
            second = range(len(self.reference_bags_))[second]
            others = references.panels.unpack(np.arange(*references.string_offsets[second:][:2]))
            second = self.reference_bags_[second]
        if strings is None:
            scores = encoder.align(first, encoder.pack(others))
            strings = divmod(int(scores.argmax()), scores.shape[1])
        own, other = np.array(strings)[:, None]
        reference = encoder.pack(others.take(other))
        traced = [reference.trace(encoder.strings(first, p).take(own)) for p in encoder.poses]
        best = int(np.argmax([score for score, _ in traced]))
        score, positions = traced[best]
        sides = [encoder.aligned_rows(first, encoder.poses[best]), encoder.aligned_rows(second)]
        matches = [
            rows[counts[:string].sum() + steps]
            for (rows, counts), string, steps in zip(sides, strings, positions.T, strict=True)
        ]
        return Alignment(score, strings, np.column_stack(matches))
