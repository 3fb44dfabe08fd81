"""Tell a new image's foreground strings from their alignments with the prototypes.

A judge takes a bag and its (n_strings, n_prototypes) alignment scores. For a training image it also
takes ``own``, a mask of the prototypes to disregard: its own and its copies'.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit, softmax
from sklearn.linear_model import LogisticRegression

from sksegrec.boundaries.bag import StringBag
from sksegrec.kernel_methods.copies import unless_all_one
from sksegrec.kernel_methods.discriminant import KernelDiscriminant
from sksegrec.kernel_methods.eigen import positive_spectrum
from sksegrec.recognition.labelling import foreground_prior
from sksegrec.recognition.prototypes import Prototypes

_CLASS_SHARPNESS = 8.0


@dataclass(frozen=True, eq=False)
class Judge:
    """Predicts the mixtures' memberships from objectness and the scores of the likely class."""

    prototypes: Prototypes
    is_object: np.ndarray
    typical: np.ndarray
    coef: np.ndarray

    @classmethod
    def fit(
        cls,
        prototypes: Prototypes,
        is_object: np.ndarray,
        class_scores: list[np.ndarray],
        priors: list[np.ndarray],
        memberships: dict[int, np.ndarray],
    ) -> Self:
        """Learn from the training images' scores; ``memberships`` holds the object images'."""
        typical = np.vstack(class_scores).mean(axis=0) + 1e-9
        cues = np.vstack(
            [_cues(class_scores[i] / typical, priors[i], is_object) for i in memberships]
        )
        targets = np.concatenate(list(memberships.values()))
        weights = np.clip(np.concatenate([1 - targets, targets]), 1e-6, 1)
        labels = np.repeat([0, 1], len(cues))
        model = LogisticRegression().fit(np.vstack([cues, cues]), labels, sample_weight=weights)
        return cls(prototypes, is_object, typical, np.append(model.coef_, model.intercept_))

    def probability(
        self, bag: StringBag, scores: np.ndarray, own: np.ndarray | None = None
    ) -> np.ndarray:
        """Return each string's foreground probability."""
        class_scores = self.prototypes.class_scores(scores, own)
        return self.probability_from(class_scores, foreground_prior(bag))

    def probability_from(self, class_scores: np.ndarray, prior: np.ndarray) -> np.ndarray:
        """Like `probability`, from `Prototypes.class_scores` and `foreground_prior`."""
        cues = _cues(class_scores / self.typical, prior, self.is_object)
        return expit(cues @ self.coef[:-1] + self.coef[-1])

    def class_shares(self, bag: StringBag, scores: np.ndarray) -> np.ndarray:
        """Return how well each class explains the whole image; the shares sum to 1."""
        relative = self.prototypes.class_scores(scores) / self.typical
        return _class_shares(foreground_prior(bag) @ (relative + 0.1))


def _class_shares(totals: np.ndarray) -> np.ndarray:
    return softmax(_CLASS_SHARPNESS * totals / totals.mean())


def _cues(relative: np.ndarray, prior: np.ndarray, is_object: np.ndarray) -> np.ndarray:
    """Return each string's prior log-odds, and its evidence for the image's likely class."""
    scores = relative + 0.1
    own = scores[:, is_object] @ _class_shares((prior @ scores)[is_object])
    return np.column_stack([logit(prior), np.log(own / scores.mean(axis=1))])


@dataclass(frozen=True, eq=False)
class DiscriminantJudge:
    """Roth and Ommer's rule: a string is foreground if it clearly belongs to one category."""

    prototypes: Prototypes
    is_object: np.ndarray
    projection: np.ndarray
    discriminant: KernelDiscriminant

    @classmethod
    def fit(
        cls,
        prototypes: Prototypes,
        is_object: np.ndarray,
        groups: np.ndarray,
        coupling: bool,
        n_jobs: int | None,
    ) -> Self:
        """Learn the prototypes' classes after kernel PCA; ``groups`` has a number for each."""
        values, vectors = positive_spectrum(prototypes.panels.normalised_scores(n_jobs))
        discriminant = KernelDiscriminant("linear", coupling=coupling)
        discriminant.fit(vectors * values**0.5, prototypes.codes, groups=unless_all_one(groups))
        return cls(prototypes, is_object, vectors / values**0.5, discriminant)

    def posteriors(
        self, bag: StringBag, scores: np.ndarray, own: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the (n_strings, n_classes) probabilities; ``own`` prototypes look ordinary."""
        norms = self.prototypes.encoder.pack_bags([bag]).norms
        scores = scores / np.outer(norms, self.prototypes.panels.norms)
        if own is not None:
            scores[:, own] = np.median(scores, axis=1, keepdims=True)
        return self.discriminant.predict_proba(scores @ self.projection)

    def probability(
        self, bag: StringBag, scores: np.ndarray, own: np.ndarray | None = None
    ) -> np.ndarray:
        """Return each string's highest probability for a category of objects."""
        return self.posteriors(bag, scores, own)[:, self.is_object].max(axis=1)

    def class_shares(self, bag: StringBag, scores: np.ndarray) -> np.ndarray:
        """Return how well each class explains the whole image; the shares sum to 1."""
        return _class_shares(foreground_prior(bag) @ self.posteriors(bag, scores))


type StringJudge = Judge | DiscriminantJudge


def kept_strings(bag: StringBag, probability: np.ndarray, keep: float) -> np.ndarray:
    """Return the most probable strings, at least one, up to the share ``keep`` of the points."""
    order = np.argsort(-probability, kind="stable")
    # A string is kept if at least half of it fits, so that the share is right on average.
    reach = np.cumsum(bag.lengths[order]) - bag.lengths[order] / 2
    return np.sort(order[: max(1, int((reach <= keep * len(bag.points)).sum()))])
