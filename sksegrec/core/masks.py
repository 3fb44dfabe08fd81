"""Read masks and label images as labels, never as pictures."""

import cv2
import numpy as np
from PIL import Image

from sksegrec.core.decoding import Source, decode, is_path
from sksegrec.core.pixels import upright

MAX_SEGMENTS = 4096

_FEWEST_SOFT_LEVELS = 5
_WIDE_FADE_LEVELS = 200
_EDGE_REACH = 17  # JPEG's ringing fills the 8-pixel blocks that an edge crosses.
_GROUND_BORDER_SHARE = 0.5


def read_labels(mask: Source, original_shape: tuple[int, int]) -> np.ndarray:
    """Return (n_layers, H, W) labels at full size, as the mask numbers them; 0 is no segment."""
    if is_path(mask) or isinstance(mask, Image.Image):
        decoded = decode(mask, stack="channels", indices=True)
        values = upright(decoded.pixels, decoded.orientation)
        if decoded.palette is not None:
            layers = _from_palette(values[:, :, 0], decoded.palette)[None]
        else:
            layers = _from_channels(values, decoded.has_alpha)
    else:
        layers = np.asarray(mask)
        if layers.ndim == 0 or layers.dtype.kind not in "buif":
            raise TypeError(f"A mask must be a path, a PIL image or an array; got {mask!r:.60}.")
        if layers.ndim == 3 and layers.shape[:2] == original_shape and layers.shape[2] <= 4:
            layers = _from_channels(layers, None)
    if layers.ndim not in (2, 3) or layers.shape[-2:] != original_shape or not layers.size:
        raise ValueError(
            f"A mask must have its image's shape, {original_shape}, or be a stack of such masks; "
            f"got {layers.shape}."
        )
    if layers.dtype.kind == "f" and not np.isfinite(layers).all():
        raise ValueError("The mask contains NaN or infinity.")
    return np.array([_hardened(layer) for layer in layers.reshape(-1, *original_shape)])


def read_label_maps(
    mask: Source, original_shape: tuple[int, int], shape: tuple[int, ...]
) -> list[np.ndarray]:
    """Return a mask's layers at the working ``shape``, numbered from 1; 0 is no segment."""
    return [renumbered(resize_labels(layer, shape)) for layer in read_labels(mask, original_shape)]


def read_label_map(
    mask: Source, original_shape: tuple[int, int], shape: tuple[int, ...]
) -> np.ndarray:
    """Like `read_label_maps`, as one map: each combination of the layers' labels is a segment."""
    combined, *others = read_label_maps(mask, original_shape, shape)
    for layer in others:
        combined = renumbered(combined * (layer.max() + 1) + layer)
    return combined


def marks_objects(labels: np.ndarray) -> bool:
    """Tell whether 0 is a ground round objects. Among superpixels it is absent, or one of many."""
    if labels.max() <= 1:
        return True
    return np.mean(border_of(labels) == 0).item() >= _GROUND_BORDER_SHARE


def resize_labels(labels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Give each pixel of the new shape the label under its centre."""
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for old, new in zip(labels.shape, shape, strict=False)
    )
    return labels[rows][:, columns]


def renumbered(labels: np.ndarray) -> np.ndarray:
    """Number the segments from 1, in order; 0 stays 0 if it is the lowest label."""
    values, inverse = np.unique(labels, return_inverse=True)
    if len(values) > MAX_SEGMENTS:
        raise ValueError(f"There are {len(values)} segments; the limit is {MAX_SEGMENTS}.")
    return inverse.reshape(labels.shape) + int(values[0] != 0)


def border_of(values: np.ndarray) -> np.ndarray:
    """Return the values along an image's four sides."""
    return np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])


def _from_palette(indices: np.ndarray, palette: np.ndarray) -> np.ndarray:
    """Indices are labels, but an optimiser may have moved the ground away from index 0."""
    colours = palette[indices]
    if colours[:, :, 3].min() < colours[:, :, 3].max():
        is_ground = colours[:, :, 3] <= colours[:, :, 3].max() // 2
    elif _is_soft(brightness := colours[:, :, :3].max(axis=2)):
        return brightness
    else:
        is_black, is_first = brightness == 0, indices == 0
        is_ground = is_black if border_of(is_black).sum() > border_of(is_first).sum() else is_first
    spare = np.argmin(np.bincount(indices[~is_ground], minlength=257)[1:]) + 1
    return np.where(is_ground, 0, np.where(indices == 0, spare, indices))


def _from_channels(values: np.ndarray, has_alpha: bool | None) -> np.ndarray:
    """Return one layer from a grey or colour picture, and otherwise one a channel."""
    count = values.shape[2]
    if has_alpha or (has_alpha is None and count == 4):
        labels, alpha = _from_channels(values[:, :, :-1], False), values[:, :, -1]
        if alpha.min() == alpha.max() > 0:
            return labels
        drawn = alpha > alpha.max() / 2
        return np.where(drawn, labels.astype(np.int64) + (labels[:, drawn] == 0).any(), 0)
    if count != 3:
        return np.moveaxis(values, 2, 0)
    brightness = values.max(axis=2)
    if (values == values[:, :, :1]).all() or _is_soft(brightness):
        return brightness[None]
    if values.dtype.kind == "f" and values.max() <= 1:
        values = np.rint(values * 255)
    return (values.astype(np.int64) @ (int(values.max()) + 1) ** np.arange(2, -1, -1))[None]


def _hardened(layer: np.ndarray) -> np.ndarray:
    """Threshold probabilities and softened edges; leave labels alone."""
    if layer.dtype.kind == "f" and (layer % 1 != 0).any():
        return layer > 0.5 * max(layer.max(), 1)
    if _is_soft(layer):
        return layer > layer.max() / 2
    return layer.astype(np.int64) if layer.dtype.kind == "f" else layer


def _is_soft(layer: np.ndarray) -> bool:
    """Tell an antialiased or JPEG mask: its in-between values hug the edge, and form no patches."""
    if (top := layer.max()) < 64:
        return False
    levels, counts = np.unique(layer, return_counts=True)
    if len(levels) < _FEWEST_SOFT_LEVELS:
        return False
    ground, paint = (
        levels[np.argmax(counts * side)] for side in (levels <= top / 2, levels > top / 2)
    )
    between, corner = (layer != ground) & (layer != paint), layer[:-1, :-1]
    flat = (corner == layer[1:, :-1]) & (corner == layer[:-1, 1:]) & (corner == layer[1:, 1:])
    patches = corner[flat & between[:-1, :-1]]
    if len(patches) >= 0.2 * between.sum() and len(np.unique(patches)) >= 0.4 * len(levels):
        return False
    reach = np.ones((_EDGE_REACH, _EDGE_REACH), np.uint8)
    near_edge = cv2.morphologyEx((layer > top / 2).view(np.uint8), cv2.MORPH_GRADIENT, reach)
    return bool(near_edge[between].mean() > 0.7 or (top == 255 and len(levels) > _WIDE_FADE_LEVELS))
