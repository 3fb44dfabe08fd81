"""Roth and Ommer's combined approach: compositions of subcurves, bound by a shape model."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from sksegrec.alignment.encoding import Encoder
from sksegrec.alignment.strings import StringAlignment
from sksegrec.boundaries.bag import StringBag, check_bags
from sksegrec.core.base import (
    EXECUTION_CONSTRAINTS,
    CacheFolder,
    Constraints,
    Seed,
    StrOptions,
    all_or_nothing,
    draw_seed,
    execution,
    integer_from,
)
from sksegrec.core.inputs import Records
from sksegrec.core.labels import check_groups, check_labels
from sksegrec.core.parallel import map_items, single_threaded_libraries
from sksegrec.kernel_methods.codebook import fit_centres, soft_codes
from sksegrec.kernel_methods.copies import unless_all_one
from sksegrec.kernel_methods.discriminant import KernelDiscriminant
from sksegrec.kernel_methods.landmarks import choose_landmarks
from sksegrec.recognition.cells import cell_shares
from sksegrec.recognition.copies import group_bags
from sksegrec.recognition.grouping import compose, learn_grouping
from sksegrec.recognition.subcurves import Parts, subcurves

MAX_TRAINING_IMAGES = 5000
_SAMPLED_IMAGES = 500
_GROUPING_WORDS = 128
_CELLS = np.array(list(product((-0.3, -0.1, 0.1, 0.3), repeat=2)), np.float32)
_CELL_WIDTH = 0.12
# Hypotheses for the object's centre, relative to the centre of the boundaries; the first is none.
_CENTRES = np.array(list(product((0, -0.07, 0.07), repeat=2)), np.float32)
_CENTRE_LOG_PRIOR = -0.5 * (_CENTRES**2).sum(axis=1) / 0.07**2


class CompositionalClassifier(ClassifierMixin, BaseEstimator):
    """Group subcurves into compositions, and classify by where they lie round the centre.

    This is Roth and Ommer's combined approach [1]_, for up to 5,000 training images; put
    `KernelGMMForeground` before it to use only foreground boundaries. Subcurves are assigned softly
    to a codebook. Neighbours whose co-occurrence has the highest category posterior are merged,
    recursively, and the statistics are then estimated again. The shape model has a potential for
    each category, word and offset from the object's centre, and inference sums over nine candidate
    centres. The paper defers this model to [2]_; ours is a reconstruction, not checked against it.

    Parameters
    ----------
    features : {"descriptors", "histograms"}, default="descriptors"
        Describe a subcurve by its points' own descriptors, or by the paper's localised histograms.
    subcurve_length : int, default=3
        Points in a subcurve.
    n_words : int, default=1024
        The size of the codebooks of subcurves and of compositions.
    grouping_depth : int, default=2
        Levels of top-down grouping; 0 turns it off.
    shape_model : bool, default=True
        Whether positions count. With this and grouping off, the model is a bag of features.
    n_jobs : int, default=None
        Number of workers. None follows `joblib.parallel_config`, or else uses every core.
    memory : path or joblib.Memory, default=None
        Where to cache each image's prediction.
    random_state : int, RandomState or None, default=0
        Seeds the codebooks.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    model_ : object
        The codebooks, co-occurrence statistics and potentials.

    See Also
    --------
    SegmentVoteClassifier : The same paper's direct approach.
    KernelGMMForeground : Selects the foreground strings.

    References
    ----------
    .. [1] V. Roth and B. Ommer, "Exploiting Low-level Image Segmentation for Object Recognition",
       2006, section 4.
    .. [2] B. Ommer and J. M. Buhmann, "Learning Compositional Categorization Models", ECCV, 2006.

    Examples
    --------
    >>> from sksegrec import BoundaryStringExtractor, CompositionalClassifier
    >>> from sksegrec.datasets import make_objects
    >>> X, y = make_objects(4, n_classes=2, return_X_y=True)
    >>> bags = BoundaryStringExtractor().fit_transform(X)
    >>> CompositionalClassifier().fit(bags, y).predict_proba(bags[:3]).shape
    (3, 2)
    """

    _parameter_constraints: ClassVar[Constraints] = {
        "features": [StrOptions({"descriptors", "histograms"})],
        "subcurve_length": [integer_from(1)],
        "n_words": [integer_from(1)],
        "grouping_depth": [integer_from(0)],
        "shape_model": ["boolean"],
        "random_state": ["random_state"],
        **EXECUTION_CONSTRAINTS,
    }
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self,
        features: str = "descriptors",
        *,
        subcurve_length: int = 3,
        n_words: int = 1024,
        grouping_depth: int = 2,
        shape_model: bool = True,
        n_jobs: int | None = None,
        memory: CacheFolder = None,
        random_state: Seed = 0,
        verbose: int = 0,
    ) -> None:
        self.features = features
        self.subcurve_length = subcurve_length
        self.n_words = n_words
        self.grouping_depth = grouping_depth
        self.shape_model = shape_model
        self.n_jobs = n_jobs
        self.memory = memory
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Records, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn from the bags ``X``, at most 5,000, and their images' labels ``y``.

        Equal values in ``groups`` mark images that are not independent, such as one patient's.
        """
        self._validate_params()
        bags = check_bags(self, X, reset=True)
        classes, codes = check_labels(self, y, len(bags))
        if len(bags) > MAX_TRAINING_IMAGES:
            raise ValueError(f"{len(bags)} images are past the limit of {MAX_TRAINING_IMAGES}.")
        seed, encoder = draw_seed(self.random_state), None
        with single_threaded_libraries():
            together = group_bags(bags, codes, check_groups(groups, len(bags)))
            if self.features == "descriptors":
                sample = bags[choose_landmarks(codes, _SAMPLED_IMAGES, seed)]
                alignment = StringAlignment(position_weight=0, n_jobs=self.n_jobs).fit(sample)
                encoder = alignment.references_.encoder
            cut = partial(subcurves, length=self.subcurve_length, encoder=encoder)
            leaves = list(map_items(cut, bags, n_jobs=self.n_jobs))
            layers = [[parts] for parts in leaves]
            words, statistics = _codebook(leaves, _GROUPING_WORDS, seed), np.zeros(0)
            if self.grouping_depth:
                compositions, statistics = learn_grouping(
                    leaves, codes, together, words, self.grouping_depth, self.n_jobs
                )
                layers = [list(pair) for pair in zip(leaves, compositions, strict=True)]
            model = CompositionModel(
                encoder=encoder,
                subcurve_length=self.subcurve_length,
                depth=self.grouping_depth,
                grouping_words=words,
                statistics=statistics,
                codebooks=[_codebook(of, self.n_words, seed) for of in zip(*layers, strict=True)],
                has_shape=bool(self.shape_model),
            )
            count = partial(CompositionModel.counts, model, centres=_CENTRES[:1])
            counts = np.vstack(list(map_items(count, layers, n_jobs=self.n_jobs)), dtype=np.float64)
        potentials = KernelDiscriminant("linear").fit(
            counts, codes, groups=unless_all_one(together)
        )
        self.model_ = replace(model, coef=potentials.coef_, intercept=potentials.intercept_)
        self.classes_ = classes
        return self

    def predict_proba(self, X: Records) -> np.ndarray:
        """Return the (n_images, n_classes) category posteriors."""
        check_is_fitted(self)
        bags = check_bags(self, X, reset=False)
        infer = partial(CompositionModel.infer, self.model_)
        return np.array(list(map_items(infer, bags, **execution(self, "Composing"))))

    def predict(self, X: Records) -> np.ndarray:
        """Return the most probable class of each image."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


@dataclass(frozen=True, eq=False)
class CompositionModel:
    """What `CompositionalClassifier` learns."""

    encoder: Encoder | None
    subcurve_length: int
    depth: int
    grouping_words: np.ndarray
    statistics: np.ndarray
    codebooks: list[np.ndarray]
    has_shape: bool
    coef: np.ndarray | None = None
    intercept: np.ndarray | None = None

    def counts(self, layers: list[Parts], centres: np.ndarray) -> np.ndarray:
        """Return, for each centre, how much of each word lies at each offset from it."""
        blocks = []
        for parts, codebook, weight in zip(layers, self.codebooks, (1.0, 0.5), strict=False):
            shares = np.ones((len(centres), 1, len(parts.vectors)), np.float32)
            if self.has_shape:
                shares = cell_shares(parts.positions - centres[:, None], _CELLS, _CELL_WIDTH)
            # The root stops a word that repeats along an edge from counting as fresh evidence.
            roots = np.sqrt(shares @ soft_codes(parts.vectors, codebook) / max(shares.shape[2], 1))
            blocks.append(weight * roots.reshape(len(centres), -1))
        return np.hstack(blocks)

    def infer(self, bag: StringBag) -> np.ndarray:
        """Return the category posterior. Given the centre the graph is a star: one exact pass."""
        layers = [subcurves(bag, self.subcurve_length, self.encoder)]
        if self.depth:
            layers.append(compose(layers[0], self.grouping_words, self.statistics, self.depth)[0])
        beliefs = self.counts(layers, _CENTRES) @ self.coef + self.intercept
        return softmax(logsumexp(beliefs + _CENTRE_LOG_PRIOR[:, None], axis=0))


def _codebook(parts: Iterable[Parts], n_words: int, seed: int) -> np.ndarray:
    vectors = np.vstack([each.vectors for each in parts])
    if not len(vectors):
        return np.zeros((1, vectors.shape[1]), np.float32)
    return fit_centres(vectors, n_words, seed)
