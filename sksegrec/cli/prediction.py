"""The command that classifies images, or the objects in them, with a saved model."""

import re
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from sklearn.base import BaseEstimator, is_classifier
from tqdm import tqdm

from sksegrec.cli.decisions import Decider, Input, classify_images
from sksegrec.cli.models import set_everywhere, steps_of
from sksegrec.cli.outputs import check_outputs
from sksegrec.cli.pictures import check_picture_files, mirrored_files
from sksegrec.cli.reading import BAD_IMAGE, naming, read_table
from sksegrec.cli.text import Row, as_csv, note, to_standard_output
from sksegrec.core.writing import write_atomically
from sksegrec.datasets import list_image_files
from sksegrec.datasets.mask_files import MASK_SUFFIX, PAINTED_SUFFIX
from sksegrec.persistence import load_model

_BATCH = 256
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_ONLY_FOR_OBJECTS = ("paint", "margin", "stack", "last_channel")


def predict(options: Namespace) -> None:
    """Write a row for each image or object, and perhaps a picture for each image."""
    by_object = bool(options.objects or options.label_images or options.segmenter)
    _check_options(options, by_object)
    images = [image for given in options.images for image in _listed(given, options)]
    if by_object:
        from sksegrec.cli import fields  # It loads much of scikit-image.

        images = fields.with_label_images(images, options)
    if not images:
        raise ValueError(f"Found no images in {options.images}.")
    inputs = [options.model, *options.images, *(image.item for image in images)]
    check_outputs([options.output], inputs)
    decider = Decider(_load_steps(options), options.threshold, options.probabilities)
    pictures = _picture_files(images, inputs, options)
    if by_object:
        work, size = partial(fields.classify_objects, decider, pictures, options), 1
    else:
        work, size = partial(classify_images, decider, pictures), _BATCH

    rows: list[Row] = []
    with tqdm(
        total=len(images), desc="Predicting", unit="image", disable=not options.progress
    ) as bar:
        for start in range(0, len(images), size):
            batch = images[start : start + size]
            rows += _rows_or_errors(work, batch)
            bar.update(len(batch))
    if sum("error" in row for row in rows) == len(images):
        raise ValueError("None of the images could be read.")

    content = as_csv(_columns(rows, decider, by_object), rows)
    if options.output:
        write_atomically(options.output, content)
    else:
        to_standard_output(content)
    _note_doubts([row for row in rows if "error" not in row], options.threshold)
    if options.paint:
        names = [*decider.classes, *([] if options.threshold is None else ["left without a label"])]
        key = ", ".join(f"{n} is {name}" for n, name in enumerate(names, 1))
        note(f"Painted {options.paint}: {key}.")


def _columns(rows: list[Row], decider: Decider, by_object: bool) -> list[str]:
    first = ["path", *(["object"] if by_object else []), "label", "probability"]
    last = ["error", *decider.last_columns]
    present = dict.fromkeys(name for row in rows for name in row)
    measurements = [name for name in present if name not in first + last]
    return first + measurements + last


def _note_doubts(rows: list[Row], threshold: float | None) -> None:
    if n_unknown := sum(bool(row.get("unknown")) for row in rows):
        note(f"Unknown, as they are unlike the training images: {n_unknown} of {len(rows)}.")
    if threshold is not None:
        note(f"Left without a label: {sum(row['label'] is None for row in rows)} of {len(rows)}.")


def _check_options(options: Namespace, by_object: bool) -> None:
    if sys.stdout is None and not options.output:
        raise ValueError("Standard output is closed. Name a file with -o.")
    if by_object and options.masks:
        raise ValueError("--masks is for whole images. For objects, use --paint.")
    for name in () if by_object else _ONLY_FOR_OBJECTS:
        if getattr(options, name) is not None:
            flag = "--" + name.replace("_", "-")
            raise ValueError(f"{flag} needs --label-images, --segmenter or --objects.")


def _listed(given: str, options: Namespace) -> Iterator[Input]:
    path = Path(given)
    if path.suffix.lower() in _TABLE_SUFFIXES and not path.is_dir():
        table = read_table(path, options, None, None)
        return map(Input, table.names, table.images, strict=True)
    return (Input(file, file) for file in (list_image_files(path) if path.is_dir() else [given]))


def _load_steps(options: Namespace) -> list[BaseEstimator]:
    model = load_model(options.model)
    if not hasattr(model, "get_params") or not is_classifier(model):
        raise ValueError(f"{options.model!r} holds no classifier.")
    steps = steps_of(set_everywhere(getattr(model, "best_estimator_", model), n_jobs=options.jobs))
    if options.masks and not any(hasattr(step, "predict_mask") for step in steps):
        raise ValueError("This model cannot make masks. Train it with sksegrec fit --masks.")
    needs_probabilities = options.probabilities or options.threshold is not None
    if needs_probabilities and not hasattr(steps[-1], "predict_proba"):
        raise ValueError("This model gives no probabilities, for --probabilities or --threshold.")
    return steps


def _picture_files(
    images: list[Input], inputs: list[object], options: Namespace
) -> dict[str, Path] | None:
    if not (folder := options.masks or options.paint):
        return None
    suffix = MASK_SUFFIX if options.masks else PAINTED_SUFFIX
    files = mirrored_files([image.file for image in images], folder, suffix)
    if len(files) < len({image.item for image in images}):
        raise ValueError(f"An image is listed with several masks, but has one file in {folder}.")
    check_picture_files(files, inputs)
    return files


def _rows_or_errors(work: Callable[[list[Input]], list[Row]], batch: list[Input]) -> list[Row]:
    """Halve a batch that fails until each bad image is alone. Good batches are read only once."""
    try:
        return work(batch)
    except BAD_IMAGE as error:
        problem = naming(batch[0].file, re.sub(r"^(Image 0: )+", "", str(error)))
    if middle := len(batch) // 2:
        return _rows_or_errors(work, batch[:middle]) + _rows_or_errors(work, batch[middle:])
    note(f"Skipped. {problem}")
    return [{"path": batch[0].name, "error": problem}]
