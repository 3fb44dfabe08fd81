import pytest

from benchmarks.planted import RIGHT_CUES, shares


@pytest.mark.parametrize("kind", RIGHT_CUES)
def test_the_right_cue_and_the_right_place_get_most_of_the_evidence(kind):
    (in_cues, in_place, area), weights = shares(kind, n_test=4)
    assert in_cues > 0.5
    assert in_place > 0.5 > area
    assert sum(weights[name] for name in RIGHT_CUES[kind]) > 0.5
