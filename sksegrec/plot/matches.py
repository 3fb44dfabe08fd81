"""The display of two strings that match."""

from typing import Self

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patches import ConnectionPatch
from sklearn.base import BaseEstimator

from sksegrec.alignment.kernel import AlignmentKernel
from sksegrec.alignment.strings import Alignment
from sksegrec.boundaries.bag import StringBag
from sksegrec.core.images import Item
from sksegrec.core.ragged import Record
from sksegrec.plot.drawing import Canvas, Display, draw_line, find_step, show_bag, string_points


class AlignmentDisplay(Display):
    """Two strings on their images, with a line between each pair of matched points.

    Parameters
    ----------
    first, second : StringBag
        The two images' bags.
    alignment : Alignment
        What `AlignmentKernel.align` gives for them.

    Attributes
    ----------
    figure_ : Figure
        The figure, once plotted.
    axes_ : ndarray of Axes
        Its two panels.

    See Also
    --------
    sksegrec.AlignmentKernel : Aligns the strings.
    ExplanationDisplay : The matches behind a decision.

    Examples
    --------
    >>> from sksegrec import make_boundary_pipeline
    >>> from sksegrec.datasets import make_objects
    >>> from sksegrec.plot import AlignmentDisplay
    >>> X, y = make_objects(2, n_classes=2, return_X_y=True)
    >>> model = make_boundary_pipeline().fit(X, y)
    >>> AlignmentDisplay.from_estimator(model, X[0], X[2]).alignment.matches.shape[1]
    2
    """

    def __init__(self, first: StringBag, second: StringBag, alignment: Alignment) -> None:
        self.first = first
        self.second = second
        self.alignment = alignment

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        first: Item | Record,
        second: Item | Record,
        *,
        strings: tuple[int, int] | None = None,
        ax: Canvas = None,
    ) -> Self:
        """Align a string of one image with a string of another, and plot the match.

        Parameters
        ----------
        estimator : estimator
            A fitted `~sksegrec.AlignmentKernel`, or a pipeline or search that has one.
        first, second : images or records
            Two items of what ``estimator`` takes.
        strings : (int, int), default=None
            The index of a string in each. The default is the pair with the highest score.
        ax : Axes or array-like of Axes, default=None
            Where to draw, as in `plot`.

        Returns
        -------
        Display
            The plotted display.
        """
        kernel, bags = find_step(estimator, AlignmentKernel, first, second)
        return cls(bags[0], bags[1], kernel.align(bags[0], bags[1], strings)).plot(ax)

    def _n_panels(self) -> int:
        return 2

    def _draw(self, *axes: Axes) -> None:
        score, strings, matches = self.alignment
        colours = colormaps["turbo"](np.linspace(0.12, 0.9, len(matches)))
        titles = f"{len(matches)} matched points", f"Score {score:.2f}"
        ends = []
        for side, bag in enumerate((self.first, self.second)):
            ends.append(bag.points[matches[:, side]])
            show_bag(axes[side], bag, titles[side])
            draw_line(axes[side], string_points(bag, strings[side]), "white", 1.5)
            x, y = ends[side].T
            axes[side].scatter(x, y, c=colours, s=42, edgecolors="black", zorder=3)
        for start, end, colour in zip(*ends, colours, strict=True):
            link = ConnectionPatch(start, end, axes[0].transData, axes[1].transData, color=colour)
            link.set(linewidth=0.9, alpha=0.8, in_layout=False)
            self.figure_.add_artist(link)
