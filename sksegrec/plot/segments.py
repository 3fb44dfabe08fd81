"""Displays of one image's segmentations, boundary strings and foreground."""

from typing import Self

import cv2
import numpy as np
from matplotlib.axes import Axes
from sklearn.base import BaseEstimator

from sksegrec.boundaries.bag import StringBag
from sksegrec.boundaries.extractor import BoundaryStringExtractor
from sksegrec.core.images import Item
from sksegrec.core.ragged import Record
from sksegrec.plot.drawing import (
    COLOURS,
    Canvas,
    Display,
    draw_line,
    find_step,
    show,
    show_bag,
    show_regions,
    string_points,
)
from sksegrec.recognition.foreground import KernelGMMForeground
from sksegrec.segmentation.ensemble import SegmentationEnsemble, Segmentations


class SegmentationDisplay(Display):
    """An image, its boundary map, and its segmentations, most stable first.

    Parameters
    ----------
    segmentations : Segmentations
        One item of `SegmentationEnsemble`'s output.

    Attributes
    ----------
    figure_ : Figure
        The figure, once plotted.
    axes_ : ndarray of Axes
        Its panels.

    See Also
    --------
    sksegrec.SegmentationEnsemble : Makes the segmentations.
    BoundaryStringsDisplay : The strings that are traced from them.

    Examples
    --------
    >>> from sksegrec import SegmentationEnsemble
    >>> from sksegrec.datasets import make_objects
    >>> from sksegrec.plot import SegmentationDisplay
    >>> X = make_objects(1).images
    >>> len(SegmentationDisplay.from_estimator(SegmentationEnsemble().fit(X), X[0]).axes_)
    7
    """

    def __init__(self, segmentations: Segmentations) -> None:
        self.segmentations = segmentations

    @classmethod
    def from_estimator(cls, estimator: BaseEstimator, image: Item, *, ax: Canvas = None) -> Self:
        """Segment one image, and plot the result.

        Parameters
        ----------
        estimator : estimator
            A fitted `~sksegrec.SegmentationEnsemble`, or a pipeline or search that has one.
        image : path, PIL image, array or (image, mask) pair
            The image.
        ax : Axes or array-like of Axes, default=None
            Where to draw, as in `plot`.

        Returns
        -------
        Display
            The plotted display.
        """
        ensemble, inputs = find_step(estimator, SegmentationEnsemble, image)
        return cls(ensemble.transform(inputs)[0]).plot(ax)

    def _n_panels(self) -> int:
        return 2 + len(self.segmentations.labels)

    def _draw(self, *axes: Axes) -> None:
        result = self.segmentations
        show(axes[0], result.image, "Image")
        show(axes[1], result.boundary_map, "Boundary probability", cmap="gray_r", vmin=0, vmax=1)
        for index, ax in enumerate(axes[2:]):
            title = f"{result.n_modes[index]} modes, stability {result.stability[index]:.2f}"
            if result.is_own:
                title = f"{len(np.unique(result.labels[index]))} segments"
            show_regions(ax, result.image, result.labels[index], title)


class BoundaryStringsDisplay(Display):
    """An image's boundary strings, with a dot at each described point.

    Parameters
    ----------
    bag : StringBag
        One item of `BoundaryStringExtractor`'s output.
    n_strings : int or None, default=8
        How many of the most salient strings to draw. None draws all.

    Attributes
    ----------
    figure_ : Figure
        The figure, once plotted.
    axes_ : ndarray of Axes
        Its one panel.

    See Also
    --------
    sksegrec.BoundaryStringExtractor : Makes the strings.
    AlignmentDisplay : How two of them match.

    Examples
    --------
    >>> from sksegrec import BoundaryStringExtractor
    >>> from sksegrec.datasets import make_objects
    >>> from sksegrec.plot import BoundaryStringsDisplay
    >>> bags = BoundaryStringExtractor().fit_transform(make_objects(1, n_classes=1).images)
    >>> len(BoundaryStringsDisplay(bags[0], n_strings=2).plot().axes_[0].lines)
    2
    """

    def __init__(self, bag: StringBag, *, n_strings: int | None = 8) -> None:
        self.bag = bag
        self.n_strings = n_strings

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        image: Item | Record,
        *,
        n_strings: int | None = 8,
        ax: Canvas = None,
    ) -> Self:
        """Trace one image's boundaries, and plot them.

        Parameters
        ----------
        estimator : estimator
            A fitted `~sksegrec.BoundaryStringExtractor`, or a pipeline or search that has one.
        image : image or record
            One item of what ``estimator`` takes.
        n_strings : int or None, default=8
            How many of the most salient strings to draw. None draws all.
        ax : Axes or array-like of Axes, default=None
            Where to draw, as in `plot`.

        Returns
        -------
        Display
            The plotted display.
        """
        extractor, inputs = find_step(estimator, BoundaryStringExtractor, image)
        return cls(extractor.transform(inputs)[0], n_strings=n_strings).plot(ax)

    def _n_panels(self) -> int:
        return 1

    def _draw(self, *axes: Axes) -> None:
        strings = range(len(self.bag.lengths))
        drawn = strings[: self.n_strings]
        show_bag(axes[0], self.bag, f"{len(drawn)} of {len(strings)} strings")
        for string in reversed(drawn):
            colour = COLOURS[string % len(COLOURS)]
            draw_line(axes[0], string_points(self.bag, string), colour, 1.2, marker="o", ms=2.5)


