"""Show any number of channels as one RGB picture."""

import cv2
import numpy as np

_GRID = 24


def composite(channels: np.ndarray) -> np.ndarray:
    """Return uint8 RGB: grey and RGB as they are, and otherwise one hue a channel.

    Channels that hold only noise fade out, so that one object among 63 of them still shows.
    """
    height, width, count = channels.shape
    if count in (1, 3):
        return channels if count == 3 else np.repeat(channels, 3, axis=2)
    weights = structure_shares(channels)
    values = channels.reshape(-1, count).astype(np.float32)
    grounds = np.median(values[::7], axis=0)
    values -= grounds
    values *= weights
    hues = _hues(count)
    mixed = values @ hues
    mixed *= np.abs(values).max() / max(np.abs(mixed).max(), 1e-6)
    mixed += grounds @ (hues * weights[:, None]) / (weights @ hues).max()
    return np.rint(mixed.clip(0, 255)).astype(np.uint8).reshape(height, width, 3)


def structure_shares(channels: np.ndarray) -> np.ndarray:
    """Weigh each channel up to 1, by how far its coarse pattern stands out from the others'."""
    planes = [np.ascontiguousarray(plane, np.float32) for plane in np.moveaxis(channels, 2, 0)]
    coarse = np.array([cv2.resize(p, (_GRID, _GRID), interpolation=cv2.INTER_AREA) for p in planes])
    coarse -= coarse.mean(axis=(1, 2), keepdims=True)
    # The product of cells two apart averages to nothing for noise, even once it is enlarged.
    across = (coarse[:, :, 2:] * coarse[:, :, :-2]).mean(axis=(1, 2))
    down = (coarse[:, 2:] * coarse[:, :-2]).mean(axis=(1, 2))
    structure = np.abs(across + down) + np.float32(1e-3)
    return np.minimum(4 * structure / structure.max(), 1)


def _hues(count: int) -> np.ndarray:
    """Return RGB rows, magenta first, that are evenly spaced round the colour wheel."""
    turns = np.arange(count)[:, None] / count + 5 / 6 - np.arange(3) / 3
    return np.clip(0.5 + np.cos(2 * np.pi * turns), 0, 1).astype(np.float32)
