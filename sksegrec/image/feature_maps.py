"""Dense (h, w, channels) maps of an image, from which the descriptors are pooled."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.polynomial import HermiteE

from sksegrec.core.jit import vectorised
from sksegrec.core.lanes import broadcast8, larger, load8, magnitude, root, store8, total
from sksegrec.segmentation.features import blur, gaussian_width

ORIENTATIONS = 8

# The derivative's order, and the sigma across the stroke, of an edge, a line and a double line.
_STROKES = ((1, 1.0), (2, 1.0), (3, 1.2))
_STROKE_SIGMA_ALONG = 2.0
_STROKE_WINDOW = 10
_SPARE_COLUMNS = 14
_STROKE_NOISE_VARIANCE = 30.0
_STROKE_INHIBITION = 0.6
# Eight values from here on are a histogram with one full bin; the start says which.
_ONE_BIN = np.float32(np.arange(2 * ORIENTATIONS) % ORIENTATIONS == 1)


class Gradients(NamedTuple):
    """(h, w, 8) histograms of orientation, the squared gradient, and the gain that evens it out."""

    histograms: np.ndarray
    energy: np.ndarray
    gain: np.ndarray


def fine_orientations(image: np.ndarray) -> np.ndarray:
    """Locally normalised colour-gradient energy in eight unsigned orientations."""
    return gradients(cv2.split(image), sigma=0.7).histograms


def coarse_orientations(image: np.ndarray) -> np.ndarray:
    """The same at half the resolution, with texture smoothed away."""
    return gradients(cv2.split(halved(image)), sigma=1.2).histograms


def gradients(
    planes: Sequence[np.ndarray],
    sigma: float,
    *,
    floor: float = 5.0,
    window: float = 6.0,
    step: int = 1,
    signed: bool = False,
) -> Gradients:
    """Bin each pixel's strongest gradient among the planes, over cells of ``step`` pixels.

    Contrast is divided out within a Gaussian ``window``, down to ``floor``. Signed bins go round
    the whole circle.
    """
    smooth = np.empty((len(planes), *planes[0].shape), np.float32)
    kernel = cv2.getGaussianKernel(gaussian_width(sigma), sigma)
    for plane, result in zip(planes, smooth, strict=True):
        cv2.sepFilter2D(plane, cv2.CV_32F, kernel, kernel, result, borderType=cv2.BORDER_REFLECT)
    along_x, along_y, squares = _strongest_gradients(smooth)
    energy = squares if step == 1 else halved(squares)
    length, angle = cv2.cartToPolar(along_x, along_y)
    bins_a_radian = np.float32(ORIENTATIONS / np.pi / (1 + signed))
    contrast = blur(energy, window / step)
    histograms, gain = _bin_by_angle(length, angle, bins_a_radian, contrast, floor, step)
    return Gradients(histograms, energy, gain)


def stroke_orientations(image: np.ndarray) -> np.ndarray:
    """How far each orientation of an edge, a line and a double line stands out from the others.

    The filters are long, so unlike a gradient they pass over speckle. The map has half the
    resolution, and its channels are (stroke, orientation).
    """
    margin, intensity = _STROKE_WINDOW // 2 - 1, cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    height, width = intensity.shape
    # Spare columns, since the kernel takes eight pixels at a time.
    borders = margin, margin + height % 2, margin, margin + width % 2 + _SPARE_COLUMNS
    padded = cv2.copyMakeBorder(intensity, *borders, cv2.BORDER_REFLECT)
    return _filter_strokes(padded, _stroke_filters(), (height + 1) // 2, (width + 1) // 2)


@cache
def _stroke_filters() -> np.ndarray:
    y, x = np.indices((_STROKE_WINDOW, _STROKE_WINDOW)).reshape(2, -1, 1) - (_STROKE_WINDOW - 1) / 2
    turned = (x + 1j * y) * np.exp(-1j * np.pi * np.arange(ORIENTATIONS) / ORIENTATIONS)
    filters = np.hstack(
        [
            HermiteE.basis(order)(turned.real / sigma)
            * np.exp(-((turned.real / sigma) ** 2 + (turned.imag / _STROKE_SIGMA_ALONG) ** 2) / 2)
            for order, sigma in _STROKES
        ]
    )
    filters -= filters.mean(axis=0)
    return np.ascontiguousarray(filters / np.linalg.norm(filters, axis=0), np.float32)


@vectorised
def _filter_strokes(padded: np.ndarray, filters: np.ndarray, height: int, width: int) -> np.ndarray:
    # Even and odd columns are set apart, so that the pixels under one tap lie side by side.
    stride, n_taps = padded.shape[1] // 2, _STROKE_WINDOW**2 // 2
    pixels = np.empty((len(padded), 2, stride), np.float32)
    for y in range(len(padded)):
        for x in range(stride):
            pixels[y, 0, x] = np.float32(padded[y, 2 * x]) - np.float32(128)
            pixels[y, 1, x] = np.float32(padded[y, 2 * x + 1]) - np.float32(128)
    out = np.empty((height, width, 3 * ORIENTATIONS), np.float32)
    sums, differences = np.empty((n_taps, 8), np.float32), np.empty((n_taps, 8), np.float32)
    gains = np.empty(8, np.float32)
    for y in range(height):
        for x in range(0, width, 8):
            # Half a turn leaves a line's filter the same and negates the others, so a tap takes
            # the sum or the difference of two opposite pixels.
            mean = square = broadcast8(0)
            for row in range(_STROKE_WINDOW // 2):
                for column in range(_STROKE_WINDOW):
                    far_row, far_column = _STROKE_WINDOW - 1 - row, _STROKE_WINDOW - 1 - column
                    here = (2 * (2 * y + row) + column % 2) * stride + column // 2
                    there = (2 * (2 * y + far_row) + far_column % 2) * stride + far_column // 2
                    a, b = load8(pixels, here + x), load8(pixels, there + x)
                    store8(sums, 8 * (row * _STROKE_WINDOW + column), a + b)
                    store8(differences, 8 * (row * _STROKE_WINDOW + column), a - b)
                    mean, square = mean + (a + b), square + (a * a + b * b)
            variance = (square - mean * mean / _STROKE_WINDOW**2) / _STROKE_WINDOW**2
            store8(gains, 0, 1 / root(variance + _STROKE_NOISE_VARIANCE))
            for i in range(0, min(8, width - x), 2):
                edge = line = double = next_edge = next_line = next_double = broadcast8(0)
                for tap in range(n_taps):
                    at = 3 * ORIENTATIONS * tap
                    edge += load8(filters, at) * differences[tap, i]
                    line += load8(filters, at + 8) * sums[tap, i]
                    double += load8(filters, at + 16) * differences[tap, i]
                    next_edge += load8(filters, at) * differences[tap, i + 1]
                    next_line += load8(filters, at + 8) * sums[tap, i + 1]
                    next_double += load8(filters, at + 16) * differences[tap, i + 1]
                responses = edge, line, double, next_edge, next_line, next_double
                for k in range(3 * min(2, width - x - i)):  # The orientations of a stroke compete.
                    size = magnitude(responses[k])
                    excess = size - total(size) * (_STROKE_INHIBITION / ORIENTATIONS)
                    at = ((y * width + x + i) * 3 + k) * ORIENTATIONS
                    store8(out, at, larger(excess, 0) * gains[i + k // 3])
    return out


def halved(values: np.ndarray) -> np.ndarray:
    """Average down to half the resolution, rounding odd sides up."""
    size = [(side + 1) // 2 for side in values.shape[1::-1]]
    return cv2.resize(values, size, interpolation=cv2.INTER_AREA)


def chroma(image: np.ndarray) -> np.ndarray:
    """CIELAB's a and b."""
    return cv2.cvtColor(image, cv2.COLOR_RGB2Lab)[:, :, 1:] - np.float32(128)


