"""One image's segmentations."""

from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar

import cv2
import numpy as np

from sksegrec.core.images import WorkingImage
from sksegrec.core.ragged import Record
from sksegrec.segmentation.features import FEATURE_NAMES
from sksegrec.segmentation.segmenters import boundary_levels_of


@dataclass(frozen=True, eq=False, repr=False)
class Segmentations(Record):
    """One image's stable segmentations, most stable first, at the working resolution.

    Attributes
    ----------
    image : ndarray of shape (H, W, 3), uint8
        The resized image, or the RGB view of its channels.
    original_shape : ndarray of shape (2,)
        The upright image's height and width before resizing.
    labels : ndarray of shape (n_kept, H, W)
        For each number of modes, the segmentation that agrees best with the others. Or each of
        the user's own.
    stability : ndarray of shape (n_kept,)
        1 minus the disagreement of the segmentations with that number of modes, after matching
        their modes, relative to chance: 1 if every sample of pixels gives the same, 0 at chance.
    n_modes : ndarray of shape (n_kept,)
        The number of mixture modes behind each segmentation.
    relevance : ndarray of shape (n_kept, 6)
        The shares of L, u, v and fine, medium and coarse texture in each segmentation.
    boundary_levels : ndarray of shape (H, W), uint8
        `boundary_map`, stored in 255 steps.
    channels : ndarray of shape (H, W, C), uint8
        A measurement's channels on the learned scale. It is empty for a photograph.
    is_own : ndarray of shape (), bool
        Whether the labels come from a mask or a segmenter. Then 0 is no segment, stability is 1,
        ``n_modes`` counts the segments, and no feature has any relevance.

    See Also
    --------
    SegmentationEnsemble : Makes one for each image.
    sksegrec.plot.SegmentationDisplay : Draws it.

    Examples
    --------
    >>> from sksegrec import SegmentationEnsemble
    >>> from sksegrec.datasets import make_objects
    >>> segmented = SegmentationEnsemble().fit_transform(make_objects(1).images)[0]
    >>> sorted(segmented.n_modes.tolist())
    [2, 3, 4, 5, 6]
    """

    made_by: ClassVar[str] = "SegmentationEnsemble"

    image: np.ndarray
    original_shape: np.ndarray
    labels: np.ndarray
    stability: np.ndarray
    n_modes: np.ndarray
    relevance: np.ndarray
    boundary_levels: np.ndarray
    channels: np.ndarray = field(default_factory=partial(np.zeros, (0, 0, 0), np.uint8))
    is_own: np.ndarray = field(default_factory=partial(np.array, False))

    @property
    def boundary_map(self) -> np.ndarray:
        """The share of all the segmentations in which each pixel lies on a boundary."""
        return self.boundary_levels / np.float32(255)

    def summary(self) -> np.ndarray:
        """Return the boundary map averaged over an 8x8 grid."""
        return cv2.resize(self.boundary_map, (8, 8), interpolation=cv2.INTER_AREA).ravel()


def from_own_labels(image: WorkingImage, label_maps: list[np.ndarray]) -> Segmentations:
    """Return the record for label maps of the working shape, in which 0 is no segment."""
    labels = np.array(label_maps, np.uint16)
    return Segmentations(
        image=image.rgb,
        original_shape=np.array(image.original_shape),
        labels=labels,
        stability=np.ones(len(labels)),
        n_modes=labels.max(axis=(1, 2)).astype(np.int64),
        relevance=np.zeros((len(labels), len(FEATURE_NAMES))),
        boundary_levels=boundary_levels_of(label_maps, image.rgb),
        is_own=np.array(True),
    )
