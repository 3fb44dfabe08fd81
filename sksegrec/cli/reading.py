"""Work through users' folders, and pass over the files that cannot be read."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from sksegrec.cli.text import note
from sksegrec.core.images import load_working_image
from sksegrec.core.parallel import map_items
from sksegrec.datasets import load_image_folder

T = TypeVar("T")


def on_readable_images(
    work: Callable[[np.ndarray, np.ndarray], T], options: Namespace
) -> tuple[T, list[str]]:
    """Return ``work(paths, labels)`` for a folder, and what is wrong with the files left out."""
    X, y = load_image_folder(options.folder, return_X_y=True)
    try:
        return work(X, _two_or_more_classes(y, options.folder)), []
    except (FileNotFoundError, ValueError):
        # Looking for bad files only now spares a clean folder a second decoding.
        if not (problems := unreadable(X, options.jobs, progress=options.progress)):
            raise
    readable = np.array([path not in problems for path in X])
    for label in np.setdiff1d(y, y[readable]).tolist():
        note(f"Left out the class {label!r}: none of its images could be read.")
    labels = _two_or_more_classes(y[readable], options.folder)
    return work(X[readable], labels), list(problems.values())


def _two_or_more_classes(labels: np.ndarray, folder: str) -> np.ndarray:
    if len(set(labels)) < 2:
        raise ValueError(f"{folder!r} needs two or more class folders with readable images.")
    return labels


def unreadable(paths: Sequence[str], n_jobs: int | None, progress: bool = False) -> dict[str, str]:
    """Report and return the error of each file that cannot be read."""
    errors = map_items(_reading_error, paths, n_jobs=n_jobs, verbose=progress, label="Reading")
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
