import numpy as np
import pandas as pd
import pytest

from sksegrec.core.labels import check_groups, check_labels, check_weights


def test_labels():
    classes, codes = check_labels(object(), ["b", "nan", "b"], 3)
    assert (classes.tolist(), codes.tolist()) == (["b", "nan"], [0, 1, 0])
    for y, message in [(None, "requires y"), ([0, 1], "inconsistent"), ([1, 1, 1], "one class")]:
        with pytest.raises(ValueError, match=message):
            check_labels(object(), y, 3)


@pytest.mark.parametrize(
    "values",
    [
        ["a", np.nan, "b"],
        ["a", None, "b"],
        [["a"], [pd.NA], ["b"]],
        np.array([0, np.nan, 1]),
        np.ma.masked_equal([0, 9, 1], 9),
        pd.Series(["a", None, "b"], index=[7, 8, 9], dtype="category"),
        pd.Series([0, None, 1], dtype="Int64"),
    ],
)
def test_a_missing_label_or_group_is_refused_by_index(values):
    with pytest.raises(ValueError, match=r"y is missing .* index 1"):
        check_labels(object(), values, 3)
    with pytest.raises(ValueError, match=r"groups is missing .* index 1"):
        check_groups(values, 3)


def test_groups_of_any_type_are_numbered():
    assert check_groups(["x", 1, "x", "1"], 4).tolist() == [0, 1, 0, 2]


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, -1], r"\[1\] is -1"), ([np.inf, 1], r"\[0\] is inf"), ([0, 0], "zero"), ([1], "1 in")],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(ValueError, match=message):
        check_weights(weights, 2)
