"""Dense (h, w, channels) maps of an image, from which the descriptors are pooled."""

from functools import cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial import HermiteE

from sksegrec.core.jit import vectorised
from sksegrec.segmentation.features import blur

ORIENTATIONS = 8

# The derivative's order, and the sigma across the stroke, of an edge, a line and a double line.
_STROKES = ((1, 1.0), (2, 1.0), (3, 1.2))
_STROKE_SIGMA_ALONG = 2.0
_STROKE_WINDOW = 10
_STROKE_NOISE_VARIANCE = 30.0
_STROKE_INHIBITION = 0.6


def fine_orientations(image: np.ndarray) -> np.ndarray:
    """Locally normalised colour-gradient energy in eight unsigned orientations."""
    return _orientations(blur(image.astype(np.float32), 0.7), window=6.0, floor=5.0)


def coarse_orientations(image: np.ndarray) -> np.ndarray:
    """The same at half the resolution, with texture smoothed away."""
    return _orientations(blur(halved(image).astype(np.float32), 1.2), window=6.0, floor=5.0)


def stroke_orientations(image: np.ndarray) -> np.ndarray:
    """How far each orientation of an edge, a line and a double line stands out from the others.

    The filters are long, so unlike a gradient they pass over speckle. The map has half the
    resolution, and its channels are (stroke, orientation).
    """
    margin, intensity = _STROKE_WINDOW // 2 - 1, cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    padding = [(margin, margin + side % 2) for side in intensity.shape]
    padded = np.pad(intensity - np.float32(128), padding, "symmetric")
    window = (_STROKE_WINDOW, _STROKE_WINDOW)
    patches = sliding_window_view(padded, window)[::2, ::2]
    strips = np.array_split(patches, -(-len(patches) // 8))  # Their copies stay in the cache.
    responses = np.vstack([s.reshape(-1, _STROKE_WINDOW**2) @ _stroke_filters() for s in strips])
    mean, square = (
        cv2.blur(values, window, anchor=(0, 0))[: 2 * len(patches) : 2, : 2 * patches.shape[1] : 2]
        for values in (padded, padded * padded)
    )
    gains = 1 / np.sqrt(square - mean * mean + np.float32(_STROKE_NOISE_VARIANCE))
    _let_orientations_compete(responses.reshape(gains.size, -1, ORIENTATIONS), gains.ravel())
    return responses.reshape(*gains.shape, -1)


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
    return (filters / np.linalg.norm(filters, axis=0)).astype(np.float32)


@vectorised
def _let_orientations_compete(responses: np.ndarray, gains: np.ndarray) -> None:
    for pixel in range(len(gains)):
        for stroke in range(responses.shape[1]):
            total = np.float32(0)
            for i in range(ORIENTATIONS):
                total += abs(responses[pixel, stroke, i])
            rival = total * np.float32(_STROKE_INHIBITION / ORIENTATIONS)
            for i in range(ORIENTATIONS):
                excess = abs(responses[pixel, stroke, i]) - rival
                responses[pixel, stroke, i] = gains[pixel] * max(excess, np.float32(0))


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


def _orientations(smooth: np.ndarray, window: float, floor: float) -> np.ndarray:
    along_x, along_y = _strongest_gradient(
        cv2.Sobel(smooth, -1, 1, 0, ksize=1), cv2.Sobel(smooth, -1, 0, 1, ksize=1)
    )
    magnitude, angle = cv2.cartToPolar(along_x, along_y)
    magnitude /= np.sqrt(blur(magnitude * magnitude, window)) + floor
    return _bin_by_angle(magnitude, angle)


@vectorised
def _strongest_gradient(along_x: np.ndarray, along_y: np.ndarray) -> np.ndarray:
    height, width, _ = along_x.shape
    out = np.empty((2, height, width), np.float32)
    for y in range(height):
        for x in range(width):
            best, best_x, best_y = np.float32(-1), np.float32(0), np.float32(0)
            for channel in range(3):
                dx, dy = along_x[y, x, channel], along_y[y, x, channel]
                if dx * dx + dy * dy > best:
                    best, best_x, best_y = dx * dx + dy * dy, dx, dy
            out[0, y, x], out[1, y, x] = best_x, best_y
    return out


@vectorised
def _bin_by_angle(magnitude: np.ndarray, angle: np.ndarray) -> np.ndarray:
    height, width = magnitude.shape
    out = np.zeros((height, width, ORIENTATIONS), np.float32)
    for y in range(height):
        for x in range(width):
            position = angle[y, x] * np.float32(ORIENTATIONS / np.pi)
            below = int(position)
            upper = magnitude[y, x] * (position - np.float32(below))
            out[y, x, below % ORIENTATIONS] = magnitude[y, x] - upper
            out[y, x, (below + 1) % ORIENTATIONS] = upper
    return out
