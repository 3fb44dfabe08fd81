"""Decode files, PIL images and arrays into their values, as stored."""

import io
import os
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TypeGuard

import cv2
import numpy as np
from numpy.typing import ArrayLike
from PIL import ExifTags, Image, UnidentifiedImageError

from sksegrec.core.pixels import Decoded, check_size, from_array, strips
from sksegrec.core.resample import working_shape
from sksegrec.core.tiff import RAW_ADVICE, Stack, decode_tiff

type FilePath = str | os.PathLike[str]
type Source = FilePath | Image.Image | ArrayLike

_PHOTO_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF")
#: Pillow's names. Some of its other readers start outside programs, as EPS does Ghostscript.
FORMATS = (*_PHOTO_FORMATS, "PPM", "JPEG2000", "AVIF", "HEIF", "PSD", "QOI", "PCX", "TGA")

_DRAFT_MARGIN = 2
_DRAFT_FROM_PIXELS = 2_000_000
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_RAW_STARTS = (b"IIRO", b"IIRS", b"MMOR", b"IIU\0", b"FUJIFILM", b"II*\0\x10\0\0\0CR")
_HEIF_BRANDS = (b"ftyphe", b"ftypmif1", b"ftypmsf1")
# The codecs behind tifffile raise RuntimeError, and a damaged directory of tags LookupError.
_DECODING_ERRORS = (
    *(OSError, ValueError, SyntaxError, EOFError, struct.error),
    *(RuntimeError, LookupError),
)
_pillow_lock = threading.RLock()


def is_path(source: object) -> TypeGuard[FilePath]:
    """Tell whether an image is given by its file name."""
    return isinstance(source, str | os.PathLike)


def looks_like_image(path: Path) -> bool:
    """Tell from a file's header whether it holds a photograph, decodable or not."""
    with path.open("rb") as file:
        header = file.read(12)
        if header.startswith(_TIFF_STARTS) or header[4:].startswith(_HEIF_BRANDS):
            return True
        with suppress(*_DECODING_ERRORS), _without_pillow_limit():
            Image.open(file, formats=_PHOTO_FORMATS)
            return True
    return False


def decode(
    source: Source,
    *,
    size: int | None = None,
    stack: Stack = "refuse",
    n_channels: int | None = None,
    indices: bool = False,
) -> Decoded:
    """Decode any source; a large JPEG only as finely as a working image of ``size`` needs.

    With ``indices``, a palette image gives its indices and its palette in place of its colours.
    """
    if is_path(source):
        with _naming(repr(os.fspath(source))), Path(source).open("rb") as file:
            return _checked(_decode_file(file, size, stack, indices))
    if isinstance(source, Image.Image):
        return decode_pil(source, stack, indices)
    return _checked(from_array(source, n_channels))


def decode_pil(image: Image.Image, stack: Stack = "mean", indices: bool = False) -> Decoded:
    """Decode a PIL image, which may not have read its file yet."""
    # The lock also keeps two threads from loading one image at once.
    with _naming(f"the PIL image {getattr(image, 'filename', '')!r}"), _without_pillow_limit():
        check_size(image.height, image.width)
        if getattr(image, "tile", None):
            if (file := getattr(image, "fp", None)) is None:
                raise ValueError("its file was closed before it was loaded. Pass the path instead.")
            if image.format not in (*FORMATS, "MPO"):
                raise ValueError(f"{image.format} is not read unless you call load() first.")
            if image.tell() == 0 and (image.format == "TIFF" or _may_be_deep(image)):
                file.seek(0)  # Loading would lose channels or bits for good.
                return _checked(_decode_file(io.BytesIO(file.read()), None, stack, indices))
        return _checked(_from_pillow(image, indices))


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise FileNotFoundError(f"No such image file: {name}") from None
    except _DECODING_ERRORS as error:
        raise ValueError(f"Cannot read {name}: {error}") from error


@contextmanager
def _without_pillow_limit() -> Iterator[None]:
    """Let MAX_PIXELS decide: Pillow's own, lower limit is a global with no per-call setting."""
    with _pillow_lock:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _checked(decoded: Decoded) -> Decoded:
    pixels = decoded.pixels
    if pixels.dtype.kind == "f" and not np.isfinite([pixels.min(), pixels.max()]).all():
        raise ValueError("The image contains NaN or infinity.")
    return decoded


