"""Synthetic fields of cells, as a fluorescence microscope records them."""

import math
from numbers import Integral

import cv2
import numpy as np
from sklearn.utils import Bunch, check_scalar

from sksegrec.core.base import Seed, draw_seed

_CLASSES = np.array(["round", "elongated", "marked"])
_PITCH = 56
_DARK_COUNTS, _BODY_COUNTS, _NUCLEUS_COUNTS = 200, 1200, 700


def make_cells(
    n_fields: int = 4, *, n_cells: int = 16, size: int | None = None, random_state: Seed = 0
) -> Bunch:
    """Draw 16-bit fields of cells in two channels: the cell's body, and its nucleus.

    An "elongated" cell differs from a "round" one in shape alone, and a "marked" one only in a
    nucleus that is twice as bright. Size, angle and brightness vary within each class.

    Parameters
    ----------
    n_fields : int, default=4
        The number of images.
    n_cells : int, default=16
        Cells in each field. They do not touch.
    size : int, default=None
        The side of the square fields, in pixels. The default is the least that holds the cells.
    random_state : int, RandomState or None, default=0
        The seed.

    Returns
    -------
    data : Bunch
        ``images``, uint16 of shape (n_fields, size, size, 2); ``label_images``, int32 of shape
        (n_fields, size, size), which number each field's cells from 1; and ``labels``, the cells'
        classes in that order, of shape (n_fields * n_cells,).

    See Also
    --------
    sksegrec.extract_objects : Cut the fields into one sample a cell.
    make_objects : Scenes of one object each.

    Examples
    --------
    >>> from sksegrec.datasets import make_cells
    >>> cells = make_cells(2, n_cells=9)
    >>> cells.images.shape, cells.labels.shape
    ((2, 168, 168, 2), (18,))
    """
    check_scalar(n_fields, "n_fields", Integral, min_val=1)
    check_scalar(n_cells, "n_cells", Integral, min_val=1)
    least = _PITCH * math.ceil(n_cells**0.5)
    size = check_scalar(least if size is None else size, "size", Integral, min_val=least)
    rng, across = np.random.default_rng(draw_seed(random_state)), size // _PITCH
    images = np.empty((n_fields, size, size, 2), np.uint16)
    label_images = np.zeros((n_fields, size, size), np.int32)
    labels = np.array([rng.permutation(np.resize(_CLASSES, n_cells)) for _ in range(n_fields)])
    for image, label_image, kinds in zip(images, label_images, labels, strict=True):
        image[:] = _DARK_COUNTS
        places = np.sort(rng.choice(across**2, n_cells, replace=False))
        for number, (place, kind) in enumerate(zip(places, kinds, strict=True), 1):
            tile = tuple(slice(_PITCH * i, _PITCH * (i + 1)) for i in divmod(place, across))
            light, body = _cell(rng, kind)
            image[tile] += light.astype(np.uint16)
            label_image[tile][body] = number
        for row in image:  # A row at a time, since the counts are drawn as int64.
            row[:] = rng.poisson(row)
    return Bunch(images=images, label_images=label_images, labels=labels.ravel())


def _cell(rng: np.random.Generator, kind: str) -> tuple[np.ndarray, np.ndarray]:
    """Return one tile's light in both channels, and the cell's mask."""
    y, x = np.indices((_PITCH, _PITCH)) - rng.uniform(_PITCH / 2 - 3, _PITCH / 2 + 3, (2, 1, 1))
    turned = (x + 1j * y) * np.exp(1j * rng.uniform(0, np.pi))
    radius = rng.uniform(11, 15)
    stretch = rng.uniform(1.35, 1.5) if kind == "elongated" else rng.uniform(1, 1.08)
    ruffle = 1 + 0.04 * np.sin(rng.integers(3, 6) * np.angle(turned) + rng.uniform(0, 7))
    body = np.hypot(turned.real / stretch, turned.imag * stretch) < radius * ruffle
    nucleus = np.abs(turned - rng.uniform(-2, 2)) < 0.4 * radius
    counts = rng.uniform(0.85, 1.15, 2) * [_BODY_COUNTS, _NUCLEUS_COUNTS * (1 + (kind == "marked"))]
    return cv2.GaussianBlur(np.dstack([body, nucleus]) * counts, (0, 0), 0.8), body
