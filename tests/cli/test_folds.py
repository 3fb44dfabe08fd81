import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sksegrec.cli.folds import NEVER_TESTED, assign_folds


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, 12), st.integers(0, 3)), min_size=1, max_size=20),
    st.integers(2, 5),
)
def test_every_fold_trains_on_every_class_and_groups_stay_together(items, n_folds):
    groups, labels = np.array(items).T
    folds = assign_folds(groups, labels, n_folds, 0)
    for fold in set(folds) - {NEVER_TESTED}:
        assert set(labels[folds != fold]) == set(labels)
        assert not set(groups[folds == fold]) & set(groups[folds != fold])


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(2, 12), min_size=2, max_size=5), st.integers(2, 5))
def test_single_images_are_all_tested_and_spread_evenly(sizes, n_folds):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    folds = assign_folds(np.arange(len(labels)), labels, n_folds, 0)
    for members in [labels >= 0, *(labels == label for label in set(labels))]:
        assert np.ptp(np.bincount(folds[members], minlength=n_folds)) <= 1


def test_a_large_group_is_balanced_by_small_ones():
    groups = np.array([0] * 6 + [1, 1, 2, 2, 3, 3])
    assert np.bincount(assign_folds(groups, np.arange(12) % 2, 2, 0)).tolist() == [6, 6]
