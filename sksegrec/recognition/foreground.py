"""The estimator that finds foreground segments from image labels alone."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit, logit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sksegrec.alignment.kernel import AlignmentKernel
from sksegrec.boundaries.bag import StringBag, check_bags
from sksegrec.core.base import (
    EXECUTION_CONSTRAINTS,
    RaggedTransformer,
    execution,
    integer_from,
    real_from,
)
from sksegrec.core.cache import fingerprint
from sksegrec.core.labels import check_labels
from sksegrec.core.parallel import map_items, map_records
from sksegrec.core.ragged import Ragged
from sksegrec.recognition.masks import object_mask, string_weights
from sksegrec.recognition.prototypes import Prototypes, foreground_prior, learn_prototypes

_CLASS_SHARPNESS = 8.0


class KernelGMMForeground(RaggedTransformer):
    """Learn which segments are foreground, from image labels alone (Roth and Ommer, section 3).

    Categories are drawn into random groups. In each, all strings are aligned, and a Gaussian
    mixture in the kernel's space, started from the image labels, moves strings to the background.
    The best strings of each image become prototypes. Any image's strings are then judged by how
    well they align with one category's prototypes, and by how enclosed they are in their image.

    Parameters
    ----------
    background_label : class label, default=None
        The label of images that hold no object, if there are any.
    keep : float, default=0.6
        `transform` keeps an image's most probable strings, up to this share of its points.
    n_categories : int or None, default=2
        Categories in each mixture; None takes all at once.
    n_prototypes : int, default=2
        Strings kept from each training image. At most 1,000 images are learned from.
    n_components : int, default=48
        The leading eigenvectors that span the mixture's space. With all of them, EM would never
        leave its start.
    alignment : AlignmentKernel, default=None
        Its parameters define the string score. None is ``AlignmentKernel(stride=7)``.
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
    memberships_ : list of ndarray
        For each of those, its strings' foreground memberships after EM.
    moved_fraction_ : float
        The share of the object images' strings that EM moved to the background.
    n_iter_ : int
        The iterations that the slowest mixture took.

    Examples
    --------
    >>> from sksegrec import BoundaryStringExtractor, KernelGMMForeground
    >>> from sksegrec.datasets import make_objects
    >>> X, y = make_objects(4, n_classes=2, return_X_y=True)
    >>> bags = BoundaryStringExtractor().fit_transform(X)
    >>> KernelGMMForeground().fit(bags, y).predict_mask(bags[:1])[0].shape
    (128, 128)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "background_label": [object],
        "keep": [real_from(0, 1)],
        "n_categories": [integer_from(1), None],
        "n_prototypes": [integer_from(1)],
        "n_components": [integer_from(1)],
        "alignment": [AlignmentKernel, None],
        "max_iter": [integer_from(1)],
        "tol": [real_from(0)],
        "random_state": ["random_state"],
        **EXECUTION_CONSTRAINTS,
    }

    def __init__(
        self,
        background_label: Any = None,
        *,
        keep: float = 0.6,
        n_categories: int | None = 2,
        n_prototypes: int = 2,
        n_components: int = 48,
        alignment: AlignmentKernel | None = None,
        max_iter: int = 200,
        tol: float = 1e-4,
        n_jobs: int | None = None,
        memory: Any = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self.background_label = background_label
        self.keep = keep
        self.n_categories = n_categories
        self.n_prototypes = n_prototypes
        self.n_components = n_components
        self.alignment = alignment
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.memory = memory
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from the bags ``X`` and their images' labels ``y``."""
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Ragged[StringBag]:
        """Fit, and transform ``X`` without aligning it again."""
        bags, cues = self._fit(X, y)
        if len(cues) < len(bags):
            return self.transform(X)
        probabilities = map(self.judge_.probability_from, cues)
        return Ragged(map(partial(_select, self.keep), bags, probabilities), len(bags))

    def _fit(self, X: Any, y: Any) -> tuple[Ragged[StringBag], list[np.ndarray]]:
        bags = check_bags(self, X, reset=True)
        classes, codes = check_labels(self, y, len(bags))
        prototypes, labelling = learn_prototypes(bags, classes, codes, self)
        used = bags if len(labelling.images) == len(bags) else bags[labelling.images]
        judge = Judge(
            prototypes,
            identities=np.array([_identity(bag) for bag in used]),
            is_object=np.arange(len(classes)) != labelling.background,
            typical=np.ones(len(classes)),
            coef=np.zeros(3),
        )
        scores = list(
            map_items(partial(Judge.class_scores, judge), used, **execution(self, "Foreground"))
        )
        judge = replace(judge, typical=np.vstack(scores).mean(axis=0) + 1e-9)
        cues = list(map(judge.cues, scores, labelling.priors))
        objects = np.flatnonzero(codes[labelling.images] != labelling.background)
        memberships = np.concatenate([labelling.memberships[image] for image in objects])
        coef = _fit_soft_logistic(np.vstack([cues[image] for image in objects]), memberships)
        self.judge_ = replace(judge, coef=coef)
        self.classes_, self.training_indices_ = classes, labelling.images
        self.memberships_, self.n_iter_ = labelling.memberships, labelling.n_iter
        self.moved_fraction_ = float(np.mean(memberships < 0.5))
        return bags, cues

    def transform(self, X: Any) -> Ragged[StringBag]:
        """Return bags of the foreground strings; each keeps at least one."""
        check_is_fitted(self)
        keep = partial(_keep_foreground, self.judge_, self.keep)
        bags = check_bags(self, X, reset=False)
        return map_records(keep, bags, StringBag, **execution(self, "Foreground"))

    def foreground_probability(self, X: Any) -> list[np.ndarray]:
        """Return, for each bag, the probability that each of its strings is foreground."""
        return self._map(Judge.probability, X)

    def predict_mask(self, X: Any) -> list[np.ndarray]:
        """Return one boolean object mask for each bag, at its image's original size."""
        return self._map(_mask, X)

    def _map(self, function: Any, X: Any) -> list[np.ndarray]:
        check_is_fitted(self)
        bags = check_bags(self, X, reset=False)
        return list(
            map_items(partial(function, self.judge_), bags, **execution(self, "Foreground"))
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


@dataclass(frozen=True, eq=False)
class Judge:
    """Predicts the mixtures' memberships without a label.

    A training image is recognised by its content and judged without its own prototypes.
    Otherwise later steps would be trained on a better selection than new images get.
    """

    prototypes: Prototypes
    identities: np.ndarray
    is_object: np.ndarray
    typical: np.ndarray
    coef: np.ndarray

    def class_scores(self, bag: StringBag) -> np.ndarray:
        """Return each string's mean, over a class's images, of its best prototype score."""
        prototypes = self.prototypes
        starts = np.unique(prototypes.images, return_index=True)[1]
        best = np.maximum.reduceat(prototypes.encoder.align(bag, prototypes.panels), starts, axis=1)
        members = np.eye(len(self.is_object))[prototypes.codes[starts]]
        members[self.identities == _identity(bag)] = 0
        return best @ members / np.maximum(members.sum(axis=0), 1)

    def cues(self, class_scores: np.ndarray, prior: np.ndarray) -> np.ndarray:
        """Return each string's prior log-odds, and its evidence for the image's likely class."""
        scores = class_scores / self.typical + 0.1
        totals = (prior @ scores)[self.is_object]
        own = scores[:, self.is_object] @ softmax(_CLASS_SHARPNESS * totals / totals.mean())
        return np.column_stack([logit(prior), np.log(own / scores.mean(axis=1))])

    def probability_from(self, cues: np.ndarray) -> np.ndarray:
        """Return foreground probabilities from `cues`."""
        return expit(cues @ self.coef[:-1] + self.coef[-1])

    def probability(self, bag: StringBag) -> np.ndarray:
        """Return each string's foreground probability."""
        return self.probability_from(self.cues(self.class_scores(bag), foreground_prior(bag)))


def _identity(bag: StringBag) -> str:
    return fingerprint(bag.points, bag.scales)


def _fit_soft_logistic(cues: np.ndarray, memberships: np.ndarray) -> np.ndarray:
    weights = np.clip(np.concatenate([1 - memberships, memberships]), 1e-6, 1)
    labels = np.repeat([0, 1], len(cues))
    model = LogisticRegression().fit(np.vstack([cues, cues]), labels, sample_weight=weights)
    return np.append(model.coef_, model.intercept_)


def _select(keep: float, bag: StringBag, probability: np.ndarray) -> StringBag:
    order = np.argsort(-probability, kind="stable")
    # A string is kept if at least half of it fits, so that the share is right on average.
    reach = np.cumsum(bag.lengths[order]) - bag.lengths[order] / 2
    return bag.select(np.sort(order[: max(1, int((reach <= keep * len(bag.points)).sum()))]))


def _keep_foreground(judge: Judge, keep: float, bag: StringBag) -> StringBag:
    return _select(keep, bag, judge.probability(bag))


def _mask(judge: Judge, bag: StringBag) -> np.ndarray:
    return object_mask(bag, string_weights(bag, judge.probability(bag)))
