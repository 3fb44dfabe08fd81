"""Put pixel values on eight bits: by an image's own nominal range, or by a set's learned scale."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from sksegrec.core.pixels import strips
from sksegrec.core.resample import DARKEST_PEAK

_WHITE_LEVELS = (255, 4095, 65535)
# Interpolation leaves floats a little outside their range; that must not change the scale.
_OVERSHOOT = 0.3

_SAMPLED_VALUES = 2**20
# The 8-bit levels of a learned black and white. Beyond them values are compressed, not clipped.
_BLACK_LEVEL, _WHITE_LEVEL = 8, 200
# A span is rounded at 1.2 times a power of two, since real peaks crowd at the powers themselves.
_ROUNDING_POINT = 1.2
_SPAN_IN_NOISE = 24
_WIDE_RANGE = 8


def nominal_range(values: np.ndarray) -> tuple[float, float]:
    """Return black and white as an image's type and largest value suggest them."""
    if values.dtype == np.uint8:
        return 0, 255
    return _nominal_range(values, float(values.min()), float(values.max()))


def _nominal_range(values: np.ndarray, low: float, high: float) -> tuple[float, float]:
    is_integer = values.dtype.kind in "ui"
    slack = 0 if is_integer else _OVERSHOOT
    if low < -slack * high:  # Standardised data has no fixed black or white.
        return (low, high) if high > low else (0, 1)
    levels = _WHITE_LEVELS if is_integer else (1, *_WHITE_LEVELS)
    white = next((level for level in levels if high <= level * (1 + slack)), high)
    if low >= white and high > low:  # No overshoot: nothing would be left.
        return low, high
    if is_integer and white in _WHITE_LEVELS[1:]:
        padding = int(white) >> 8  # 8-bit data that was shifted left never reaches these bits.
        white -= 0 if int(np.bitwise_or.reduce(values, axis=None)) & padding else padding
    return 0, white


def fractions(values: np.ndarray, black: float, white: float) -> np.ndarray:
    """Map black to 0 and white to 1, as float32."""
    scaled = values.astype(np.result_type(values.dtype, np.float32), order="C")
    if black:
        scaled -= black
    scaled /= white - black
    return scaled.clip(0, 1, out=scaled).astype(np.float32, copy=False)


def to_levels(fraction: np.ndarray) -> np.ndarray:
    """Turn fractions into whole numbers up to 255, in place."""
    return np.rint(np.multiply(fraction, 255, out=fraction), out=fraction)


def nominal_bytes(values: np.ndarray) -> np.ndarray:
    """Return uint8 values on the image's own nominal range."""
    if values.dtype == np.uint8:
        return values
    high = float(values.max())
    black, white = _nominal_range(values, float(values.min()), high)
    if black == 0 and (peak := 255 * high / white) > 1e-9:
        # Rounding to 8 bits would flatten a dark image. A power of two changes nothing else.
        white /= 2 ** max(math.floor(math.log2(DARKEST_PEAK / peak)), 0)
    out = np.empty(values.shape, np.uint8)
    for rows in strips(*values.shape[:2]):
        out[rows] = to_levels(fractions(values[rows], black, white))
    return out


def thinned(values: np.ndarray) -> np.ndarray:
    """Return a view of evenly spaced pixels, few enough to sort."""
    step = math.ceil((values.size / _SAMPLED_VALUES) ** 0.5)
    return values[::step, ::step]


class Spread(NamedTuple):
    """Each channel's range in one image, leaving a few stray pixels out, and its noise."""

    low: np.ndarray
    high: np.ndarray
    noise: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        """Measure (H, W, C) values."""
        planes = np.moveaxis(thinned(values), 2, 0).astype(np.float64, order="C")
        ordered = np.sort(planes.reshape(len(planes), -1))
        strays = _most_strays(ordered.shape[1])
        steps = np.abs(np.diff(planes[:, ::4], axis=2, append=planes[:, ::4, -1:]))
        return cls(ordered[:, strays], ordered[:, -1 - strays], np.median(steps, axis=(1, 2)))


