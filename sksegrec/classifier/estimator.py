"""The classifier for any field of images."""

import warnings
from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sksegrec.classifier.accounting import account_for
from sksegrec.classifier.describing import Describer, Features, OutsideCue
from sksegrec.classifier.experts import Expert, Opinion
from sksegrec.classifier.features import TrainingFeatures
from sksegrec.classifier.masks import MaskMaker
from sksegrec.classifier.named_cues import HasNamedCues, NamedCues
from sksegrec.classifier.novelty import Novelty
from sksegrec.classifier.preparing import Prepared, fit_loader, prepare, read_all, still_valid
from sksegrec.classifier.training import Examples, distinct_examples, train_experts
from sksegrec.classifier.weighing import weigh_cues
from sksegrec.core.base import (
    EXECUTION_CONSTRAINTS,
    CacheFolder,
    Constraints,
    Seed,
    StrOptions,
    Transformer,
    all_or_nothing,
    integer_from,
    real_from,
)
from sksegrec.core.images import Intensity, Item, is_path, split_item
from sksegrec.core.inputs import Images, check_images
from sksegrec.core.labels import (
    ClassWeight,
    check_groups,
    check_labels,
    check_weights,
    weigh_classes,
)
from sksegrec.core.parallel import map_items, single_threaded_libraries
from sksegrec.core.tiff import Stack
from sksegrec.cues.base import Cue
from sksegrec.image.evidence import Account
from sksegrec.image.loader import LOADING_CONSTRAINTS
from sksegrec.image.objectness import Objectness, Prior

MAX_REFERENCES = 10_000


class Judgement(NamedTuple):
    """The (n_images, n_cues, n_classes) weighted scores, their logits, and each cue's distances."""

    scores: np.ndarray
    logits: np.ndarray
    distances: np.ndarray


