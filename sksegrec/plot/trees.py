"""The display of a multiresolution tree."""

from collections.abc import Hashable
from typing import Self

import cv2
import numpy as np
from matplotlib.axes import Axes
from sklearn.base import BaseEstimator

from sksegrec.core.decoding import Source
from sksegrec.core.images import Item, load_working_image, split_item
from sksegrec.neural.classifier import RecursiveNNClassifier
from sksegrec.plot.drawing import Canvas, Display, find_step, show, show_regions
from sksegrec.trees.builder import MRTBuilder
from sksegrec.trees.graph import Graph


class TreeDisplay(Display):
    """An image, the levels of its tree from fine to coarse, and the regions behind a class.

    Parameters
    ----------
    graph : Graph
        One item of `MRTBuilder`'s output.
    image : path, PIL image or array
        The image that it was built from.
    n_levels : int, default=6
        The most levels to draw, evenly spread. The root, which is the whole image, is left out.
    contributions : ndarray of shape (n_nodes,), default=None
        The graph's item of `RecursiveNNClassifier.explain`. It adds a last panel, red where
        regions speak for the class and blue where they speak against it.
    label : class label, default=None
        That class, for the title.

    Attributes
    ----------
    figure_ : Figure
        The figure, once plotted.
    axes_ : ndarray of Axes
        Its panels.

    See Also
    --------
    sksegrec.MRTBuilder : Builds the tree.
    sksegrec.RecursiveNNClassifier.explain : Gives the contributions.

    Examples
    --------
    >>> from sksegrec import MRTBuilder
    >>> from sksegrec.datasets import make_objects
    >>> from sksegrec.plot import TreeDisplay
    >>> X = make_objects(1).images
    >>> len(TreeDisplay.from_estimator(MRTBuilder().fit(X), X[0], n_levels=3).axes_)
    4
    """

    def __init__(
        self,
        graph: Graph,
        image: Source,
        *,
        n_levels: int = 6,
        contributions: np.ndarray | None = None,
        label: Hashable = None,
    ) -> None:
        self.graph = graph
        self.image = image
        self.n_levels = n_levels
        self.contributions = contributions
        self.label = label

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        image: Item,
        *,
        n_levels: int = 6,
        label: Hashable = None,
        ax: Canvas = None,
    ) -> Self:
        """Build one image's tree, and plot it.

        If the pipeline ends in a `~sksegrec.RecursiveNNClassifier`, a last panel explains a class.

        Parameters
        ----------
        estimator : estimator
            A fitted `~sksegrec.MRTBuilder`, or a pipeline or search that has one.
        image : path, PIL image, array or (image, mask) pair
            The image.
        n_levels : int, default=6
            The most levels to draw.
        label : class label, default=None
            The class to explain. The default is the predicted one.
        ax : Axes or array-like of Axes, default=None
            Where to draw, as in `plot`.

        Returns
        -------
        Display
            The plotted display.
        """
        estimator = getattr(estimator, "best_estimator_", estimator)
        builder, inputs = find_step(estimator, MRTBuilder, image)
        graphs, contributions = builder.transform(inputs), None
        last = estimator if estimator is builder else estimator[-1]
        if isinstance(last, RecursiveNNClassifier):
            label = last.predict(graphs)[0] if label is None else label
            contributions = last.explain(graphs, np.asarray(label))[0]
        picture = builder.reader_.read(split_item(inputs[0])[0], builder.size).rgb
        return cls(
            graphs[0], picture, n_levels=n_levels, contributions=contributions, label=label
        ).plot(ax)

    def _levels(self) -> np.ndarray:
        below_root = max(self.graph.n_levels - 1, 1)
        return np.linspace(0, below_root - 1, min(self.n_levels, below_root)).round().astype(int)

    def _n_panels(self) -> int:
        return 1 + len(self._levels()) + (self.contributions is not None)

    def _draw(self, *axes: Axes) -> None:
        height, width = self.graph.label_map().shape
        image, _ = load_working_image(self.image, round((height * width) ** 0.5))
        image = cv2.resize(image, (width, height))
        show(axes[0], image, "Image")
        for ax, level in zip(axes[1:], self._levels(), strict=False):
            labels = self.graph.label_map(level)
            show_regions(ax, image, labels, f"Level {level}: {len(np.unique(labels))} regions")
        if self.contributions is not None:
            # Each finest region shows its whole share; by the pixel, specks would outshine it.
            leaves = self.graph.label_map(0)
            heat = np.bincount(leaves.ravel(), self.graph.paint(self.contributions).ravel())[leaves]
            limit = np.abs(heat).max() or 1
            name = "the class" if self.label is None else self.label
            show(axes[-1], image.mean(axis=2), f"For {name} (red), against (blue)", cmap="gray")
            axes[-1].imshow(heat, cmap="RdBu_r", vmin=-limit, vmax=limit, alpha=0.8)
