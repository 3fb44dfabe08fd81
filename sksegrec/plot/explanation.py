"""The display of why an image has its class."""

from collections.abc import Hashable, Iterable
from textwrap import fill
from typing import Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from sklearn.base import BaseEstimator

from sksegrec.plot.drawing import (
    COLOURS,
    PLAIN_TEXT,
    Canvas,
    Display,
    draw_line,
    drawable,
    matched_stretch,
    show,
    show_bag,
)
from sksegrec.recognition.explanation import explain
from sksegrec.recognition.reasons import Evidence, Explanation

_FOR, _AGAINST, _NEUTRAL = (0.86, 0.15, 0.1), (0.1, 0.38, 0.9), (0.6, 0.6, 0.6)
#: Outlines that coincide show through each other.
_DASHES = ("-", (0, (3, 3)), (0, (1, 4)))
_COLUMNS = 3
_INCHES = 3.2
_LINE_LENGTH = 40
_MAX_BARS = 12
#: An outline that gave less of its image's support than this is not drawn.
_LEAST_OUTLINE_SHARE = 0.1


class ExplanationDisplay(Display):
    """Why this class: the image, where its evidence lies, the cues, and the training images.

    Red speaks for the class and blue against it. In a boundary pipeline, a matched outline is
    drawn as strongly as alignment counted in that training image's support.

    Parameters
    ----------
    explanation : Explanation
        What `sksegrec.explain` gives.
    training_names : sequence, default=None
        A caption for each training image. The default is its index, with its class and its file's
        name where they are known.

    Attributes
    ----------
    figure_ : Figure
        The figure, once plotted.
    axes_ : ndarray of Axes
        The image's panel, one a training image, and then those of the evidence and of the cues.

    See Also
    --------
    sksegrec.explain : The same reasons, as numbers.
    TreeDisplay : The reasons of a tree pipeline.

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

    def __init__(
        self, explanation: Explanation, *, training_names: Iterable[object] | None = None
    ) -> None:
        self.explanation = explanation
        self.training_names = training_names

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        image: object,
        *,
        label: Hashable = None,
        against: Hashable = None,
        n_references: int = 3,
        training_names: Iterable[object] | None = None,
        training_images: Iterable[object] | None = None,
        ax: Canvas = None,
    ) -> Self:
        """Explain one image with `sksegrec.explain`, and plot the explanation.

        Parameters
        ----------
        estimator : estimator
            A fitted `~sksegrec.ImageClassifier` or boundary pipeline.
        image : path, PIL image, array or (image, mask) pair
            The image.
        label : class label, default=None
            The class to explain. The default is the predicted one.
        against : class label, default=None
            The class to set it against. The default is the mean of the others.
        n_references : int, default=3
            How many training images to show.
        training_names : sequence, default=None
            A caption for each training image.
        training_images : sequence of images, default=None
            The images that the model was fitted on, in that order, if it keeps no pictures.
        ax : Axes or array-like of Axes, default=None
            Where to draw, as in `plot`.

        Returns
        -------
        Display
            The plotted display.
        """
        explanation = explain(
            estimator,
            image,
            label=label,
            against=against,
            n_references=n_references,
            training_images=training_images,
        )
        return cls(explanation, training_names=training_names).plot(ax)

    def _layout(self) -> tuple[list[int], int, float]:
        below = range(_COLUMNS, _COLUMNS + len(self.explanation.evidence))
        return [0, *below, 1, 2], _COLUMNS, _INCHES

    def _draw(self, *axes: Axes) -> None:
        why = self.explanation
        image, *training, places, cues = axes
        rival = "" if why.against is None else f", and not {why.against}"
        show(image, why.picture, _wrapped(f"Why {why.label}{rival}?", 30))
        image.title.set(fontsize=13, fontweight="bold")
        _caption(image, *_verdict(why))
        _draw_map(places, why)
        _draw_shares(cues, why)
        names = None if self.training_names is None else list(self.training_names)
        for rank, (ax, piece) in enumerate(zip(training, why.evidence, strict=True)):
            name = _name(piece) if names is None else [str(names[piece.training_index])]
            _draw_training_image(ax, piece, "\n".join(map(_wrapped, name)))
            match = _draw_match(image, ax, why, piece, rank)
            if piece.reference is None:
                _caption(ax, f"Similarity to the image: {piece.support:.2f}")
            else:
                _caption(ax, f"Adds {piece.support:+.2f} to the lead", *match)
        for ax in (image, *training, places):
            _square(ax)


def _square(ax: Axes) -> None:
    """Frame a picture, and pad it to a square so that panels of any proportions line up."""
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    frame = Rectangle((left, top), right - left, bottom - top, fill=False, clip_on=False)
    frame.set(color="silver", linewidth=0.8)
    ax.add_patch(frame)
    half = max(right - left, bottom - top) / 2
    x, y = (left + right) / 2, (bottom + top) / 2
    ax.set(xlim=(x - half, x + half), ylim=(y + half, y - half))


def _wrapped(text: str, width: int = _LINE_LENGTH) -> str:
    return fill(drawable(text), width, max_lines=3, placeholder="...")


def _caption(ax: Axes, *lines: str) -> None:
    ax.annotate(
        "\n".join([*map(_wrapped, lines), ""]), (0.5, 0), (0, -5), "axes fraction", "offset points",
        ha="center", va="top", fontsize=9, annotation_clip=False, **PLAIN_TEXT,
    )  # fmt: skip


def _verdict(why: Explanation) -> list[str]:
    if why.probability is None or why.runner_up_probability is None:
        return [f"Best other class: {why.runner_up}"]
    rival = "Runner-up" if why.probability >= why.runner_up_probability else "The model prefers"
    return [
        f"Probability {percent(why.probability)}",
        f"{rival}: {why.runner_up}, {percent(why.runner_up_probability)}",
    ]


def percent(probability: float) -> str:
    """Never round a probability to a certainty."""
    if 0.01 <= probability <= 0.99:
        return f"{probability:.0%}"
    return "over 99%" if probability > 0.5 else "under 1%"


def _draw_map(ax: Axes, why: Explanation) -> None:
    grey = why.picture.mean(axis=2) / 255
    show(ax, 0.45 + 0.55 * grey, "Where the evidence is", cmap="gray", vmin=0, vmax=1)
    evidence = why.cue_map(shape=grey.shape)
    strength = np.abs(evidence) / (np.abs(evidence).max() or 1)
    ax.imshow(np.dstack([np.where(evidence[..., None] > 0, _FOR, _AGAINST), 0.85 * strength]))
    rival = "against it" if why.against is None else f"for {why.against}"
    _caption(ax, f"Red: for {why.label}", f"Blue: {rival}")


def _draw_shares(ax: Axes, why: Explanation) -> None:
    weighted = [(name, why.cue_shares[name]) for name in why.places]
    ranked = sorted(weighted, key=lambda cue: -abs(cue[1]))
    shown = _MAX_BARS if len(ranked) <= _MAX_BARS else _MAX_BARS - 1
    bars = sorted(ranked[:shown], key=lambda cue: -cue[1])
    if rest := ranked[shown:]:
        bars.append((f"{len(rest)} other cues", sum(amount for _, amount in rest)))
    colours = [_FOR if amount > 0 else _AGAINST for _, amount in bars]
    bars.append(("baseline" if why.cue_shares else "undivided (not a linear model)", why.baseline))
    amounts = [amount for _, amount in bars]
    # Names go above their bars, where any length fits and the panel keeps its neighbours' size.
    ax.barh(np.arange(len(bars)) + 0.2, amounts, 0.3, color=[*colours, _NEUTRAL])
    for row, (name, amount) in enumerate(bars):
        style = {"transform": ax.get_yaxis_transform(), "fontsize": 8.5, **PLAIN_TEXT}
        ax.text(0, row - 0.06, drawable(name).replace("_", " ")[:_LINE_LENGTH], **style)
        ax.text(1, row - 0.06, f"{amount:+.2f}", ha="right", **style)
    ax.set(ylim=(max(len(bars), 7) - 0.5, -0.6), xmargin=0.01)
    ax.set_box_aspect(1)
    ax.set_title("Which cues it comes from", fontsize=10)
    rival = "the average other class" if why.against is None else why.against
    _caption(ax, f"In all, a lead of {why.margin:+.2f}", f"over {rival}")


def _name(piece: Evidence) -> list[str]:
    kind = "" if piece.label is None else f": {piece.label}"
    return [f"Training image {piece.training_index}{kind}", *filter(None, [piece.name])]


def _draw_training_image(ax: Axes, piece: Evidence, title: str) -> None:
    if piece.reference is not None:
        show_bag(ax, piece.reference, title, faded=False)
    elif piece.picture is not None:
        show(ax, piece.picture, title)
    else:
        show(ax, np.full((3, 3, 3), 240, np.uint8), title)
        ax.text(1, 1, "Pass training_images to see it", ha="center", va="center", color="dimgrey")


def _draw_match(own: Axes, theirs: Axes, why: Explanation, piece: Evidence, rank: int) -> list[str]:
    """Draw the best pair of strings as far as alignment counted, and return the key to it."""
    if why.bag is None or piece.reference is None or piece.alignment is None or piece.support <= 0:
        return []
    share = min(piece.outline_support / piece.support, 1)
    if share < _LEAST_OUTLINE_SHARE:
        return []
    _, strings, matches = piece.alignment
    style = {"linestyle": _DASHES[rank % len(_DASHES)], "marker": "o" if len(matches) == 1 else ""}
    for side, (ax, bag) in enumerate(((own, why.bag), (theirs, piece.reference))):
        stretch = matched_stretch(bag, strings[side], matches[:, side])
        draw_line(ax, stretch, COLOURS[rank % len(COLOURS)], 0.6 + 4 * share, **style)
    return [f"{share:.0%} of it from aligned outlines;", "the best pair is drawn"]
