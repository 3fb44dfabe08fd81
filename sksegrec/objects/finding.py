"""Number the objects of a field: from a label image, or with a segmenter."""

import cv2
import numpy as np
from scipy import ndimage
from skimage import filters, measure, morphology, segmentation

from sksegrec.core.masks import border_of
from sksegrec.segmentation.segmenters import Segmenter, call_segmenter

_SMOOTHING = 1.0
_SMALLEST_AREA = 9


def _otsu(image: np.ndarray) -> np.ndarray:
    """Label what stands out from the ground, which is the side that holds most of the border."""
    grey = cv2.GaussianBlur(image.mean(axis=2), (0, 0), _SMOOTHING)
    bright = grey > filters.threshold_otsu(grey)
    inside = ~bright if border_of(bright).mean() > 0.5 else bright
    labels, _ = ndimage.label(ndimage.binary_fill_holes(inside))
    is_kept = np.bincount(labels.ravel()) >= _SMALLEST_AREA
    is_kept[0] = False
    return (np.cumsum(is_kept, dtype=labels.dtype) * is_kept)[labels]


def _split_otsu(image: np.ndarray) -> np.ndarray:
    """Also part the objects that touch, at the necks between them."""
    blobs = _otsu(image)
    if not (inside := blobs > 0).any():
        return blobs
    depth = cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    depth = cv2.GaussianBlur(depth, (0, 0), _SMOOTHING)
    markers, count = np.zeros_like(blobs), 0
    for blob in measure.regionprops(blobs):
        own = np.pad(depth[blob.slice] * blob.image, 1)
        # A centre must rise above the neck by a tenth of the radius, so a long cell stays whole.
        peaks = morphology.local_maxima(morphology.reconstruction(own - own.max() / 10, own))
        centres, found = ndimage.label(peaks[1:-1, 1:-1] & blob.image, np.ones((3, 3)))
        markers[blob.slice] += np.where(centres > 0, centres + count, 0)
        count += found
    return segmentation.watershed(-depth, markers, mask=inside)


OBJECT_SEGMENTERS = {"otsu": _otsu, "otsu_watershed": _split_otsu}


def find_objects(segmenter: Segmenter, image: np.ndarray) -> np.ndarray:
    """Return the labels that a name or a function gives an (H, W, C) float image."""
    if not callable(segmenter) and segmenter not in list(OBJECT_SEGMENTERS):
        raise ValueError(
            f"segmenter must be a function or one of {list(OBJECT_SEGMENTERS)}; got {segmenter!r}."
        )
    return call_segmenter(segmenter if callable(segmenter) else OBJECT_SEGMENTERS[segmenter], image)


def numbered(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return labels that run from 1, and the number that each one had.

    In a mask of one value, each connected part is an object.
    """
    if labels.min() < 0:
        raise ValueError(f"Labels must be 0 for the ground, or positive; got {labels.min()}.")
    inside = labels > 0
    numbers = np.unique(labels[inside])
    if len(numbers) == 1:
        parts, count = ndimage.label(inside, np.ones((3, 3)))
        return parts, numbers.astype(np.int64) if count == 1 else np.arange(1, count + 1)
    compact = np.zeros(labels.shape, np.int32)
    compact[inside] = 1 + np.searchsorted(numbers, labels[inside])
    return compact, numbers.astype(np.int64)
