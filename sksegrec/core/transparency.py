"""Recognise an alpha channel, and lay a cut-out on a ground against which its outline shows."""

import cv2
import numpy as np

from sksegrec.core.intensity import fractions, nominal_range, thinned, to_levels
from sksegrec.core.pixels import strips

_GROUNDS = (255, 192, 128, 64, 0)
_VISIBLE_STEP = 32
_TOLERATED_LOSS = 0.05


def looks_like_alpha(pixels: np.ndarray) -> bool:
    """Tell whether the last of two or four channels has the values of an alpha channel."""
    if pixels.shape[2] not in (2, 4):
        return False
    last = thinned(pixels)[:, :, -1]
    opaque = nominal_range(last)[1]
    n_opaque, n_clear = np.count_nonzero(last == opaque), np.count_nonzero(last == 0)
    n_partial = last.size - n_opaque - n_clear
    if n_opaque > n_partial:
        return True
    # A stain lights a small part of the field; a fade hides a small part of a picture.
    fades = n_opaque and n_clear and np.median(last) > 0.4 * opaque
    is_even = n_partial == last.size and last.min() == last.max()
    return bool(opaque <= 255 and (fades or is_even))


def if_translucent(alpha: np.ndarray) -> np.ndarray | None:
    """Return an (H, W, 1) alpha channel, or None if it hides nothing."""
    return alpha if alpha.min() < nominal_range(alpha)[1] else None


def contrasting_ground(colour: np.ndarray, alpha: np.ndarray) -> int:
    """Return the lightest 8-bit grey from which nearly all of a cut-out's rim differs."""
    solid = (alpha[:, :, 0] > alpha.max() / 2).view(np.uint8)
    on_rim = cv2.erode(solid, np.ones((3, 3), np.uint8)) < solid
    rim = 255 * fractions(colour[on_rim], *nominal_range(colour))
    lost = [(np.abs(rim - grey).max(axis=1) < _VISIBLE_STEP).sum() for grey in _GROUNDS]
    return _GROUNDS[np.maximum(lost, _TOLERATED_LOSS * len(rim)).argmin()]


def laid_on(colour: np.ndarray, alpha: np.ndarray, ground: int | None, dtype: type) -> np.ndarray:
    """Blend with a grey, by default a contrasting one, as uint8 or as float32 from 0 to 1."""
    grey = (contrasting_ground(colour, alpha) if ground is None else ground) / 255
    ends, opaque = nominal_range(colour), nominal_range(alpha)[1]
    out: np.ndarray = np.empty(colour.shape, dtype)
    for rows in strips(*colour.shape[:2]):
        cover = fractions(alpha[rows], 0, opaque)
        blend = fractions(colour[rows], *ends)
        blend *= cover
        blend += grey * (1 - cover)
        out[rows] = to_levels(blend) if dtype == np.uint8 else blend
    return out
