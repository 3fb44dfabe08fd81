"""The estimator that finds foreground segments from image labels alone."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sksegrec.alignment.kernel import AlignmentKernel
from sksegrec.alignment.strings import StringAlignment
from sksegrec.boundaries.bag import StringBag, check_bags
from sksegrec.core.base import (
    EXECUTION_CONSTRAINTS,
    CacheFolder,
    Constraints,
    RaggedTransformer,
    Seed,
    StrOptions,
    all_or_nothing,
    draw_seed,
    execution,
    integer_from,
    real_from,
)
from sksegrec.core.inputs import Records
from sksegrec.core.labels import check_groups, check_labels
from sksegrec.core.parallel import map_items, map_records, paired, single_threaded_libraries
from sksegrec.core.ragged import Ragged
from sksegrec.kernel_methods.landmarks import choose_landmarks
from sksegrec.masking.priors import MaskPrior, among_objects, background_code, summarise
from sksegrec.recognition.copies import group_bags
from sksegrec.recognition.judges import DiscriminantJudge, Judge, StringJudge, kept_strings
from sksegrec.recognition.labelling import Labelling, label_strings
from sksegrec.recognition.masks import object_mask, sighting
from sksegrec.recognition.prototypes import Prototypes

MAX_LEARNING_IMAGES = 1000
# Choosing the foreground must cost much less than the alignments that it saves.
_COARSE_STRIDE = 7
_STRING_SCORE = sorted(StringAlignment().get_params().keys() - EXECUTION_CONSTRAINTS)


class KernelGMMForeground(RaggedTransformer):
    """Learn which segments are foreground, from image labels alone [1]_.

    Categories are drawn into random groups. In each, all strings are aligned, and a Gaussian
    mixture in the kernel's space, started from the image labels, moves strings to the background.
    The best strings of each image become prototypes: the parts of training images with which new
    images are compared. Any image's strings are then judged by how well they align with one
    category's prototypes, and by how enclosed they are in their image.

    ``fit(X, y).transform(X)`` does not equal ``fit_transform(X, y)``, which cross-fits: it judges
    each image without its own prototypes or its copies'. Later steps are thus trained on a
    selection that is no better than new images get.

    Parameters
    ----------
    background_label : class label, default=None
        The label of images that hold no object, if there are any.
    keep : float, default=0.6
        `transform` keeps an image's most probable strings, up to this share of its points.
    n_categories : int or None, default=2
        Categories in each mixture; None takes all at once. Each also gets some background images,
        if there are any. A group of over 2,000 strings is split by image.
    n_prototypes : int, default=2
        Strings kept from each training image. At most 1,000 images are learned from.
    n_components : int, default=48
        The leading eigenvectors that span the mixture's space [2]_. With all of them, EM would
        never leave its start.
    alignment : StringAlignment or AlignmentKernel, default=None
        A clone of it is fitted, and scores pairs of strings. None is ``StringAlignment(stride=7)``.
        Of an `AlignmentKernel`, only that part is used. A search is offered the parameters of the
        score alone.
    selection : {"scores", "discriminant", "coupled"}, default="scores"
        How a string is judged. "scores" is described above. The others take its highest class
        probability under a `KernelDiscriminant` of the prototypes: one for all classes or, as in
        the paper, coupled two-class ones.
    max_iter : int, default=200
        Most EM iterations.
    tol : float, default=1e-4
        EM stops when memberships change by less than this on average.
    n_jobs : int, default=None
        Number of workers. None follows `joblib.parallel_config`, or else uses every core.
    memory : path or joblib.Memory, default=None
        Where to cache the mixtures and each image's result.
    random_state : int, RandomState or None, default=0
        Seeds the groups.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    training_indices_ : ndarray of shape (n_used,)
        The training images that were learned from.
    groups_ : ndarray of shape (n_samples,)
        Training images that share a number are left out together: copies, and the given groups.
    memberships_ : list of ndarray
        For each image learned from, its strings' foreground memberships after EM.
    moved_fraction_ : float
        The share of the object images' strings that EM moved to the background.
    n_iter_ : int
        The iterations that the slowest mixture took.

    See Also
    --------
    SegmentVoteClassifier : Classifies images by their strings' alignments with the prototypes.
    ImageClassifier.predict_mask : Masks from the classifier's own evidence.
    sklearn.preprocessing.TargetEncoder : Cross-fits in ``fit_transform`` for the same reason.

    References
    ----------
    .. [1] V. Roth and B. Ommer, "Exploiting Low-level Image Segmentation for Object Recognition",
       2006, section 3.
    .. [2] V. Roth and V. Steinhage, "Nonlinear Discriminant Analysis Using Kernel Functions",
       NIPS 12, 1999.

    Examples
    --------
    >>> from sksegrec import BoundaryStringExtractor, KernelGMMForeground
    >>> from sksegrec.datasets import make_objects
    >>> X, y = make_objects(4, n_classes=2, return_X_y=True)
    >>> bags = BoundaryStringExtractor().fit_transform(X)
    >>> KernelGMMForeground().fit(bags, y).predict_mask(bags[:1])[0].shape
    (128, 128)
    """

    _parameter_constraints: ClassVar[Constraints] = {
        "background_label": [object],
        "keep": [real_from(0, 1)],
        "n_categories": [integer_from(1), None],
        "n_prototypes": [integer_from(1)],
        "n_components": [integer_from(1)],
        "alignment": [StringAlignment, AlignmentKernel, None],
        "selection": [StrOptions({"scores", "discriminant", "coupled"})],
        "max_iter": [integer_from(1)],
        "tol": [real_from(0)],
        "random_state": ["random_state"],
        **EXECUTION_CONSTRAINTS,
    }
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self,
        background_label: Hashable = None,
        *,
        keep: float = 0.6,
        n_categories: int | None = 2,
        n_prototypes: int = 2,
        n_components: int = 48,
        alignment: StringAlignment | AlignmentKernel | None = None,
        selection: str = "scores",
        max_iter: int = 200,
        tol: float = 1e-4,
        n_jobs: int | None = None,
        memory: CacheFolder = None,
        random_state: Seed = 0,
        verbose: int = 0,
    ) -> None:
        self.background_label = background_label
        self.keep = keep
        self.n_categories = n_categories
        self.n_prototypes = n_prototypes
        self.n_components = n_components
        self.alignment = alignment
        self.selection = selection
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.memory = memory
        self.random_state = random_state
        self.verbose = verbose

    def get_params(self, deep: bool = True) -> dict[str, object]:
        """Return the parameters; of ``alignment``'s, only those of the string score."""
        return {name: value for name, value in super().get_params(deep).items() if _acts(name)}

    def set_params(self, **params: object) -> Self:
        """Set parameters that `get_params` offers."""
        if idle := [name for name in params if not _acts(name)]:
            raise ValueError(
                f"Invalid parameter {idle[0]!r} for KernelGMMForeground, which uses only these of "
                f"its alignment's: {', '.join(_STRING_SCORE)}."
            )
        return super().set_params(**params)

    @all_or_nothing
    def fit(self, X: Records, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn from the bags ``X`` and their images' labels ``y``.

        Equal values in ``groups`` mark images that are not independent, such as one patient's.
        """
        self._fit(X, y, groups)
        return self

    @all_or_nothing
    def fit_transform(
        self, X: Records, y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Ragged[StringBag]:
        """Fit, and select each image's strings without the prototypes of its group in `groups_`."""
        bags, known = self._fit(X, y, groups)
        if len(known) == len(bags):
            return Ragged(map(partial(_select, self.keep), bags, known, strict=True), len(bags))
        owners = self.groups_[self.judge_.prototypes.images]
        keep = partial(_cross_fitted, self.judge_, self.keep, owners)
        images = paired(bags, self.groups_.tolist())
        return map_records(keep, images, StringBag, **execution(self, "Foreground"))

    def _fit(
        self, X: Records, y: ArrayLike | None, groups: ArrayLike | None
    ) -> tuple[Ragged[StringBag], list[np.ndarray]]:
        """Return the bags, and the cross-fitted probabilities that fitting gave for free."""
        self._validate_params()
        bags = check_bags(self, X, reset=True)
        self.classes_, codes = check_labels(self, y, len(bags))
        given = check_groups(groups, len(bags))
        background = background_code(self.background_label, self.classes_)
        seed = draw_seed(self.random_state)
        used = choose_landmarks(codes, max(MAX_LEARNING_IMAGES, len(self.classes_)), seed)
        chosen = list(bags if len(used) == len(bags) else bags[used])
        references = self._new_alignment().fit(chosen).references_
        with single_threaded_libraries():
            self.groups_ = group_bags(bags, codes, given)
        labelling = label_strings(
            references,
            chosen,
            codes[used],
            background=background,
            n_categories=self.n_categories,
            n_components=self.n_components,
            max_iter=self.max_iter,
            tol=self.tol,
            seed=seed,
            n_jobs=self.n_jobs,
            memory=self.memory,
        )
        self.training_indices_, self.n_iter_ = used, labelling.n_iter
        self.memberships_ = labelling.memberships
        with_objects = np.flatnonzero(codes[used] != background)
        objects = {i: self.memberships_[i] for i in with_objects.tolist()}
        self.moved_fraction_ = float(np.mean(np.concatenate(list(objects.values())) < 0.5))
        prototypes = Prototypes.choose(
            references.encoder, chosen, labelling, codes[used], used, self.n_prototypes
        )
        summaries = np.array([summarise(sighting(chosen[i])) for i in objects])
        self.mask_prior_ = MaskPrior.fit(summaries, codes[used][list(objects)], len(self.classes_))
        is_object = np.arange(len(self.classes_)) != background
        return bags, self._fit_judge(prototypes, is_object, chosen, labelling, objects)

    def _new_alignment(self) -> StringAlignment:
        alignment = self.alignment or StringAlignment(stride=_COARSE_STRIDE)
        if isinstance(alignment, AlignmentKernel):
            alignment = alignment.string_alignment()
        return clone(alignment).set_params(n_jobs=self.n_jobs)

    def _fit_judge(
        self,
        prototypes: Prototypes,
        is_object: np.ndarray,
        bags: list[StringBag],
        labelling: Labelling,
        objects: dict[int, np.ndarray],
    ) -> list[np.ndarray]:
        owners = self.groups_[prototypes.images]
        self.judge_: StringJudge
        if self.selection != "scores":
            coupling = self.selection == "coupled"
            self.judge_ = DiscriminantJudge.fit(
                prototypes, is_object, owners, coupling, self.n_jobs
            )
            return []
        images = list(zip(bags, self.groups_[self.training_indices_], strict=True))
        score = partial(_class_scores, prototypes, owners)
        scores = list(map_items(score, images, **execution(self, "Foreground")))
        self.judge_ = Judge.fit(prototypes, is_object, scores, labelling.priors, objects)
        return list(map(self.judge_.probability_from, scores, labelling.priors, strict=True))

    def transform(self, X: Records) -> Ragged[StringBag]:
        """Return bags of the foreground strings; each keeps at least one."""
        check_is_fitted(self)
        keep = partial(_keep_foreground, self.judge_, self.keep)
        bags = check_bags(self, X, reset=False)
        return map_records(keep, bags, StringBag, **execution(self, "Foreground"))

    def foreground_probability(self, X: Records) -> list[np.ndarray]:
        """Return, for each bag, the probability that each of its strings is foreground."""
        check_is_fitted(self)
        return self._map(partial(_probability, self.judge_), X)

    def predict_mask(self, X: Records) -> list[np.ndarray]:
        """Return one boolean object mask for each bag, at its image's original size.

        It is empty for an image that the background class explains best.
        """
        check_is_fitted(self)
        return self._map(partial(_mask, self.mask_prior_, self.judge_), X)

    def _map(self, function: Callable[[StringBag], np.ndarray], X: Records) -> list[np.ndarray]:
        bags = check_bags(self, X, reset=False)
        return list(map_items(function, bags, **execution(self, "Foreground")))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _acts(parameter: str) -> bool:
    owner, _, name = parameter.partition("__")
    return owner != "alignment" or name in ("", *_STRING_SCORE)


def _class_scores(
    prototypes: Prototypes, owners: np.ndarray, image: tuple[StringBag, int]
) -> np.ndarray:
    bag, group = image
    return prototypes.class_scores(prototypes.align(bag), owners == group)


def _probability(judge: StringJudge, bag: StringBag) -> np.ndarray:
    return judge.probability(bag, judge.prototypes.align(bag))


def _select(keep: float, bag: StringBag, probability: np.ndarray) -> StringBag:
    return bag.select(kept_strings(bag, probability, keep))


def _keep_foreground(judge: StringJudge, keep: float, bag: StringBag) -> StringBag:
    return _select(keep, bag, _probability(judge, bag))


def _cross_fitted(
    judge: StringJudge, keep: float, owners: np.ndarray, image: tuple[StringBag, int]
) -> StringBag:
    bag, group = image
    return _select(keep, bag, judge.probability(bag, judge.prototypes.align(bag), owners == group))


def _mask(prior: MaskPrior, judge: StringJudge, bag: StringBag) -> np.ndarray:
    scores = judge.prototypes.align(bag)
    shares = judge.class_shares(bag, scores)
    if not judge.is_object[shares.argmax()]:
        return np.zeros(bag.original_shape, bool)
    probabilities = judge.probability(bag, scores)
    return object_mask(bag, probabilities, prior, among_objects(shares, judge.is_object))
