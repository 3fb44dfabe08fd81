"""One cue's opinion: a ridge regression on its features, and the distance to each class's mean."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cholesky, lapack

from sksegrec.classifier.sketches import Sketch
from sksegrec.core.jit import vectorised
from sksegrec.kernel_methods.copies import evidence_weights
from sksegrec.kernel_methods.products import scaled_bytes

# Features of few dimensions overlap much, and need a larger penalty than nearly orthogonal ones.
_PENALTY_AN_OVERLAP = 3.0
_SMALLEST_PENALTY = 0.01
_FREE_INTERCEPT = 100.0
_ROUNDING = 1e-9


class Lesson(NamedTuple):
    """What the training images of one block teach, whatever the cue.

    ``targets`` are centred class indicators, in which every class counts the same.
    ``groups`` are left out together, which lowers their classes' scores by ``rarity``.
    """

    codes: np.ndarray
    groups: np.ndarray
    weights: np.ndarray
    targets: np.ndarray
    rarity: np.ndarray

    @classmethod
    def of(
        cls, codes: np.ndarray, weights: np.ndarray, copies: np.ndarray, groups: np.ndarray
    ) -> Self:
        """Return the lesson of images of every class."""
        weights = evidence_weights(weights, codes, copies)
        sizes = np.bincount(codes, weights)
        targets = np.eye(len(sizes))[codes] * sizes.mean() / sizes - 1 / len(sizes)
        sums = np.zeros((groups.max() + 1, len(sizes)))
        np.add.at(sums, groups, weights[:, None] * targets)
        rest = np.maximum(weights.sum() - np.bincount(groups, weights), 1)
        return cls(codes, groups, weights, targets, (sums / rest[:, None])[groups])

    @property
    def members(self) -> np.ndarray:
        """The (n_images, n_classes) weights that take images to their classes' means."""
        sizes = np.bincount(self.codes, self.weights)
        return np.eye(len(sizes))[self.codes] * self.weights[:, None] / sizes


class Solution(NamedTuple):
    """A ridge on a kernel. Each image's ``scores`` and ``distances`` leave its group out."""

    dual: np.ndarray
    intercept: np.ndarray
    scores: np.ndarray
    distances: np.ndarray


