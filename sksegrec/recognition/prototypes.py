"""The training images' best foreground strings, as prototypes.

A prototype is a part of a training image, kept so that new images can be compared with it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sksegrec.alignment.encoding import Encoder
from sksegrec.alignment.panels import Panels, Strings
from sksegrec.boundaries.bag import StringBag
from sksegrec.recognition.labelling import Labelling


@dataclass(frozen=True, eq=False)
class Prototypes:
    """The best strings of each training image, in image order, with their image's class code."""

    encoder: Encoder
    panels: Panels
    images: np.ndarray
    strings: np.ndarray
    codes: np.ndarray

    @classmethod
    def choose(
        cls,
        encoder: Encoder,
        bags: list[StringBag],
        labelling: Labelling,
        codes: np.ndarray,
        indices: np.ndarray,
        count: int,
    ) -> Self:
        """Take ``count`` strings from each bag; ``indices`` are the bags' places in the set."""
        # Most memberships are near 0 or 1, so salience ranks those that are surely foreground.
        best = [
            np.argsort(-(membership + 0.05) * bag.salience, kind="stable")[:count]
            for membership, bag in zip(labelling.memberships, bags, strict=True)
        ]
        owners = np.repeat(np.arange(len(best)), [len(strings) for strings in best])
        panels = encoder.pack(
            Strings.concatenate(list(map(Strings.take, labelling.strings, best, strict=True)))
        )
        return cls(encoder, panels, indices[owners], np.concatenate(best), codes[owners])

    def align(self, bag: StringBag) -> np.ndarray:
        """Return the (n_strings, n_prototypes) alignment scores."""
        return self.encoder.align(bag, self.panels)

    def class_scores(self, scores: np.ndarray, own: np.ndarray | None = None) -> np.ndarray:
        """Return each string's mean, over a class's images, of its best prototype score.

        ``own`` is a mask of the prototypes to disregard.
        """
        starts = np.unique(self.images, return_index=True)[1]
        members = np.eye(self.codes.max() + 1)[self.codes[starts]]
        if own is not None:
            members[own[starts]] = 0
        best = np.maximum.reduceat(scores, starts, axis=1)
        return best @ members / np.maximum(members.sum(axis=0), 1)
