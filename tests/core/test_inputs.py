from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.base import BaseEstimator
from sklearn.utils import Bunch

from sksegrec.core.base import draw_seed
from sksegrec.core.inputs import check_images, check_records
from sksegrec.core.ragged import Ragged, Record

PATHS = ["a.jpg", "b.jpg"]
MIXED = [np.zeros((5, 6)), Image.new("RGB", (2, 3)), Path("a.jpg")]


class Step(BaseEstimator):
    def fit(self, X, y=None):
        return self


@dataclass(frozen=True, eq=False, repr=False)
class Early(Record):
    made_by = "EarlyStep"
    row: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Late(Early):
    made_by = "LateStep"


@pytest.mark.parametrize(
    "container",
    [
        list,
        tuple,
        iter,
        np.array,
        lambda paths: np.array(paths, object)[:, None],
        lambda paths: pd.Series(paths, index=[7, 3]),
        lambda paths: pd.DataFrame({"path": paths}),
    ],
)
def test_containers_of_paths(container):
    assert check_images(Step(), container(PATHS), reset=True) == PATHS


@pytest.mark.parametrize("container", [list, pd.Series])
def test_mixed_sources_pass_untouched(container):
    images = check_images(Step(), container(np.fromiter(MIXED, object)), reset=True)
    assert list(map(id, images)) == list(map(id, MIXED))


@pytest.mark.parametrize("container", [list, pd.Series])
@pytest.mark.parametrize("items", [[np.nan, "a.jpg"], ["a.jpg", np.nan]])
def test_a_missing_path_does_not_make_a_table(container, items):
    assert "a.jpg" in check_images(Step(), container(items), reset=True)


@pytest.mark.parametrize(
    ("shape", "image_shape", "expected"),
    [
        ((2, 5, 6), None, (5, 6)),
        ((2, 5, 6, 3), None, (5, 6, 3)),
        ((2, 30), (5, 6), (5, 6)),
        ((2, 30), None, (1, 30)),
    ],
)
def test_stacks_and_tables(shape, image_shape, expected):
    for X in (np.zeros(shape), np.zeros(shape).tolist()):
        images = check_images(Step(), X, reset=True, image_shape=image_shape)
        assert [np.shape(image) for image in images] == [expected] * 2


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        ("a.jpg", TypeError, "single one"),
        (MIXED[1], TypeError, "single one"),
        (np.zeros((8, 8, 3)), ValueError, "single image"),
        (np.zeros((40, 30, 2)), ValueError, "single image"),
        (np.zeros((8, 8)), ValueError, "single grey"),
        (Path(__file__).parent, TypeError, "load_image_folder"),
        (Bunch(images=PATHS), TypeError, "Bunch"),
        (set(PATHS), TypeError, "set"),
        ([], ValueError, "at least one"),
        (pd.DataFrame({"path": PATHS, "label": [0, 1]}), ValueError, "one column"),
        (Ragged([Early(np.zeros(1))]), TypeError, "output of EarlyStep"),
    ],
)
def test_mistakes_are_named(X, error, message):
    with pytest.raises(error, match=message):
        check_images(Step(), X, reset=False)


@pytest.mark.parametrize("columns", [["path", "mask"], ["mask", "path"]])
def test_a_tables_image_and_mask_columns_give_pairs(columns):
    table = pd.DataFrame({"path": [*PATHS, "c.jpg"], "mask": ["a.png", None, ""]}, index=[5, 3, 1])
    expected = [("a.jpg", "a.png"), "b.jpg", "c.jpg"]
    assert check_images(Step(), table[columns], reset=True) == expected
    table["mask"] = np.nan
    assert check_images(Step(), table[columns], reset=True) == [*PATHS, "c.jpg"]


def test_columns_of_arrays_give_pairs():
    images, masks = [np.zeros((5, 6)), np.zeros((3, 4))], [np.ones((5, 6)), np.ones((3, 4))]
    pairs = check_images(Step(), pd.DataFrame({"image": images, "cells": masks}), reset=True)
    assert pairs[1][0] is images[1] and pairs[1][1] is masks[1]


def test_a_step_fitted_on_records_refuses_a_bare_image():
    with pytest.raises(ValueError, match=r"pass \[image\]"):
        check_records(Step(), np.zeros((40, 30)), Late, Late, reset=False)


def test_bad_tables():
    with pytest.raises(ValueError, match="Row 1 contains NaN"):
        check_images(Step(), [[0, 1], [np.nan, 1]], reset=True)
    with pytest.raises(ValueError, match="does not fit"):
        check_images(Step(), np.zeros((2, 7)), reset=True, image_shape=(2, 3))


def test_refitting_on_images_forgets_the_table():
    check_images(step := Step(), np.zeros((2, 7)), reset=True)
    assert step.n_features_in_ == 7
    check_images(step, PATHS, reset=True)
    assert not hasattr(step, "n_features_in_")


def test_records():
    for X in (np.eye(2), [Late(row) for row in np.eye(2)]):
        assert check_records(Step(), X, Late, Late, reset=True)[1].row.tolist() == [0, 1]
    for X in (PATHS, Ragged([Early(np.zeros(1))])):
        with pytest.raises(TypeError, match="Put LateStep before it"):
            check_records(Step(), X, Late, Late, reset=True)


def test_seeds_leave_the_global_state_alone():
    before = np.random.get_state()  # noqa: NPY002
    assert draw_seed(7) == 7
    assert draw_seed(np.random.RandomState(1)) == draw_seed(np.random.RandomState(1))
    assert len({draw_seed(None) for _ in range(3)}) > 1
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002
