"""Take images through a model's steps, to their classes and masks."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image
from sklearn.base import BaseEstimator

from sksegrec.cli.pictures import write_picture
from sksegrec.cli.text import Row
from sksegrec.core.parallel import map_items


class Input(NamedTuple):
    """An image's name in the output, and what the model takes: its file, or that and a mask's."""

    name: str
    item: str | tuple[str, str]

    @property
    def file(self) -> str:
        """The image's own file."""
        return self.item if isinstance(self.item, str) else self.item[0]


def classify_images(
    steps: list[BaseEstimator], mask_files: dict[str, Path] | None, batch: list[Input]
) -> list[Row]:
    """Return a row for each image, and perhaps write its mask."""
    masks = [(image.file, mask_files[image.file]) for image in batch] if mask_files else []
    decisions = decide(steps, [image.item for image in batch], masks)
    return [{"path": image.name, **row} for image, row in zip(batch, decisions, strict=True)]


def decide(steps: list[BaseEstimator], X: Any, masks: Sequence[tuple[str, Path]] = ()) -> list[Row]:
    """Return each sample's ``label`` and ``probability``; ``masks`` are its file and its mask's."""
    for step in steps:
        if masks and hasattr(step, "predict_mask"):
            # Each worker writes its mask at once, since a mask has the image's original size.
            jobs = list(zip(X, masks, strict=True))
            list(map_items(partial(_write_mask, step), jobs, n_jobs=step.n_jobs))
        if step is not steps[-1]:
            X = step.transform(X)
    classifier = steps[-1]
    if not hasattr(classifier, "predict_proba"):
        return [{"label": label} for label in classifier.predict(X).tolist()]
    table = classifier.predict_proba(X)
    # Ours predict their most probable class, which spares a second pass; others need not.
    is_ours = type(classifier).__module__.startswith("sksegrec.")
    labels = classifier.classes_[table.argmax(axis=1)] if is_ours else classifier.predict(X)
    return [
        {"label": label, "probability": round(chances[classifier.classes_ == label].item(), 4)}
        for label, chances in zip(labels.tolist(), table, strict=True)
    ]


def _write_mask(maker: BaseEstimator, job: tuple[object, tuple[str, Path]]) -> None:
    sample, files = job
    write_picture(Image.fromarray(maker.predict_mask([sample])[0]), *files)
