"""Turn a path, a PIL image or an array into upright RGB pixels."""

import math
import os
import reprlib
from typing import Any

import numpy as np
from PIL import Image

from sksegrec.core.decoding import Decoded, check_size, decode_file, decode_pil, strips
from sksegrec.core.resample import DARKEST_PEAK, resample, working_shape

_WHITE_LEVELS = (255, 4095, 65535)
# Interpolation leaves floats a little outside their range; that must not change the scale.
_OVERSHOOT = 0.3


def load_image(source: Any) -> np.ndarray:
    """Read an image as upright RGB floats.

    Parameters
    ----------
    source : path, PIL image or array of shape (H, W), (H, W, C) or (C, H, W)
        The image. Transparency is laid over white, and EXIF orientation is applied. White is the
        first of 1 (for floats and booleans), 255, 4095 and 65535 that holds the largest value.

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
    pixels, _, orientation = _read(source, None)
    return _upright_rgb(_opaque(pixels, np.float32), orientation)


def load_working_image(source: Any, size: int) -> tuple[np.ndarray, tuple[int, int]]:
    """Return uint8 RGB of about ``size ** 2`` pixels, and the upright original (height, width)."""
    pixels, (height, width), orientation = _read(source, size)
    small = resample(_opaque(pixels, np.uint8), working_shape((height, width), size))
    # Resampling commutes with orientation, so only the small image needs turning.
    return _upright_rgb(small, orientation), (width, height) if orientation > 4 else (height, width)


def is_path(source: Any) -> bool:
    """Tell whether an image is given by its file name."""
    return isinstance(source, str | os.PathLike)


def _read(source: Any, size: int | None) -> Decoded:
    """Return the source's (H, W, C) pixels, with 1 to 4 channels of any numeric type."""
    if is_path(source) or isinstance(source, Image.Image):
        decoded = decode_file(source, size) if is_path(source) else decode_pil(source)
        if decoded.pixels.dtype.kind == "f" and not np.isfinite(decoded.pixels).all():
            raise ValueError(f"{source!r} contains NaN or infinity.")
        return decoded._replace(pixels=np.atleast_3d(decoded.pixels))
    array = np.asarray(source)
    if array.ndim == 0 or array.dtype.kind not in "buif":
        got = f"an array of {array.dtype}" if array.ndim else reprlib.repr(source)
        raise TypeError(f"An image must be a path, a PIL image or an array of numbers; got {got}.")
    if array.ndim == 2:
        array = array[:, :, None]
    if array.ndim == 3 and array.shape[2] > 4 and array.shape[0] in (1, 3, 4):
        array = np.moveaxis(array, 0, 2)
    if array.ndim != 3 or not 1 <= array.shape[2] <= 4:
        raise ValueError(
            f"An image must have shape (H, W) or (H, W, C) with 1 to 4 channels; got {array.shape}."
        )
    check_size(*array.shape[:2])
    return Decoded(array, array.shape[:2])


def _upright_rgb(pixels: np.ndarray, orientation: int) -> np.ndarray:
    if orientation > 4:
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.repeat(pixels, 3, axis=2) if pixels.shape[2] == 1 else np.ascontiguousarray(pixels)


def _opaque(pixels: np.ndarray, dtype: type) -> np.ndarray:
    """Return grey or RGB over white, as float32 in [0, 1] or as uint8."""
    n_colours = 1 if pixels.shape[2] < 3 else 3
    colour, alpha = pixels[:, :, :n_colours], pixels[:, :, n_colours:]
    opaque = _range(alpha, is_alpha=True)[1] if alpha.size else 0
    translucent = alpha.size > 0 and alpha.min() < opaque
    if pixels.dtype == dtype == np.uint8 and not translucent:
        return colour
    black, white = _range(colour, brighten=dtype == np.uint8 and not translucent)
    out: np.ndarray = np.empty(colour.shape, dtype)
    for rows in strips(*colour.shape[:2]):
        values = _scaled(colour[rows], black, white)
        if translucent:
            cover = _scaled(alpha[rows], 0, opaque)
            values *= cover
            values += 1 - cover
        if dtype == np.uint8:
            np.rint(np.multiply(values, 255, out=values), out=values)
        out[rows] = values
    return out


def _scaled(values: np.ndarray, black: float, white: float) -> np.ndarray:
    """Map black to 0 and white to 1."""
    scaled = values.astype(np.result_type(values.dtype, np.float32), order="C")
    if black:
        scaled -= black
    scaled /= white - black
    return scaled.clip(0, 1, out=scaled).astype(np.float32, copy=False)


def _range(
    values: np.ndarray, *, is_alpha: bool = False, brighten: bool = False
) -> tuple[float, float]:
    """Return the values that stand for black and for white."""
    if values.dtype == np.uint8:
        return 0, 255
    low, high = float(values.min()), float(values.max())
    if not math.isfinite(high - low):
        raise ValueError("The image contains NaN or infinity.")
    is_integer = values.dtype.kind in "ui"
    slack = 0 if is_integer else _OVERSHOOT
    if low < -slack * high and not is_alpha:  # Standardised data has no fixed black or white.
        return (low, high) if high > low else (0, 1)
    levels = _WHITE_LEVELS if is_integer else (1, *_WHITE_LEVELS)
    white = next((level for level in levels if high <= level * (1 + slack)), high)
    if is_integer and white in _WHITE_LEVELS[1:]:
        padding = int(white) >> 8  # 8-bit data that was shifted left never reaches these bits.
        white -= 0 if int(np.bitwise_or.reduce(values, axis=None)) & padding else padding
    peak = 255 * high / white
    if brighten and 1e-9 < peak < DARKEST_PEAK:
        # Rounding to 8 bits would flatten a dark image. A power of two changes nothing else.
        white /= 2 ** math.floor(math.log2(DARKEST_PEAK / peak))
    return 0, white
