"""The estimator that compares images by aligning their boundary strings."""

from dataclasses import replace
from functools import partial
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils.validation import check_is_fitted

from sksegrec.alignment.encoding import Encoder
from sksegrec.alignment.points import POINT_CONSTRAINTS, USUAL_STRIDE, layout_of
from sksegrec.alignment.references import References
from sksegrec.boundaries.bag import StringBag, check_bags
from sksegrec.boundaries.descriptors import PAPER_CUES
from sksegrec.core.base import (
    EXECUTION_CONSTRAINTS,
    CacheFolder,
    Constraints,
    StrOptions,
    Transformer,
    all_or_nothing,
    execution,
    integer_from,
    real_from,
)
from sksegrec.core.inputs import Records
from sksegrec.core.parallel import map_items, single_threaded_libraries
from sksegrec.core.ragged import Ragged
from sksegrec.kernel_methods.eigen import positive_spectrum
from sksegrec.kernel_methods.sums import MAX_REFERENCES, stack_rows
from sksegrec.kernel_methods.terms import RecordFunction

MAX_KERNEL_STRINGS = 15_000


class Alignment(NamedTuple):
    """The best local alignment of two strings.

    Attributes
    ----------
    score : float
        The alignment's score.
    strings : (int, int)
        The string of each bag.
    matches : ndarray of shape (n_matches, 2)
        For each matched pair, an index into the first bag's ``points`` and one into the second's.

    See Also
    --------
    StringAlignment.align : Returns it.
    """

    score: float
    strings: tuple[int, int]
    matches: np.ndarray


