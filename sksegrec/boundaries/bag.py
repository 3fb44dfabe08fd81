"""One image's boundary strings."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import cv2
import numpy as np
from sklearn.base import BaseEstimator

from sksegrec.core.inputs import Records, check_records
from sksegrec.core.ragged import Ragged, Record, offsets_of, run_indices

MAX_STRING_POINTS = 256
_ROW_FREQUENCIES = np.array([0.25, 0.5, 1.0])


@dataclass(frozen=True, eq=False, repr=False)
class StringBag(Record):
    """One image's boundary strings, most salient first. Coordinates are (x, y) in `image`.

    Attributes
    ----------
    image : ndarray of shape (H, W, 3), uint8
        The image at the working resolution.
    original_shape : ndarray of shape (2,)
        The upright image's height and width before resizing.
    lengths : ndarray of shape (n_strings,)
        The number of points in each string.
    closed : ndarray of shape (n_strings,), bool
        Whether each string goes all the way round its segment.
    salience : ndarray of shape (n_strings,)
        Mean boundary probability times the root of the length in pixels.
    source : ndarray of shape (n_strings,)
        The row of the image's `Segmentations` that each string comes from.
    points : ndarray of shape (n_points, 2)
        The points of all strings, one string after another.
    positions : ndarray of shape (n_points, 2)
        Each point's offset from the object's centre, in its descriptor's frame and object widths.
    objectness : ndarray of shape (n_points,)
        How likely each point is to lie on the object, judged from its image alone.
    codes, scales : ndarray of shape (n_points, n_dimensions), int8, and (n_dimensions,)
        `descriptors`, stored in a byte a value.
    cues, cue_widths : ndarray of shape (n_cues,)
        The name and number of dimensions of each part of a descriptor.
    outlines, outline_lengths : ndarray of shape (n_vertices, 2) and (n_strings,)
        The polygon of each string's whole segment.

    See Also
    --------
    BoundaryStringExtractor : Makes one for each image.
    Ragged : Holds a batch of them.

    Examples
    --------
    >>> from sksegrec import BoundaryStringExtractor
    >>> from sksegrec.datasets import make_objects
    >>> bag = BoundaryStringExtractor().fit_transform(make_objects(1).images)[0]
    >>> bag.segment(0).shape, bag.points[bag.span(0)].shape[1]
    ((180, 180), 2)
    """

    made_by: ClassVar[str] = "BoundaryStringExtractor"

    image: np.ndarray
    original_shape: np.ndarray
    lengths: np.ndarray
    closed: np.ndarray
    salience: np.ndarray
    source: np.ndarray
    points: np.ndarray
    positions: np.ndarray
    objectness: np.ndarray
    codes: np.ndarray
    scales: np.ndarray
    cues: np.ndarray
    cue_widths: np.ndarray
    outlines: np.ndarray
    outline_lengths: np.ndarray

    @property
    def descriptors(self) -> np.ndarray:
        """The (n_points, n_dimensions) float32 descriptors."""
        return self.codes * self.scales

    @property
    def starts(self) -> np.ndarray:
        """The row of `points` at which each string starts."""
        return offsets_of(self.lengths)[:-1]

    def strided_rows(self, stride: int, backwards: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of every ``stride``-th point of each string, and how many each has."""
        counts = -(-self.lengths // stride)
        steps = run_indices(np.zeros_like(counts), counts)
        if backwards:
            steps = np.repeat(counts - 1, counts) - steps
        return np.repeat(self.starts, counts) + stride * steps, counts

    def span(self, string: int) -> slice:
        """Return the rows of `points` and `descriptors` that belong to a string."""
        start = int(self.lengths[:string].sum())
        return slice(start, start + int(self.lengths[string]))

    def segment(self, string: int) -> np.ndarray:
        """Return the boolean mask of the segment that a string bounds, holes filled."""
        start = self.outline_lengths[:string].sum()
        outline = self.outlines[start : start + self.outline_lengths[string]]
        mask = np.zeros(self.image.shape[:2], np.uint8)
        return cv2.fillPoly(mask, [outline.astype(np.int32)], (1,)).view(bool)

    def select(self, strings: np.ndarray | list[int]) -> Self:
        """Return a bag of the strings with these indices."""
        rows = run_indices(self.starts[strings], self.lengths[strings])
        vertices = run_indices(
            offsets_of(self.outline_lengths)[strings], self.outline_lengths[strings]
        )
        per_string = ("lengths", "closed", "salience", "source", "outline_lengths")
        per_point = ("points", "positions", "objectness", "codes")
        return replace(
            self,
            outlines=self.outlines[vertices],
            **{name: getattr(self, name)[strings] for name in per_string},
            **{name: getattr(self, name)[rows] for name in per_point},
        )

    def without_descriptors(self) -> Self:
        """Return a light copy that can still be drawn."""
        return replace(self, codes=self.codes[:, :0].copy(), scales=self.scales[:0])

    def summary(self) -> np.ndarray:
        """Return the mean descriptor."""
        return self.descriptors.mean(axis=0, dtype=np.float64)


def quantise(descriptors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return int8 codes and each column's step, which is 1/127 of its largest magnitude."""
    peaks = np.maximum(descriptors.max(axis=0), -descriptors.min(axis=0))
    scales = np.maximum(peaks, 1e-20).astype(np.float32) / np.float32(127)
    steps = descriptors / scales
    return np.rint(steps, out=steps).astype(np.int8), scales


def bag_from_row(row: np.ndarray) -> StringBag:
    """Read numbers as a sequence: each is a point, described by sines of it and the next two."""
    windows = row[np.minimum(np.arange(len(row))[:, None] + np.arange(3), len(row) - 1)]
    phases = (windows[:, :, None] * _ROW_FREQUENCIES).reshape(len(row), -1)
    codes, scales = quantise(np.hstack([np.sin(phases), np.cos(phases)]))
    lengths = np.diff([*range(0, len(row), MAX_STRING_POINTS), len(row)])
    points = np.column_stack([np.arange(len(row)), np.zeros(len(row))]).astype(np.float32)
    return StringBag(
        image=np.zeros((1, len(row), 3), np.uint8),
        original_shape=np.array([1, len(row)]),
        lengths=lengths,
        closed=np.zeros(len(lengths), bool),
        salience=np.ones(len(lengths)),
        source=np.zeros(len(lengths), np.int64),
        points=points,
        positions=(points - points.mean(axis=0)) / len(row),
        objectness=np.ones(len(row), np.float32),
        codes=codes,
        scales=scales,
        cues=np.array(["sequence"]),
        cue_widths=np.array([codes.shape[1]]),
        outlines=points.astype(np.int16),
        outline_lengths=lengths,
    )


def check_bags(estimator: BaseEstimator, X: Records, *, reset: bool) -> Ragged[StringBag]:
    """Return ``X`` as bags; a row of a numeric table is a sequence."""
    return check_records(estimator, X, StringBag, bag_from_row, reset=reset)
