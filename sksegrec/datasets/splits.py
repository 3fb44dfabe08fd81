"""The n-training-images-a-class protocol, as a cross-validator."""

from collections.abc import Iterator, Sized
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_consistent_length, check_scalar, column_or_1d

from sksegrec.core.base import Seed, draw_seed


class PerClassSplit(BaseCrossValidator):
    """Train on a fixed number of random images of each class, and test on the others.

    Large classes fill the test set, so score with ``"balanced_accuracy"``, which is the papers'
    mean per-class accuracy.

    Parameters
    ----------
    n_per_class : int, default=25
        Training images of each class. Every class needs at least one more.
    n_splits : int, default=5
        Independent random splits.
    max_test_per_class : int, default=None
        The most test images of one class. None takes all that are left.
    random_state : int, RandomState or None, default=0
        The seed.

    See Also
    --------
    sklearn.model_selection.StratifiedShuffleSplit : Trains on a share of each class.
    sklearn.model_selection.StratifiedGroupKFold : Keeps groups together.

    Examples
    --------
    >>> from sksegrec.datasets import PerClassSplit
    >>> labels = ["cat"] * 3 + ["dog"] * 5
    >>> splits = PerClassSplit(2, n_splits=2).split(range(8), labels)
    >>> [(len(train), len(test)) for train, test in splits]
    [(4, 4), (4, 4)]
    """

    def __init__(
        self,
        n_per_class: int = 25,
        *,
        n_splits: int = 5,
        max_test_per_class: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.n_per_class = n_per_class
        self.n_splits = n_splits
        self.max_test_per_class = max_test_per_class
        self.random_state = random_state

    def split(
        self, X: Sized, y: ArrayLike | None = None, groups: None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each split's training and test indices.

        Parameters
        ----------
        X : sequence of length n_images
            The images. They are only counted.
        y : array-like of shape (n_images,)
            Their labels.
        groups : None
            Groups cannot be kept together, so any other value is refused.

        Yields
        ------
        train, test : ndarray
            The sorted indices.
        """
        n_train = check_scalar(self.n_per_class, "n_per_class", Integral, min_val=1)
        check_scalar(self.n_splits, "n_splits", Integral, min_val=1)
        if self.max_test_per_class is not None:
            check_scalar(self.max_test_per_class, "max_test_per_class", Integral, min_val=1)
        if y is None:
            raise ValueError("PerClassSplit needs the labels y.")
        if groups is not None:
            raise ValueError("PerClassSplit cannot keep groups together. Use StratifiedGroupKFold.")
        check_consistent_length(X, y)
        classes, codes, counts = np.unique(column_or_1d(y), return_inverse=True, return_counts=True)
        if counts.min() <= n_train:
            raise ValueError(
                f"n_per_class={n_train} leaves no test image of class "
                f"{classes.tolist()[counts.argmin()]!r}, which has {counts.min()}."
            )
        members = [np.flatnonzero(codes == code) for code in range(len(classes))]
        rng = np.random.default_rng(draw_seed(self.random_state))
        for _ in range(self.n_splits):
            drawn = [rng.permutation(indices) for indices in members]
            train = [indices[:n_train] for indices in drawn]
            test = [indices[n_train:][: self.max_test_per_class] for indices in drawn]
            yield np.sort(np.concatenate(train)), np.sort(np.concatenate(test))

    def get_n_splits(self, X: object = None, y: object = None, groups: object = None) -> int:
        """Return ``n_splits``. The arguments are ignored."""
        return self.n_splits
