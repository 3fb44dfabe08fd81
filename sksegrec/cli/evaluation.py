"""Cross-validation that keeps each image's copies, and its group, in its fold."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.metrics import confusion_matrix
from sklearn.pipeline import Pipeline
from tqdm import tqdm

from sksegrec.alignment.kernel import AlignmentKernel
from sksegrec.boundaries.extractor import BoundaryStringExtractor
from sksegrec.cli.folds import NEVER_TESTED, assign_folds
from sksegrec.cli.models import fit_with_groups, set_everywhere, steps_of
from sksegrec.cli.reading import Samples
from sksegrec.cli.text import as_csv, printable
from sksegrec.datasets.copies import find_near_copies, join_groups
from sksegrec.neural.classifier import RecursiveNNClassifier
from sksegrec.recognition.explanation import explain
from sksegrec.segmentation.ensemble import SegmentationEnsemble
from sksegrec.trees.builder import MRTBuilder

MAX_EXPLAINED = 12
# At most they learn one scale of intensity, without the labels.
_SHARED_BY_FOLDS = (SegmentationEnsemble, BoundaryStringExtractor, MRTBuilder)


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
    """The held-out results, an item an image. ``copies`` is the row of its first copy."""

    samples: Samples
    copies: np.ndarray
    folds: np.ndarray
    predicted: np.ndarray
    probability: np.ndarray
    mistakes: list[Mistake]

    @cached_property
    def classes(self) -> np.ndarray:
        """The sorted labels."""
        return np.unique(self.samples.labels)

    @cached_property
    def confusion(self) -> np.ndarray:
        """A row a true class, and a column a prediction."""
        tested = self.folds != NEVER_TESTED
        labels = self.samples.labels
        return confusion_matrix(labels[tested], self.predicted[tested], labels=self.classes)

    def scores(self) -> dict[str, float]:
        """Return the overall scores by name."""
        right, tested = self.confusion.diagonal(), self.confusion.sum(axis=1)
        return {
            "Mean per-class accuracy": np.mean(right[tested > 0] / tested[tested > 0]),
            "Accuracy": right.sum() / tested.sum(),
            "Chance": 1 / len(self.classes),
        }

    def protocol(self) -> list[str]:
        """Say how the scores were measured."""
        labels, groups = self.samples.labels, self.samples.groups
        n_folds = len(set(self.folds) - {NEVER_TESTED})
        lines = [
            f"{len(labels)} images, {len(self.classes)} classes, {n_folds}-fold cross-validation"
        ]
        if groups is not None:
            lines += [f"{len(set(groups))} groups, each kept in one fold"]
        if n_copies := len(labels) - len(set(self.copies)):
            lines += [f"Near-copies of an earlier image, kept in its fold: {n_copies}"]
        if n_disputed := np.count_nonzero(labels != labels[self.copies]):
            lines += [f"Near-copies with another label than that image's: {n_disputed}"]
        if n_untested := np.count_nonzero(self.folds == NEVER_TESTED):
            lines += [f"Only trained on, or a fold would lack a class: {n_untested}"]
        return lines

    def class_results(self) -> list[str]:
        """Say how each class did."""
        return [
            f"{right / tested:.1%} ({right} of {tested})" if tested else "not tested"
            for right, tested in zip(self.confusion.diagonal(), self.confusion.sum(1), strict=True)
        ]

    def table(self) -> bytes:
        """Return each image's held-out result as CSV."""
        names, labels, groups = self.samples.names, self.samples.labels, self.samples.groups
        rows: list[dict[str, object]] = []
        for row, (fold, original) in enumerate(zip(self.folds.tolist(), self.copies, strict=True)):
            rows.append({"path": names[row], "label": labels[row]})
            if fold != NEVER_TESTED:
                chance = round(self.probability[row].item(), 4)
                rows[-1].update(fold=fold + 1, prediction=self.predicted[row], probability=chance)
            if original != row:
                rows[-1]["copy_of"] = names[original]
            if groups is not None:
                rows[-1]["group"] = groups[row]
        columns = ["path", "label", "fold", "prediction", "probability", "copy_of"]
        return as_csv(columns if groups is None else [*columns, "group"], rows)


