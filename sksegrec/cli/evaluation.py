"""Cross-validation for folders as people have them: with tiny classes and copied files."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.metrics import confusion_matrix
from sklearn.pipeline import Pipeline
from tqdm import tqdm

from sksegrec.alignment.kernel import AlignmentKernel
from sksegrec.boundaries.extractor import BoundaryStringExtractor
from sksegrec.cli.text import printable
from sksegrec.core.cache import item_fingerprint
from sksegrec.neural.classifier import RecursiveNNClassifier
from sksegrec.recognition.explanation import explain
from sksegrec.segmentation.ensemble import SegmentationEnsemble
from sksegrec.trees.builder import MRTBuilder

MAX_EXPLAINED = 12
_LEARN_NOTHING = (SegmentationEnsemble, BoundaryStringExtractor, MRTBuilder)
_NEVER_TESTED = -1


class Mistake(NamedTuple):
    """A misclassified image: its bag or graph, and its fold's model's reasons, if it gives any."""

    probability: float
    row: int
    predicted: Any
    record: Any
    reasons: Any
    training_rows: np.ndarray


@dataclass(frozen=True)
class Evaluation:
    """The held-out results. ``confusion`` has a row a true class, and a column a prediction."""

    images: np.ndarray
    labels: np.ndarray
    classes: np.ndarray
    confusion: np.ndarray
    n_folds: int
    mistakes: list[Mistake]

    def scores(self) -> dict[str, float]:
        """Return the overall scores by name."""
        right, tested = self.confusion.diagonal(), self.confusion.sum(axis=1)
        return {
            "Mean per-class accuracy": np.mean(right[tested > 0] / tested[tested > 0]),
            "Accuracy": right.sum() / tested.sum(),
            "Chance": 1 / len(self.classes),
        }

    def protocol(self) -> str:
        """Say how the scores were measured."""
        sizes = f"{len(self.labels)} images, {len(self.classes)} classes"
        return f"{sizes}, {self.n_folds}-fold cross-validation"

    def class_results(self) -> list[str]:
        """Say how each class did."""
        return [
            f"{right / tested:.1%} ({right} of {tested})" if tested else "not tested: one image"
            for right, tested in zip(self.confusion.diagonal(), self.confusion.sum(1), strict=True)
        ]


def assign_folds(images: np.ndarray, labels: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    """Deal each class's images out to the folds, so that every fold trains on every class.

    Copies of one file share a fold. A class's only image is always trained on.
    """
    _, first, originals = np.unique(
        [item_fingerprint(image) for image in images], return_index=True, return_inverse=True
    )
    classes, codes, counts = np.unique(labels[first], return_inverse=True, return_counts=True)
    order = np.random.default_rng(seed).permutation(len(first))
    order = order[np.argsort(codes[order], kind="stable")]
    order = order[counts[codes[order]] > 1]
    folds = np.full(len(first), _NEVER_TESTED)
    folds[order] = np.arange(len(order)) % n_folds
    for label in np.unique(labels):  # A file copied into two classes can leave one in one fold.
        members = originals[labels == label]
        if label not in classes or np.ptp(folds[members]) == 0:
            folds[members] = _NEVER_TESTED
    return folds[originals]


def cross_validate(
    pipeline: Pipeline, X: np.ndarray, y: np.ndarray, n_folds: int, seed: int, *, progress: bool
) -> Evaluation:
    """Predict each image from the other folds, and keep the most confident mistakes."""
    folds = assign_folds(X, y, n_folds, seed)
    tested = folds != _NEVER_TESTED
    if not tested.any():
        raise ValueError("Nothing can be tested: a class needs two or more different images.")
    n_shared = sum(isinstance(step, _LEARN_NOTHING) for step in pipeline)
    for step in pipeline[:n_shared]:
        step.set_params(verbose=int(progress))
    records = pipeline[:n_shared].fit_transform(X)
    predicted, mistakes = y.copy(), []
    for fold in tqdm(np.unique(folds[tested]), desc="Testing", unit="fold", disable=not progress):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        model = clone(pipeline[n_shared:]).fit(records[train], y[train])
        probabilities = model.predict_proba(records[test])
        predicted[test] = model.classes_[probabilities.argmax(axis=1)]
        confidence = np.where(predicted[test] != y[test], probabilities.max(axis=1), 0)
        for index in np.argsort(-confidence)[: min(MAX_EXPLAINED, np.count_nonzero(confidence))]:
            row = test[index]
            record = records[[row]][0]
            reasons = _reasons(model, record)
            mistakes.append(Mistake(confidence[index], row, predicted[row], record, reasons, train))
        mistakes = sorted(mistakes, key=lambda mistake: -mistake.probability)[:MAX_EXPLAINED]
    classes = np.unique(y)
    confusion = confusion_matrix(y[tested], predicted[tested], labels=classes)
    return Evaluation(X, y, classes, confusion, len(np.unique(folds[tested])), mistakes)


def _reasons(model: Pipeline, record: Any) -> Any:
    if isinstance(model[-1], RecursiveNNClassifier):
        return model[-1].explain([record])[0]
    return explain(model, record) if any(isinstance(s, AlignmentKernel) for s in model) else None


def summary(result: Evaluation) -> list[str]:
    """Return the lines that the terminal shows."""
    names = [printable(name) for name in result.classes]
    scores = {name: f"{score:.1%}" for name, score in result.scores().items()}
    width = max(map(len, [*names, *scores]))
    by_class = zip(names, result.class_results(), strict=True)
    blocks = [[f"{name:{width}}  {text}" for name, text in b] for b in (by_class, scores.items())]
    return [result.protocol(), "", *blocks[0], "", *blocks[1]]
