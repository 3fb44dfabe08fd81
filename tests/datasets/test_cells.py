import numpy as np
import pytest

from sksegrec import extract_objects
from sksegrec.datasets import make_cells


def test_each_class_differs_from_round_cells_in_one_thing():
    cells = make_cells(2, n_cells=30, size=400)
    table = extract_objects(cells.images, cells.label_images).table
    means = table.groupby(cells.labels)[["eccentricity", "intensity_max-1", "area"]].mean()
    relative = means / means.loc["round"]
    assert (relative > 1.5).loc[["elongated", "marked"]].to_numpy().tolist() == [
        [True, False, False],
        [False, True, False],
    ]


def test_the_seed_decides_and_a_crowded_field_is_refused():
    np.testing.assert_array_equal(make_cells(1).images, make_cells(1).images)
    assert (make_cells(1, random_state=1).images != make_cells(1).images).any()
    with pytest.raises(ValueError, match="size"):
        make_cells(n_cells=100, size=64)
