"""Tell the masks that lie among a data set's images from the images."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from sksegrec.core.images import load_working_image

#: How the names of the pictures that ``sksegrec predict`` writes end.
OUTPUT_SUFFIXES = MASK_SUFFIX, PAINTED_SUFFIX = ".mask.png", ".classes.png"

_WORD = r"(?:cp_)?(?:mask|map|label|annotation|gt|ground[ _-]?truth|seg|segmentation)s?"
_FOLDER = re.compile(_WORD, re.IGNORECASE)
_AFFIX = re.compile(rf"^{_WORD}[ _.-]|[ _.-]{_WORD}$", re.IGNORECASE)
_LOSSLESS = {".bmp", ".gif", ".png", ".tif", ".tiff"}


def masks_among(root: Path, paths: list[Path]) -> list[Path]:
    """Return the masks among paths of the form ``class/.../name``, which are relative to ``root``.

    One sign is not enough, since a class may be called "mask" and a photograph "road-map.jpg".
    """
    namesakes = defaultdict(list)
    for path in paths:
        owner = next((part for part in path.parts[:-1] if not _FOLDER.fullmatch(part)), None)
        namesakes[owner or path.parts[0], image_stem(path)].append(path)
    masks = {path for path in paths if _AFFIX.search(path.stem) and _in_mask_folder(path, 1)}
    for files in namesakes.values():
        images = [path for path in files if not (_AFFIX.search(path.stem) or _in_mask_folder(path))]
        if images:
            masks.update(set(files) - set(images), _flat_twins(root, images))
    return [path for path in paths if path in masks]


def image_stem(mask: Path) -> str:
    """Return a file's stem without a word that marks it as a mask: "1" for ``1_mask.png``."""
    return _AFFIX.sub("", mask.stem)


def _in_mask_folder(path: Path, first_level: int = 0) -> bool:
    return any(map(_FOLDER.fullmatch, path.parts[first_level:-1]))


def _flat_twins(root: Path, files: list[Path]) -> list[Path]:
    """Return the ``1.png`` that is nearly all two values, beside a ``1.jpg`` that is not."""
    if len(files) != 2 or files[0].parent != files[1].parent:
        return []
    if not any(file.suffix.lower() in _LOSSLESS for file in files):
        return []
    try:
        shares = {file: _share_of_two_values(root / file) for file in files}
    except OSError, ValueError:  # Whoever reads it later reports it.
        return []
    return [file for file in files if shares[file] > 0.8 and min(shares.values()) < 0.5]


def _share_of_two_values(path: Path) -> float:
    counts = np.bincount(load_working_image(path, 64)[0].sum(axis=2, dtype=int).ravel())
    return np.sort(counts)[-2:].sum() / counts.sum()
