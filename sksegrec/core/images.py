"""Turn a path, a PIL image or an array into upright pixels on a known scale."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import mode
from typing import NamedTuple, Self

import numpy as np
from PIL import Image

from sksegrec.core.composite import composite
from sksegrec.core.decoding import Source, decode, is_path
from sksegrec.core.intensity import (
    IntensityScale,
    Spread,
    fractions,
    nominal_bytes,
    nominal_range,
    without_strays,
)
from sksegrec.core.photographs import Kind, are_photographs, kind_of
from sksegrec.core.pixels import Decoded, Measurement, upright
from sksegrec.core.resample import resample, working_shape
from sksegrec.core.tiff import Stack
from sksegrec.core.transparency import if_translucent, laid_on, looks_like_alpha

#: An image, or an ``(image, mask)`` pair.
type Item = Source | tuple[Source, Source]
type Intensity = str | tuple[float, float] | tuple[Sequence[float], Sequence[float]]

_SAMPLED_IMAGES = 48
_ENOUGH_PHOTOGRAPHS = 2
_SAMPLE_SIZE = 128


class WorkingImage(NamedTuple):
    """An upright image at working size, as uint8. For photographs ``channels`` is ``rgb``."""

    channels: np.ndarray
    rgb: np.ndarray
    original_shape: tuple[int, int]


@dataclass(frozen=True)
class ImageReader:
    """How the images of one set are read. The default reads ordinary photographs.

    Attributes
    ----------
    n_channels : int
        The channels of every image, alpha aside. Where it is 3, grey is repeated.
    scale : IntensityScale or None
        The scale of the whole set, or None if each image has its own nominal range.
    last_channel : {"auto", "alpha", "data"}
        What the last of two or four channels is.
    stack : str or int
        What becomes of a z-stack or a time series.
    ground : int or None
        The grey behind cut-outs. None takes white, unless that would hide the outline.
    """

    n_channels: int = 3
    scale: IntensityScale | None = None
    last_channel: str = "auto"
    stack: Stack = "refuse"
    ground: int | None = None

    @classmethod
    def fit(
        cls,
        items: Sequence[Item],
        *,
        intensity: Intensity = "auto",
        last_channel: str = "auto",
        stack: Stack = "refuse",
    ) -> Self:
        """Learn from a bounded sample of the items. Bad ones are left for `read` to report."""
        reader = cls(last_channel=last_channel, stack=stack)
        return reader._learned(reader._sample(items), intensity)

    @property
    def reads_photographs(self) -> bool:
        """Whether an image's RGB view holds all that there is, and brightness is incidental."""
        return self.scale is None and self.n_channels == 3

    def read(self, source: Source, size: int, *, enlarge: bool = True) -> WorkingImage:
        """Return an image with about ``size ** 2`` pixels, or fewer if it is not to be enlarged."""
        decoded = decode(source, size=size, stack=self.stack, n_channels=self.n_channels)
        return self._working_image(decoded, size, enlarge)

    def _working_image(self, decoded: Decoded, size: int, enlarge: bool) -> WorkingImage:
        values, alpha = self._values_and_alpha(decoded)
        if self.scale is not None:
            values = self.scale.apply(_with_channels(values, self.n_channels))
        pixels = (
            nominal_bytes(values)
            if alpha is None
            else laid_on(values, alpha, self.ground, np.uint8)
        )
        shape = working_shape(decoded.shape, size)
        if not enlarge and np.prod(shape) > np.prod(decoded.shape):
            shape = max(decoded.shape[0], 2), max(decoded.shape[1], 2)
        # Resampling commutes with orientation, so only the small image needs turning.
        small = upright(resample(pixels, shape, brighten=self.scale is None), decoded.orientation)
        channels = np.ascontiguousarray(_with_channels(small, self.n_channels))
        return WorkingImage(channels, composite(channels), decoded.upright_shape)

    def _values_and_alpha(self, decoded: Decoded) -> tuple[np.ndarray, np.ndarray | None]:
        count = decoded.pixels.shape[2]
        if decoded.has_alpha is None and count == self.n_channels:
            decoded = decoded._replace(has_alpha=False)
        elif decoded.has_alpha is None and decoded.pixels.dtype == np.uint8:
            decoded = decoded._replace(has_alpha=count in (2, 4))
        values, alpha = split_alpha(decoded, self.last_channel)
        if values.shape[2] != self.n_channels and not {values.shape[2], self.n_channels} <= {1, 3}:
            expected = "1 or 3" if self.n_channels in (1, 3) else self.n_channels
            raise ValueError(
                f"The image has {values.shape[2]} channel(s), but those seen in fit had "
                f"{expected}. If X is one image, pass [image]; last_channel settles what is alpha."
            )
        return values, alpha

    def _sample(self, items: Sequence[Item]) -> Iterator[tuple[Decoded, bool]]:
        """Yield decoded images from all over the set, and whether each is a `Measurement`."""
        for index in np.random.default_rng(0).permutation(len(items))[:_SAMPLED_IMAGES]:
            source, _ = split_item(items[index])
            with suppress(FileNotFoundError, TypeError, ValueError):
                decoded = decode(source, size=_SAMPLE_SIZE, stack=self.stack)
                yield decoded, isinstance(source, Measurement)

    def _learned(self, sample: Iterable[tuple[Decoded, bool]], intensity: Intensity) -> Self:
        looks: list[_Look] = []
        needs_every_spread = intensity not in ("auto", "per_image")
        for decoded, is_measurement in sample:
            looks.append(_look_at(decoded, self.last_channel, is_measurement, needs_every_spread))
            if len(looks) == _ENOUGH_PHOTOGRAPHS and all(look.spread is None for look in looks):
                return self
        if not looks:
            return self
        count = _common_channel_count(looks)
        spreads = _spreads(looks, count)
        photographs = count in (1, 3) and are_photographs([look.kind for look in looks])
        if intensity == "per_image" or (intensity == "auto" and photographs) or not spreads:
            return replace(self, n_channels=3 if count == 1 else count)
        if isinstance(intensity, str):
            scale = IntensityScale.fit(spreads)
        else:
            if np.size(intensity[0]) not in (1, count):
                raise ValueError(
                    f"intensity must give one range, or one for each of {count} channels."
                )
            black, white = (
                tuple(np.resize(end, count).astype(float).tolist()) for end in intensity
            )
            scale = IntensityScale(black, white)
        return replace(self, n_channels=count, scale=scale)


