"""Write a picture, such as a mask, for each image, and replace none that cannot be made again."""

import io
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from sksegrec.cli.outputs import refuse_inputs
from sksegrec.core.cache import fingerprint, item_fingerprint
from sksegrec.core.writing import check_writable, write_atomically

_STAMP = "sksegrec"


def mirrored_files(paths: Iterable[str], folder: Path, suffix: str) -> dict[str, Path]:
    """Keep sub-folders and extensions, so that no two images share a picture's name."""
    # Not resolved: a linked image keeps the name under which the user knows it.
    full = {path: Path(os.path.normpath(Path(path).absolute())) for path in paths}
    root = os.path.commonpath([path.parent for path in full.values()])
    return {path: folder / f"{file.relative_to(root)}{suffix}" for path, file in full.items()}


def check_picture_files(files: dict[str, Path], inputs: Iterable[object]) -> None:
    """Refuse, before any work, to replace anything but an image's own, unedited picture."""
    existing = {path: file for path, file in files.items() if file.exists()}
    refuse_inputs(list(existing.values()), inputs)
    for path, file in existing.items():
        if not _was_made_from(path, file):
            raise ValueError(
                f"Will not overwrite {str(file)!r}: it was not made from {path!r}, or has been "
                "edited. Remove it, or choose another folder."
            )
    one_in_each_folder = {file.parent: file for file in files.values()}
    for file in {*one_in_each_folder.values(), *existing.values()}:
        file.parent.mkdir(parents=True, exist_ok=True)
        check_writable(file)


def write_picture(picture: Image.Image, path: str, file: Path) -> None:
    """Write a PNG, with a digest that ties its pixels to the image that it was made from."""
    notes, content = PngInfo(), io.BytesIO()
    notes.add_text(_STAMP, _stamp(path, picture))
    picture.save(content, "PNG", pnginfo=notes)
    write_atomically(file, content.getvalue())


def _was_made_from(path: str, file: Path) -> bool:
    try:
        with Image.open(file, formats=["PNG"]) as picture:
            return picture.info.get(_STAMP) == _stamp(path, picture)
    except OSError, Image.DecompressionBombError:
        return False


def _stamp(path: str, picture: Image.Image) -> str:
    return fingerprint(item_fingerprint(path), np.frombuffer(picture.tobytes(), np.uint8))
