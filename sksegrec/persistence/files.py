"""The model file: a skops archive of plain data, plus a small header."""

import io
import json
import sys
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

from sksegrec.core.cache import write_atomically
from sksegrec.persistence.migrations import MIGRATIONS

FORMAT_VERSION = 2

_HEADER = "sksegrec.json"


@contextmanager
def _without_unused_array_backends() -> Iterator[None]:
    """Keep a listing of scikit-learn's classes from importing PyTorch and Dask, for seconds."""
    unused = {"dask", "torch"} - sys.modules.keys()
    hidden = [f"sklearn.externals.array_api_compat.{library}" for library in unused]
    hidden = [name for name in hidden if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None bars an import.
    try:
        yield
    finally:
        for name in hidden:
            sys.modules.pop(name, None)


@_without_unused_array_backends()
def save_model(
    model: Any, path: str | PathLike[str], *, custom_objects: Mapping[str, Any] | None = None
) -> None:
    """Write a model to a file that holds no pickle and no code.

    An existing file is replaced only once the new one is complete. ``memory`` is saved as None.

    Parameters
    ----------
    model : estimator
        Any estimator, pipeline, search or ensemble made of sksegrec's and scikit-learn's classes.
    path : path
        The file to write. The usual extension is ``.skops``.
    custom_objects : dict of str to object, default=None
        Names for your own functions, objects and classes in the model. Only the name is saved,
        and `load_model` needs it again. The attributes of a named class's instances are saved.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sksegrec import KernelDiscriminant, save_model
    >>> model = KernelDiscriminant().fit([[0], [1], [8], [9]], ["low", "low", "high", "high"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_model(model, pathlib.Path(folder, "model.skops"))
    """
    import skops.io  # It imports all of scikit-learn.

    from sksegrec.persistence.plain import Flattener

    if isinstance(model, str | PathLike):
        raise TypeError("save_model takes the model first and the path second.")
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"No such folder: {str(target.parent)!r}")
    flattener = Flattener(custom_objects or {})
    content = {"model": flattener.flatten(model, "the model"), "objects": flattener.objects}
    header = {
        "format": FORMAT_VERSION,
        "release": version("sksegrec"),
        "custom_objects": sorted(flattener.needed),
    }
    buffer = io.BytesIO()
    skops.io.dump(content, buffer)  # Compression saves a quarter, and takes five times as long.
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr(_HEADER, json.dumps(header))
    write_atomically(target, buffer.getvalue())


@_without_unused_array_backends()
def load_model(
    path: str | PathLike[str], *, custom_objects: Mapping[str, Any] | None = None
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

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sksegrec import KernelDiscriminant, load_model, save_model
    >>> model = KernelDiscriminant().fit([[0], [1], [8], [9]], ["low", "low", "high", "high"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_model(model, pathlib.Path(folder, "model.skops"))
    ...     load_model(pathlib.Path(folder, "model.skops")).predict([[7]]).tolist()
    ['high']
    """
    import skops.io

    from sksegrec.persistence.plain import Restorer, trusted_types

    custom_objects = custom_objects or {}
    with Path(path).expanduser().open("rb") as file:
        try:
            header = _read_header(file)
            if missing := [name for name in header["custom_objects"] if name not in custom_objects]:
                raise ValueError(f"it needs {missing} in load_model's custom_objects.")
            content = skops.io.load(file, trusted=trusted_types(custom_objects))
            for format_version in range(header["format"], FORMAT_VERSION):
                for migrate in MIGRATIONS[format_version]:
                    migrate(content["objects"])
            return Restorer(content["objects"], custom_objects).restore(content["model"])
        except Exception as error:  # A damaged archive can fail in any way.
            explained = isinstance(error, ValueError | TypeError)
            reason = error if explained else f"it is damaged ({error!r})."
            raise ValueError(f"Cannot load {str(path)!r}: {reason}") from error


def _read_header(file: io.BufferedReader) -> dict[str, Any]:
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
