"""Find the images in a folder, and label them by their sub-folders."""

import unicodedata
import warnings
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from sksegrec.core.decoding import looks_like_image

# Formats that cannot be decoded are here too: reading one then fails by name, so none is lost.
_IMAGE_SUFFIXES = {
    ".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".mpo", ".pbm", ".pgm",
    ".png", ".pnm", ".ppm", ".psd", ".tga", ".tif", ".tiff", ".webp",
    ".arw", ".cr2", ".cr3", ".dcm", ".dng", ".exr", ".heic", ".heif", ".hif", ".jxl", ".nef",
    ".orf", ".pef", ".raf", ".rw2", ".srw",
}  # fmt: skip
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
_SPLIT_NAMES = {"train", "training", "test", "testing", "val", "valid", "validation"}


def list_image_files(folder: str | PathLike[str]) -> list[str]:
    """List the image files in a folder and all its sub-folders, sorted by name.

    A file counts if its extension, in any case, or its content is an image's. Hidden and system
    folders and ``._`` companion files are passed over. Links are followed.

    Parameters
    ----------
    folder : path
        The folder to search.

    Returns
    -------
    list of str
        The paths, each starting with ``folder``.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sksegrec.datasets import list_image_files
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name in ("cat.JPG", "._cat.JPG", "README"):
    ...         pathlib.Path(folder, name).touch()
    ...     [pathlib.Path(path).name for path in list_image_files(folder)]
    ['cat.JPG']
    """
    root = Path(folder).expanduser()
    if not root.is_dir():
        kind = NotADirectoryError if root.exists() else FileNotFoundError
        raise kind(f"No such folder: {str(root)!r}")
    return [str(path) for path in _walk(root, (root.resolve(),))]


def _walk(folder: Path, ancestors: tuple[Path, ...]) -> Iterator[Path]:
    # Sorting by the composed name gives one order on every system, and so the same splits.
    for path in sorted(folder.iterdir(), key=lambda path: (_composed(path.name), path.name)):
        if path.is_dir():
            hidden = path.name.startswith(".") or path.name in _SYSTEM_FOLDERS
            if not hidden and path.resolve() not in ancestors:
                yield from _walk(path, (*ancestors, path.resolve()))
        elif not path.name.startswith("._") and (
            path.suffix.lower() in _IMAGE_SUFFIXES or (path.is_file() and looks_like_image(path))
        ):
            yield path


def _composed(name: str) -> str:
    """Join letters and their accents, which macOS stores apart."""
    return unicodedata.normalize("NFC", name)


def load_image_folder(folder: str | PathLike[str], *, return_X_y: bool = False) -> Any:
    """List and label the images in a folder that has one sub-folder a class.

    Images at any depth take the name of the sub-folder of ``folder`` that they are in. They are
    found by `list_image_files`, and decoded only when an estimator needs them.

    Parameters
    ----------
    folder : path
        The folder of class folders. Images beside the class folders are left out, with a warning.
    return_X_y : bool, default=False
        Return ``(images, labels)`` instead of a ``Bunch``.

    Returns
    -------
    Bunch
        ``images``, an object array of absolute path strings, and ``labels``, the class names.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from PIL import Image
    >>> from sksegrec.datasets import load_image_folder
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name in ("cat", "dog"):
    ...         pathlib.Path(folder, name).mkdir()
    ...         Image.new("RGB", (8, 8)).save(pathlib.Path(folder, name, "1.png"))
    ...     load_image_folder(folder).labels.tolist()
    ['cat', 'dog']
    """
    root = Path(folder).expanduser().absolute()
    parts = {path: Path(path).relative_to(root).parts for path in list_image_files(root)}
    labelled = {path: _composed(names[0]) for path, names in parts.items() if len(names) > 1}
    if not labelled:
        found = "images but no class folders" if parts else "no images"
        raise ValueError(
            f"{str(root)!r} holds {found}. Give each class a folder, as in <folder>/cat/1.jpg."
        )
    classes = sorted(set(labelled.values()))
    nested = any(len(names) > 2 for names in parts.values())
    if nested and all(name.lower() in _SPLIT_NAMES for name in classes):
        raise ValueError(
            f"The folders in {str(root)!r} are splits, not classes: {classes}. Pass one of them."
        )
    if loose := [names[0] for names in parts.values() if len(names) == 1]:
        warnings.warn(
            f"Left out {len(loose)} image(s) in {str(root)!r} that are in no class folder, "
            f"such as {loose[:5]}.",
            stacklevel=2,
        )
    images, labels = np.array(list(labelled), dtype=object), np.array(list(labelled.values()))
    return (images, labels) if return_X_y else Bunch(images=images, labels=labels)
