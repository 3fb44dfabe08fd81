"""Roth and Ommer's direct approach: a weighted vote over an image's segments."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from sksegrec.alignment.kernel import AlignmentKernel
from sksegrec.alignment.landmarks import choose_landmarks
from sksegrec.boundaries.bag import StringBag, check_bags
from sksegrec.core.base import EXECUTION_CONSTRAINTS, execution
from sksegrec.core.labels import check_labels
from sksegrec.core.parallel import map_items
from sksegrec.kernel_methods.discriminant import KernelDiscriminant
from sksegrec.kernel_methods.eigen import positive_spectrum
from sksegrec.recognition.foreground import KernelGMMForeground
from sksegrec.recognition.prototypes import Prototypes, foreground_prior, learn_prototypes

_BASE_RATE_IMAGES = 100


class SegmentVoteClassifier(ClassifierMixin, BaseEstimator):
    """Classify each segment by its alignments with prototypes, then let the segments vote.

    This is Roth and Ommer's direct approach. The best foreground strings of each training image
    are the prototypes. Their alignment scores are projected by kernel PCA, and a discriminant
    learns their images' classes. A segment votes by how far its class probabilities exceed those of
    an average segment, weighted by its salience and objectness.

    Parameters
    ----------
    foreground : KernelGMMForeground, default=None
        Its parameters define the string score and the choice of prototypes. None is
        ``KernelGMMForeground(alignment=AlignmentKernel())``.
    coupling : bool, default=False
        Couple two-class discriminants, as the paper does, in place of one multi-class model.
    n_jobs : int, default=None
        Number of workers. None follows `joblib.parallel_config`, or else uses every core.
    memory : path or joblib.Memory, default=None
        Where to cache the mixtures and each image's alignments.
    random_state : int, RandomState or None, default=0
        Seeds the choice of prototypes. These last four parameters override ``foreground``'s.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    prototypes_ : object
        Its ``images`` and ``strings`` say which training string each prototype is.
    projection_ : ndarray of shape (n_prototypes, n_components)
        The kernel PCA projection of a string's scores.
    discriminant_ : KernelDiscriminant
        The classifier of projected strings.
    base_rates_ : ndarray of shape (n_classes,)
        An average string's class probabilities; some classes attract every stray boundary.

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

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "foreground": [KernelGMMForeground, None],
        "coupling": ["boolean"],
        "random_state": ["random_state"],
        **EXECUTION_CONSTRAINTS,
    }

    def __init__(
        self,
        foreground: KernelGMMForeground | None = None,
        *,
        coupling: bool = False,
        n_jobs: int | None = None,
        memory: Any = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self.foreground = foreground
        self.coupling = coupling
        self.n_jobs = n_jobs
        self.memory = memory
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from the bags ``X`` and their images' labels ``y``."""
        self._validate_params()
        bags = check_bags(self, X, reset=True)
        classes, codes = check_labels(self, y, len(bags))
        settings = clone(self.foreground or KernelGMMForeground(alignment=AlignmentKernel()))
        settings.set_params(n_jobs=self.n_jobs, memory=self.memory, random_state=self.random_state)
        prototypes, _ = learn_prototypes(bags, classes, codes, settings)
        values, vectors = positive_spectrum(prototypes.panels.normalised_scores(self.n_jobs))
        self.discriminant_ = KernelDiscriminant("linear", coupling=self.coupling)
        self.discriminant_.fit(vectors * values**0.5, prototypes.codes)
        self.prototypes_, self.projection_ = prototypes, vectors / values**0.5
        sample = np.unique(prototypes.images)
        sample = sample[choose_landmarks(codes[sample], _BASE_RATE_IMAGES, 0)]
        images = [
            (bag, prototypes.images == i) for bag, i in zip(bags[sample], sample, strict=True)
        ]
        classify = partial(_as_if_new, self._classifier())
        rates = np.vstack(list(map_items(classify, images, **execution(self, "Base rates"))))
        # Smoothed, because a handful of strings says little about a class's pull.
        self.base_rates_ = (rates.sum(axis=0) + 1) / (len(rates) + len(classes))
        self.classes_ = classes
        return self

    def _classifier(self) -> Any:
        return partial(
            _string_probabilities, self.prototypes_, self.projection_, self.discriminant_
        )

    def segment_votes(self, X: Any) -> list[np.ndarray]:
        """Return, for each bag, the (n_strings, n_classes) votes; they sum to 1 over the bag."""
        check_is_fitted(self)
        vote = partial(_vote, self._classifier(), self.base_rates_)
        return list(map_items(vote, check_bags(self, X, reset=False), **execution(self, "Voting")))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's share of the vote, as (n_images, n_classes)."""
        return np.array([votes.sum(axis=0) for votes in self.segment_votes(X)])

    def predict(self, X: Any) -> np.ndarray:
        """Return the class with the most votes in each image."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


def _string_probabilities(
    prototypes: Prototypes,
    projection: np.ndarray,
    discriminant: KernelDiscriminant,
    bag: StringBag,
    own: np.ndarray | None = None,
) -> np.ndarray:
    """Classify each string. A training image's ``own`` prototypes are made to look ordinary."""
    encoder, panels = prototypes.encoder, prototypes.panels
    scores = encoder.align(bag, panels) / np.outer(encoder.pack_bags([bag]).norms, panels.norms)
    if own is not None:
        scores[:, own] = np.median(scores, axis=1, keepdims=True)
    return discriminant.predict_proba(scores @ projection)


def _as_if_new(classify: Any, image: tuple[StringBag, np.ndarray]) -> np.ndarray:
    return classify(*image)


def _vote(classify: Any, base_rates: np.ndarray, bag: StringBag) -> np.ndarray:
    # The root keeps one overconfident string from deciding the image.
    shares = np.sqrt(classify(bag) / base_rates)
    weights = foreground_prior(bag) * (bag.salience + 1e-6)
    votes = shares * (weights / np.linalg.norm(shares, axis=1))[:, None]
    return votes / votes.sum()