def grey(image: np.ndarray) -> np.ndarray:
    """Intensity, from 0 to 1."""
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[:, :, None] / np.float32(255)


def gabor_energy(image: np.ndarray) -> np.ndarray:
    """The magnitudes of Gabor responses in four orientations, summed."""
    intensity = grey(image)
    responses = [cv2.filter2D(intensity, -1, kernel) for kernel in _gabor_bank()]
    return np.sum(np.hypot(responses[::2], responses[1::2]), axis=0)[:, :, None]


@cache
def _gabor_bank() -> list[np.ndarray]:
    kernels = [
        cv2.getGaborKernel((7, 7), 1.5, angle, 4.0, 1.0, phase, cv2.CV_32F)
        for angle in np.arange(4) * np.pi / 4
        for phase in (0, np.pi / 2)
    ]
    return [(kernel - kernel.mean()) / np.abs(kernel).sum() for kernel in kernels]


@vectorised
def _strongest_gradients(planes: np.ndarray) -> np.ndarray:
    """Return the x and y parts, and the square, of each pixel's strongest gradient."""
    n_planes, height, width = planes.shape
    out = np.zeros((3, height, width), np.float32)
    across = np.zeros(width, np.float32)  # Across the border, the gradient counts as zero.
    for y in range(height):
        best_x, best_y, best, inside = out[0, y], out[1, y], out[2, y], 0 < y < height - 1
        for plane in range(n_planes):
            row, above, below = (
                planes[plane, y],
                planes[plane, y - inside],
                planes[plane, y + inside],
            )
            for x in range(width - 2):
                across[x + 1] = row[x + 2] - row[x]
            for x in range(width):
                dx, dy = across[x], below[x] - above[x]
                square = dx * dx + dy * dy
                # Arithmetic, because a choice compiles to masked stores, which are slow on AMD.
                new = np.float32(square > best[x])
                best_x[x] = new * dx + (np.float32(1) - new) * best_x[x]
                best_y[x] = new * dy + (np.float32(1) - new) * best_y[x]
                best[x] = new * square + (np.float32(1) - new) * best[x]
    return out


@vectorised
def _bin_by_angle(
    length: np.ndarray,
    angle: np.ndarray,
    bins_a_radian: float,
    contrast: np.ndarray,
    floor: float,
    step: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the histograms, and the gains that they have been given."""
    height, width = contrast.shape
    out, gain = np.empty((height, width, ORIENTATIONS), np.float32), np.empty_like(contrast)
    for y in range(height):
        for x in range(width):
            gain[y, x] = np.float32(1) / (np.sqrt(contrast[y, x]) + np.float32(floor))
        for x in range(width):
            histogram = broadcast8(0)
            for row in range(step * y, step * y + step):
                for column in range(step * x, step * x + step):
                    at = np.uint64(row), np.uint64(column)
                    position = angle[at] * bins_a_radian
                    whole = np.int32(position)
                    part, first = position - np.float32(whole), -whole & (ORIENTATIONS - 1)
                    lower, upper = load8(_ONE_BIN, first + 1), load8(_ONE_BIN, first)
                    histogram += (lower + (upper - lower) * part) * length[at]
            store8(out, (y * width + x) * ORIENTATIONS, histogram * (gain[y, x] / step**2))
    return out, gain
