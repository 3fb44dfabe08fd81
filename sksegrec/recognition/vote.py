"""Roth and Ommer's direct approach: a weighted vote over an image's segments."""

from functools import partial
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from sksegrec.alignment.strings import StringAlignment
from sksegrec.boundaries.bag import StringBag, check_bags
from sksegrec.core.base import (
    EXECUTION_CONSTRAINTS,
    CacheFolder,
    Constraints,
    Seed,
    all_or_nothing,
    draw_seed,
    execution,
)
from sksegrec.core.inputs import Records
from sksegrec.core.labels import check_labels
from sksegrec.core.parallel import map_items
from sksegrec.kernel_methods.discriminant import KernelDiscriminant
from sksegrec.kernel_methods.landmarks import choose_landmarks
from sksegrec.recognition.foreground import KernelGMMForeground
from sksegrec.recognition.judges import DiscriminantJudge, Judge, StringJudge, kept_strings
from sksegrec.recognition.labelling import foreground_prior

_BASE_RATE_IMAGES = 100


class SegmentVoteClassifier(ClassifierMixin, BaseEstimator):
    """Classify each segment by its alignments with prototypes, then let the segments vote.

    This is Roth and Ommer's direct approach [1]_. The best foreground strings of each training
    image are the prototypes. Their alignment scores are projected by kernel PCA [2]_, and a
    discriminant learns their images' classes. A segment votes with the roots of its class
    probabilities, relative to those of an average segment, weighted by its salience and objectness.

    Parameters
    ----------
    foreground : KernelGMMForeground, default=None
        A clone of it finds the prototypes, and only the strings that it keeps vote. None is
        ``KernelGMMForeground(keep=1, alignment=StringAlignment(), selection="discriminant")``,
        with this estimator's ``random_state``. It takes ``n_jobs``, ``memory`` and ``verbose``
        from here unless it sets them.
    coupling : bool, default=False
        Couple two-class discriminants, as the paper does, in place of one multi-class model.
    n_jobs : int, default=None
        Number of workers. None follows `joblib.parallel_config`, or else uses every core.
    memory : path or joblib.Memory, default=None
        Where to cache the mixtures and each image's alignments.
    random_state : int, RandomState or None, default=0
        Seeds the default ``foreground``, and the sample of images for the base rates.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    foreground_ : KernelGMMForeground
        The fitted clone.
    prototypes_ : object
        Its ``images`` and ``strings`` say which training string each prototype is.
    projection_ : ndarray of shape (n_prototypes, n_components)
        The kernel PCA projection of a string's scores.
    discriminant_ : KernelDiscriminant
        The classifier of projected strings.
    base_rates_ : ndarray of shape (n_classes,)
        An average string's class probabilities; some classes attract every stray boundary.

    See Also
    --------
    CompositionalClassifier : The same paper's combined approach.
    KernelGMMForeground : Finds the prototypes.

    References
    ----------
    .. [1] V. Roth and B. Ommer, "Exploiting Low-level Image Segmentation for Object Recognition",
       2006, section 4.
    .. [2] B. Schoelkopf, A. Smola and K.-R. Mueller, "Nonlinear Component Analysis as a Kernel
       Eigenvalue Problem", Neural Computation 10(5), 1998.

    Examples
    --------
    >>> from sksegrec import BoundaryStringExtractor, SegmentVoteClassifier
    >>> from sksegrec.datasets import make_objects
    >>> X, y = make_objects(4, n_classes=2, return_X_y=True)
    >>> bags = BoundaryStringExtractor().fit_transform(X)
    >>> votes = SegmentVoteClassifier().fit(bags, y).segment_votes(bags[:1])[0]
    >>> votes.shape == (len(bags[0].lengths), 2)
    True
    """

    _parameter_constraints: ClassVar[Constraints] = {
        "foreground": [KernelGMMForeground, None],
        "coupling": ["boolean"],
        "random_state": ["random_state"],
        **EXECUTION_CONSTRAINTS,
    }
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self,
        foreground: KernelGMMForeground | None = None,
        *,
        coupling: bool = False,
        n_jobs: int | None = None,
        memory: CacheFolder = None,
        random_state: Seed = 0,
        verbose: int = 0,
    ) -> None:
        self.foreground = foreground
        self.coupling = coupling
        self.n_jobs = n_jobs
        self.memory = memory
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Records, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn from the bags ``X`` and their images' labels ``y``.

        Equal values in ``groups`` mark images that are not independent, such as one patient's.
        """
        self._validate_params()
        bags = check_bags(self, X, reset=True)
        self.classes_, codes = check_labels(self, y, len(bags))
        seed = draw_seed(self.random_state)
        self.foreground_ = foreground = self._new_foreground(seed).fit(bags, y, groups)
        judge = foreground.judge_
        owners = foreground.groups_[judge.prototypes.images]
        if isinstance(judge, Judge) or judge.discriminant.coupling != self.coupling:
            judge = DiscriminantJudge.fit(
                judge.prototypes, judge.is_object, owners, self.coupling, self.n_jobs
            )
        self.prototypes_, self.projection_ = judge.prototypes, judge.projection
        self.discriminant_: KernelDiscriminant = judge.discriminant

        sample = foreground.training_indices_
        sample = sample[choose_landmarks(codes[sample], _BASE_RATE_IMAGES, seed)]
        images = list(zip(bags[sample], owners == foreground.groups_[sample, None], strict=True))
        classify = partial(_as_if_new, judge)
        rates = np.vstack(list(map_items(classify, images, **execution(self, "Base rates"))))
        # Smoothed, because a handful of strings says little about a class's pull.
        self.base_rates_ = (rates.sum(axis=0) + 1) / (len(rates) + len(self.classes_))
        return self

    def _new_foreground(self, seed: int) -> KernelGMMForeground:
        if self.foreground is None:
            selection = "coupled" if self.coupling else "discriminant"
            foreground = KernelGMMForeground(
                keep=1, alignment=StringAlignment(), selection=selection, random_state=seed
            )
        else:
            foreground = clone(self.foreground)
        unset = [name for name in EXECUTION_CONSTRAINTS if not getattr(foreground, name)]
        return foreground.set_params(**{name: getattr(self, name) for name in unset})

    def segment_votes(self, X: Records) -> list[np.ndarray]:
        """Return, for each bag, the (n_strings, n_classes) votes; they sum to 1 over the bag."""
        check_is_fitted(self)
        every_class = np.ones(len(self.classes_), bool)
        classifier = DiscriminantJudge(
            self.prototypes_, every_class, self.projection_, self.discriminant_
        )
        keep = self.foreground_.keep if self.foreground_ else 1  # A format 1 file has none.
        judge = self.foreground_.judge_ if keep < 1 else None
        vote = partial(_vote, classifier, self.base_rates_, judge, keep)
        return list(map_items(vote, check_bags(self, X, reset=False), **execution(self, "Voting")))

    def predict_proba(self, X: Records) -> np.ndarray:
        """Return each class's share of the vote, as (n_images, n_classes). It is not calibrated."""
        return np.array([votes.sum(axis=0) for votes in self.segment_votes(X)])

    def predict(self, X: Records) -> np.ndarray:
        """Return the class with the most votes in each image."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


def _as_if_new(classifier: DiscriminantJudge, image: tuple[StringBag, np.ndarray]) -> np.ndarray:
    bag, own = image
    return classifier.posteriors(bag, classifier.prototypes.align(bag), own)


def _vote(
    classifier: DiscriminantJudge,
    base_rates: np.ndarray,
    judge: StringJudge | None,
    keep: float,
    bag: StringBag,
) -> np.ndarray:
    scores = classifier.prototypes.align(bag)
    # The root keeps one overconfident string from deciding the image.
    shares = np.sqrt(classifier.posteriors(bag, scores) / base_rates)
    weights = foreground_prior(bag) * (bag.salience + 1e-6)
    if judge is not None:
        kept = kept_strings(bag, judge.probability(bag, scores), keep)
        weights *= np.isin(np.arange(len(weights)), kept)
    votes = shares * (weights / np.linalg.norm(shares, axis=1))[:, None]
    return votes / votes.sum()
