"""What `explain` returns."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike
from skimage.measure import label as connected_regions

from sksegrec.alignment.strings import Alignment
from sksegrec.boundaries.bag import StringBag
from sksegrec.boundaries.extractor import BoundaryStringExtractor
from sksegrec.image.evidence import Places
from sksegrec.recognition.evidence_maps import (
    OutlineEvidence,
    SegmentEvidence,
    draw_places,
    sum_by_outline,
    sum_by_segment,
)
from sksegrec.segmentation.ensemble import SegmentationEnsemble


@dataclass(frozen=True, eq=False)
class Evidence:
    """One training image's part in a decision.

    Attributes
    ----------
    training_index : int
        Its place among the images that the model was fitted on.
    support : float
        For `ImageClassifier`, its similarity to the image under the learned cue weights. For a
        boundary pipeline, how far the margin would fall if it were no more similar than the median
        reference.
    name, label : str and class label, or None
        Its file's name and its class, where they are known.
    picture : ndarray of shape (h, w, 3), or None
        A small copy, if the model or ``training_images`` has one.
    reference, alignment : StringBag and Alignment, or None
        For a boundary pipeline: its outlines, and the best pair of strings, the image's first.
    outline_support : float
        The support that comes from aligned outlines.

    See Also
    --------
    Explanation : Holds a list of them.
    """

    training_index: int
    support: float
    name: str | None = None
    label: Hashable = None
    picture: np.ndarray | None = field(default=None, repr=False)
    reference: StringBag | None = field(default=None, repr=False)
    alignment: Alignment | None = field(default=None, repr=False)
    outline_support: float = 0.0


@dataclass(frozen=True, eq=False)
class Explanation:
    """One decision's margin, divided among cues, places and training images.

    Attributes
    ----------
    label, against : class labels
        The class explained, and the one that it is compared with; None is the mean of all others.
    runner_up : class label
        The best class other than ``label``.
    probability, runner_up_probability : float or None
        Those two classes' ``predict_proba``, if the model has it.
    margin : float
        The ``decision_function`` of ``label``, less that of ``against``.
    baseline : float
        The part of the margin that no cue accounts for.
    cue_shares : dict of str to float
        Each cue's signed amount. With the baseline, they sum to the margin.
    evidence : list of Evidence
        The training images that counted most, strongest first.
    picture, original_shape : ndarray of shape (h, w, 3), and (int, int)
        The image as the model saw it, and its upright height and width before resizing.
    places : dict of str to list
        Each cue's amounts and their positions, from which the maps are drawn.
    bag : StringBag or None
        The image's strings, if the model is a boundary pipeline.

    See Also
    --------
    explain : Returns it.
    sksegrec.plot.ExplanationDisplay : Draws it.
    """

    label: Hashable
    against: Hashable
    runner_up: Hashable
    probability: float | None
    runner_up_probability: float | None
    margin: float
    baseline: float
    cue_shares: dict[str, float]
    evidence: list[Evidence]
    picture: np.ndarray = field(repr=False)
    original_shape: tuple[int, int] = field(repr=False)
    places: dict[str, list[Places]] = field(repr=False)
    bag: StringBag | None = field(default=None, repr=False)

    @cached_property
    def evidence_map(self) -> np.ndarray:
        """The signed evidence in each pixel of the image. It sums to ``margin - baseline``."""
        return self.cue_map()

    def cue_map(self, cue: str | None = None, shape: tuple[int, ...] | None = None) -> np.ndarray:
        """Return one cue's map, which sums to its share, or by default that of all cues.

        ``shape`` is the map's height and width, if they are not to be the image's.
        """
        if cue is not None and cue not in self.cue_shares:
            raise ValueError(f"cue {cue!r} is not one of {list(self.cue_shares)}.")
        places = chain(*self.places.values()) if cue is None else self.places.get(cue, [])
        return draw_places(places, shape or self.original_shape)

    def by_segment(self, labels: ArrayLike | None = None) -> SegmentEvidence:
        """Return ``labels`` at the image's size, and the ``amounts`` of evidence under each.

        The default is the connected regions of the picture's most stable segmentation.
        """
        if labels is None:
            modes = SegmentationEnsemble().fit_transform([self.picture])[0].labels[0]
            labels = connected_regions(modes + 1) - 1
        return sum_by_segment(self.evidence_map, np.asarray(labels))

    def by_outline(self) -> OutlineEvidence:
        """Return the image's ``outlines``, the ``amounts`` near each, and the sum ``elsewhere``.

        They are the strings of ``bag`` or, without one, those that the default extractor finds.
        """
        bag = self.bag or BoundaryStringExtractor().fit_transform([self.picture])[0]
        return sum_by_outline(chain(*self.places.values()), bag, self.original_shape)
