"""Decoded pixels, their limits, and how the axes of a bare array are understood."""

import reprlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

#: Above the 200 megapixels of the largest phone cameras.
MAX_PIXELS = 210_000_000
MAX_CHANNELS = 64
#: Pixels times channels times slices: 64 channels of 4,096 x 4,096.
MAX_VALUES = 2**30

_STRIP_PIXELS = 2**16
_FEWEST_ROWS = 9


class Measurement(np.ndarray):
    """An (H, W, C) array that holds data alone: no axis is guessed, and no channel is alpha.

    Whatever its type, a set of them gets one learned scale. Make one by ``array.view``.
    """


class Decoded(NamedTuple):
    """(H, W, C) pixels before orientation. A draft has fewer than ``shape``, the (H, W) stored.

    ``has_alpha`` tells whether the last channel is alpha; None means that nothing says.
    ``palette`` has one RGBA row for each value, if the pixels are indices.
    """

    pixels: np.ndarray
    shape: tuple[int, int]
    has_alpha: bool | None = False
    orientation: int = 1
    palette: np.ndarray | None = None

    @property
    def upright_shape(self) -> tuple[int, int]:
        """The height and width once the orientation is applied."""
        return self.shape[::-1] if self.orientation > 4 else self.shape


def check_size(height: int, width: int, planes: int = 1) -> None:
    """Refuse an image that is empty or too large."""
    if height * width * planes == 0:
        raise ValueError(f"The image is empty: {width}x{height} pixels in {planes} channels.")
    if height * width > MAX_PIXELS:
        raise ValueError(f"{width}x{height} is above the limit of {MAX_PIXELS:,} pixels.")
    if height * width * planes > MAX_VALUES:
        raise ValueError(
            f"{planes} planes of {width}x{height} are above the limit of {MAX_VALUES:,} values."
        )


def strips(height: int, width: int) -> Iterator[slice]:
    """Yield runs of rows that fit the processor's cache, so that no temporary is image-sized."""
    step = max(_STRIP_PIXELS // width, 1)
    return (slice(top, min(top + step, height)) for top in range(0, height, step))


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Return a view with an EXIF orientation applied."""
    if orientation > 4:
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    return pixels[::-1] if orientation in (3, 4, 7, 8) else pixels


def from_array(source: object, n_channels: int | None = None) -> Decoded:
    """Put an array's channels last; ``n_channels``, if known, settles which axis holds them."""
    array = np.asarray(source)
    if array.ndim == 0 or array.dtype.kind not in "buif":
        got = f"an array of {array.dtype}" if array.ndim else reprlib.repr(source)
        raise TypeError(f"An image must be a path, a PIL image or an array of numbers; got {got}.")
    pixels, settled = array, isinstance(source, Measurement)
    if array.ndim == 2:
        pixels = array[:, :, None]
    elif array.ndim == 3 and not settled and has_channels_first(array.shape, n_channels):
        pixels = np.moveaxis(array, 0, 2)
    if pixels.ndim != 3 or pixels.shape[2] > MAX_CHANNELS:
        raise ValueError(
            f"An image must have shape (H, W), (H, W, C) or (C, H, W), with 1 to {MAX_CHANNELS} "
            f"channels; got {array.shape}. Project a z-stack first, as with array.max(axis=0)."
        )
    check_size(*pixels.shape)
    return Decoded(pixels, pixels.shape[:2], False if settled else None)


def has_channels_first(shape: tuple[int, ...], n_channels: int | None = None) -> bool:
    """Tell whether a 3-D shape is (C, H, W). Channels are last unless that is implausible."""
    first, middle, last = shape
    if last <= 4 or last == n_channels:
        return False
    if first == n_channels or last > MAX_CHANNELS:
        return True
    return first < last and (first < _FEWEST_ROWS or middle == last)
