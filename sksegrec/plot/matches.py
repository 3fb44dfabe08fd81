"""Displays of strings that match: one pair, and those that decided a class."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, Self

import numpy as np
from matplotlib import colormaps
from matplotlib.patches import ConnectionPatch

from sksegrec.alignment.kernel import AlignmentKernel
from sksegrec.alignment.strings import Alignment
from sksegrec.boundaries.bag import StringBag
from sksegrec.plot.drawing import COLOURS, Display, draw_line, find_step, show_bag, string_points
from sksegrec.recognition.explanation import Explanation, explain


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
        estimator: Any,
        first: Any,
        second: Any,
        *,
        strings: tuple[int, int] | None = None,
        ax: Any = None,
    ) -> Self:
        """Plot two inputs of a fitted `AlignmentKernel`, or of a pipeline that has one.

        ``strings`` picks a string of each. The default is the pair with the highest score.
        """
        kernel, bags = find_step(estimator, AlignmentKernel, first, second)
        return cls(bags[0], bags[1], kernel.align(bags[0], bags[1], strings)).plot(ax)

    def _n_panels(self) -> int:
        return 2

    def _draw(self, *axes: Any) -> None:
        score, strings, matches = self.alignment
        colours = colormaps["turbo"](np.linspace(0.12, 0.9, len(matches)))
        titles = f"{len(matches)} matched points", f"Score {score:.2f}"
        ends = []
        for side, bag in enumerate((self.first, self.second)):
            ends.append(bag.points[matches[:, side]])
            show_bag(axes[side], bag, titles[side])
            draw_line(axes[side], string_points(bag, strings[side]), "white", 1.5)
            axes[side].scatter(*ends[side].T, c=colours, s=42, edgecolors="black", zorder=3)
        for start, end, colour in zip(*ends, colours, strict=True):
            link = ConnectionPatch(start, end, axes[0].transData, axes[1].transData, color=colour)
            link.set(linewidth=0.9, alpha=0.8, in_layout=False)
            self.figure_.add_artist(link)


class ExplanationDisplay(Display):
    """Why this class: an image beside the training outlines that spoke most for its class.

    Each training image has a colour, which marks the stretch that matched in both images.
    A model that was saved without its pictures shows their outlines on a plain ground.

    Parameters
    ----------
    explanation : Explanation
        What `sksegrec.explain` gives.
    training_names : sequence, default=None
        A caption for each training image, such as its label. The default is its index.

    Attributes
    ----------
    figure_ : Figure
        The figure, once plotted.
    axes_ : ndarray of Axes
        The image's panel, then one a training image.

    Examples
    --------
    >>> from sksegrec import make_boundary_pipeline
    >>> from sksegrec.datasets import make_objects
    >>> from sksegrec.plot import ExplanationDisplay
    >>> X, y = make_objects(2, n_classes=2, return_X_y=True)
    >>> model = make_boundary_pipeline().fit(X, y)
    >>> ExplanationDisplay.from_estimator(model, X[0]).axes_[0].get_title()
    'Why fish?'
    """

    def __init__(self, explanation: Explanation, *, training_names: Any = None) -> None:
        self.explanation = explanation
        self.training_names = training_names

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        image: Any,
        *,
        label: Any = None,
        n_references: int = 3,
        training_names: Any = None,
        training_images: Iterable[object] | None = None,
        ax: Any = None,
    ) -> Self:
        """Explain one image with a fitted boundary pipeline; see `sksegrec.explain`."""
        explanation = explain(
            estimator,
            image,
            label=label,
            n_references=n_references,
            training_images=training_images,
        )
        return cls(explanation, training_names=training_names).plot(ax)

    def _n_panels(self) -> int:
        return 1 + len(self.explanation.evidence)

    def _draw(self, *axes: Any) -> None:
        bag, label, evidence = self.explanation
        show_bag(axes[0], bag, f"Why {label}?")
        axes[0].title.set(fontsize=13, fontweight="bold")
        # The strongest is widest and lowest, so that stretches which coincide all show.
        widths = np.linspace(min(3 * len(evidence) - 1, 11), 1.8, len(evidence))
        for rank, (index, reference, support, (_, strings, matches)) in enumerate(evidence):
            ax, colour = axes[rank + 1], COLOURS[rank % len(COLOURS)]
            names = self.training_names
            name = f"Training image {index}" if names is None else list(names)[index]
            show_bag(ax, reference, f"{name}\nsupport {support:+.2f}")
            draw_line(ax, string_points(reference, strings[1]), "white", 0.8)
            theirs = _stretch(reference, strings[1], matches[:, 1])
            own = _stretch(bag, strings[0], matches[:, 0])
            dot = "o" if len(matches) == 1 else ""
            draw_line(ax, theirs, colour, 3, marker=dot)
            axes[0].plot(*own.T, color=colour, lw=widths[rank], marker=dot, solid_capstyle="round")


def _stretch(bag: StringBag, string: int, rows: np.ndarray) -> np.ndarray:
    """Return the string's points from its first match to its last, the skipped ones included."""
    points = bag.points[bag.span(string)]
    visited = rows - bag.span(string).start
    if bag.closed[string]:  # A match may run past the string's arbitrary start.
        forwards, backwards = np.diff(visited) % len(points), -np.diff(visited) % len(points)
        steps = forwards if forwards.sum() <= backwards.sum() else -backwards
        visited = np.cumsum(np.concatenate([visited[:1], steps]))
    runs = [np.arange(start, end, 1 if end > start else -1) for start, end in pairwise(visited)]
    return points[np.concatenate([*runs, visited[-1:]]) % len(points)]
