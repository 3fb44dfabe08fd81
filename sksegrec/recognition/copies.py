"""Find the bags that come from copies of one image, before any kernel is at hand."""

from collections.abc import Iterable
from itertools import product

import numpy as np

from sksegrec.boundaries.bag import StringBag
from sksegrec.core.labels import join_groups
from sksegrec.kernel_methods.copies import find_copies
from sksegrec.kernel_methods.whitening import unit_rows
from sksegrec.recognition.cells import cell_shares

_CELLS = np.array(list(product((1 / 6, 1 / 2, 5 / 6), repeat=2)))
_CELL_WIDTH = 1 / 6


def group_bags(bags: Iterable[StringBag], codes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Number the bags from 0, so that copies, and members of one of ``groups``, share a number."""
    layouts = np.array([_layout(bag) for bag in bags], np.float32)
    return join_groups(find_copies(layouts, codes, linear=True), groups)


def _layout(bag: StringBag) -> np.ndarray:
    """Return how the descriptors in each ninth of the image differ from their mean."""
    positions = bag.points / bag.image.shape[1::-1]
    shares = cell_shares(positions, _CELLS, _CELL_WIDTH).astype(np.float32)
    descriptors = bag.descriptors
    mean = descriptors.mean(axis=0, keepdims=True)
    return unit_rows(np.vstack([shares @ (descriptors - mean), mean])).ravel()
