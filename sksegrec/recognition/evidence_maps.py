"""Lay evidence out on pixels or on outlines, without changing its sum."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.spatial import KDTree

from sksegrec.boundaries.bag import StringBag
from sksegrec.image.evidence import Places

_GRID_SIZE = 180
_REACH = 0.05


class SegmentEvidence(NamedTuple):
    """``labels`` numbers the image's pixels, and ``amounts[k]`` is the evidence in segment k."""

    labels: np.ndarray
    amounts: np.ndarray


class OutlineEvidence(NamedTuple):
    """Each outline's (x, y) points in the image's pixels, its amount, and what lies near none."""

    outlines: list[np.ndarray]
    amounts: np.ndarray
    elsewhere: float


def draw_places(places: Iterable[Places], shape: tuple[int, ...]) -> np.ndarray:
    """Return an (H, W) map whose sum is that of the places' amounts."""
    height, width = shape[:2]
    # The patches are smooth, so a large image's are drawn small and then enlarged.
    scale = min(1.0, _GRID_SIZE / (height * width) ** 0.5)
    rows, columns = max(1, round(height * scale)), max(1, round(width * scale))
    grid = np.zeros((rows, columns))
    for points, amounts, spread in places:
        x, y = np.clip(points * [columns, rows], 0, [columns - 1, rows - 1]).astype(np.int64).T
        spots = np.bincount(y * columns + x, amounts, grid.size).reshape(grid.shape)
        sigma = max(spread * grid.size**0.5, 0.1)
        # Reflection returns to the image what a patch at its border would spill.
        grid += cv2.GaussianBlur(spots.astype(float), (0, 0), sigma, borderType=cv2.BORDER_REFLECT)
    return _share_rows(_share_rows(grid.T, width).T, height)


def _share_rows(grid: np.ndarray, n_rows: int) -> np.ndarray:
    """Share each row among the new rows that it overlaps."""
    if len(grid) == n_rows:
        return grid
    totals = np.cumsum(np.pad(grid, ((1, 0), (0, 0))), axis=0)
    running = make_interp_spline(np.linspace(0, 1, len(totals)), totals, k=1)
    return np.diff(running(np.linspace(0, 1, n_rows + 1)), axis=0)


def sum_by_segment(evidence_map: np.ndarray, labels: np.ndarray) -> SegmentEvidence:
    """Add a map up within the segments of a label map, which is stretched to cover it."""
    if labels.ndim != 2 or labels.dtype.kind not in "biu" or not labels.size or labels.min() < 0:
        raise ValueError(
            f"labels must be a 2-D array of booleans or integers from 0; got {labels.dtype} of "
            f"shape {labels.shape}."
        )
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(np.int64)
        for new, old in zip(evidence_map.shape, labels.shape, strict=True)
    )
    stretched = labels.astype(np.int64)[np.ix_(rows, columns)]
    amounts = np.bincount(stretched.ravel(), evidence_map.ravel(), int(labels.max()) + 1)
    return SegmentEvidence(stretched, amounts)


def sum_by_outline(
    places: Iterable[Places], bag: StringBag, shape: tuple[int, int]
) -> OutlineEvidence:
    """Give each amount to the bag's nearest string, if that is within reach."""
    size = np.array(shape[::-1])
    points = fractions_of(bag) * size
    tree, n_strings = KDTree(points), len(bag.lengths)
    # A query that finds no point within reach gives the index one past the last.
    owners = np.append(np.repeat(np.arange(n_strings), bag.lengths), n_strings)
    totals = np.zeros(n_strings + 1)
    for sites, amounts, _ in places:
        nearest = tree.query(sites * size, distance_upper_bound=_REACH * size.prod() ** 0.5)[1]
        totals += np.bincount(owners[nearest], amounts, len(totals))
    outlines = np.split(points - 0.5, bag.starts[1:])
    return OutlineEvidence(outlines, totals[:-1], float(totals[-1]))


def fractions_of(bag: StringBag) -> np.ndarray:
    """Return a bag's points as fractions of its image's width and height."""
    return (bag.points + 0.5) / bag.image.shape[1::-1]
