import numpy as np
import pytest

from sksegrec.boundaries.tracing import sample_curve, trace_curves


def trace(*masks, levels=None, **options):
    levels = np.full(masks[0].shape, 255, np.uint8) if levels is None else levels
    options = {"max_curves": 9, "min_length": 5, "max_overlap": 0.9} | options
    return trace_curves(enumerate(masks), levels, **options)


def box(top, bottom, left, right):
    mask = np.zeros((60, 80), np.uint8)
    mask[top:bottom, left:right] = 1
    return mask


def test_an_inner_segment_is_closed_and_sampled_evenly_clockwise():
    (curve,) = trace(box(10, 41, 20, 51))
    points = sample_curve(curve, (60, 80), 10, 100)
    assert curve.closed and len(points) == 12
    assert curve.salience == pytest.approx(120**0.5)
    steps = np.roll(points, -1, axis=0) - points
    np.testing.assert_array_equal(abs(steps).sum(axis=1), 10)
    assert (points[:, 0] * steps[:, 1] - points[:, 1] * steps[:, 0]).sum() > 0


def test_a_segment_across_the_image_gives_two_open_curves_off_the_border():
    curves = trace(box(20, 40, 0, 80))
    assert [curve.closed for curve in curves] == [False, False]
    assert sorted(tuple(np.unique(curve.pixels[:, 1])) for curve in curves) == [(20,), (39,)]
    assert all(len(curve.pixels) == 78 for curve in curves)


def test_both_sides_of_a_boundary_run_the_same_way_and_count_once():
    upper, lower = box(0, 20, 0, 80), box(20, 60, 0, 80)
    for mask in (upper, lower):
        assert (np.diff(sample_curve(trace(mask)[0], (60, 80), 8, 99)[:, 0]) > 0).all()
    assert len(trace(upper, lower)) == 1
    assert len(trace(upper, lower, max_overlap=1)) == 2


def test_the_boundary_map_ranks_the_curves():
    levels = np.full((60, 80), 10, np.uint8)
    levels[:, 50:] = 200
    (best,) = trace(box(5, 50, 5, 40), box(20, 30, 60, 70), levels=levels, max_curves=1)
    assert best.source == 1
