"""What `explain` is asked, whatever the model: the classes to compare, and the images."""

from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import PurePath
from typing import cast

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from sksegrec.core.decoding import is_path
from sksegrec.core.images import Item
from sksegrec.image.evidence import Account
from sksegrec.recognition.reasons import Evidence, Explanation


@dataclass(frozen=True)
class Question:
    """The class to explain and its rival, if they are named, and how many images to return."""

    classes: list[Hashable]
    label: Hashable
    against: Hashable
    n_references: int

    def __post_init__(self) -> None:
        for name, value in (("label", self.label), ("against", self.against)):
            if value is not None and value not in self.classes:
                raise ValueError(f"{name} {value!r} is not one of the classes {self.classes}.")

    def code(self, scores: np.ndarray) -> int:
        """Return the index of the class to explain."""
        return int(scores.argmax()) if self.label is None else self.classes.index(self.label)

    def contrast(self, scores: np.ndarray) -> np.ndarray:
        """Return the classes' weights in the margin, given the image's scores or probabilities."""
        codes, own = np.arange(len(self.classes)), self.code(scores)
        others = codes != own if self.against is None else codes == self.classes.index(self.against)
        if others[own]:
            raise ValueError(
                f"against={self.against!r} is the class explained. Name another, or pass label."
            )
        return (codes == own) - others / others.sum()

    def strongest(self, account: Account) -> list[int]:
        """Return the places in the account of the training images that counted most."""
        return np.argsort(-account.supports, kind="stable")[: self.n_references].tolist()

    def answer(
        self,
        account: Account,
        scores: np.ndarray,
        probabilities: np.ndarray | None,
        evidence: list[Evidence],
    ) -> Explanation:
        """Put the explanation together."""
        own = self.code(scores)
        second = next(code for code in np.argsort(-scores, kind="stable") if code != own)
        chances = [None, None] if probabilities is None else probabilities[[own, second]].tolist()
        return Explanation(
            label=self.classes[own],
            against=self.against,
            runner_up=self.classes[second],
            probability=chances[0],
            runner_up_probability=chances[1],
            margin=account.baseline + sum(account.cue_shares.values()),
            baseline=account.baseline,
            cue_shares=account.cue_shares,
            evidence=evidence,
            picture=account.picture,
            original_shape=account.original_shape,
            places=account.places,
        )


@dataclass(frozen=True)
class Inputs:
    """The steps before the explained one, and the user's training images, if any."""

    steps: list[BaseEstimator]
    training_images: list[object] | None

    def prepared(self, image: object) -> object:
        """Return a batch of one image, as the explained step receives it."""
        batch: object = image if isinstance(image, pd.DataFrame) else [image]
        for step in self.steps:
            batch = step.transform(batch)
        return batch

    def training_image(self, index: int) -> Item:
        """Return one of the user's training images."""
        images = self.training_images or []
        if index >= len(images):
            raise ValueError(
                f"training_images has {len(images)} items, but no training image {index}."
            )
        return cast(Item, images[index])


def file_name(source: object) -> str | None:
    """Return the name of an image's file, if it is one."""
    return PurePath(source).name if is_path(source) else None


def wrong_image(index: int) -> ValueError:
    """Return the error for ``training_images`` that are not the model's."""
    return ValueError(
        f"training_images[{index}] is not the image that the model was fitted on. Pass the same "
        "images, in the same order."
    )
