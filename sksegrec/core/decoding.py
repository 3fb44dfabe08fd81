"""Decode files and PIL images into arrays, as stored, with their EXIF orientation."""

import io
import os
import struct
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from sksegrec.core.resample import working_shape

#: Above the 200 megapixels of the largest phone cameras.
MAX_PIXELS = 210_000_000

_STRIP_PIXELS = 2**16
_DRAFT_MARGIN = 2
_DRAFT_FROM_PIXELS = 2_000_000
_HEIF_BRANDS = (b"ftyphe", b"ftypmif1", b"ftypmsf1")
_PHOTO_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF")
_DECODING_ERRORS = (OSError, ValueError, SyntaxError, EOFError, struct.error)
_pillow_lock = threading.RLock()


class Decoded(NamedTuple):
    """Pixels before orientation. A draft has fewer of them than ``shape``, the (H, W) stored."""

    pixels: np.ndarray
    shape: tuple[int, ...]
    orientation: int = 1


def check_size(height: int, width: int) -> None:
    """Refuse an image that is empty or too large."""
    if height * width == 0:
        raise ValueError(f"The image is empty: {width}x{height} pixels.")
    if height * width > MAX_PIXELS:
        raise ValueError(f"{width}x{height} is above the limit of {MAX_PIXELS:,} pixels.")


def strips(height: int, width: int) -> Iterator[slice]:
    """Yield runs of rows that fit the processor's cache, so that no temporary is image-sized."""
    step = max(_STRIP_PIXELS // width, 1)
    return (slice(top, min(top + step, height)) for top in range(0, height, step))


def looks_like_image(path: Path) -> bool:
    """Tell from a file's header whether it holds a photograph, decodable or not."""
    with path.open("rb") as file:
        if file.read(12)[4:].startswith(_HEIF_BRANDS):
            return True
        with suppress(*_DECODING_ERRORS), _without_pillow_limit():
            Image.open(file, formats=_PHOTO_FORMATS)
            return True
    return False


def decode_file(path: Any, size: int | None) -> Decoded:
    """Decode a file; a large JPEG only as finely as a working image of ``size`` needs."""
    try:
        # Given a name, Pillow maps the file, and that scrambles a TIFF stored on its side.
        with Path(path).open("rb") as file, ExitStack() as stack:
            image = _open(file)
            width, height = image.size
            check_size(height, width)
            if size is not None and width * height > _DRAFT_FROM_PIXELS:
                image.draft(None, working_shape((width, height), size * _DRAFT_MARGIN))
            if image.format == "TIFF" and width * height > _pillow_limit():
                stack.enter_context(_without_pillow_limit())  # It is checked again on loading.
            pixels, orientation = _decode(image)
    except FileNotFoundError:
        raise FileNotFoundError(f"No such image file: {os.fspath(path)!r}") from None
    except _DECODING_ERRORS as error:
        raise ValueError(f"Cannot read {os.fspath(path)!r}: {error}") from error
    return Decoded(pixels, (height, width), orientation)


def decode_pil(image: Any) -> Decoded:
    """Decode a PIL image, which may not have read its file yet."""
    name = getattr(image, "filename", "")
    # The lock also keeps two threads from loading one image at once.
    with _without_pillow_limit():
        try:
            check_size(image.height, image.width)
            if getattr(image, "tile", None) and image.fp is None:
                raise ValueError("its file was closed before it was loaded. Pass the path instead.")
            image.filename = ""  # As in decode_file.
            pixels, orientation = _decode(image)
        except _DECODING_ERRORS as error:
            raise ValueError(f"Cannot read the PIL image {name!r}: {error}") from error
        finally:
            image.filename = name
    return Decoded(pixels, pixels.shape[:2], orientation)


@contextmanager
def _without_pillow_limit() -> Iterator[None]:
    """Let MAX_PIXELS decide: Pillow's own, lower limit is a global with no per-call setting."""
    with _pillow_lock:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _pillow_limit() -> int:
    with _pillow_lock:
        return Image.MAX_IMAGE_PIXELS or MAX_PIXELS


def _open(file: io.BufferedReader) -> Image.Image:
    header = file.read(12)
    with suppress(UnidentifiedImageError), _without_pillow_limit():
        return Image.open(file)
    if header[4:].startswith(_HEIF_BRANDS):
        raise ValueError(
            "it is a HEIC image. Convert it to JPEG, or install pillow-heif and call "
            "pillow_heif.register_heif_opener()."
        )
    if header.startswith((b"II", b"MM")):
        raise ValueError(
            "it is a damaged TIFF or an unsupported kind (camera raw, floating-point colour, "
            "multispectral). Save it with 8 or 16 bits a channel, or pass it as an array."
        )
    raise ValueError("it is damaged or in no known image format." if header else "it is empty.")


def _decode(image: Any) -> tuple[np.ndarray, int]:
    pixels = _deep_colour(image) if _has_deep_colour(image) else _pixels(image)
    if image.format == "TIFF":  # Both decoders have turned it upright.
        return pixels, 1
    with suppress(*_DECODING_ERRORS):  # Damaged metadata does not spoil the pixels.
        # A PNG's own getexif would load the image, and lose its deep colour for good.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        if orientation in range(2, 9):
            return pixels, int(orientation)
    return pixels, 1


def _pixels(image: Any) -> np.ndarray:
    image.load()
    if image.mode in ("I", "F") or image.mode.startswith("I;"):
        pixels = np.asarray(image)
        # Pillow turns a white-is-zero TIFF the right way round only up to 8 bits.
        tags = getattr(image, "tag_v2", {})
        inverted = tags.get(ExifTags.Base.PhotometricInterpretation) == 0
        return ~pixels if inverted and pixels.dtype.kind == "u" else pixels
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    mode += "A" if image.has_transparency_data else ""
    pixels = np.empty((image.height, image.width, len(mode)), np.uint8)
    for rows in strips(image.height, image.width):
        strip = image.crop((0, rows.start, image.width, rows.stop))
        pixels[rows] = np.atleast_3d(strip if strip.mode == mode else strip.convert(mode))
    return pixels


def _has_deep_colour(image: Any) -> bool:
    """Tell whether Pillow is about to keep only the high byte, which ruins 12-bit data."""
    if image.format not in ("PNG", "TIFF") or not image.tile or image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "PNG":
        return ";16" in image.tile[0][3]
    deep = 16 in image.tag_v2.get(ExifTags.Base.BitsPerSample, ())
    if deep and image.tag_v2.get(ExifTags.Base.PlanarConfiguration) == 2:
        raise ValueError("16-bit colour in separate planes is unsupported. Save it interleaved.")
    return deep and image.tell() == 0 and not image.tile[0][3][0].startswith("RGBa")


def _deep_colour(image: Any) -> np.ndarray:
    image.fp.seek(0)
    pixels = cv2.imdecode(np.frombuffer(image.fp.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError("it is truncated or damaged.")
    with_alpha = image.has_transparency_data and pixels.shape[2] == 4
    return cv2.cvtColor(pixels, cv2.COLOR_BGRA2RGBA if with_alpha else cv2.COLOR_BGR2RGB, pixels)
