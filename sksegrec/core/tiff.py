"""Read a TIFF file by its own axes."""

import math
from typing import IO

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TIFF, TiffFile, TiffPage, TiffPageSeries

from sksegrec.core.pixels import (
    MAX_CHANNELS,
    Decoded,
    check_size,
    from_array,
    has_channels_first,
)

#: What becomes of a z-stack or a time series. An integer chooses one slice.
STACK_OPTIONS = ("refuse", "max", "mean", "channels", "first_page")
type Stack = str | int

RAW_ADVICE = "it is a camera raw file. Export it as TIFF or JPEG first."
_IMAGE_AXES = "YXCSE"  # E is a spectrum's wavelength.
_AXIS_NAMES = TIFF.AXES_NAMES | {"Z": "depth", "I": "pages", "Q": "pages"}
_PLAIN_VALUES = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)
_SENSOR_VALUES = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
_ORIENTATION = 274


def decode_tiff(file: IO[bytes], stack: Stack) -> Decoded | None:
    """Return the pixels, or None for a single picture that is better left to Pillow."""
    with TiffFile(file) as tiff:
        if not tiff.pages:
            raise ValueError("it is truncated or damaged.")
        page = tiff.pages.first
        if page.is_dng or page.photometric in _SENSOR_VALUES or (page.is_reduced and page.subifds):
            raise ValueError(RAW_ADVICE)
        if stack == "first_page":
            parts = [TiffPageSeries([page])]
        else:
            every = list(tiff.series)
            parts = [part for part in every if not part.keyframe.is_reduced] or every
            parts = [part for part in parts if part.shape == parts[0].shape]
        page = parts[0].keyframe
        if len(parts) == 1 and parts[0].size == page.size and _suits_pillow(page):
            return None
        pixels = _read_channels(parts, stack)
        # tifffile calls the fourth channel of any array that it is given alpha.
        return _interpret(pixels, page, from_bare_array=parts[0].kind == "shaped")


def _suits_pillow(page: TiffPage) -> bool:
    """Pillow converts palettes and CMYK, and is quicker on an LZW photograph's many strips."""
    as_rgb = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    if page.bitspersample < 8 or not (page.photometric in _PLAIN_VALUES or as_rgb):
        return True
    return page.compression == COMPRESSION.LZW and page.dtype == np.uint8 and not page.extrasamples


def _read_channels(parts: list[TiffPageSeries], stack: Stack) -> np.ndarray:
    axes, shape = parts[0].axes, parts[0].shape
    if axes == "QYX" and not has_channels_first(shape):  # A saved (H, W, C) array.
        axes = "YXC"
    axes, shape = "I" + axes.replace("YXQ", "YXC"), (len(parts), *shape)
    if "Y" not in axes or "X" not in axes:
        raise ValueError(f"its axes, {axes[1:]}, are not those of an image.")
    height, width = shape[axes.index("Y")], shape[axes.index("X")]
    check_size(height, width, math.prod(shape) // max(height * width, 1))
    stacked = [i for i, axis in enumerate(axes) if axis not in _IMAGE_AXES and shape[i] > 1]
    if stacked and stack != "channels":
        _check_stack({axes[i]: shape[i] for i in stacked}, stack)
    arrays = [part.asarray(maxworkers=1) for part in parts]
    values = np.stack(arrays) if len(arrays) > 1 else arrays[0][None]
    if stacked and stack == "max":
        values = values.max(axis=tuple(stacked), keepdims=True)
    elif stacked and stack == "mean":
        values = values.mean(axis=tuple(stacked), keepdims=True, dtype=np.float32)
    elif stacked and not isinstance(stack, str):
        values = values.take([stack], axis=stacked[0])
    pixels = np.moveaxis(values, (axes.index("Y"), axes.index("X")), (0, 1))
    if (count := math.prod(pixels.shape[2:])) > MAX_CHANNELS:
        raise ValueError(f"it has {count} channels; the limit is {MAX_CHANNELS}.")
    return pixels.reshape(height, width, count)


def _check_stack(lengths: dict[str, int], stack: Stack) -> None:
    found = " and ".join(
        f"{length} planes along {axis} ({_AXIS_NAMES.get(axis, 'other')})"
        for axis, length in lengths.items()
    )
    if stack == "refuse":
        raise ValueError(
            f"it is a stack of {found}. Set stack='max' or 'mean' to project it, a plane's index "
            "to choose one, or 'channels' to keep all (--stack on the command line)."
        )
    length, *others = lengths.values()
    if not isinstance(stack, str) and (others or stack >= length):
        raise ValueError(f"stack={stack} does not choose one of its {found}.")


def _interpret(pixels: np.ndarray, page: TiffPage, from_bare_array: bool) -> Decoded:
    pixels = from_array(pixels, pixels.shape[2]).pixels
    extra = page.extrasamples if pixels.shape[2] == page.samplesperpixel else ()
    has_alpha: bool | None = extra in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
    colour = pixels[:, :, :-1] if has_alpha else pixels
    if page.photometric == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind in "bu":
        np.invert(colour, out=colour)
    if extra == (EXTRASAMPLE.ASSOCALPHA,):
        opaque = np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else 1
        cover = pixels[:, :, -1:] / np.float32(opaque)
        colour[:] = np.minimum(colour / np.where(cover > 0, cover, 1), opaque)
    elif page.photometric == PHOTOMETRIC.RGB and (from_bare_array or not has_alpha):
        has_alpha = None
    orientation = page.tags.valueof(_ORIENTATION, 1)
    orientation = int(orientation) if orientation in range(2, 9) else 1
    return Decoded(pixels, pixels.shape[:2], has_alpha, orientation)