class _Look(NamedTuple):
    """What one image of the sample shows.

    ``n_stored`` and ``spread`` include a channel that is only guessed to be alpha. A plain 8-bit
    photograph needs no spread.
    """

    kind: Kind
    n_channels: int
    n_stored: int
    spread: Spread | None
    is_bytes: bool


def _look_at(
    decoded: Decoded, last_channel: str, is_measurement: bool, needs_spread: bool
) -> _Look:
    values, _ = split_alpha(decoded, last_channel)
    stored = decoded.pixels if decoded.has_alpha is None and last_channel == "auto" else values
    kind, is_bytes = Kind.MEASURED if is_measurement else kind_of(values), values.dtype == np.uint8
    is_plain = is_bytes and kind is Kind.BRIGHT and stored.shape == values.shape
    spread = None if is_plain and not needs_spread else Spread.of(stored)
    return _Look(kind, values.shape[2], stored.shape[2], spread, is_bytes)


def _common_channel_count(looks: list[_Look]) -> int:
    """Return the commonest count. In doubt a channel is data, since that loses nothing."""
    counts, stored = [look.n_channels for look in looks], mode(look.n_stored for look in looks)
    count = stored if counts.count(stored) >= len(looks) / 5 else mode(counts)
    return 3 if count == 1 and 3 in counts else count


def _spreads(looks: list[_Look], count: int) -> list[Spread]:
    """Return the spreads of the images with ``count`` channels; of mixed types, the deeper ones."""
    by_depth: dict[bool, list[Spread]] = {False: [], True: []}
    for look in looks:
        used = count if look.n_stored == count else look.n_channels
        if look.spread is not None and (used == count or (used, count) == (1, 3)):
            spread = Spread(*(np.resize(part[:used], count) for part in look.spread))
            by_depth[look.is_bytes].append(spread)
    return by_depth[False] or by_depth[True]


