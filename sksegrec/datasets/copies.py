"""Find images that are copies of one another, though their files differ."""

from collections.abc import Iterable
from functools import partial
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from sksegrec.core.cache import item_fingerprint
from sksegrec.core.images import Item, load_working_image, split_item
from sksegrec.core.labels import check_groups, join_groups
from sksegrec.core.parallel import map_items
from sksegrec.core.tiff import Stack
from sksegrec.datasets.registration import SIDE, Thumbnail, are_copies, blurred, grey, posed

_LAYOUT_SIDE, _LEAST_LAYOUT_AGREEMENT = 8, 0.7
_N_PARTNERS = 4


class _View(NamedTuple):
    """A square window on a thumbnail, in shares of its side, and one of the eight poses."""

    size: float = 0.76
    right: float = 0
    down: float = 0
    pose: int = 0

    def window(self) -> np.ndarray:
        """Return where another image would lie, if its plain view were this one."""
        scale = self.size / _View().size
        return np.array([scale, scale, self.right, self.down])


_VIEWS = [
    *(_View(pose=pose) for pose in range(8)),
    *(_View(0.68, right, down) for right, down in product((-0.05, 0, 0.05), repeat=2)),
]


def find_near_copies(
    images: Iterable[Item],
    *,
    groups: ArrayLike | None = None,
    stack: Stack = "refuse",
    n_jobs: int | None = None,
    verbose: int = 0,
) -> np.ndarray:
    """Number the images so that copies share a number.

    A copy may have been saved again, resized, brightened, and either cropped by up to a tenth on
    each side or mirrored or given quarter turns. Coarse layouts propose a few partners for each
    image. A pair is then laid one over the other at 64 x 64 pixels, and counts only if its fine
    detail agrees and no part of it differs.

    Parameters
    ----------
    images : sequence of paths, PIL images or arrays
        The images. Of an ``(image, mask)`` pair, only the image counts.
    groups : array-like of shape (n_images,), default=None
        Images that belong together anyway, such as views of one specimen. They share a number too.
    stack : str or int, default="refuse"
        What becomes of a TIFF's z or time axis, as in `sksegrec.load_image`.
    n_jobs : int, default=None
        Number of workers. None follows `joblib.parallel_config`, or else uses every core.
    verbose : int, default=0
        Whether to show progress bars.

    Returns
    -------
    ndarray of shape (n_images,)
        Each image's group, counted from 0 in order of appearance.

    See Also
    --------
    sklearn.model_selection.StratifiedGroupKFold : Takes the result as ``groups``.
    load_image_table : Reads known groups from a spreadsheet.

    Examples
    --------
    >>> from sksegrec.datasets import find_near_copies, make_objects
    >>> first, second = make_objects(2, n_classes=1).images
    >>> find_near_copies([first, second, first[4:, :-6], second[:, ::-1]]).tolist()
    [0, 1, 0, 1]
    """
    images = list(images)
    if not images:
        return np.zeros(0, int)
    run = partial(map_items, n_jobs=n_jobs, verbose=verbose)
    given = check_groups(groups, len(images))
    described = run(partial(_describe, stack), images, label="Reading")
    contents, thumbnails, layouts = zip(*described, strict=True)
    firsts: dict[str, int] = {}
    links = [(image, firsts.setdefault(content, image)) for image, content in enumerate(contents)]
    copies = _connected(links, len(images))
    plain_layouts = np.array([layout[0] for layout in layouts])
    searching = np.unique(copies, return_index=True)[1].tolist()
    while searching:
        search = partial(_copies_of, thumbnails, layouts, plain_layouts, copies)
        found = dict(zip(searching, run(search, searching, label="Finding copies"), strict=True))
        links += [(image, other) for image, others in found.items() for other in others]
        copies = _connected(links, len(images))
        # Where every partner was a copy, there may be more.
        searching = [image for image, others in found.items() if len(others) == _N_PARTNERS]
    return join_groups(copies, given)


def _describe(stack: Stack, image: Item) -> tuple[str, Thumbnail, np.ndarray]:
    """Return an image's digest, its thumbnail, and a unit vector for the layout of each view."""
    source, _ = split_item(image)
    picture, shape = load_working_image(source, 2 * SIDE, stack=stack)
    pixels = cv2.resize(picture, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    # Most of the uneven lighting is taken out, since one microscope gives it to every image.
    blobs = blurred(grey(pixels), 2.5) - 0.9 * blurred(grey(pixels), 8)
    steps = np.linspace(-0.5, 0.5, _LAYOUT_SIDE)
    layouts = np.empty((len(_VIEWS), _LAYOUT_SIDE**2), np.float32)
    for layout, (size, right, down, pose) in zip(layouts, _VIEWS, strict=True):
        rows, columns = ((0.5 + np.array([[down], [right]]) + size * steps) * SIDE).astype(int)
        layout[:] = posed(blobs[rows][:, columns], pose).ravel()
    layouts -= layouts.mean(axis=1, keepdims=True)
    layouts /= np.linalg.norm(layouts, axis=1, keepdims=True) + 1e-3
    return item_fingerprint(source), Thumbnail(pixels, shape), layouts


def _copies_of(
    thumbnails: tuple[Thumbnail, ...],
    layouts: tuple[np.ndarray, ...],
    plain_layouts: np.ndarray,
    known: np.ndarray,
    image: int,
) -> list[int]:
    """Return those of an image's likeliest partners that are copies, and not ``known`` to be."""
    agreement = layouts[image] @ plain_layouts.T
    best = np.where(known == known[image], 0, agreement.max(axis=0))
    likely = np.flatnonzero(best > _LEAST_LAYOUT_AGREEMENT)
    if len(likely) > _N_PARTNERS:
        likely = likely[np.argpartition(-best[likely], _N_PARTNERS)[:_N_PARTNERS]]
    views = {int(other): _VIEWS[agreement[:, other].argmax()] for other in likely}
    return [
        other
        for other, view in views.items()
        if are_copies(thumbnails[image].posed(view.pose), thumbnails[other], view.window())
    ]


def _connected(links: list[tuple[int, int]], n_images: int) -> np.ndarray:
    graph = coo_array((np.ones(len(links)), np.transpose(links)), shape=(n_images, n_images))
    return connected_components(graph, directed=False)[1]
