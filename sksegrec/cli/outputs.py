"""Check, before any work, that a command can write its results and will destroy nothing."""

from collections.abc import Iterable
from pathlib import Path

from sksegrec.core.decoding import looks_like_image
from sksegrec.core.writing import check_writable
from sksegrec.persistence.files import is_model_file


def check_outputs(
    outputs: Iterable[Path | None], inputs: Iterable[object], *, are_models: bool = False
) -> None:
    """Refuse an output that is an input, a picture, another output or not writable.

    ``inputs`` are paths and tuples of paths. Only a model may replace a model.
    """
    paths = [path for path in outputs if path is not None]
    if len({path.resolve() for path in paths}) < len(paths):
        raise ValueError(f"Two outputs would go to the same file, {str(paths[0])!r}.")
    existing = [path for path in paths if path.is_file()]
    refuse_inputs(existing, inputs)
    for path in existing:
        # In "-o photos/*.jpg" the shell makes the first photograph the output.
        if looks_like_image(path) or (not are_models and is_model_file(path)):
            kind = "an image" if looks_like_image(path) else "a model"
            raise ValueError(f"Will not overwrite {str(path)!r}: it is {kind}.")
    for path in paths:
        check_writable(path)


def refuse_inputs(existing: list[Path], inputs: Iterable[object]) -> None:
    """Refuse to replace a file that is also an input, under any of its names."""
    if not existing:
        return
    files = (file for item in inputs for file in (item if isinstance(item, tuple) else [item]))
    read = {_identity(file) for file in files if isinstance(file, str | Path)}
    for path in existing:
        if _identity(path) in read:
            raise ValueError(f"Will not overwrite {str(path)!r}: it is one of the inputs.")


def _identity(file: str | Path) -> tuple[int, int] | None:
    try:
        status = Path(file).expanduser().stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