def _decode_file(file: IO[bytes], size: int | None, stack: Stack, indices: bool) -> Decoded:
    header = file.read(12)
    file.seek(0)
    if header.startswith(_RAW_STARTS) or header[4:].startswith(b"ftypcrx"):
        raise ValueError(RAW_ADVICE)
    if header.startswith(b"\x93NUMPY"):
        return from_array(np.load(file, allow_pickle=False))
    if header.startswith(_TIFF_STARTS) and (decoded := decode_tiff(file, stack)):
        return decoded
    image = _open(file, header)
    width, height = image.size
    if size is not None and width * height > _DRAFT_FROM_PIXELS:
        image.draft(None, working_shape((width, height), size * _DRAFT_MARGIN))
    decoded = _deep_colour(image, file) if _may_be_deep(image) else _from_pillow(image, indices)
    return decoded._replace(shape=(height, width))


def _open(file: IO[bytes], header: bytes) -> Image.Image:
    with suppress(UnidentifiedImageError), _without_pillow_limit():
        Image.init()
        image = Image.open(file, formats=[name for name in FORMATS if name in Image.OPEN])
        check_size(image.height, image.width)
        if image.format == "TIFF":
            image.load_prepare()  # This is where Pillow checks a TIFF's size again.
        return image
    if header[4:].startswith(_HEIF_BRANDS):
        raise ValueError(
            "it is a HEIC image. Convert it to JPEG, or install pillow-heif and call "
            "pillow_heif.register_heif_opener()."
        )
    known = ", ".join(FORMATS)
    raise ValueError(f"it is damaged, or is none of {known}." if header else "it is empty.")


def _from_pillow(image: Image.Image, indices: bool) -> Decoded:
    image.load()
    palette, has_alpha = None, image.has_transparency_data
    if indices and image.mode == "P":
        swatch = image.crop((0, 0, 256, 1))
        swatch.frombytes(bytes(range(256)))
        pixels, palette = np.asarray(image), np.asarray(swatch.convert("RGBA"))[0]
    elif image.mode in ("I", "F") or image.mode.startswith("I;"):
        pixels = np.asarray(image)
        if has_alpha:
            pixels = np.dstack([pixels, (pixels != image.info["transparency"]) * np.uint16(65535)])
    else:
        mode = ("L" if image.mode in ("1", "L", "LA", "La") else "RGB") + "A" * has_alpha
        pixels = np.empty((image.height, image.width, len(mode)), np.uint8)
        for rows in strips(image.height, image.width):
            strip = image.crop((0, rows.start, image.width, rows.stop))
            pixels[rows] = np.atleast_3d(
                np.asarray(strip if strip.mode == mode else strip.convert(mode))
            )
    pixels = np.atleast_3d(pixels)
    return Decoded(pixels, pixels.shape[:2], has_alpha, _orientation(image), palette)


def _orientation(image: Image.Image) -> int:
    with suppress(*_DECODING_ERRORS):  # Damaged metadata does not spoil the pixels.
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        if orientation in range(2, 9) and image.format != "TIFF":  # Loading turns a TIFF upright.
            return int(orientation)
    return 1


def _may_be_deep(image: Image.Image) -> bool:
    """Tell whether Pillow may keep only eight bits of a colour, which ruins 12-bit data."""
    if image.mode not in ("RGB", "RGBA") or image.format not in ("PNG", "PPM", "JPEG2000"):
        return False
    *_, arguments = vars(image)["tile"][0]
    if image.format == "PPM":  # Its arguments end with the largest value, unless that is 255.
        return isinstance(arguments[-1], int) and arguments[-1] > 255
    return image.format == "JPEG2000" or ";16" in arguments


def _deep_colour(image: Image.Image, file: IO[bytes]) -> Decoded:
    file.seek(0)
    pixels = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError("it is truncated or damaged.")
    has_alpha = image.has_transparency_data and pixels.shape[2] == 4
    pixels = cv2.cvtColor(pixels, cv2.COLOR_BGRA2RGBA if has_alpha else cv2.COLOR_BGR2RGB, pixels)
    return Decoded(pixels, pixels.shape[:2], has_alpha, _orientation(image))
