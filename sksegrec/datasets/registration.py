"""Lay one thumbnail over another, and tell whether the two show the very same thing."""

from typing import NamedTuple, Self

import cv2
import numpy as np

SIDE = 64

_COARSE_SIDE, _N_STEPS = 24, 6
_MOST_STRETCH = 1.4
_LEAST_COARSE_AGREEMENT, _LEAST_FINE_AGREEMENT = 0.9, 0.93
# In shares of the picture's contrast. Compression is hardest on colour.
_MOST_BRIGHTNESS_ERROR, _MOST_COLOUR_ERROR = 0.04, 0.16
_SLACK_AT_EDGES = 0.12


class Thumbnail(NamedTuple):
    """An image squeezed to (SIDE, SIDE, 3) uint8 ``pixels``, and its own height and width."""

    pixels: np.ndarray
    shape: tuple[int, int]

    def posed(self, pose: int) -> Self:
        """Return one of its eight turns and mirror images."""
        height, width = self.shape
        return type(self)(posed(self.pixels, pose), (width, height) if pose % 2 else self.shape)


def posed(pixels: np.ndarray, pose: int) -> np.ndarray:
    """Turn an array ``pose`` quarters, having mirrored it for poses 4 to 7."""
    return np.rot90(pixels[:, ::-1] if pose > 3 else pixels, pose)


def blurred(pixels: np.ndarray, sigma: float) -> np.ndarray:
    """Return a Gaussian blur."""
    return cv2.GaussianBlur(pixels, (0, 0), sigma)


def grey(pixels: np.ndarray) -> np.ndarray:
    """Return the luminance, as float32."""
    return cv2.cvtColor(pixels.astype(np.float32), cv2.COLOR_RGB2GRAY)


def are_copies(first: Thumbnail, second: Thumbnail, window: np.ndarray) -> bool:
    """Tell whether ``second`` shows a window on ``first``.

    ``window`` is a first guess at its width, height and the (x, y) offset of its centre, all in
    shares of ``first``'s side.
    """
    ours, theirs = _as_soft_as(first, second), _as_soft_as(second, first)
    for side in (_COARSE_SIDE, SIDE):
        small = (
            cv2.resize(grey(p), (side, side), None, 0, 0, cv2.INTER_AREA) for p in (ours, theirs)
        )
        window, agreement = _register(*(blurred(picture, 0.8) for picture in small), window=window)
        if agreement < _LEAST_COARSE_AGREEMENT:
            return False
    ours, shared = _seen_through(ours, window, cv2.INTER_CUBIC)
    ours, theirs = ours[shared], theirs[shared]
    return _details_agree(grey(ours), grey(theirs)) and _no_part_differs(ours, theirs)


def _as_soft_as(own: Thumbnail, other: Thumbnail) -> np.ndarray:
    """Blur away the detail that the other image has too few pixels to hold."""
    pitches = SIDE / np.array([own.shape, other.shape])
    down, across = np.sqrt(0.2 * np.maximum(pitches[1] ** 2 - pitches[0] ** 2, 0.01))
    return cv2.GaussianBlur(own.pixels.astype(np.float32), (0, 0), across, sigmaY=down)


def _seen_through(
    picture: np.ndarray, window: np.ndarray, interpolation: int = cv2.INTER_LINEAR
) -> tuple[np.ndarray, tuple[slice, slice]]:
    """Return the window at the picture's size, and its rows and columns that are in the picture."""
    side, sizes = len(picture), window[:2]
    starts = (1 - sizes) * (side - 1) / 2 + side * window[2:]
    warp = np.column_stack([np.diag(sizes), starts])
    flags = interpolation | cv2.WARP_INVERSE_MAP
    seen = cv2.warpAffine(picture, warp, (side, side), None, flags, cv2.BORDER_REPLICATE)
    low, high = (np.array([-starts, side - starts]) / sizes).clip(0, side).round().astype(int)
    return seen, (slice(low[1] + 1, high[1] - 1), slice(low[0] + 1, high[0] - 1))


def _register(
    ours: np.ndarray, theirs: np.ndarray, *, window: np.ndarray
) -> tuple[np.ndarray, float]:
    """Refine the window by Gauss-Newton steps. Return it, and the pictures' correlation."""
    side = len(ours)
    down, across = np.gradient(theirs)
    offsets = np.arange(side, dtype=np.float32) - (side - 1) / 2
    effects = [across * offsets, down * offsets[:, None], across * side, down * side, theirs]
    terms, correlation = np.stack(effects), 0.0
    for _ in range(_N_STEPS):
        seen, shared = _seen_through(ours, window)
        basis = np.vstack([terms[:, *shared].reshape(5, -1), seen[shared].ravel()], dtype=float)
        basis -= basis.mean(axis=1, keepdims=True)
        products = basis @ basis.T
        correlation = products[4, 5] / np.sqrt(products[4, 4] * products[5, 5] + 1e-9)
        # Stripes say nothing about a shift along them, so steps are damped.
        damping = np.diag([1, 1, 1, 1, 0]) * 1e-4 * np.trace(products[:4, :4]) + 1e-9 * np.eye(5)
        *motion, gain = np.linalg.solve(products[:5, :5] + damping, products[:5, 5])
        step = np.array(motion) / max(gain, 1e-9) * np.tile(window[:2], 2)
        if np.abs(step).max() * side < 0.03:
            break
        window = window - step
        stretches = np.maximum(window[:2], 1 / window[:2].clip(1e-9))
        if stretches.max() > _MOST_STRETCH or np.abs(window[2:]).max() > 0.2:
            return window, 0.0
    return window, correlation


def _details_agree(ours: np.ndarray, theirs: np.ndarray) -> bool:
    first, second = ((blurred(p, 0.8) - blurred(p, 1.6))[2:-2, 2:-2] for p in (ours, theirs))
    return bool(np.mean(_standard(first) * _standard(second)) > _LEAST_FINE_AGREEMENT)


def _no_part_differs(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Two views of one background agree nearly everywhere, so look at the worst place."""
    pair = [_standard(blurred(picture, 1)[1:-1, 1:-1]) for picture in (ours, theirs)]
    contrast, errors = np.ptp(pair[1]), pair[0] - pair[1]
    square = np.ones((5, 5), np.uint8)
    edges = np.minimum(*(cv2.morphologyEx(grey(p), cv2.MORPH_GRADIENT, square) for p in pair))
    unexplained = np.abs(grey(errors)) - _SLACK_AT_EDGES * edges
    return bool(
        unexplained.max() < _MOST_BRIGHTNESS_ERROR * contrast
        and np.abs(errors).max() < _MOST_COLOUR_ERROR * contrast
    )


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() + 1e-6)
