"""The cue of small, rare marks, which pooling over a whole image would drown."""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import ClassVar

import cv2
import numpy as np
from scipy import fft

from sksegrec.core.base import Constraints, StrOptions, integer_from
from sksegrec.core.jit import vectorised
from sksegrec.core.lanes import broadcast8, larger, load8, magnitude, root, store8
from sksegrec.cues.base import Cue, pixel_centres
from sksegrec.image.evidence import Places
from sksegrec.image.picture import View, channel_view, grey_at, shared
from sksegrec.segmentation.features import blur

_BLOCKS = (8, 4, 2, 1)
_N_RESPONSES = 7
#: Each response is summarised by the mean of its top block, and of these top shares of the blocks.
_TOP_SHARES = np.array([0, 0.004, 0.016, 0.06, 0.25, 0.7])
_RIM = 0.05
_SPARE_COLUMNS = 7  # The kernel reads eight pixels at a time.
_FLOOR = 0.05
_SMALLEST_SPREAD = 0.05
_LOG_LEVELS = np.log(np.arange(256, dtype=np.float32) + 16)


class SpotCue(Cue[np.ndarray]):
    """How far the strongest blobs, lines and corners stand out, at four scales.

    Each kind is measured over the whole frame and away from its rim, from second derivatives.

    Parameters
    ----------
    against : {"surroundings", "pattern"}, default="surroundings"
        What a mark must stand out from: the contrast near it, or whatever repeats in the image,
        such as stripes or a weave, which is removed by flattening the spectrum [1]_.
    size : int, default=256
        Images are searched at about ``size ** 2`` pixels. For finer marks, raise it together with
        the ``size`` at which they are read.
    channel : int, default=None
        The only channel to look at. None takes the image's lightness.

    Attributes
    ----------
    mean_, scale_ : ndarray of shape (n_features,)
        What standardises the features.

    See Also
    --------
    ImageClassifier : Learns which of several cues count.

    References
    ----------
    .. [1] D. Aiger and H. Talbot, "The Phase Only Transform for Unsupervised Surface Defect
       Detection", 2010.

    Examples
    --------
    >>> from sksegrec import SpotCue
    >>> from sksegrec.datasets import make_objects
    >>> SpotCue().fit_transform(make_objects(1).images).shape
    (5, 336)
    """

    _parameter_constraints: ClassVar[Constraints] = {
        "against": [StrOptions({"surroundings", "pattern"})],
        "size": [integer_from(32, 2048)],
        "channel": [integer_from(0), None],
    }

    def __init__(
        self, against: str = "surroundings", *, size: int = 256, channel: int | None = None
    ) -> None:
        self.against = against
        self.size = size
        self.channel = channel

    def _learn(self, measurements: list[np.ndarray]) -> None:
        self.mean_ = np.mean(measurements, axis=0)
        self.scale_ = np.std(measurements, axis=0) + _SMALLEST_SPREAD

    def measure(self, view: View) -> np.ndarray:
        """Return the logarithms of one image's strengths, less their mean."""
        peaks = _peaks(channel_view(view, self.channel), self.against, self.size)
        ranked = (np.sort(values) for values, _ in _regions(peaks))
        means = np.concatenate([values @ _top_means(values.shape[1]) for values in ranked]).ravel()
        logarithms = np.log(means + _FLOOR * means.mean() + np.float32(1e-6))
        return logarithms - logarithms.mean()

    def _encode(self, measurement: np.ndarray) -> np.ndarray:
        return (measurement - self.mean_) / self.scale_

    def locate(self, view: View, direction: np.ndarray, offset: float) -> list[Places]:
        """Divide ``describe(view) @ direction + offset`` among the blocks that each feature reads.

        A mark that is weaker than usual is missing everywhere, so that evidence is spread evenly.
        """
        peaks = _peaks(channel_view(view, self.channel), self.against, self.size)
        # Strengths are relative, so a mark lowers all the others. Those changes are its own too.
        changes, pulls = self.measure(view) - self.mean_, direction / self.scale_
        changes = (changes - np.median(changes)).reshape(2, len(peaks), len(_TOP_SHARES))
        amounts = changes * (pulls - pulls.mean()).reshape(changes.shape)
        present = np.where(changes > 0, amounts, 0)
        sums = np.full(peaks.shape[1:], (amounts.sum() - present.sum() + offset) / peaks[0].size)
        for (values, region), own in zip(_regions(peaks), present, strict=True):
            # Of the blocks that a feature averages, those that stand out earn its evidence.
            ranked, means = np.sort(values), _top_means(values.shape[1])
            excess = (ranked - ranked[:, ranked.shape[1] // 2, None]).clip(0) ** 2 + 1e-12
            by_rank = excess * ((own / (excess @ means)) @ means.T)
            by_block = np.bincount(np.argsort(values).ravel(), by_rank.ravel())
            sums[region] += by_block.reshape(sums[region].shape)
        return [Places(pixel_centres(sums.shape), sums.ravel(), 0.7 * sums.size**-0.5)]


def _regions(peaks: np.ndarray) -> Iterator[tuple[np.ndarray, tuple[slice, ...]]]:
    """Yield each response's blocks in the whole frame, then off its rim, and where they lie."""
    for rim in (0, _RIM):
        region = tuple(slice(round(n * rim), n - round(n * rim)) for n in peaks.shape[1:])
        yield peaks[:, *region].reshape(len(peaks), -1), region


@cache
def _top_means(count: int) -> np.ndarray:
    """Return the matrix that takes rising values to the means of their `_TOP_SHARES`."""
    sizes = (_TOP_SHARES * count).astype(int) + 1
    return ((np.arange(count)[::-1, None] < sizes) / sizes).astype(np.float32)


@shared
def _peaks(view: View, against: str, size: int) -> np.ndarray:
    """Return each scale's and response's maxima over one grid of blocks."""
    grey = grey_at(view, size, 16)  # Such sides halve evenly, and suit the DCT.
    plane, peaks = cv2.LUT(grey, _LOG_LEVELS), []
    plane = _without_pattern(plane) if against == "pattern" else plane
    for block in _BLOCKS:
        plane = plane if block == _BLOCKS[0] else cv2.pyrDown(plane)
        borders = 1, 1, 1, 1 + _SPARE_COLUMNS
        padded = cv2.copyMakeBorder(blur(plane, 0.8), *borders, cv2.BORDER_REPLICATE)
        found, energy = _block_peaks(padded, block)
        if against == "surroundings":
            window = 25 // block | 1
            _divide_by_contrast(found, cv2.blur(energy, (window, window)), block)
        peaks.append(found)
    return np.concatenate(peaks)


@vectorised
def _divide_by_contrast(peaks: np.ndarray, energy: np.ndarray, block: int) -> None:
    """Divide the peaks, in place, by the root of the energy round them plus its mean."""
    contrast, mean = energy.ravel(), np.float32(1e-6)
    for i in range(len(contrast)):
        contrast[i] = np.sqrt(abs(contrast[i])) / np.float32(block)
        mean += contrast[i] / np.float32(len(contrast))
    for response in range(len(peaks)):
        values = peaks[response].ravel()
        for i in range(len(contrast)):
            values[i] /= contrast[i] + mean


def _without_pattern(plane: np.ndarray) -> np.ndarray:
    """Damp the frequencies that are stronger than a natural image's 1/f would have them."""
    spectrum = fft.dctn(plane, norm="ortho")
    spectrum[0, 0] = 0
    scaled = spectrum * _frequencies(*plane.shape)
    power = blur(np.square(scaled, out=scaled), 1.0)
    low = power[: len(power) // 2 : 4, : power.shape[1] // 2 : 4].ravel()
    power += np.partition(low, len(low) // 2)[len(low) // 2] + np.float32(1e-9)
    spectrum /= np.sqrt(power, out=power)
    return fft.idctn(spectrum, norm="ortho", overwrite_x=True)


@lru_cache(64)
def _frequencies(height: int, width: int) -> np.ndarray:
    rows, columns = np.linspace(0, 1, height)[:, None], np.linspace(0, 1, width)
    return (np.hypot(rows, columns) + 0.01).astype(np.float32)


@vectorised
def _block_peaks(padded: np.ndarray, block: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each block's largest responses, and its summed squared curvature.

    They are to dark and bright blobs, dark and bright lines, upright and level lines, and corners.
    """
    height, width = padded.shape[0] - 2, padded.shape[1] - 2 - _SPARE_COLUMNS
    n_rows, n_columns, stride = height // block, width // block, padded.shape[1]
    found = np.empty((_N_RESPONSES + 1, n_rows, n_columns), np.float32)
    strip, half = np.empty((_N_RESPONSES + 1, stride), np.float32), np.empty(width, np.float32)
    for row in range(n_rows):
        for x in range(0, width, 8):
            dark = bright = dark_line = bright_line = broadcast8(0)
            upright = level = corner = energy = broadcast8(0)
            for y in range(row * block, (row + 1) * block):
                at = y * stride + x
                a, b, c = load8(padded, at), load8(padded, at + 1), load8(padded, at + 2)
                at += stride
                d, e, f = load8(padded, at), load8(padded, at + 1), load8(padded, at + 2)
                at += stride
                g, h, i = load8(padded, at), load8(padded, at + 1), load8(padded, at + 2)
                common = a + c + g + i - e * 4  # Sobel's second derivatives.
                xx, yy = common + (d + f - b - h) * 2, common + (b + h - d - f) * 2
                xy = a + i - c - g
                spread = root((xx - yy) * (xx - yy) * 0.25 + xy * xy)
                low, high = common - spread, common + spread
                dark, bright = larger(dark, low), larger(bright, 0 - high)
                dark_line = larger(dark_line, high - magnitude(low))
                bright_line = larger(bright_line, 0 - low - magnitude(high))
                upright, level = larger(upright, magnitude(xx)), larger(level, magnitude(yy))
                corner, energy = larger(corner, magnitude(xy)), energy + xx * xx + yy * yy
            for k, best in enumerate(
                (dark, bright, dark_line, bright_line, upright, level, corner, energy)
            ):
                store8(strip, k * stride + x, best)
        for k in range(_N_RESPONSES + 1):
            values, length = strip[k], width
            while length > n_columns:  # Neighbours are merged in pairs, which vectorises.
                length //= 2
                for x in range(length):
                    left, right = values[2 * x], values[2 * x + 1]
                    half[x] = left + right if k == _N_RESPONSES else left if left > right else right
                for x in range(length):
                    values[x] = half[x]
            for x in range(n_columns):
                found[k, row, x] = values[x]
    return found[:-1], found[-1]