def split_alpha(decoded: Decoded, last_channel: str) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the values, and the alpha channel if it hides any of them."""
    pixels, has_alpha = decoded.pixels, decoded.has_alpha
    if last_channel != "auto":
        has_alpha = last_channel == "alpha" and pixels.shape[2] in (2, 4)
    elif has_alpha is None:
        has_alpha = looks_like_alpha(pixels)
    return (pixels[:, :, :-1], if_translucent(pixels[:, :, -1:])) if has_alpha else (pixels, None)


def _with_channels(values: np.ndarray, count: int) -> np.ndarray:
    """Repeat grey as RGB, or average RGB to grey."""
    if values.shape[2] == count:
        return values
    if count == 3:
        return np.repeat(values, 3, axis=2)
    return values.mean(axis=2, keepdims=True).astype(values.dtype)


def split_item(item: Item) -> tuple[Source, Source | None]:
    """Return the image and the mask of an ``(image, mask)`` pair, or the image and None."""
    if isinstance(item, tuple | list) and len(item) == 2:
        image, mask = item
        if is_path(image) or isinstance(image, Image.Image) or getattr(image, "ndim", 0) >= 2:
            return image, mask
    return item, None  # type: ignore[return-value]


def load_working_image(
    source: Source, size: int, *, stack: Stack = "refuse"
) -> tuple[np.ndarray, tuple[int, int]]:
    """Return one image's uint8 RGB view on its own scale, and its upright (height, width)."""
    decoded = decode(split_item(source)[0], size=size, stack=stack)
    reader = ImageReader()._learned([(decoded, False)], "auto")
    return reader._working_image(decoded, size, enlarge=True)[1:]


def load_image(
    source: Source, *, last_channel: str = "auto", stack: Stack = "refuse"
) -> np.ndarray:
    """Read one image as upright floats, at its full size.

    Parameters
    ----------
    source : path, PIL image or array of shape (H, W), (H, W, C) or (C, H, W)
        The image. EXIF orientation is applied, and a cut-out is laid over white, or over a grey if
        its rim is white. White is the first of 1 (for floats and booleans), 255, 4095 and 65535
        that holds the largest value. A measurement loses its hot pixels, and is stretched if it
        fills under an eighth of that range.
    last_channel : {"auto", "alpha", "data"}, default="auto"
        What the last of two or four channels is. "auto" asks the file, or else the values.
    stack : {"refuse", "max", "mean", "channels", "first_page"} or int, default="refuse"
        What becomes of a TIFF's z or time axis; an integer chooses one plane.

    Returns
    -------
    ndarray of shape (H, W, C), float32
        Values in [0, 1]. Grey is repeated as RGB.

    See Also
    --------
    ImageLoader : Reads a set of images at working size, on one scale.

    Examples
    --------
    >>> import numpy as np
    >>> from sksegrec import load_image
    >>> load_image(np.full((2, 4), 255, dtype=np.uint8)).shape
    (2, 4, 3)
    >>> load_image(np.zeros((20, 30, 5), dtype=np.uint16)).shape
    (20, 30, 5)
    """
    return full_image(decode(source, stack=stack), last_channel)


def full_image(decoded: Decoded, last_channel: str) -> np.ndarray:
    """Return what `load_image` does, for an image that is decoded already."""
    values, alpha = split_alpha(decoded, last_channel)
    image = fractions(*_own_range(values))
    image = image if alpha is None else laid_on(image, alpha, None, np.float32)
    image = upright(image, decoded.orientation)
    return np.repeat(image, 3, axis=2) if image.shape[2] == 1 else np.ascontiguousarray(image)


def _own_range(values: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Return the values, repaired if they are a measurement's, and their black and white."""
    if kind_of(values) is not Kind.MEASURED:
        return values, *nominal_range(values)
    values = without_strays(values, *Spread.of(values)[:2])
    (black, white), low, high = nominal_range(values), float(values.min()), float(values.max())
    stretch = high > low and (high > white or high - low < (white - black) / 8)
    return (values, low, high) if stretch else (values, black, white)
