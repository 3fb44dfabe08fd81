"""What the displays share: their panels, and how images, regions and strings are drawn."""

from collections.abc import Sequence
from itertools import pairwise
from math import ceil
from typing import Any, Self

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.image import AxesImage
from matplotlib.patheffects import withStroke
from matplotlib.typing import ColorType
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from sksegrec.boundaries.bag import StringBag
from sksegrec.core.images import Item
from sksegrec.core.ragged import Record

#: Where a display draws: one Axes a panel, one Axes to divide, or None for a new figure.
type Canvas = Axes | Sequence[Axes] | np.ndarray | None

COLOURS = ("#ffd60a", "#22d3ee", "#ff5fa2", "#7cf05a", "#ff8c1a", "#b69cff", "#ffffff", "#ff4d4d")
#: Keeps matplotlib from reading a name as a formula.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
_PANEL_INCHES = 2.6
_MAX_COLUMNS = 4


class Display:
    """A row or grid of panels. Subclasses say how many, and draw them."""

    def plot(self, ax: Canvas = None) -> Self:
        """Draw the picture, and set ``figure_`` and ``axes_``.

        Parameters
        ----------
        ax : Axes or array-like of Axes, default=None
            One Axes a panel, or a single Axes whose area is divided. None makes a new figure.

        Returns
        -------
        Display
            This display.
        """
        self.axes_ = _make_axes(ax, *self._layout())
        self.figure_ = self.axes_[0].figure
        for axes in self.axes_:
            axes.set_axis_off()
        self._draw(*self.axes_)
        return self

    def _layout(self) -> tuple[list[int], int, float]:
        """Return each panel's cell, the number of columns, and a cell's side in inches."""
        count = self._n_panels()
        rows = ceil(count / _MAX_COLUMNS)
        columns = ceil(count / rows)
        return list(range(count)), columns, _PANEL_INCHES * (1.6 if count <= 2 else 1)

    def _n_panels(self) -> int:
        raise NotImplementedError

    def _draw(self, *axes: Axes) -> None:
        raise NotImplementedError


def _make_axes(ax: Canvas, cells: list[int], columns: int, inches: float) -> np.ndarray:
    count, rows = len(cells), max(cells) // columns + 1
    given = np.array(ax, dtype=object).ravel()
    if ax is not None and len(given) == count:
        return given
    if len(given) != 1:
        raise ValueError(f"This display needs 1 or {count} axes; got {len(given)}.")
    if ax is None:
        figure = plt.figure(
            figsize=(inches * columns, inches * rows + 0.3 * (rows + 1)), layout="compressed"
        )
        grid = figure.add_gridspec(rows, columns)
    else:
        (whole,) = given
        figure, grid = whole.figure, whole.get_subplotspec().subgridspec(rows, columns)
        whole.remove()
    return np.array([figure.add_subplot(grid[cell]) for cell in cells])


def find_step[Step](
    estimator: BaseEstimator, kind: type[Step], *images: Item | Record
) -> tuple[Step, Sequence[Any]]:
    """Return a fitted estimator's step of this kind, and the images as that step receives them."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    steps = list(estimator) if isinstance(estimator, Pipeline) else [estimator]
    for index, step in enumerate(steps):
        if isinstance(step, kind):
            return step, estimator[:index].transform(list(images)) if index else list(images)
    raise TypeError(f"This display needs a fitted {kind.__name__}, or a pipeline that has one.")


def drawable(text: object) -> str:
    """Return text without the lone surrogates that a file name may hold."""
    return str(text).encode(errors="replace").decode()


def show(
    ax: Axes, image: np.ndarray, title: str, *, faded: bool = False, **style: Any
) -> AxesImage:
    """Draw an image under a title that is plain text. Lines stand out on a faded image."""
    if faded:
        image = (0.55 * image + 0.2 * image.mean(axis=2, keepdims=True)).astype(np.uint8)
    artist = ax.imshow(image, **style)
    ax.set_autoscale_on(False)
    ax.set_title(drawable(title), fontsize=10, **PLAIN_TEXT)
    return artist


def show_bag(ax: Axes, bag: StringBag, title: str, *, faded: bool = True) -> None:
    """Draw a bag's image or, if it was saved without one, all its strings."""
    if bag.image.size:
        show(ax, bag.image, title, faded=faded)
    else:
        show(ax, np.full((*bag.image.shape[:2], 3), 48, np.uint8), title)
        strings = [string_points(bag, string) for string in range(len(bag.lengths))]
        ax.add_collection(LineCollection(strings, colors="#9aa0a6", linewidths=0.7))


def show_regions(ax: Axes, image: np.ndarray, labels: np.ndarray, title: str) -> None:
    """Fill each region with its mean colour, and outline it."""
    flat = labels.ravel()
    sums = np.column_stack([np.bincount(flat, channel) for channel in image.reshape(-1, 3).T])
    means = sums / np.maximum(np.bincount(flat), 1)[:, None]
    show(ax, means.astype(np.uint8)[labels], title)
    steps = []
    for axis, along in ((0, [0.5, 0]), (1, [0, 0.5])):
        middles = np.argwhere(np.diff(labels, axis=axis))[:, ::-1] + np.flip(along)
        steps.append(np.stack([middles - along, middles + along], axis=1))
    ax.add_collection(LineCollection(list(np.vstack(steps)), colors="#111111", linewidths=0.4))


def string_points(bag: StringBag, string: int) -> np.ndarray:
    """Return a string's points; a closed one ends where it began."""
    points = bag.points[bag.span(string)]
    return np.vstack([points, points[:1]]) if bag.closed[string] else points


def matched_stretch(bag: StringBag, string: int, rows: np.ndarray) -> np.ndarray:
    """Return the string's points from its first match to its last, the skipped ones included."""
    points = bag.points[bag.span(string)]
    visited = rows - bag.span(string).start
    if bag.closed[string]:  # A match may run past the string's arbitrary start.
        forwards, backwards = np.diff(visited) % len(points), -np.diff(visited) % len(points)
        steps = forwards if forwards.sum() <= backwards.sum() else -backwards
        visited = np.cumsum(np.concatenate([visited[:1], steps]))
    runs = [np.arange(start, end, 1 if end > start else -1) for start, end in pairwise(visited)]
    return points[np.concatenate([*runs, visited[-1:]]) % len(points)]


def draw_line(ax: Axes, points: np.ndarray, colour: ColorType, width: float, **style: Any) -> None:
    """Draw a line with a dark rim, which shows on any photograph."""
    rim = [withStroke(linewidth=width + 1.2, foreground="#000000b0")]
    ax.plot(*points.T, color=colour, lw=width, path_effects=rim, solid_capstyle="round", **style)
