"""Tell an object from its ground by the colours and textures of one image."""

from typing import NamedTuple, Self

import cv2
import numpy as np

from sksegrec.image.feature_maps import halved
from sksegrec.image.picture import resized
from sksegrec.masking.regions import lab_of
from sksegrec.segmentation.features import blur

_N_MODES, _N_SHADES, _N_CELLS = 8, 32, 10
# Light and shade move a colour along CIELAB's L and b, so its a tells surfaces apart best.
_COLOUR_WEIGHTS = np.array([0.5, 2, 1], np.float32)
_ROUGHNESS_WEIGHT, _NOISE_VARIANCE = 8.0, 10.0
_SAMPLING_STEP = 13


class Appearance(NamedTuple):
    """Each pixel's colour and roughness, and its place among coarse and fine clusters of them.

    ``products`` are those of every two of its features and 1. ``modes`` marks its coarse cluster,
    and ``shades`` numbers its fine cluster together with its cell of a grid over the image.
    """

    products: np.ndarray
    modes: np.ndarray
    shades: np.ndarray

    @classmethod
    def of(cls, image: np.ndarray, shape: tuple[int, ...]) -> Self:
        """Return the appearance of an RGB image, for maps of this ``shape``."""
        from sklearn.cluster import kmeans_plusplus  # Imported late, to start faster.

        pixels = np.dstack([lab_of(image, shape) * _COLOUR_WEIGHTS, _roughness(image, shape)])
        pixels = pixels.reshape(-1, 4) - pixels.mean(axis=(0, 1))
        centres = kmeans_plusplus(pixels[::_SAMPLING_STEP], _N_SHADES, random_state=0)[0]
        nearness = pixels @ centres.T - np.sum(centres**2, axis=1) / 2
        # The centres that are drawn first lie furthest apart, so they serve as the coarse ones.
        modes = nearness[:, :_N_MODES].argmax(axis=1) == np.arange(_N_MODES)[:, None]
        rows, columns = (np.arange(side) * _N_CELLS // side for side in shape)
        cells = rows[:, None] * _N_CELLS + columns
        shades = cells * _N_SHADES + nearness.argmax(axis=1).reshape(shape)
        extended = np.column_stack([pixels, np.ones(len(pixels))])
        return cls(np.einsum("ni,nj->nij", extended, extended).reshape(-1, 25), modes, shades)

    def overall(self, inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
        """Return the log-ratio of two Gaussian mixtures, fitted with these weights of pixels."""
        ratio = self._log_density(inside) - self._log_density(outside)
        return ratio.clip(-5, 5).reshape(inside.shape)

    def nearby(self, inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
        """Return the log-ratio of the two weights, summed over similar pixels near each one."""
        counts = [
            np.bincount(self.shades.ravel(), weights.ravel(), _N_CELLS**2 * _N_SHADES)
            for weights in (inside, outside)
        ]
        first, second = (blur(each.reshape(_N_CELLS, _N_CELLS, -1), 2) + 0.1 for each in counts)
        return np.log(first / second).take(self.shades)

    def _log_density(self, weights: np.ndarray) -> np.ndarray:
        moments = (self.modes * weights.ravel() @ self.products).reshape(-1, 5, 5)
        moments += np.eye(5) * 0.01  # An empty mode stays a valid one.
        sizes = moments[:, 4, 4]
        moments = moments / sizes[:, None, None] + np.diag([_NOISE_VARIANCE] * 4 + [0])
        # With the 1 among the features, the inverse moments give 1 + the Mahalanobis square.
        squares = np.linalg.inv(moments).reshape(-1, 25) @ self.products.T
        heights = sizes / sizes.sum() / np.sqrt(np.linalg.det(moments))
        return np.log(heights @ np.exp(-squares.clip(max=200) / 2) + 5e-13)


def _roughness(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return the logarithm of the fine detail round each pixel; the median ignores a lone edge."""
    grey = cv2.cvtColor(resized(image, (2 * shape[0], 2 * shape[1])), cv2.COLOR_RGB2GRAY)
    detail = halved(np.abs(grey - blur(grey.astype(np.float32), 1)))
    return _ROUGHNESS_WEIGHT * np.log(cv2.medianBlur(blur(detail, 0.7), 5) + 0.5)
