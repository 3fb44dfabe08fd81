"""Resizing that commutes exactly with flips and quarter turns.

Library resizers round between their two passes, so a turned image comes out slightly different,
and a segmentation amplifies the difference. Here every sum is an exact integer until the end.
"""

import numpy as np

from sksegrec.core.jit import compiled

_MAX_ASPECT_RATIO = 16
DARKEST_PEAK = 128


def working_shape(shape: tuple[int, ...], size: int) -> tuple[int, int]:
    """Return the (height, width) with about ``size ** 2`` pixels and the image's proportions."""

    def side(own: int, other: int) -> int:
        ratio = min(max(own / other, 1 / _MAX_ASPECT_RATIO), _MAX_ASPECT_RATIO)
        return max(round(size * ratio**0.5), 2)

    return side(shape[0], shape[1]), side(shape[1], shape[0])


def resample(pixels: np.ndarray, shape: tuple[int, int], *, brighten: bool = True) -> np.ndarray:
    """Resize uint8 (H, W, C) pixels with an antialiasing triangle filter.

    ``brighten`` lifts a dark image's peak to mid-grey, so that rounding keeps its detail.
    """
    if not pixels.flags.c_contiguous:  # NumPy copies whole channels far faster than short pixels.
        channels, pixels = np.moveaxis(pixels, 2, 0), np.empty(pixels.shape, np.uint8)
        for index, channel in enumerate(channels):
            pixels[:, :, index] = channel
    peak = int(pixels.max()) if brighten else 0
    gain = DARKEST_PEAK / peak if 0 < peak < DARKEST_PEAK else 1.0
    if gain == 1 and shape == pixels.shape[:2]:
        return np.array(pixels)
    rows = pixels.reshape(len(pixels), -1)
    rows.flags.writeable = False  # One compiled version serves both kinds of array.
    return _resample(rows, pixels.shape[2], *shape, gain)


@compiled
def _taps(n_in: int, n_out: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    support = 2 * max(n_in, n_out)
    n_taps = min(support // n_out + 1, n_in)
    starts = np.empty(n_out, np.int64)
    weights, totals = np.empty((n_out, n_taps)), np.zeros(n_out)
    for out in range(n_out):
        centre = (2 * out + 1) * n_in
        starts[out] = min(max((centre - support + n_out) // (2 * n_out), 0), n_in - n_taps)
        for tap in range(n_taps):
            weights[out, tap] = max(
                support - abs((2 * (starts[out] + tap) + 1) * n_out - centre), 0
            )
            totals[out] += weights[out, tap]
    return starts, weights, totals


@compiled
def _resample(rows: np.ndarray, channels: int, height: int, width: int, gain: float) -> np.ndarray:
    row_starts, row_weights, row_totals = _taps(rows.shape[0], height)
    column_starts, column_weights, column_totals = _taps(rows.shape[1] // channels, width)
    out, line = np.empty(height * width * channels + 2, np.uint8), np.empty(rows.shape[1] + 2)
    for y in range(height):
        line[:] = 0.0
        for tap in range(row_weights.shape[1]):
            source, weight = rows[row_starts[y] + tap], row_weights[y, tap]
            for i in range(len(source)):
                line[i] += weight * source[i]
        for x in range(width):
            scale = gain / (row_totals[y] * column_totals[x])
            for channel in range(0, channels, 3):  # Three sums at once hide each other's latency.
                first = second = third = 0.0
                for tap in range(column_weights.shape[1]):
                    at = np.uint64((column_starts[x] + tap) * channels + channel)
                    first += column_weights[x, tap] * line[at]
                    second += column_weights[x, tap] * line[at + np.uint64(1)]
                    third += column_weights[x, tap] * line[at + np.uint64(2)]
                # What passes this pixel's channels is written over by the next pixel.
                to = np.uint64((y * width + x) * channels + channel)
                out[to] = np.int32(first * scale + 0.5)
                out[to + np.uint64(1)] = np.int32(second * scale + 0.5)
                out[to + np.uint64(2)] = np.int32(third * scale + 0.5)
    return out[:-2].reshape(height, width, channels)
