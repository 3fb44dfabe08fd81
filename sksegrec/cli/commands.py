"""What each command does with its options."""

import csv
import io
import os
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline, make_pipeline
from tqdm import tqdm

from sksegrec.cli.evaluation import cross_validate, summary
from sksegrec.cli.text import cell, note, printable
from sksegrec.core.cache import write_atomically
from sksegrec.core.images import load_working_image
from sksegrec.core.parallel import map_items
from sksegrec.datasets import list_image_files, load_image_folder, make_objects
from sksegrec.persistence import load_model, save_model
from sksegrec.presets.boundaries import make_boundary_pipeline
from sksegrec.presets.trees import make_tree_pipeline
from sksegrec.recognition.foreground import KernelGMMForeground

_BATCH = 256
_TREE_PRESETS = {"tree": "default", "tree_paper": "paper"}


def evaluate(options: Namespace) -> None:
    """Cross-validate a preset, print its scores and perhaps write a report."""
    if options.folds < 2:
        raise ValueError(f"--folds must be at least 2; got {options.folds}.")
    skipped: list[str] = []
    if options.folder is None:
        X, y = make_objects(return_X_y=True)
        source = "embedded synthetic scenes"
    else:
        X, y, skipped = _labelled_images(options)
        source = options.folder
    result = cross_validate(
        _pipeline(options), X, y, options.folds, options.seed, progress=options.progress
    )
    heading = f"{source}, preset {options.preset}"
    text = "\n".join(map(printable, [heading, *summary(result)]))
    _to_standard_output(text.encode(sys.stdout.encoding, "backslashreplace") + b"\n")
    if options.report:
        from sksegrec.cli.report import render  # It loads matplotlib.

        write_atomically(options.report, render(result, heading, skipped).encode())
        note(f"Wrote {options.report}")


def fit(options: Namespace) -> None:
    """Train a preset on a folder, and save it."""
    if options.background is not None and not options.masks:
        raise ValueError("--background needs --masks.")
    if options.masks and options.preset in _TREE_PRESETS:
        raise ValueError("--masks needs a boundary preset, not a tree preset.")
    X, y, skipped = _labelled_images(options)
    steps = list(_pipeline(options))
    if options.masks and not any(isinstance(step, KernelGMMForeground) for step in steps):
        steps.insert(2, KernelGMMForeground())
    model = make_pipeline(*steps)
    _set_everywhere(model, background_label=options.background, random_state=options.seed)
    _set_everywhere(model, n_jobs=options.jobs, verbose=int(options.progress))
    model.fit(X, y)
    save_model(_set_everywhere(model, n_jobs=None, verbose=0), options.output)
    note(
        f"Wrote {options.output}: {len(y)} images of {len(model.classes_)} classes"
        + (f"; {len(skipped)} unreadable." if skipped else ".")
    )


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
    model = _set_everywhere(getattr(model, "best_estimator_", model), n_jobs=options.jobs)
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
                if not (problems := _unreadable(batch, options.jobs)):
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
        _to_standard_output(content)


def _classify(
    steps: list[Any], paths: list[str], mask_files: dict[str, Path] | None
) -> Iterator[tuple[str, list[Any]]]:
    X: Any = paths
    for step in steps:
        if mask_files and hasattr(step, "predict_mask"):
            for index, path in enumerate(paths):  # One by one: a mask has the original size.
                mask_files[path].parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(step.predict_mask(X[index : index + 1])[0]).save(mask_files[path])
        if step is not steps[-1] and step not in (None, "passthrough"):
            X = step.transform(X)
    classifier = steps[-1]
    labels = classifier.predict(X).tolist()
    chances: Any = [""] * len(paths)
    if hasattr(classifier, "predict_proba"):
        columns = np.searchsorted(classifier.classes_, labels)
        chances = classifier.predict_proba(X)[np.arange(len(paths)), columns].tolist()
        chances = [round(chance, 4) for chance in chances]
    for path, label, chance in zip(paths, labels, chances, strict=True):
        yield path, [cell(label), chance, ""]


def _mask_files(paths: list[str], folder: Path) -> dict[str, Path]:
    """Keep sub-folders and extensions, so that no two images share a mask's name."""
    # Not resolved: a linked image keeps the name under which the user knows it.
    full = {path: Path(os.path.normpath(Path(path).absolute())) for path in paths}
    root = os.path.commonpath([path.parent for path in full.values()])
    return {path: folder / f"{full[path].relative_to(root)}.mask.png" for path in paths}


def _pipeline(options: Namespace) -> Pipeline:
    shared = {"n_jobs": options.jobs, "random_state": options.seed}
    if options.preset in _TREE_PRESETS:
        return make_tree_pipeline(_TREE_PRESETS[options.preset], **shared)
    return make_boundary_pipeline(options.preset, **shared)


def _set_everywhere(model: Any, **values: Any) -> Any:
    """Set parameters in each step, and each estimator inside one, that has them."""
    names = {name: name.split("__")[-1] for name in model.get_params() if "__" in name}
    return model.set_params(**{name: values[own] for name, own in names.items() if own in values})


def _labelled_images(options: Namespace) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Return a folder's readable images, their labels, and what is wrong with the others."""
    X, y = load_image_folder(options.folder, return_X_y=True)
    problems = _unreadable(X, options.jobs, progress=options.progress)
    readable = np.array([path not in problems for path in X])
    for label in np.setdiff1d(y, y[readable]).tolist():
        note(f"Left out the class {label!r}: none of its images could be read.")
    if len(set(y[readable])) < 2:
        raise ValueError(
            f"{options.folder!r} needs two or more class folders with readable images."
        )
    return X[readable], y[readable], list(problems.values())


def _unreadable(paths: Sequence[str], n_jobs: int | None, progress: bool = False) -> dict[str, str]:
    """Report and return the error of each file that cannot be read."""
    errors = list(
        map_items(_reading_error, paths, n_jobs=n_jobs, verbose=progress, label="Reading")
    )
    problems = {path: error for path, error in zip(paths, errors, strict=True) if error}
    for error in problems.values():
        note(f"Skipped. {error}")
    return problems


def _reading_error(path: str) -> str:
    try:
        load_working_image(path, 16)
    except (OSError, ValueError) as error:
        return str(error)
    return ""


def _to_standard_output(content: bytes) -> None:
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()
