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
from sksegrec.datasets.mask_files import OUTPUT_SUFFIXES, masks_among

# Formats that cannot be decoded are here too: reading one then fails by name, so none is lost.
_IMAGE_SUFFIXES = {
    ".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".mpo", ".pbm", ".pgm",
    ".png", ".pnm", ".ppm", ".psd", ".tga", ".tif", ".tiff", ".webp",
    ".arw", ".cr2", ".cr3", ".dcm", ".dng", ".exr", ".heic", ".heif", ".hif", ".jxl", ".nef",
    ".orf", ".pef", ".raf", ".rw2", ".srw",
    ".czi", ".ims", ".lif", ".lsm", ".nd2", ".oib", ".oir", ".vsi",
}  # fmt: skip
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}
_SPLIT_NAMES = {"train", "training", "test", "testing", "val", "valid", "validation"}


def list_image_files(folder: str | PathLike[str]) -> list[str]:
    """List the image files in a folder and all its sub-folders, sorted by name.

    A file counts if its extension, in any case, or its content is an image's. Hidden and system
    folders, ``._`` companion files and the masks that ``sksegrec predict`` wrote are passed over.
    Links are followed. A folder that cannot be read, or a link that leads back up, gets a warning.

    Parameters
    ----------
    folder : path
        The folder to search.

    Returns
    -------
    list of str
        The paths, each starting with ``folder``.

    See Also
    --------
    load_image_folder : Also label the images by their sub-folders.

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
    paths = [str(path) for path in _walk(root, (root.resolve(),))]
    # A folder of nothing but masks is meant as it is.
    return [path for path in paths if not path.endswith(OUTPUT_SUFFIXES)] or paths


def _walk(folder: Path, ancestors: tuple[Path, ...]) -> Iterator[Path]:
    # Sorting by the composed name gives one order on every system, and so the same splits.
    for path in sorted(folder.iterdir(), key=lambda path: (composed(path.name), path.name)):
        try:
            if not path.is_dir():
                if _is_image(path):
                    yield path
            elif _is_hidden(path):
                continue
            elif any(ancestor.is_relative_to(path.resolve()) for ancestor in ancestors):
                warnings.warn(f"Left out {str(path)!r}, a link to a folder above it.", stacklevel=1)
            else:
                yield from _walk(path, (*ancestors, path.resolve()))
        except PermissionError as error:
            warnings.warn(f"Left out {str(path)!r}: {error.strerror}.", stacklevel=1)


def _is_hidden(folder: Path) -> bool:
    return folder.name.startswith(".") or folder.name in _SYSTEM_FOLDERS


def _is_image(path: Path) -> bool:
    return not path.name.startswith("._") and (
        path.suffix.lower() in _IMAGE_SUFFIXES or (path.is_file() and looks_like_image(path))
    )


def composed(name: str) -> str:
    """Join letters and their accents, which macOS stores apart."""
    return unicodedata.normalize("NFC", name)


def load_image_folder(folder: str | PathLike[str], *, return_X_y: bool = False) -> Any:
    """List and label the images in a folder that has one sub-folder a class.

    Images at any depth take the name of the sub-folder of ``folder`` that they are in. They are
    found by `list_image_files`, and decoded only when an estimator needs them.

    Parameters
    ----------
    folder : path
        The folder of class folders. Images beside the class folders, masks of other images and
        empty folders are left out, with a warning.
    return_X_y : bool, default=False
        Return ``(images, labels)`` instead of a ``Bunch``.

    Returns
    -------
    data : Bunch
        ``images``, an object array of absolute path strings, and ``labels``, the class names.
    (images, labels) : tuple
        In its place, if ``return_X_y`` is True.

    See Also
    --------
    load_image_table : Take the labels from a spreadsheet.
    list_image_files : List images that have no labels.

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
    labelled = {path: composed(names[0]) for path, names in parts.items() if len(names) > 1}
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
    masks = masks_among(root, [Path(*parts[path]) for path in labelled])
    left_out = {
        "image(s) that are in no class folder": [n[0] for n in parts.values() if len(n) == 1],
        "file(s) that are masks of other images": [mask.as_posix() for mask in masks],
        "folder(s) that hold no images": _empty_folders(root, classes),
    }
    for what, names in left_out.items():
        if names:
            message = f"Left out {len(names)} {what}, in {str(root)!r}, such as {names[:5]}."
            warnings.warn(message, stacklevel=2)
    for mask in masks:
        del labelled[str(root / mask)]
    images, labels = np.array(list(labelled), dtype=object), np.array(list(labelled.values()))
    return (images, labels) if return_X_y else Bunch(images=images, labels=labels)


def _empty_folders(root: Path, classes: list[str]) -> list[str]:
    """Return the folders that would be classes if they held images; our own masks make none."""
    return [
        path.name
        for path in sorted(root.iterdir())
        if path.is_dir()
        and not _is_hidden(path)
        and composed(path.name) not in classes
        and not any(file.name.endswith(OUTPUT_SUFFIXES) for file in path.rglob("*"))
    ]
