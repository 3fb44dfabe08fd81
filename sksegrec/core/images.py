"""Turn a path, a PIL image or an array into upright RGB pixels."""

import os
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from sksegrec.core.resample import resample, working_shape

MAX_PIXELS = 150_000_000
_DRAFT_MARGIN = 2
_DRAFT_FROM_PIXELS = 2_000_000
_WHITE_LEVELS = (255, 4095, 65535)
# Interpolation leaves floats a little outside their range; that must not change the scale.
_OVERSHOOT = 1.3


def load_image(source: Any) -> np.ndarray:
    """Read an image as upright RGB floats.

    Parameters
    ----------
    source : path, PIL image or array of shape (H, W) or (H, W, C)
        The image. Transparency is laid over white, and EXIF orientation is applied.

    Returns
    -------
    ndarray of shape (H, W, 3), float32
        Values in [0, 1].

    Examples
    --------
    >>> import numpy as np
    >>> from sksegrec import load_image
    >>> load_image(np.full((2, 4), 255, dtype=np.uint8)).shape
    (2, 4, 3)
    """
    pixels, _ = _read(source, None)
    return pixels / np.float32(255) if pixels.dtype == np.uint8 else pixels


def load_working_image(source: Any, size: int) -> tuple[np.ndarray, tuple[int, int]]:
    """Return uint8 RGB of about ``size ** 2`` pixels, and the upright original (height, width)."""
    pixels, shape = _read(source, size)
    if pixels.dtype != np.uint8:
        pixels = np.rint(pixels * 255).astype(np.uint8)
    return resample(pixels, working_shape(shape, size)), shape


def is_path(source: Any) -> bool:
    """Tell whether an image is given by its file name."""
    return isinstance(source, str | os.PathLike)


def _read(source: Any, size: int | None) -> tuple[np.ndarray, tuple[int, int]]:
    if isinstance(source, Image.Image):
        pixels = _from_pil(source)
    elif is_path(source):
        return _from_file(source, size)
    else:
        pixels = _from_array(np.asarray(source))
    return pixels, (pixels.shape[0], pixels.shape[1])


def _from_file(path: Any, size: int | None) -> tuple[np.ndarray, tuple[int, int]]:
    try:
        with Image.open(path) as image:
            width, height = image.size
            _check_size(height, width)
            if size is not None and width * height > _DRAFT_FROM_PIXELS:
                rows, columns = working_shape((height, width), size * _DRAFT_MARGIN)
                image.draft(None, (columns, rows))
            pixels = _from_pil(image)
            turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    except FileNotFoundError:
        raise FileNotFoundError(f"No such image file: {os.fspath(path)!r}") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"Cannot read {os.fspath(path)!r}: {error}") from error
    return pixels, (width, height) if turned else (height, width)


def _check_size(height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise ValueError(f"{width}x{height} is above the limit of {MAX_PIXELS:,} pixels.")


def _from_pil(image: Image.Image) -> np.ndarray:
    _check_size(image.height, image.width)
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode not in ("I", "F") and not image.mode.startswith("I;"):
        mode = "RGBA" if image.has_transparency_data else "RGB"
        image = image if image.mode == mode else image.convert(mode)
    return _from_array(np.asarray(image))


def _from_array(array: np.ndarray) -> np.ndarray:
    """Return (H, W, 3) pixels: uint8 for opaque uint8 input, otherwise floats in [0, 1]."""
    if array.dtype.kind not in "buif":
        raise TypeError(f"An image must be a path, a PIL image or numbers; got {array.dtype}.")
    if array.ndim == 2:
        array = array[:, :, None]
    if array.ndim == 3 and array.shape[2] > 4 and array.shape[0] in (1, 3, 4):
        array = np.moveaxis(array, 0, 2)
    if array.ndim != 3 or array.size == 0 or array.shape[2] > 4:
        raise ValueError(
            f"An image must have shape (H, W) or (H, W, C) with 1 to 4 channels; got {array.shape}."
        )
    _check_size(*array.shape[:2])
    if array.shape[2] in (2, 4):
        colour, alpha = _unit_range(array[:, :, :-1]), _unit_range(array[:, :, -1:])
        array = colour * alpha + (1 - alpha)
    elif array.dtype != np.uint8:
        array = _unit_range(array)
    return np.repeat(array, 3, axis=2) if array.shape[2] == 1 else array


def _unit_range(array: np.ndarray) -> np.ndarray:
    low, high = float(array.min()), float(array.max())
    if not np.isfinite([low, high]).all():
        raise ValueError("The image contains NaN or infinity.")
    slack = _OVERSHOOT if array.dtype.kind == "f" else 1
    levels = _WHITE_LEVELS if array.dtype.kind in "ui" else (1, *_WHITE_LEVELS)
    white = next((level for level in levels if high <= level * slack), high)
    if low < (1 - slack) * white:  # Standardised data has no fixed black or white.
        return ((array.astype(np.float64) - low) / ((high - low) or 1)).astype(np.float32)
    return np.clip(array.astype(np.float32) / np.float32(white), 0, 1)
