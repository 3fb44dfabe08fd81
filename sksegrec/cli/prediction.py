"""The command that classifies images with a saved model."""

import csv
import io
import os
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from tqdm import tqdm

from sksegrec.cli.models import set_everywhere
from sksegrec.cli.reading import unreadable
from sksegrec.cli.text import cell, to_standard_output
from sksegrec.core.parallel import map_items
from sksegrec.core.writing import write_atomically
from sksegrec.datasets import list_image_files
from sksegrec.persistence import load_model

_BATCH = 256


def predict(options: Namespace) -> None:
    """Write a row for each image, and perhaps its mask."""
    paths = [
        path
        for given in options.images
        for path in (list_image_files(given) if Path(given).is_dir() else [given])
    ]
    if not paths:
        raise ValueError(f"Found no images in {options.images}.")
    model = load_model(options.model)
    if not hasattr(model, "get_params") or not is_classifier(model):
        raise ValueError(f"{options.model!r} holds no classifier.")
    model = set_everywhere(getattr(model, "best_estimator_", model), n_jobs=options.jobs)
    steps = list(model) if isinstance(model, Pipeline) else [model]
    mask_files = None
    if options.masks:
        if not any(hasattr(step, "predict_mask") for step in steps):
            raise ValueError("This model cannot make masks. Train it with sksegrec fit --masks.")
        mask_files = _mask_files(paths, options.masks)

    rows: dict[str, list[Any]] = {}
    with tqdm(
        total=len(paths), desc="Predicting", unit="image", disable=not options.progress
    ) as bar:
        for start in range(0, len(paths), _BATCH):
            batch = paths[start : start + _BATCH]
            try:
                rows.update(_classify(steps, batch, mask_files))
            except (FileNotFoundError, ValueError):
                # Looking for bad files only now spares the good batches a second decoding.
                if not (problems := unreadable(batch, options.jobs)):
                    raise
                rows.update({path: ["", "", cell(error)] for path, error in problems.items()})
                if readable := [path for path in batch if path not in problems]:
                    rows.update(_classify(steps, readable, mask_files))
            bar.update(len(batch))
    if all(error for *_, error in rows.values()):
        raise ValueError("None of the images could be read.")

    table = io.StringIO()
    writer = csv.writer(table, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(["path", "label", "probability", "error"])
    writer.writerows([cell(path, "./"), *rows[path]] for path in paths)
    content = table.getvalue().encode(errors="backslashreplace")
    if options.output:
        write_atomically(options.output, content)
    else:
        to_standard_output(content)


def _classify(
    steps: list[Any], paths: list[str], mask_files: dict[str, Path] | None
) -> Iterator[tuple[str, list[Any]]]:
    X: Any = paths
    for step in steps:
        if mask_files and hasattr(step, "predict_mask"):
            jobs = [(bag, mask_files[path]) for bag, path in zip(X, paths, strict=True)]
            # Each worker writes its mask at once, since a mask has the image's original size.
            list(map_items(partial(_write_mask, step), jobs, n_jobs=step.n_jobs))
        if step is not steps[-1] and step not in (None, "passthrough"):
            X = step.transform(X)
    classifier = steps[-1]
    table = classifier.predict_proba(X) if hasattr(classifier, "predict_proba") else None
    # Ours predict their most probable class, which spares a second pass; others need not.
    if table is not None and type(classifier).__module__.startswith("sksegrec."):
        labels = classifier.classes_[table.argmax(axis=1)]
    else:
        labels = classifier.predict(X)
    for row, (path, label) in enumerate(zip(paths, labels.tolist(), strict=True)):
        chance = "" if table is None else round(table[row, classifier.classes_ == label].item(), 4)
        yield path, [cell(label), chance, ""]


def _write_mask(foreground: Any, job: tuple[Any, Path]) -> None:
    bag, file = job
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(foreground.predict_mask([bag])[0]).save(file)


def _mask_files(paths: list[str], folder: Path) -> dict[str, Path]:
    """Keep sub-folders and extensions, so that no two images share a mask's name."""
    # Not resolved: a linked image keeps the name under which the user knows it.
    full = {path: Path(os.path.normpath(Path(path).absolute())) for path in paths}
    root = os.path.commonpath([path.parent for path in full.values()])
    return {path: folder / f"{full[path].relative_to(root)}.mask.png" for path in paths}
