"""The colour and texture features that the mixtures cluster."""

import cv2
import numpy as np

FEATURE_NAMES = ("L", "u", "v", "fine_texture", "medium_texture", "coarse_texture")

_TEXTURE_SCALES = (0.7, 1.4, 2.8)
_COLOUR_SMOOTHING = 1.0
_TEXTURE_SMOOTHING = 3.0
# In 8-bit levels. Without it, standardising would blow a grey image's chroma noise up.
_NOISE_LEVEL = 2.0


def gaussian_width(sigma: float) -> int:
    """Return the odd width of a Gaussian cut at about 2.5 sigma."""
    return 2 * round(2.5 * sigma) + 1


def blur(values: np.ndarray, sigma: float) -> np.ndarray:
    """Smooth with a Gaussian."""
    width = gaussian_width(sigma)
    return cv2.GaussianBlur(values, (width, width), sigma, borderType=cv2.BORDER_REFLECT)


def site_features(image: np.ndarray) -> np.ndarray:
    """Return standardised LUV and three band-pass energies, as (6, H, W) float32."""
    luv = cv2.split(cv2.cvtColor(image, cv2.COLOR_RGB2Luv).astype(np.float32))
    channels = [blur(channel, _COLOUR_SMOOTHING) for channel in luv]
    finer = luv[0]
    for scale in _TEXTURE_SCALES:
        coarser = blur(luv[0], scale)
        channels.append(8 * np.sqrt(blur(cv2.absdiff(finer, coarser), _TEXTURE_SMOOTHING)))
        finer = coarser
    features = np.stack(channels)
    for feature in features:
        mean, spread = (statistic.item() for statistic in cv2.meanStdDev(feature))
        feature -= mean
        feature /= spread + _NOISE_LEVEL
    return features
