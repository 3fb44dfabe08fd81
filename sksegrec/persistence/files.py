"""The model file: a zip archive of plain data, plus a small header."""

import io
import json
import zipfile
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict

from sksegrec import __version__
from sksegrec.core.writing import write_atomically
from sksegrec.persistence.archive import read_content, read_skops_content, write_content
from sksegrec.persistence.migrations import MIGRATIONS
from sksegrec.persistence.plain import Flattener, Restorer

FORMAT_VERSION = 2

_HEADER = "sksegrec.json"


class _Header(TypedDict):
    format: int
    release: str
    custom_objects: list[str]


def save_model(
    model: object,
    path: str | PathLike[str],
    *,
    include_images: bool = False,
    custom_objects: Mapping[str, object] | None = None,
) -> None:
    """Write a model to a file that holds no pickle, no code and no training pictures.

    An existing file is replaced only once the new one is complete. ``memory`` is saved as None.

    Parameters
    ----------
    model : estimator
        Any estimator, pipeline, search or ensemble made of sksegrec's and scikit-learn's classes.
    path : path
        The file to write. The usual extension is ``.sksegrec``.
    include_images : bool, default=False
        Keep the small copies of the training images that explanations are drawn on. Anyone with
        the file can then see them. Predictions are the same either way.
    custom_objects : dict of str to object, default=None
        Names for your own functions, objects and classes in the model. Only the name is saved,
        and `load_model` needs it again. The attributes of a named class's instances are saved.

    See Also
    --------
    load_model : Read the file.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sksegrec import KernelDiscriminant, save_model
    >>> model = KernelDiscriminant().fit([[0], [1], [8], [9]], ["low", "low", "high", "high"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_model(model, pathlib.Path(folder, "model.sksegrec"))
    """
    if isinstance(model, str | PathLike):
        raise TypeError("save_model takes the model first and the path second.")
    target = Path(path).expanduser()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"No such folder: {str(target.parent)!r}")
    flattener = Flattener(custom_objects or {}, include_images=include_images)
    content = {"model": flattener.flatten(model, "the model"), "objects": flattener.objects}
    header: _Header = {
        "format": FORMAT_VERSION,
        "release": __version__,
        "custom_objects": sorted(flattener.needed),
    }
    buffer = io.BytesIO()
    # Compression would save a quarter, and take five times as long.
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(_HEADER, json.dumps(header))
        write_content(archive, content)
    write_atomically(target, buffer.getvalue())


def load_model(
    path: str | PathLike[str], *, custom_objects: Mapping[str, object] | None = None
) -> Any:
    """Read a model that `save_model` wrote, in this release or an earlier one.

    The file cannot make Python import or run code of its choosing. Every ``memory`` parameter of
    the loaded model is None.

    Parameters
    ----------
    path : path
        The model file.
    custom_objects : dict of str to object, default=None
        The functions, objects and classes that were named in `save_model`.

    Returns
    -------
    estimator
        The model.

    See Also
    --------
    save_model : Write the file.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sksegrec import KernelDiscriminant, load_model, save_model
    >>> model = KernelDiscriminant().fit([[0], [1], [8], [9]], ["low", "low", "high", "high"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_model(model, pathlib.Path(folder, "model.sksegrec"))
    ...     load_model(pathlib.Path(folder, "model.sksegrec")).predict([[7]]).tolist()
    ['high']
    """
    custom_objects = custom_objects or {}
    with Path(path).expanduser().open("rb") as file:
        try:
            header = _read_header(file)
            if missing := [name for name in header["custom_objects"] if name not in custom_objects]:
                raise ValueError(f"it needs {missing} in load_model's custom_objects.")
            with zipfile.ZipFile(file) as archive:
                if header["format"] == 1:
                    content = read_skops_content(archive, custom_objects)
                else:
                    content = read_content(archive)
            for format_version in range(header["format"], FORMAT_VERSION):
                for migrate in MIGRATIONS[format_version]:
                    migrate(content["objects"])
            return Restorer(content["objects"], custom_objects).restore(content["model"])
        except Exception as error:  # A damaged archive can fail in any way.
            explained = isinstance(error, ValueError | TypeError)
            reason = error if explained else f"it is damaged ({error!r})."
            raise ValueError(f"Cannot load {str(path)!r}: {reason}") from error


def is_model_file(path: Path) -> bool:
    """Tell whether `save_model` wrote a file."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return _HEADER in archive.namelist()


def _read_header(file: io.BufferedReader) -> _Header:
    start = file.read(2)
    if start.startswith(b"\x80"):
        raise ValueError("it is a pickle. If you trust it, open it with joblib.load.")
    if start != b"PK":
        raise ValueError("it was not written by save_model." if start else "it is empty.")
    if not zipfile.is_zipfile(file):
        raise ValueError("it is truncated or damaged.")
    with zipfile.ZipFile(file) as archive:
        if _HEADER not in archive.namelist():
            raise ValueError("it was not written by save_model.")
        header = json.loads(archive.read(_HEADER))
    if header["format"] > FORMAT_VERSION:
        raise ValueError(
            f"it was saved by a newer sksegrec, {header['release']!r}, in format "
            f"{header['format']}. This release reads up to format {FORMAT_VERSION}; upgrade it."
        )
    return header
