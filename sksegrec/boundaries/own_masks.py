"""Read the masks that users bring in place of a segmentation ensemble."""

from typing import Any

import cv2
import numpy as np
from PIL import Image

from sksegrec.core.images import is_path, load_image

MAX_SEGMENTS = 4096
_MANY_LEVELS = 16


def is_masked_image(item: Any) -> bool:
    """Tell whether an item is an ``(image, mask)`` pair."""
    return (
        isinstance(item, tuple | list)
        and len(item) == 2
        and (is_path(item[0]) or isinstance(item[0], Image.Image) or hasattr(item[0], "shape"))
        and getattr(item[0], "ndim", 2) >= 2
    )


def read_label_maps(
    mask: Any, original: tuple[int, int], shape: tuple[int, ...]
) -> list[np.ndarray]:
    """Return integer label maps of the working ``shape``, in which 0 is no segment."""
    layers = _from_picture(mask) if is_path(mask) or isinstance(mask, Image.Image) else mask
    layers = np.asarray(layers)
    if layers.shape[:2] == original and layers.shape[2:] in ((1,), (3,)):
        layers = _from_picture(layers) if layers.shape[2] == 3 else layers[:, :, 0]
    if layers.ndim not in (2, 3) or layers.shape[-2:] != original or not layers.size:
        raise ValueError(
            f"A mask must have its image's shape, {original}, or be a stack of such masks; "
            f"got {layers.shape}."
        )
    if not np.isfinite(layers).all():
        raise ValueError("The mask contains NaN or infinity.")
    rows, columns = (
        ((np.arange(shape[i]) + 0.5) * original[i] / shape[i]).astype(int) for i in (0, 1)
    )
    return [_as_labels(layer[rows][:, columns]) for layer in layers.reshape(-1, *original)]


def _from_picture(source: Any) -> np.ndarray:
    colours = np.rint(load_image(source) * 255).astype(np.int32)
    is_grey = (colours == colours[:, :, :1]).all()
    return colours[:, :, 0] if is_grey else colours @ np.array([65536, 256, 1])


def _as_labels(layer: np.ndarray) -> np.ndarray:
    values, labels = np.unique(layer, return_inverse=True)
    if (values % 1 != 0).any():
        return layer > 0.5 * max(values[-1], 1)
    # An antialiased or JPEG mask has many levels, nearly all of them close to black or white.
    extreme = (layer < 32) | (layer > 223)
    if len(values) > _MANY_LEVELS and values[-1] == 255 and extreme.mean() > 0.8:
        return layer > 127
    if len(values) > MAX_SEGMENTS:
        raise ValueError(f"The mask has {len(values)} labels; the limit is {MAX_SEGMENTS}.")
    return labels.reshape(layer.shape) + int(values[0] != 0)


def boundary_levels_of(label_maps: list[np.ndarray]) -> np.ndarray:
    """Return a uint8 boundary map that is 255 wherever one of the label maps changes."""
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    edges = [cv2.morphologyEx(m.astype(np.uint16), cv2.MORPH_GRADIENT, cross) for m in label_maps]
    return np.any(edges, axis=0) * np.uint8(255)
