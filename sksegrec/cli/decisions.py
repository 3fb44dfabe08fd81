"""Take images through a model's steps, to their classes and masks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from PIL import Image
from sklearn.base import BaseEstimator

from sksegrec.cli.models import probabilities_and_unknown
from sksegrec.cli.pictures import write_picture
from sksegrec.cli.text import Row
from sksegrec.core.inputs import Images
from sksegrec.core.parallel import map_items


class Input(NamedTuple):
    """An image's name in the output, and what the model takes: its file, or that and a mask's."""

    name: str
    item: str | tuple[str, str]

    @property
    def file(self) -> str:
        """The image's own file."""
        return self.item if isinstance(self.item, str) else self.item[0]


@dataclass(frozen=True)
class Decider:
    """A model's steps, and what the table is to say about each sample."""

    steps: list[BaseEstimator]
    threshold: float | None
    every_probability: bool

    @cached_property
    def classes(self) -> list[object]:
        """The model's labels."""
        return self.steps[-1].classes_.tolist()

    @cached_property
    def _class_columns(self) -> list[str]:
        return [f"probability_{label}" for label in self.classes if self.every_probability]

    @property
    def last_columns(self) -> list[str]:
        """The columns that end the table, so that the others' places never depend on options."""
        return ["unknown", *([] if self.threshold is None else ["guess"]), *self._class_columns]

    def decide(self, X: Images, masks: Sequence[tuple[str, Path]] = ()) -> list[Row]:
        """Return each sample's row; ``masks`` are its file and its mask's."""
        classifier = self.steps[-1]
        for step in self.steps:
            if masks and hasattr(step, "predict_mask"):
                # Each worker writes its mask at once, since a mask has the image's original size.
                jobs = list(zip(X, masks, strict=True))
                list(map_items(partial(_write_mask, step), jobs, n_jobs=step.n_jobs))
            if step is not classifier:
                X = step.transform(X)
        if not hasattr(classifier, "predict_proba"):
            return [{"label": label} for label in classifier.predict(X).tolist()]
        table, unknown = probabilities_and_unknown(classifier, X)
        # Ours predict their most probable class, which spares a second pass; others need not.
        is_ours = type(classifier).__module__.startswith("sksegrec.")
        labels = classifier.classes_[table.argmax(axis=1)] if is_ours else classifier.predict(X)
        return list(map(self._row, labels.tolist(), table.tolist(), unknown, strict=True))

    def _row(self, label: object, chances: list[float], unknown: bool | None) -> Row:
        chances = [round(chance, 4) for chance in chances]
        probability = chances[self.classes.index(label)]
        row = {"label": label, "probability": probability, "unknown": unknown}
        if self.threshold is not None:
            row["guess"] = label
            if unknown or probability < self.threshold:
                row["label"] = None
        return row | dict(zip(self._class_columns, chances, strict=False))


def classify_images(
    decider: Decider, mask_files: dict[str, Path] | None, batch: list[Input]
) -> list[Row]:
    """Return a row for each image, and perhaps write its mask."""
    masks = [(image.file, mask_files[image.file]) for image in batch] if mask_files else []
    decisions = decider.decide([image.item for image in batch], masks)
    return [{"path": image.name, **row} for image, row in zip(batch, decisions, strict=True)]


def _write_mask(maker: BaseEstimator, job: tuple[object, tuple[str, Path]]) -> None:
    sample, files = job
    write_picture(Image.fromarray(maker.predict_mask([sample])[0]), *files)