def _most_strays(n_pixels: int) -> int:
    return min(n_pixels // 128, 3 + n_pixels // 10_000)


def without_strays(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Replace hot and dead pixels: a few lone ones that lie far outside each channel's range."""
    floor, ceiling = low - (high - low) / 2, high + (high - low) / 2
    repaired = values
    for channel in np.flatnonzero(high > low):
        plane = values[:, :, channel]
        outside = (plane > ceiling[channel]) | (plane < floor[channel])
        if np.count_nonzero(outside) > _most_strays(plane.size):
            continue
        for y, x in np.argwhere(outside):
            around = np.s_[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2]
            if outside[around].sum() == 1:
                repaired = values.copy() if repaired is values else repaired
                repaired[y, x, channel] = np.median(plane[around][~outside[around]])
    return repaired


@dataclass(frozen=True)
class IntensityScale:
    """One map from values to eight bits for a whole set of images.

    Between each channel's ``black`` and ``white`` it is a power of the value, ``gamma``.
    """

    black: tuple[float, ...]
    white: tuple[float, ...]
    gamma: float = 1.0

    @classmethod
    def fit(cls, spreads: Sequence[Spread]) -> Self:
        """Learn the scale. It is rounded coarsely, so that the folds of one set mostly agree."""
        lows, highs, noises = np.moveaxis(np.array(spreads), 1, 0)
        low = np.quantile(lows, 0.1, axis=0, method="lower")
        high = np.quantile(highs, 0.9, axis=0, method="higher")
        if len(low) == 3 and 3 * (high - low).min() > high.max() - low.min():  # Keep the colours.
            low, high = np.full(3, low.min()), np.full(3, high.max())
        elif len(low) > 1:  # An empty channel's noise must not be stretched to outshine the rest.
            high = np.maximum(high, low + _SPAN_IN_NOISE * np.median(noises, axis=0))
        black, white = zip(
            *map(_rounded_range, low.tolist(), high.tolist(), strict=True), strict=True
        )
        peaks = ((highs - black) / np.subtract(white, black)).max(axis=1)
        # A root leaves the dim images of a very uneven set enough levels.
        is_uneven = _WIDE_RANGE * np.quantile(peaks, 0.2) < np.quantile(peaks, 0.9)
        return cls(black, white, 0.5 if is_uneven else 1.0)

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Return (H, W, C) values as uint8."""
        black, white = np.array(self.black), np.array(self.white)
        if values.dtype == np.uint8 and not 2 < white.max() <= 512:  # An export, in other units.
            black, white = np.zeros_like(black), np.full_like(white, 255)
        values = without_strays(values, black, white)
        out = np.empty(values.shape, np.uint8)
        exact = np.result_type(values.dtype, np.float32)
        for rows in strips(len(values), values[0].size):
            shifted = values[rows] - black.astype(exact)
            out[rows] = self._levels(shifted / (white - black).astype(exact))
        return out

    def _levels(self, fraction: np.ndarray) -> np.ndarray:
        levels = fraction.clip(0, 1) ** self.gamma * (_WHITE_LEVEL - _BLACK_LEVEL) + _BLACK_LEVEL
        if fraction.max() > 1:
            levels += (255 - _WHITE_LEVEL) * _compressed(fraction - 1)
        if fraction.min() < 0:
            levels -= _BLACK_LEVEL * _compressed(-fraction)
        return np.rint(levels, out=levels)


def _compressed(excess: np.ndarray) -> np.ndarray:
    """Rise from 0 towards 1, ever more slowly."""
    return 1 - 1 / np.sqrt(1 + 3 * np.maximum(excess, 0))


def _rounded_range(low: float, high: float) -> tuple[float, float]:
    def rounded(span: float) -> float:
        return 2.0 ** math.ceil(math.log2(span / _ROUNDING_POINT)) if span > 0 else 1.0

    if -high / 8 <= low <= 0.6 * high or low == high >= 0:
        return 0.0, rounded(high)
    step = rounded(high - low) / 2
    black = step * math.floor(low / step + 0.05)
    return black, black + rounded(high - black)
