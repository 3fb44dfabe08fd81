"""What cross-validation found, and how the terminal and the table say it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sklearn.metrics import confusion_matrix

from sksegrec.cli.folds import NEVER_TESTED
from sksegrec.cli.reading import Samples
from sksegrec.cli.text import as_csv, printable
from sksegrec.core.images import Item
from sksegrec.core.ragged import Record
from sksegrec.recognition.reasons import Explanation

#: A label is suspect if another class is this many times as probable.
SUSPECT_ODDS = 10


class Mistake(NamedTuple):
    """A misclassified image, as its fold's model got it, and that model's reasons, if it has any.

    A tree's ``reasons`` are its nodes' contributions.
    """

    row: int
    record: Item | Record
    reasons: Explanation | np.ndarray | None
    training_rows: np.ndarray


@dataclass(frozen=True)
class Evaluation:
    """The held-out results, a row an image. ``copies`` is the row of its first copy.

    ``unknown`` is None where a model cannot tell. ``cue_weights`` are each fold's, if it has any.
    """

    samples: Samples
    copies: np.ndarray
    folds: np.ndarray
    probabilities: np.ndarray
    unknown: np.ndarray
    cue_weights: list[dict[str, float]]
    explained: list[Mistake]

    @cached_property
    def classes(self) -> np.ndarray:
        """The sorted labels."""
        return np.unique(self.samples.labels)

    @cached_property
    def predicted(self) -> np.ndarray:
        """Each image's most probable class."""
        return self.classes[self.probabilities.argmax(axis=1)]

    @cached_property
    def probability(self) -> np.ndarray:
        """The probability of each image's prediction."""
        return self.probabilities.max(axis=1)

    @cached_property
    def label_probability(self) -> np.ndarray:
        """The probability of each image's own label."""
        return self.probabilities[self.samples.labels[:, None] == self.classes]

    @cached_property
    def confusion(self) -> np.ndarray:
        """A row a true class, and a column a prediction."""
        tested = self.folds != NEVER_TESTED
        labels = self.samples.labels
        return confusion_matrix(labels[tested], self.predicted[tested], labels=self.classes)

    def mistakes(self) -> np.ndarray:
        """Return the rows of the misclassified images, most confident first."""
        is_wrong = self.predicted != self.samples.labels
        rows = np.flatnonzero(is_wrong & (self.folds != NEVER_TESTED))
        return rows[np.argsort(-self.probability[rows], kind="stable")]

    def suspects(self) -> np.ndarray:
        """Return the rows whose labels may be wrong, least believed first."""
        rows = self.mistakes()
        rows = rows[self.probability[rows] >= SUSPECT_ODDS * self.label_probability[rows]]
        return rows[np.argsort(self.label_probability[rows], kind="stable")]

    def typical_row(self, label: object) -> int:
        """Return the image of a class that was given it with the highest probability."""
        return int(np.where(self.samples.labels == label, self.label_probability, -1).argmax())

    def sets_of_copies(self) -> list[np.ndarray]:
        """Return the rows of each set of near-copies; first the sets whose labels differ."""
        ends = np.cumsum(np.bincount(self.copies))
        sets = np.split(np.argsort(self.copies, kind="stable"), ends[:-1])
        sets = [rows for rows in sets if len(rows) > 1]
        return sorted(sets, key=lambda rows: len(set(self.samples.labels[rows])) == 1)

    def weights_by_cue(self) -> dict[str, np.ndarray]:
        """Return each cue's weight in each fold, heaviest first."""
        names = dict.fromkeys(name for fold in self.cue_weights for name in fold)
        table = {n: np.array([fold.get(n, 0) for fold in self.cue_weights]) for n in names}
        return dict(sorted(table.items(), key=lambda cue: -cue[1].mean()))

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

    def summary(self) -> list[str]:
        """Return the lines that the terminal shows."""
        names = [printable(name) for name in self.classes]
        scores = {name: f"{score:.1%}" for name, score in self.scores().items()}
        width = max(map(len, [*names, *scores]))
        results = zip(names, self.class_results(), strict=True)
        by_class = [f"{name:{width}}  {result}" for name, result in results]
        overall = [f"{name:{width}}  {score}" for name, score in scores.items()]
        return [*self.protocol(), "", *by_class, "", *overall]

    def table(self) -> bytes:
        """Return each image's held-out result as CSV."""
        names, labels, groups = self.samples.names, self.samples.labels, self.samples.groups
        rows: list[dict[str, object]] = []
        for row, (fold, original) in enumerate(zip(self.folds.tolist(), self.copies, strict=True)):
            rows.append({"path": names[row], "label": labels[row]})
            if fold != NEVER_TESTED:
                rows[-1].update(
                    fold=fold + 1,
                    prediction=self.predicted[row],
                    probability=round(self.probability[row].item(), 4),
                    label_probability=round(self.label_probability[row].item(), 4),
                    unknown=self.unknown[row],
                )
            if original != row:
                rows[-1]["copy_of"] = names[original]
            if groups is not None:
                rows[-1]["group"] = groups[row]
        columns = ["path", "label", "fold", "prediction", "probability", "label_probability"]
        columns += ["unknown", "copy_of"]
        return as_csv(columns if groups is None else [*columns, "group"], rows)
