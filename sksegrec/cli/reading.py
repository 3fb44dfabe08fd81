"""Read users' folders and tables, and pass over the files that cannot be read."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from sksegrec.cli.models import reading_settings
from sksegrec.cli.text import note
from sksegrec.core.images import ImageReader, Item, split_item
from sksegrec.core.masks import read_labels
from sksegrec.core.parallel import map_items
from sksegrec.datasets import load_image_folder, load_image_table
from sksegrec.datasets.tables import column_of

#: What an estimator raises for an image that it cannot use.
BAD_IMAGE = (FileNotFoundError, ValueError)


@dataclass(frozen=True)
class Samples:
    """Labelled images. ``names`` are their paths as the user wrote them."""

    names: np.ndarray
    images: np.ndarray
    labels: np.ndarray
    groups: np.ndarray | None = None

    def __getitem__(self, rows: np.ndarray) -> Self:
        groups = None if self.groups is None else self.groups[rows]
        return type(self)(self.names[rows], self.images[rows], self.labels[rows], groups)


def read_samples(options: Namespace) -> Samples:
    """Return what a folder of class folders, or a table, lists."""
    source = Path(options.source).expanduser()
    if not source.exists():
        raise FileNotFoundError(f"No such folder or table: {options.source!r}")
    if not source.is_dir():
        return read_table(source, options, options.label_column, options.group_column)
    if options.group_column or options.mask_column:
        raise ValueError("Columns need a table, not a folder.")
    images, labels = load_image_folder(source, return_X_y=True)
    images = _as_given(images, source)
    return Samples(images, images, labels)


def read_table(
    table: Path, options: Namespace, label_column: str | None, group_column: str | None
) -> Samples:
    """Return what a table lists."""
    data = load_image_table(
        table,
        path_column=options.path_column,
        label_column=label_column,
        group_column=group_column,
        mask_column=options.mask_column,
    )
    names = column_of(data.frame, options.path_column).to_numpy(object)
    return Samples(names, _as_given(data.images, table.parent), data.labels, data.groups)


def _as_given(items: np.ndarray, folder: Path) -> np.ndarray:
    """Undo a loader's absolute paths, which would put the user's folder names into reports."""
    root = folder.absolute()

    def given(item: str | tuple[str, str]) -> object:
        if isinstance(item, tuple):
            return tuple(map(given, item))
        inside = Path(item).is_relative_to(root)
        return str(folder / Path(item).relative_to(root)) if inside else item

    return np.fromiter(map(given, items), object, len(items))


def on_readable_images[T](
    work: Callable[[Samples], T], samples: Samples, options: Namespace
) -> tuple[T, list[str]]:
    """Return the result of ``work``, and what is wrong with the files that were left out."""
    _check_classes(samples, options)
    try:
        return work(samples), []
    except BAD_IMAGE:
        # Looking for bad files only now spares a clean folder a second decoding.
        errors = np.array(_reading_errors(samples, options))
        if all(errors == ""):
            raise
    readable, problems = samples[errors == ""], errors[errors != ""].tolist()
    if len(problems) == len(errors):
        raise ValueError(f"None of the images could be read. {problems[0]}")
    for problem in problems:
        note(f"Skipped. {problem}")
    for label in np.setdiff1d(samples.labels, readable.labels).tolist():
        note(f"Left out the class {label!r}: none of its images could be read.")
    _check_classes(readable, options)
    return work(readable), problems


def _check_classes(samples: Samples, options: Namespace) -> None:
    if len(set(samples.labels)) < 2:
        raise ValueError(f"{options.source!r} needs two or more classes with readable images.")


def _reading_errors(samples: Samples, options: Namespace) -> list[str]:
    images = list(samples.images)
    check = partial(_reading_error, ImageReader.fit(images, **reading_settings(options)))
    errors = map_items(
        check, images, n_jobs=options.jobs, verbose=options.progress, label="Reading"
    )
    return list(errors)


def _reading_error(reader: ImageReader, item: Item) -> str:
    image, mask = split_item(item)
    try:
        shape = reader.read(image, 16).original_shape
        if mask is not None:
            read_labels(mask, shape)
    except (OSError, ValueError) as error:
        return naming(image, str(error))
    return ""


def naming(file: object, problem: str) -> str:
    """Return a message that names the file, once."""
    return problem if repr(file) in problem else f"{file!r}: {problem}"
