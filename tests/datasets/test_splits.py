import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import cross_val_score

from sksegrec.datasets import PerClassSplit

LABELS = np.random.default_rng(0).permutation(["a"] * 4 + ["b"] * 9 + ["c"] * 20)


def splits(*args, **kwargs):
    pairs = PerClassSplit(*args, **kwargs).split(LABELS, LABELS)
    return [(train.tolist(), test.tolist()) for train, test in pairs]


def counts(indices):
    return np.unique(LABELS[indices], return_counts=True)[1].tolist()


def test_n_a_class_and_the_rest():
    for train, test in splits(3):
        assert counts(train) == [3, 3, 3]
        assert sorted(train + test) == list(range(len(LABELS)))
    for train, test in splits(3, max_test_per_class=7):
        assert counts(test) == [1, 6, 7]
        assert not set(train) & set(test)


def test_seeding():
    assert splits(3) == splits(3)
    assert len({tuple(train) for train, _ in splits(3) + splits(3, random_state=1)}) == 10


def test_in_model_selection():
    cv = PerClassSplit(2, n_splits=3)
    scores = cross_val_score(DummyClassifier(), LABELS, LABELS, cv=cv, scoring="balanced_accuracy")
    assert scores == pytest.approx([1 / 3] * cv.get_n_splits())
    assert "n_per_class=2" in repr(cv)


def test_refusals():
    with pytest.raises(ValueError, match="class 'a', which has 4"):
        splits(4)
    with pytest.raises(ValueError, match="needs the labels"):
        next(PerClassSplit(2).split(LABELS))
    with pytest.raises(ValueError, match="groups"):
        next(PerClassSplit(2).split(LABELS, LABELS, groups=LABELS))
