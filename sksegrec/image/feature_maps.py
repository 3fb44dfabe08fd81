"""Dense (h, w, channels) maps of an image, from which the descriptors are pooled."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.polynomial import HermiteE

from sksegrec.core.jit import vectorised
from sksegrec.core.lanes import broadcast8, if_greater, load8, magnitude, store8, total
from sksegrec.segmentation.features import blur

ORIENTATIONS = 8

# The derivative's order, and the sigma across the stroke, of an edge, a line and a double line.
_STROKES = ((1, 1.0), (2, 1.0), (3, 1.2))
_STROKE_SIGMA_ALONG = 2.0
_STROKE_WINDOW = 10
_STROKE_NOISE_VARIANCE = 30.0
_STROKE_INHIBITION = 0.6
_CONTRAST_WINDOW = 6.0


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
    step: int = 1,
    signed: bool = False,
) -> Gradients:
    """Bin each pixel's strongest gradient among the planes, over cells of ``step`` pixels.

    Contrast is divided out locally, down to ``floor``. Signed bins go round the whole circle.
    """
    strongest = np.zeros((3, *planes[0].shape), np.float32)
    for plane in planes:
        _keep_stronger(blur(plane.astype(np.float32), sigma), *strongest)
    along_x, along_y, squares = strongest
    energy = squares if step == 1 else halved(squares)
    gain = 1 / (np.sqrt(blur(energy, _CONTRAST_WINDOW / step)) + np.float32(floor))
    length, angle = cv2.cartToPolar(along_x, along_y)
    bins_a_radian = np.float32(ORIENTATIONS / np.pi / (1 + signed))
    return Gradients(_bin_by_angle(length, angle, bins_a_radian, gain, step), energy, gain)


def stroke_orientations(image: np.ndarray) -> np.ndarray:
    """How far each orientation of an edge, a line and a double line stands out from the others.

    The filters are long, so unlike a gradient they pass over speckle. The map has half the
    resolution, and its channels are (stroke, orientation).
    """
    margin, intensity = _STROKE_WINDOW // 2 - 1, cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    height, width = intensity.shape
    # Two more columns, since the kernel takes two pixels at a time.
    borders = margin, margin + height % 2, margin, margin + width % 2 + 2
    padded = cv2.copyMakeBorder(intensity, *borders, cv2.BORDER_REFLECT) - np.float32(128)
    window = (_STROKE_WINDOW // 2, _STROKE_WINDOW // 2)
    mean, square = (
        cv2.blur(halved(values), window)[2:-2, 2:-3] for values in (padded, padded * padded)
    )
    gains = 1 / np.sqrt(square - mean * mean + np.float32(_STROKE_NOISE_VARIANCE))
    return _filter_strokes(padded, _stroke_filters(), gains)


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
def _filter_strokes(padded: np.ndarray, filters: np.ndarray, gains: np.ndarray) -> np.ndarray:
    height, width = gains.shape
    out = np.empty((height, width, 3 * ORIENTATIONS), np.float32)
    for y in range(height):
        for x in range(0, width, 2):
            edge = line = double = next_edge = next_line = next_double = broadcast8(0)
            for row in range(_STROKE_WINDOW):
                for column in range(_STROKE_WINDOW):
                    at = np.uint64(2 * y + row), np.uint64(2 * x + column)
                    value, next_value = padded[at], padded[at[0], at[1] + np.uint64(2)]
                    tap = (row * _STROKE_WINDOW + column) * 3 * ORIENTATIONS
                    edge += load8(filters, tap) * value
                    line += load8(filters, tap + 8) * value
                    double += load8(filters, tap + 16) * value
                    next_edge += load8(filters, tap) * next_value
                    next_line += load8(filters, tap + 8) * next_value
                    next_double += load8(filters, tap + 16) * next_value
            responses = edge, line, double, next_edge, next_line, next_double
            for i in range(3 * min(2, width - x)):  # The orientations of a stroke compete.
                size = magnitude(responses[i])
                excess = size - total(size) * (_STROKE_INHIBITION / ORIENTATIONS)
                excess = if_greater(excess, 0, excess, 0) * gains[y, x + i // 3]
                store8(out, ((y * width + x) * 3 + i) * ORIENTATIONS, excess)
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
def _keep_stronger(
    plane: np.ndarray, along_x: np.ndarray, along_y: np.ndarray, squares: np.ndarray
) -> None:
    height, width = plane.shape
    across = np.zeros(width, np.float32)  # Across the border, the gradient counts as zero.
    for y in range(height):
        row, inside = plane[y], 0 < y < height - 1
        above, below = plane[y - inside], plane[y + inside]
        best_x, best_y, best = along_x[y], along_y[y], squares[y]
        for x in range(width - 2):
            across[x + 1] = row[x + 2] - row[x]
        for x in range(width):
            dx, dy = across[x], below[x] - above[x]
            square = dx * dx + dy * dy
            best_x[x] = dx if square > best[x] else best_x[x]
            best_y[x] = dy if square > best[x] else best_y[x]
            best[x] = square if square > best[x] else best[x]


@vectorised
def _bin_by_angle(
    length: np.ndarray, angle: np.ndarray, bins_a_radian: float, gain: np.ndarray, step: int
) -> np.ndarray:
    height, width = gain.shape
    out = np.empty((height, width, ORIENTATIONS), np.float32)
    centres = load8(np.arange(ORIENTATIONS).astype(np.float32), 0)
    for y in range(height):
        for x in range(width):
            histogram = broadcast8(0)
            for row in range(step * y, step * y + step):
                for column in range(step * x, step * x + step):
                    at = np.uint64(row), np.uint64(column)
                    away = angle[at] * bins_a_radian - centres
                    away -= if_greater(away, 4, if_greater(away, 12, 16, 8), 0)
                    away += if_greater(-4, away, 8, 0)
                    share = 1 - magnitude(away)
                    histogram += if_greater(share, 0, share, 0) * length[at]
            store8(out, (y * width + x) * ORIENTATIONS, histogram * (gain[y, x] / step**2))
    return out