class StringAlignment(ClassNamePrefixFeaturesOutMixin, Transformer):
    """Compare images with the training images by aligning their boundary strings.

    Two strings are scored by Smith-Waterman local alignment with gaps [1]_. Each string's best
    score in the other image is summed, over the strings of both, and normalised so that an image
    scores 1 with itself. The result can have small negative eigenvalues, which `Landmarks` and
    `AlignmentKernel` drop. It takes up to 6,000 training images. A row of a plain 2-D array is read
    as a sequence of numbers.

    Parameters
    ----------
    similarity : {"cosine", "paper"}, default="cosine"
        "cosine" scores two points by their cosine minus ``threshold``, after a partly whitened PCA
        and with their positions. Points are weighted by objectness, and those that repeat within
        an image share one vote. Two strings score their best local sum, and a closed one starts at
        its lowest point.

        "paper" is equation 1 of [2]_, with exact chi-squared and no weights. The sum is divided by
        the path's length, and counts a tenth under 16 matches. Closed strings are doubled, and
        stopped after one lap. It needs the paper's descriptors, and ignores the four parameters
        that follow.
    n_components : int, default=76
        Dimensions of the learned projection.
    threshold : float, default=0.35
        The cosine above which two points count as a match.
    position_weight : float, default=0.2
        The share of the cosine that comes from where the points lie on their objects.
    focus : float, default=4
        Points are weighted by their objectness to this power; 0 treats all alike, which suits
        textures and scenes that fill the frame.
    gap : float, default=None
        The cost of skipping a point. None is 0.005, or the paper's 0.1 with its score.
    stride : int, default=None
        Only every ``stride``-th point is aligned. None is 4, or 1 with the paper's score.
    rotate : bool, default=False
        Also try each pair of strings in every turn of the polar grid, by shifting indices. Each
        pose costs one more pass. An image may have 6,144 points, or 32,000 over all poses, for
        each step of ``stride`` up to 4.
    mirror : bool, default=False
        Also try each pair of strings with one of them mirrored.
    n_jobs : int, default=None
        Number of workers. None follows `joblib.parallel_config`, or else uses every core.
    memory : path or joblib.Memory, default=None
        Where to cache each image's similarities.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    reference_bags_ : Ragged of StringBag
        The training images' pictures and outlines, without descriptors.
    references_ : object
        Their encoded strings.

    See Also
    --------
    PooledPoints : Summarises the same points without regard to their order.
    AlignmentKernel : The weighted sum of the two.

    References
    ----------
    .. [1] T. F. Smith and M. S. Waterman, "Identification of Common Molecular Subsequences",
       Journal of Molecular Biology 147, 1981.
    .. [2] V. Roth and B. Ommer, "Exploiting Low-level Image Segmentation for Object Recognition",
       2006, section 3.

    Examples
    --------
    >>> from sksegrec import BoundaryStringExtractor, StringAlignment
    >>> from sksegrec.datasets import make_objects
    >>> bags = BoundaryStringExtractor().fit_transform(make_objects(2).images)
    >>> StringAlignment().fit(bags[:7]).transform(bags[7:]).shape
    (3, 7)
    """

    gives_kernel = True
    _parameter_constraints: ClassVar[Constraints] = {
        "similarity": [StrOptions({"cosine", "paper"})],
        "threshold": [real_from(0, 0.99)],
        "gap": [real_from(0), None],
        "stride": [integer_from(1), None],
        **POINT_CONSTRAINTS,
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
        gap: float | None = None,
        stride: int | None = None,
        rotate: bool = False,
        mirror: bool = False,
        n_jobs: int | None = None,
        memory: CacheFolder = None,
        verbose: int = 0,
    ) -> None:
        self.similarity = similarity
        self.n_components = n_components
        self.threshold = threshold
        self.position_weight = position_weight
        self.focus = focus
        self.gap = gap
        self.stride = stride
        self.rotate = rotate
        self.mirror = mirror
        self.n_jobs = n_jobs
        self.memory = memory
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Records, y: ArrayLike | None = None) -> Self:
        """Learn the score from the bags ``X``, and keep their strings. ``y`` is ignored."""
        self._fit(X)
        return self

    @all_or_nothing
    def fit_transform(self, X: Records, y: ArrayLike | None = None) -> np.ndarray:
        """Fit, and transform ``X``; each pair of images is aligned only once."""
        bags = self._fit(X)
        return self.references_.own_similarities(bags, self.n_jobs, self.verbose)

    def _fit(self, X: Records) -> list[StringBag]:
        self._validate_params()
        batch = check_bags(self, X, reset=True)
        if len(batch) > MAX_REFERENCES:
            raise ValueError(
                f"{len(batch)} images are past the limit of {MAX_REFERENCES}. Put StringAlignment "
                "in Landmarks."
            )
        bags = list(batch)
        with single_threaded_libraries():
            self.references_ = References.build(self._fit_encoder(bags), bags, self.n_jobs)
        self.reference_bags_ = Ragged([bag.without_descriptors() for bag in bags])
        self._n_features_out = len(bags)
        return bags

    def _fit_encoder(self, bags: list[StringBag]) -> Encoder:
        paper = self.similarity == "paper"
        stride, gap = (1, 0.1) if paper else (USUAL_STRIDE, 0.005)
        encoder = Encoder(
            *layout_of(bags[0]),
            rotate=bool(self.rotate),
            mirror=bool(self.mirror),
            stride=stride if self.stride is None else self.stride,
            gap=gap if self.gap is None else float(self.gap),
            threshold=float(self.threshold),
            position_weight=float(self.position_weight),
            focus=float(self.focus),
        )
        if not paper:
            sample = encoder.sample(bags)
            every_column = slice(0, sample.shape[1])
            projection = encoder.fit_projection(sample, every_column, self.n_components)
            return replace(encoder, projection=projection)
        if encoder.cues != PAPER_CUES:
            raise ValueError(
                "similarity='paper' needs BoundaryStringExtractor(descriptors='paper'); the "
                f"strings have {encoder.cues}."
            )
        return encoder

    def transform(self, X: Records) -> np.ndarray:
        """Return the (n_images, n_training_images) similarities."""
        check_is_fitted(self)
        bags = check_bags(self, X, reset=False)
        rows = map_items(self.record_function(), bags, **execution(self, "Aligning"))
        return stack_rows(rows, len(bags), self._n_features_out)

    def record_function(self) -> RecordFunction:
        """Return a picklable function from one bag to its similarities."""
        return partial(References.similarities, self.references_)

    def string_scores(self, X: Records, Y: Records | None = None) -> np.ndarray:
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

    def string_kernel(self, X: Records, Y: Records | None = None) -> np.ndarray:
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
        coordinates = vectors * values if Y is None else self.string_scores(X, Y) @ vectors
        return coordinates @ vectors.T

    def align(
        self, first: StringBag, second: StringBag | int, strings: tuple[int, int] | None = None
    ) -> Alignment:
        """Trace back the alignment of one pair of strings.

        Parameters
        ----------
        first : StringBag
            One image's bag.
        second : StringBag or int
            Another bag, or the index of a training image.
        strings : (int, int), default=None
            A string of each bag. The default is the pair with the highest score.

        Returns
        -------
        Alignment
            The ``score``, the two ``strings``, and the ``matches`` between their points.
        """
        check_is_fitted(self)
        encoder = self.references_.encoder
        if isinstance(second, StringBag):
            others = encoder.strings(second)
        else:
            others = self.references_.strings_of(second)
            second = self.reference_bags_[second]
        if strings is None:
            scores = encoder.align(first, encoder.pack(others))
            strings = divmod(int(scores.argmax()), scores.shape[1])
        own, other = np.array(strings[:1]), np.array(strings[1:])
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
