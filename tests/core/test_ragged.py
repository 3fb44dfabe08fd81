import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.model_selection import train_test_split

from sksegrec.core.ragged import Ragged, Record, offsets_of, run_indices


@dataclass(frozen=True, eq=False, repr=False)
class Points(Record):
    points: np.ndarray
    number: np.ndarray

    def summary(self):
        return np.array([len(self.points), self.number])


@dataclass(frozen=True, eq=False, repr=False)
class OtherPoints(Points):
    pass


def make_records(lengths):
    return [
        Points(np.arange(2 * n, dtype=np.float32).reshape(n, 2) + i, np.array(i))
        for i, n in enumerate(lengths)
    ]


def assert_holds(ragged, records):
    assert len(ragged) == len(records)
    for got, expected in zip(ragged, records, strict=True):
        assert_array_equal(got.points, expected.points, strict=True)
        assert_array_equal(got.number, expected.number, strict=True)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.integers(0, 4), min_size=1, max_size=6), st.data())
def test_behaves_like_a_list(lengths, data):
    records, n = make_records(lengths), len(lengths)
    ragged = Ragged(records)
    part = data.draw(st.slices(n))
    rows = data.draw(st.lists(st.integers(-n, n - 1), max_size=5))
    mask = np.array(lengths) > 1
    assert_holds(ragged[part], records[part])
    assert_holds(ragged[rows], [records[row] for row in rows])
    assert_holds(ragged[mask], [records[row] for row in np.flatnonzero(mask)])
    assert_holds(ragged[part] + ragged, records[part] + records)
    assert_holds(pickle.loads(pickle.dumps(ragged)), records)
    assert_array_equal(ragged.stacked("points"), np.concatenate([r.points for r in records]))
    assert ragged.counts("points").tolist() == lengths


def test_array_form_is_the_summaries():
    ragged = Ragged(make_records([3, 0, 2]))
    assert ragged.shape == (3, 2)
    assert_array_equal(np.asarray(ragged), [[3, 0], [0, 1], [2, 2]])
    assert_array_equal(ragged[:, 0], [3, 0, 2])
    assert repr(ragged[[0, 2], ...]) == "Ragged(2 x Points)"


def test_scikit_learn_splits_it():
    records = make_records([1, 2, 3, 4])
    train, test = train_test_split(Ragged(records), test_size=1, shuffle=False)
    assert_holds(train, records[:3])
    assert_holds(test, records[3:])


def test_misuse():
    ragged = Ragged(make_records([1, 2]))
    with pytest.raises(IndexError):
        ragged[2]
    with pytest.raises(ValueError, match="at least one"):
        Ragged([])
    with pytest.raises(TypeError, match="one record type"):
        ragged + Ragged([OtherPoints(np.zeros((1, 2)), np.array(0))])


def test_runs():
    counts = np.array([2, 0, 3])
    assert offsets_of(counts).tolist() == [0, 2, 2, 5]
    assert run_indices(np.array([7, 1, 0]), counts).tolist() == [7, 8, 0, 1, 2]


@pytest.mark.parametrize("expected", [None, 1, 10**9])
def test_a_stream_is_packed_whatever_its_expected_length(expected):
    records = make_records([0, 1, 500, 3, 9000, 0])
    ragged = Ragged(iter(records), expected)
    assert_holds(ragged, records)
    assert ragged.values["points"].size == 2 * 9504


def test_a_wider_type_in_a_later_record_loses_nothing():
    records = [
        Points(np.uint8([[1, 2]]), np.array("a")),
        Points(np.uint16([[300, 4]]), np.array("abc")),
    ]
    ragged = Ragged(records)
    assert ragged.stacked("points").tolist() == [[1, 2], [300, 4]]
    assert ragged.values["number"].tolist() == ["a", "abc"]