def centred_kernel(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centre the features in place, and return their mean and their kernel."""
    mean = features.mean(axis=0)
    features -= mean
    kernel = features @ features.T
    is_constant = kernel.diagonal().mean() <= _ROUNDING * (mean @ mean)
    return mean, kernel * np.float32(not is_constant)


def solve(kernel: np.ndarray, lesson: Lesson) -> Solution:
    """Regress the lesson's targets on a centred kernel."""
    n, scale = len(kernel), float(kernel.diagonal().mean())
    if scale == 0:
        nothing = np.zeros_like(lesson.targets)
        return Solution(nothing, nothing[0], nothing, np.zeros(n))
    system = kernel.astype(np.float64) / scale
    apart = lesson.groups[:, None] != lesson.groups
    overlap = np.sum(system**2, where=apart) / max(apart.sum(), 1)
    system += _FREE_INTERCEPT
    penalty = _PENALTY_AN_OVERLAP * overlap + _SMALLEST_PENALTY
    system[np.diag_indices(n)] += penalty / lesson.weights
    inverse = lapack.dpotri(cholesky(system.T, overwrite_a=True), overwrite_c=True)[0]
    inverse += np.triu(inverse, 1).T
    dual = inverse @ lesson.targets
    residuals = dual / inverse.diagonal()[:, None]
    for group in np.flatnonzero(np.bincount(lesson.groups) > 1):
        rows = np.flatnonzero(lesson.groups == group)
        residuals[rows] = np.linalg.solve(inverse[np.ix_(rows, rows)], dual[rows])
    scores = lesson.targets - residuals + lesson.rarity
    intercept = _FREE_INTERCEPT * dual.sum(axis=0)
    return Solution(dual / scale, intercept, scores, _left_out_distances(kernel, lesson, apart))


def _left_out_distances(kernel: np.ndarray, lesson: Lesson, apart: np.ndarray) -> np.ndarray:
    """Return each image's squared distance to the nearest class mean that lacks its group."""
    members, own = lesson.members, (np.arange(len(kernel)), lesson.codes)
    products = kernel @ members
    squares = np.einsum("ic,ic->c", members, products)
    distances = squares - 2 * products
    # The part of its own class's mean that goes with each image's group.
    leaving = (~apart & (lesson.codes[:, None] == lesson.codes)) * members[own].astype(np.float32)
    with_leaving, kept = np.einsum("ij,ij->i", leaving, kernel), 1 - leaving.sum(axis=1)
    square = squares[lesson.codes] + leaving @ (with_leaving - 2 * products[own])
    rest = np.maximum(kept, 1e-3)
    without = square / rest**2 - 2 * (products[own] - with_leaving) / rest
    distances[own] = np.where(kept > 1e-3, without, np.inf)
    return np.maximum(kernel.diagonal() + distances.min(axis=1), 0)


class Opinion(NamedTuple):
    """What one cue makes of one image."""

    scores: np.ndarray
    distance: float


@dataclass(frozen=True, eq=False)
class Expert:
    """A cue's class means and class scores, as rows of bytes that multiply its centred features.

    A cue that has no weight keeps its means alone. ``sketch`` tells which training images are like
    a new one.
    """

    mean: np.ndarray
    rows: np.ndarray
    scales: np.ndarray
    squares: np.ndarray
    intercept: np.ndarray
    sketch: Sketch | None

    @classmethod
    def of(
        cls,
        means: np.ndarray,
        coef: np.ndarray,
        intercept: np.ndarray,
        sketch: Sketch,
    ) -> Self:
        """Return the expert whose scores are ``coef @ features + intercept``."""
        mean = means.mean(axis=0)
        rows, scales = scaled_bytes(np.vstack([means - mean, coef]))
        squares = np.einsum("ij,ij->i", means - mean, means - mean, dtype=np.float64)
        intercept = intercept + (coef @ mean)
        return cls(mean, rows, scales, squares, intercept, sketch)

    def without_scores(self) -> Self:
        """Return the expert of a cue that has no weight."""
        n_classes = len(self.squares)
        rows, scales = self.rows[:n_classes].copy(), self.scales[:n_classes]
        return replace(self, rows=rows, scales=scales, sketch=None)

    def judge(self, features: np.ndarray) -> Opinion:
        """Return an image's class scores, and its squared distance to the nearest class mean."""
        products, square = _centred_products(self.rows, features, self.mean)
        products *= self.scales
        with_means, scores = products[: len(self.squares)], products[len(self.squares) :]
        distance = max(float(square + (self.squares - 2 * with_means).min()), 0)
        return Opinion(scores + self.intercept if len(scores) else 0 * with_means, distance)

    def direction(self, contrast: np.ndarray) -> np.ndarray:
        """Return the features' weights in a weighted sum of the class scores."""
        first = len(self.squares)
        return (contrast * self.scales[first:]).astype(np.float32) @ self.rows[first:]


@vectorised
def _centred_products(
    rows: np.ndarray, features: np.ndarray, mean: np.ndarray
) -> tuple[np.ndarray, np.float32]:
    """Return the centred features' products with rows of bytes, and with themselves."""
    centred, square = np.empty(len(mean), np.float32), np.float32(0)
    for k in range(len(mean)):
        centred[k] = features[k] - mean[k]
        square += centred[k] * centred[k]
    products = np.empty(len(rows))
    for row in range(len(rows)):
        product = np.float32(0)
        for k in range(len(mean)):
            product += np.float32(rows[row, k]) * centred[k]
        products[row] = product
    return products, square