def cross_validate(model: BaseEstimator, samples: Samples, options: Namespace) -> Evaluation:
    """Predict each image from the other folds, and keep the most confident mistakes."""
    y, copies = samples.labels, _first_copies(samples, options)
    groups = copies if samples.groups is None else join_groups(copies, samples.groups)
    folds = assign_folds(groups, y, options.folds, options.seed)
    if all(folds == NEVER_TESTED):
        raise ValueError(
            "Nothing can be tested: a class needs two or more images that are not near-copies, "
            "nor in one group."
        )
    predicted, probability, mistakes = y.copy(), np.zeros(len(y)), list[Mistake]()
    tested_folds = sorted(set(folds) - {NEVER_TESTED})
    with _shared_work(model, samples.images, options.progress) as (X, rest):
        for fold in tqdm(tested_folds, desc="Testing", unit="fold", disable=not options.progress):
            train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
            # As in the fit command, the model is told the user's groups and finds copies itself.
            own_groups = samples[train].groups
            fitted = fit_with_groups(clone(rest), X[train], y[train], own_groups)
            chances = fitted.predict_proba(X[test])
            predicted[test] = fitted.classes_[chances.argmax(axis=1)]
            probability[test] = chances.max(axis=1)
            wrong = test[predicted[test] != y[test]]
            for row in wrong[np.argsort(-probability[wrong])][
                : MAX_EXPLAINED if options.report else 0
            ]:
                record = X[[row]][0]
                reasons = _reasons(fitted, record)
                mistakes.append(
                    Mistake(probability[row], row, predicted[row], record, reasons, train)
                )
            mistakes = sorted(mistakes, key=lambda mistake: -mistake.probability)[:MAX_EXPLAINED]
    return Evaluation(samples, copies, folds, predicted, probability, mistakes)


def _first_copies(samples: Samples, options: Namespace) -> np.ndarray:
    if not options.find_copies:
        return np.arange(len(samples.images))
    copies = find_near_copies(
        samples.images, stack=options.stack, n_jobs=options.jobs, verbose=int(options.progress)
    )
    return np.unique(copies, return_index=True)[1][copies]


@contextmanager
def _shared_work(
    model: BaseEstimator, images: np.ndarray, progress: bool
) -> Iterator[tuple[Any, BaseEstimator]]:
    """Yield the input of what each fold must fit, and that part of the model."""
    if isinstance(model, Pipeline):
        n_shared = len(list(takewhile(lambda step: isinstance(step, _SHARED_BY_FOLDS), model)))
        shared = set_everywhere(model[:n_shared], verbose=int(progress))
        yield shared.fit_transform(images), model[n_shared:]
    else:
        with TemporaryDirectory(prefix="sksegrec-") as cache:
            yield images, set_everywhere(model, memory=cache)


def _reasons(model: BaseEstimator, record: Any) -> Any:
    steps = steps_of(model)
    if isinstance(steps[-1], RecursiveNNClassifier):
        return steps[-1].explain([record])[0]
    return explain(model, record) if any(isinstance(s, AlignmentKernel) for s in steps) else None


def summary(result: Evaluation) -> list[str]:
    """Return the lines that the terminal shows."""
    names = [printable(name) for name in result.classes]
    scores = {name: f"{score:.1%}" for name, score in result.scores().items()}
    width = max(map(len, [*names, *scores]))
    by_class = zip(names, result.class_results(), strict=True)
    blocks = [[f"{name:{width}}  {text}" for name, text in b] for b in (by_class, scores.items())]
    return [*result.protocol(), "", *blocks[0], "", *blocks[1]]