class ImageClassifier(ClassifierMixin, HasNamedCues, Transformer):
    """Classify images of any field, by learning from the labels which cues tell the classes apart.

    Each cue gets a ridge regression of its own. The cues are then weighed by how well they judge
    training images that were left out, which also calibrates the probabilities [1]_. ``X`` lists
    images, or ``(image, mask)`` pairs, where the mask says which object is meant.

    Parameters
    ----------
    cues : list of (str, transformer), default=None
        None is `default_cues`. As in a ``FeatureUnion``, a cue's parameters are reached as
        ``outline__n_centres``, and ``outline="drop"`` removes it. Any scikit-learn transformer
        will do: it gets the items of ``X`` in a list, and its columns are standardised.
    objectness : Objectness or callable, default=None
        Finds the object in images that have no mask. A callable is ``Objectness(prior)``.
    background_label : class label, default=None
        The label of images that hold no object, if there are any. Their masks are empty.
    per_channel : bool, default=True
        Add a cue for each channel of a measurement that has several, named "channel_0" and so on.
    class_weight : "balanced", dict or None, default="balanced"
        The prior probabilities. "balanced" makes all classes equally likely, and None follows the
        training set.
    known_share : float, default=0.95
        The share of new images of the known classes that `is_known` is to accept. The others'
        probabilities fall towards the priors.
    max_references : int, default=2000
        At most about this many images are regressed together. More are dealt into blocks whose
        regressions are averaged, so time grows linearly and memory hardly at all.
    warm_start : bool, default=False
        Keep the intensity scale, the objects' colours and the cues' centres of the last fit. With
        ``memory``, fitting again on more images then describes only the new ones.
    size : int, default=256
        A larger image is reduced to about ``size ** 2`` pixels before any cue sees it.
    intensity : {"auto", "shared", "per_image"} or (float, float), default="auto"
        "shared" learns one scale for the whole set, so that differences in brightness count.
        "per_image" scales each image alone. "auto" does that for ordinary photographs only. A pair
        gives the values of black and white.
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
        Where to cache each image's pixels and features, and each cue's fit.
    random_state : int, RandomState or None, default=0
        Seeds the choice of the images from which the cues learn their centres.
    verbose : int, default=0
        Whether to show progress bars.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    cue_weights_ : dict of str to float
        Each cue's share in the decisions; they sum to 1. A cue that does not help gets 0.
    left_out_proba_ : ndarray of shape (n_training_images, n_classes)
        Each training image's probabilities, judged without itself, its copies or its group.
    groups_ : ndarray of shape (n_training_images,)
        Equal numbers mark the images that were left out together, and -1 those of no weight.
    offset_ : float
        `is_known` accepts an image whose `score_samples` is at least this.
    cues_ : dict of str to transformer
        The fitted cues.
    objectness_ : Objectness
        The fitted finder of objects.
    training_names_, training_labels_ : list and ndarray of shape (n_training_images,)
        Each training image's file name, or None, and its label.

    See Also
    --------
    explain : Divides a decision among the cues and the places in the image.
    default_cues : What is weighed by default.

    References
    ----------
    .. [1] P. Gehler and S. Nowozin, "On Feature Combination for Multiclass Object
       Classification", 2009.

    Examples
    --------
    >>> from sksegrec import ImageClassifier
    >>> from sksegrec.datasets import make_objects
    >>> X, y = make_objects(5, n_classes=2, return_X_y=True)
    >>> model = ImageClassifier().fit(X, y)
    >>> model.predict_proba(X[:1]).shape, round(sum(model.cue_weights_.values()), 6)
    ((1, 2), 1.0)
    """

    cues_: dict[str, BaseEstimator]
    _parameter_constraints: ClassVar[Constraints] = {
        "cues": [list, tuple, None],
        "objectness": [Objectness, callable, None],
        "background_label": [object],
        "per_channel": ["boolean"],
        "class_weight": [StrOptions({"balanced"}), dict, None],
        "known_share": [real_from(0, 1)],
        "max_references": [integer_from(2, MAX_REFERENCES)],
        "warm_start": ["boolean"],
        "random_state": ["random_state"],
        **LOADING_CONSTRAINTS,
        **EXECUTION_CONSTRAINTS,
    }

    def __init__(
        self,
        cues: NamedCues | None = None,
        *,
        objectness: Objectness | Prior | None = None,
        background_label: Hashable = None,
        per_channel: bool = True,
        class_weight: ClassWeight = "balanced",
        known_share: float = 0.95,
        max_references: int = 2000,
        warm_start: bool = False,
        size: int = 256,
        intensity: Intensity = "auto",
        last_channel: str = "auto",
        stack: Stack = "refuse",
        image_shape: tuple[int, ...] | None = None,
        n_jobs: int | None = None,
        memory: CacheFolder = None,
        random_state: Seed = 0,
        verbose: int = 0,
    ) -> None:
        self.cues = cues
        self.objectness = objectness
        self.background_label = background_label
        self.per_channel = per_channel
        self.class_weight = class_weight
        self.known_share = known_share
        self.max_references = max_references
        self.warm_start = warm_start
        self.size = size
        self.intensity = intensity
        self.last_channel = last_channel
        self.stack = stack
        self.image_shape = image_shape
        self.n_jobs = n_jobs
        self.memory = memory
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Images,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn the cues, their regressions and their weights.

        Parameters
        ----------
        X : sequence of images or of (image, mask) pairs
            The training images.
        y : array-like of shape (n_images,)
            Their labels.
        sample_weight : array-like of shape (n_images,), default=None
            How much each image counts.
        groups : array-like of shape (n_images,), default=None
            Equal values mark images that are not independent, such as views of one specimen.
        """
        return self._fit(X, y, sample_weight, groups, still_valid(self))

    @all_or_nothing
    def _fit(
        self,
        X: Images,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        kept: Prepared | None,
    ) -> Self:
        self._validate_params()
        named = self._cues_in_use()
        items = check_images(self, X, reset=True, image_shape=self.image_shape)
        self.classes_, codes = check_labels(self, y, len(items))
        weights, given = check_weights(sample_weight, len(items)), check_groups(groups, len(items))
        totals = np.bincount(codes, weigh_classes(weights, self.classes_, codes, self.class_weight))
        self.log_priors_ = np.log(totals / totals.sum()).round(12)
        self.training_labels_ = self.classes_[codes]
        self.training_names_ = [_file_name(item) for item in items]
        self.fitted_on_masks_ = all(split_item(item)[1] is not None for item in items)
        with single_threaded_libraries():
            loader = fit_loader(self, [items[row] for row in np.flatnonzero(weights)], kept)
            sources, digests = read_all(self, loader, items)
            examples = distinct_examples(digests, codes, weights, given)
            own = {name: cue for name, cue in named if isinstance(cue, Cue)}
            prepared = prepare(self, own, loader, sources, examples, kept)
            self.objectness_, self.cues_, known = prepared
            self.mask_maker_ = MaskMaker.fit(self, sources, examples)
            tables = self._fit_outside_cues(named, items)
            self.cues_ = {name: self.cues_[name] for name in dict(named) | self.cues_}
            names = list(self.cues_)
            features = TrainingFeatures(
                names, self._describer(names), sources, known, tables, self.n_jobs, self.verbose
            )
            self._fit_experts(features, examples)
        if (absent := np.flatnonzero(examples.of_row < 0)).size:
            self.left_out_proba_[absent] = self._proba([items[row] for row in absent])
        return self

    def _fit_outside_cues(self, named: NamedCues, items: list[Item]) -> Features:
        self.outside_cues_, tables = {}, {}
        for name, transformer in named:
            if not isinstance(transformer, Cue):
                cue, tables[name] = OutsideCue.fit(name, transformer, items, self.training_labels_)
                self.outside_cues_[name], self.cues_[name] = cue, cue.transformer
        return tables

    def _fit_experts(self, features: TrainingFeatures, examples: Examples) -> None:
        trained = train_experts(features, examples, self.max_references, self.n_jobs)
        slopes, self.offsets_, shares = weigh_cues(
            trained.scores, examples.codes, trained.weights, trained.groups
        )
        self.slopes_ = dict(zip(trained.experts, slopes.tolist(), strict=True))
        self.cue_weights_ = dict(zip(trained.experts, shares.tolist(), strict=True))
        self.experts_ = {
            name: expert if self.slopes_[name] else expert.without_scores()
            for name, expert in trained.experts.items()
        }
        self.reference_indices_ = examples.rows[trained.references]
        logits = np.tensordot(slopes, trained.scores, 1) + self.offsets_
        self.novelty_ = Novelty.fit(trained.distances, logits, self.known_share)
        self.offset_ = -self.novelty_.threshold
        self.left_out_proba_ = softmax(logits + self.log_priors_, axis=1)[examples.of_row]
        numbers = np.unique(trained.groups, return_inverse=True)[1]
        self.groups_ = np.where(examples.of_row < 0, -1, numbers[examples.of_row])

    def _map[T](self, function: Callable[[Item], T], items: list[Item], label: str) -> list[T]:
        n_jobs, verbose = self.n_jobs, self.verbose
        return list(map_items(function, items, n_jobs=n_jobs, verbose=verbose, label=label))

    def _describer(self, names: list[str]) -> Describer:
        own = {name: self.cues_[name] for name in names if name not in self.outside_cues_}
        return Describer(self.objectness_, own, self.memory)

    def _weighted_cues(self) -> list[str]:
        return [name for name, weight in self.cue_weights_.items() if weight]

    def _items(self, X: Images) -> list[Item]:
        check_is_fitted(self)
        items = check_images(self, X, reset=False, image_shape=self.image_shape)
        if self.fitted_on_masks_ and any(split_item(item)[1] is None for item in items):
            warnings.warn(
                "The model was fitted on images with masks. Without a mask it must guess where "
                "the object is, and is less accurate. Pass (image, mask) pairs.",
                stacklevel=3,
            )
        return items

    def _judge(self, items: list[Item], names: list[str]) -> Judgement:
        describe = self._describer(names)
        experts = {name: self.experts_[name] for name in describe.cues}
        opinions = self._map(partial(_opinions, describe, experts), items, "Classifying")
        for name in self.outside_cues_.keys() & names:
            for each, row in zip(opinions, self.outside_cues_[name].features(items), strict=True):
                each[name] = self.experts_[name].judge(row)
        return self._weighed(opinions, names)

    def _weighed(self, opinions: list[dict[str, Opinion]], names: list[str]) -> Judgement:
        scores = np.array([[each[name].scores for name in names] for each in opinions])
        scores *= np.array([self.slopes_[name] for name in names])[:, None]
        distances = np.array([[each[name].distance for name in names] for each in opinions])
        return Judgement(scores, scores.sum(axis=1) + self.offsets_, distances)

    def _logits_and_strangeness(self, items: list[Item]) -> tuple[np.ndarray, np.ndarray]:
        _, logits, distances = self._judge(items, list(self.cues_))
        return logits, self.novelty_.strangeness(distances, logits)

    def _log_proba(self, logits: np.ndarray, strangeness: np.ndarray) -> np.ndarray:
        trust = self.novelty_.trust(strangeness)
        return log_softmax(trust[:, None] * logits + self.log_priors_, axis=1)

    def _proba(self, items: list[Item]) -> np.ndarray:
        return np.exp(self._log_proba(*self._logits_and_strangeness(items)))

    def predict_proba(self, X: Images) -> np.ndarray:
        """Return the (n_images, n_classes) probabilities; an unknown image's near the priors."""
        return self._proba(self._items(X))

    def predict_log_proba(self, X: Images) -> np.ndarray:
        """Return the logarithms of the (n_images, n_classes) class probabilities."""
        return self._log_proba(*self._logits_and_strangeness(self._items(X)))

    def predict_proba_and_known(self, X: Images) -> tuple[np.ndarray, np.ndarray]:
        """Return `predict_proba` and `is_known`, for the cost of one."""
        logits, strangeness = self._logits_and_strangeness(self._items(X))
        return np.exp(self._log_proba(logits, strangeness)), -strangeness >= self.offset_

    def decision_function(self, X: Images) -> np.ndarray:
        """Return the log-probabilities, or for two classes the log-odds of the second."""
        scores = self.predict_log_proba(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Images) -> np.ndarray:
        """Return the most probable class of each image."""
        items = self._items(X)
        if np.ptp(self.log_priors_):
            return self.classes_[self._proba(items).argmax(axis=1)]
        # Falling towards equal priors changes no ranking, so cues without weight are not needed.
        return self.classes_[self._judge(items, self._weighted_cues()).logits.argmax(axis=1)]

    def predict_mask(self, X: Images) -> list[np.ndarray]:
        """Return a boolean mask of each image's object, at the image's original size.

        It is empty if the background class is likely enough, even where `predict` names an object.
        A mask that comes with an image is kept.
        """
        check_is_fitted(self)
        items = check_images(self, X, reset=False, image_shape=self.image_shape)
        return self._map(partial(self.mask_maker_.mask, self), items, "Masks")

    def score_samples(self, X: Images) -> np.ndarray:
        """Return a score for each image that is higher the more it is like the training images."""
        return -self._logits_and_strangeness(self._items(X))[1]

    def is_known(self, X: Images) -> np.ndarray:
        """Return False for each image that is of none of the classes."""
        return self.score_samples(X) >= self.offset_

    def transform(self, X: Images) -> np.ndarray:
        """Return each weighted cue's evidence for each class, as features to cluster or plot."""
        items = self._items(X)
        return self._judge(items, self._weighted_cues()).scores.reshape(len(items), -1)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return "cue__class" for each column of `transform`."""
        check_is_fitted(self)
        names = [f"{cue}__{label}" for cue in self._weighted_cues() for label in self.classes_]
        return np.array(names, dtype=object)

    def account(
        self, item: Item, contrast: np.ndarray | Callable[[np.ndarray], np.ndarray]
    ) -> tuple[np.ndarray, Account]:
        """Return one image's probabilities, and how a contrast of their logarithms comes about.

        ``contrast`` weighs the classes and sums to 0, or is a function from the probabilities to
        such weights. `explain` is the usual way to call this.
        """
        with single_threaded_libraries():
            return account_for(self, self._items([item])[0], contrast)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def _file_name(item: Item) -> str | None:
    source = split_item(item)[0]
    return Path(source).name if is_path(source) else None


def _opinions(describe: Describer, experts: dict[str, Expert], item: Item) -> dict[str, Opinion]:
    return {name: experts[name].judge(row) for name, row in describe(item).items()}