class ForegroundDisplay(Display):
    """An image, its strings coloured by foreground probability, and its object mask.

    Parameters
    ----------
    bag : StringBag
        One item of `BoundaryStringExtractor`'s output.
    probability : ndarray of shape (n_strings,)
        Its item of `KernelGMMForeground.foreground_probability`.
    mask : ndarray of shape (height, width), bool
        Its item of `KernelGMMForeground.predict_mask`.

    Attributes
    ----------
    figure_ : Figure
        The figure, once plotted.
    axes_ : ndarray of Axes
        Its three panels.

    See Also
    --------
    sksegrec.KernelGMMForeground : Judges the strings, and makes the mask.
    BoundaryStringsDisplay : The strings alone.

    Examples
    --------
    >>> from sksegrec import BoundaryStringExtractor, KernelGMMForeground
    >>> from sksegrec.datasets import make_objects
    >>> from sksegrec.plot import ForegroundDisplay
    >>> X, y = make_objects(3, n_classes=2, return_X_y=True)
    >>> bags = BoundaryStringExtractor().fit_transform(X)
    >>> ForegroundDisplay.from_estimator(KernelGMMForeground().fit(bags, y), bags[0]).mask.shape
    (128, 128)
    """

    def __init__(self, bag: StringBag, probability: np.ndarray, mask: np.ndarray) -> None:
        self.bag = bag
        self.probability = probability
        self.mask = mask

    @classmethod
    def from_estimator(
        cls, estimator: BaseEstimator, image: Item | Record, *, ax: Canvas = None
    ) -> Self:
        """Find one image's foreground, and plot it.

        Parameters
        ----------
        estimator : estimator
            A fitted `~sksegrec.KernelGMMForeground`, or a pipeline or search that has one.
        image : image or record
            One item of what ``estimator`` takes.
        ax : Axes or array-like of Axes, default=None
            Where to draw, as in `plot`.

        Returns
        -------
        Display
            The plotted display.
        """
        foreground, bags = find_step(estimator, KernelGMMForeground, image)
        probability, mask = foreground.foreground_probability(bags), foreground.predict_mask(bags)
        return cls(bags[0], probability[0], mask[0]).plot(ax)

    def _n_panels(self) -> int:
        return 3

    def _draw(self, *axes: Axes) -> None:
        image = self.bag.image
        show(axes[0], image, "Image")
        scale = show(axes[1], image, "Foreground probability", faded=True, cmap="plasma")
        scale.set_clim(0, 1)
        for string in np.argsort(self.probability):
            value = float(self.probability[string])
            points = string_points(self.bag, string)
            draw_line(axes[1], points, scale.cmap(value), 0.6 + 1.6 * value)
        self.figure_.colorbar(scale, cax=axes[1].inset_axes((1.03, 0, 0.04, 1)), ticks=[0, 1])
        size = image.shape[1::-1]
        cover = cv2.resize(self.mask * np.uint8(255), size, interpolation=cv2.INTER_AREA) / 255
        weight = 0.15 + 0.85 * cover[:, :, None]
        show(axes[2], (weight * image + (1 - weight) * 255).astype(np.uint8), "Mask")
        if cover.min() < 0.5 < cover.max():
            axes[2].contour(cover, [0.5], colors="#111111", linewidths=1)
