"""Segmentations that users bring: a mask with each image, or a function that makes one."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from skimage import filters, segmentation

from sksegrec.core.images import WorkingImage
from sksegrec.core.masks import marks_objects, renumbered

#: One of `NAMED_SEGMENTERS`, or a function from an image to its labels.
type Segmenter = str | Callable[[np.ndarray], np.ndarray]

_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def _slic(rgb: np.ndarray) -> np.ndarray:
    return segmentation.slic(rgb, n_segments=40, compactness=5, sigma=1)


def _felzenszwalb(rgb: np.ndarray) -> np.ndarray:
    return 1 + segmentation.felzenszwalb(rgb, scale=200, min_size=max(rgb[:, :, 0].size // 300, 1))


def _watershed(rgb: np.ndarray) -> np.ndarray:
    return segmentation.watershed(_elevation(rgb), markers=40)


def _elevation(image: np.ndarray) -> np.ndarray:
    smooth = filters.gaussian(image, 1, channel_axis=2)
    return np.linalg.norm(filters.sobel(smooth, axis=(0, 1)), axis=2)


NAMED_SEGMENTERS = {"slic": _slic, "felzenszwalb": _felzenszwalb, "watershed": _watershed}


def check_segmenter(segmenter: object) -> None:
    """Refuse anything but a known name or a function."""
    if not callable(segmenter) and segmenter not in list(NAMED_SEGMENTERS):
        raise ValueError(
            f"A segmenter must be a function or one of {list(NAMED_SEGMENTERS)}; got {segmenter!r}."
        )


def run_segmenter(segmenter: Segmenter, image: WorkingImage) -> np.ndarray:
    """Return a working image's labels, numbered as a mask's are."""
    if isinstance(segmenter, str):
        return renumbered(NAMED_SEGMENTERS[segmenter](image.rgb / 255))
    values = image.rgb if image.channels.shape[2] == 1 else image.channels
    return renumbered(call_segmenter(segmenter, values / 255))


def call_segmenter(function: Callable[[np.ndarray], np.ndarray], image: np.ndarray) -> np.ndarray:
    """Return the labels that a function gives (H, W, C) floats, once they are checked."""
    # scikit-image's watershed floods a relief, and would take the channels for a third dimension.
    bare = function.func if isinstance(function, partial) else function
    labels = np.asarray(function(_elevation(image) if bare is segmentation.watershed else image))
    whole = labels.dtype.kind in "bui" or (labels.dtype.kind == "f" and (labels % 1 == 0).all())
    if labels.shape != image.shape[:2] or not whole:
        raise ValueError(
            f"A segmenter must return one integer or boolean a pixel, {image.shape[:2]}; got "
            f"{labels.dtype} of shape {labels.shape}."
        )
    return labels


def boundary_levels_of(label_maps: list[np.ndarray], rgb: np.ndarray) -> np.ndarray:
    """Return a uint8 boundary map. An object's outline is 255; superpixels' go by contrast."""
    return np.max([_boundary_levels(labels, rgb) for labels in label_maps], axis=0)


def _boundary_levels(labels: np.ndarray, rgb: np.ndarray) -> np.ndarray:
    edges = cv2.morphologyEx(labels.astype(np.uint16), cv2.MORPH_GRADIENT, _CROSS) > 0
    if marks_objects(labels):
        return edges * np.uint8(255)
    sums = [np.bincount(labels.ravel(), channel.ravel()) for channel in np.moveaxis(rgb, 2, 0)]
    means = np.column_stack(sums) / np.maximum(np.bincount(labels.ravel()), 1)[:, None]
    steps = cv2.morphologyEx(means.astype(np.float32)[labels], cv2.MORPH_GRADIENT, _CROSS)
    contrast = (steps.sum(axis=2) + 1) * edges
    return np.ceil(255 * (contrast / max(contrast.max(), 1))).astype(np.uint8)
