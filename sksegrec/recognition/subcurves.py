"""Cut boundary strings into subcurves, and describe each."""

from typing import NamedTuple

import cv2
import numpy as np

from sksegrec.alignment.encoding import Encoder
from sksegrec.boundaries.bag import StringBag
from sksegrec.kernel_methods.whitening import unit_rows
from sksegrec.segmentation.features import blur

_CELL = 14
_STRENGTH_EDGES = np.array([3.0, 8.0, 20.0])


class Parts(NamedTuple):
    """Subcurves or compositions: unit descriptors, and positions in image widths."""

    vectors: np.ndarray
    positions: np.ndarray


def subcurves(bag: StringBag, length: int, encoder: Encoder | None) -> Parts:
    """Return runs of ``length`` points, described by the encoder or by localised histograms."""
    starts, _ = bag.strided_rows(length)
    sizes = np.diff(starts, append=len(bag.points))[:, None]
    points = localised_histograms(bag) if encoder is None else encoder.embed(bag)
    return Parts(
        unit_rows(np.add.reduceat(points, starts)),
        (np.add.reduceat(bag.positions, starts) / sizes).astype(np.float32),
    )


def localised_histograms(bag: StringBag) -> np.ndarray:
    """Describe each point by 40 numbers (Ommer and Buhmann).

    Each of 2x2 cells round the point has 4 orientation and 4 edge-strength bins, and the whole
    patch has 8 colour bins. Each histogram is centred on the uniform one, after a square root.
    """
    grey = blur(cv2.cvtColor(bag.image, cv2.COLOR_RGB2GRAY).astype(np.float32), 1.0)
    along_x, along_y = (cv2.Sobel(grey, -1, d, 1 - d, ksize=1) for d in (1, 0))
    strength, angle = cv2.cartToPolar(along_x, along_y)
    distances = np.abs((angle[:, :, None] * (4 / np.pi) - np.arange(4) + 2) % 4 - 2)
    orientations = np.maximum(1 - distances, 0) * strength[:, :, None]
    strengths = np.eye(4)[np.searchsorted(_STRENGTH_EDGES, strength)]
    colours = np.eye(8)[(bag.image > 127) @ np.array([4, 2, 1])]

    def histograms(values: np.ndarray, side: int, shifts: list[tuple[int, int]]) -> np.ndarray:
        means = cv2.blur(values.astype(np.float32), (side, side))
        limits = np.array(grey.shape[::-1]) - 1
        cells = np.clip(bag.points[:, None] + shifts, 0, limits).astype(int)
        counts = np.maximum(means[cells[:, :, 1], cells[:, :, 0]], 0) + 1e-4
        roots = np.sqrt(counts / counts.sum(axis=2, keepdims=True))
        return (roots - roots.mean(axis=2, keepdims=True)).reshape(len(roots), -1)

    half = _CELL // 2
    corners = [(-half, -half), (half, -half), (-half, half), (half, half)]
    parts = [
        histograms(orientations, _CELL, corners),
        0.3 * histograms(strengths, _CELL, corners),
        0.3 * histograms(colours, 2 * _CELL, [(0, 0)]),
    ]
    return np.hstack(parts, dtype=np.float32)
