import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sksegrec.kernel_methods.ridge import Ridge, feature_spectrum, kernel_spectrum


def refit(features, targets, weights, alpha):
    design = np.c_[features, np.ones(len(features))]
    penalty = np.diag([alpha] * features.shape[1] + [0])
    return design @ np.linalg.solve(
        design.T * weights @ design + penalty, design.T * weights @ targets
    )


@pytest.mark.parametrize("linear", [False, True])
@pytest.mark.parametrize("width", [3, 40])
@settings(derandomize=True, max_examples=10, deadline=None)
@given(seed=st.integers(0, 1000), n_groups=st.sampled_from([2, 7, 100]))
def test_fitted_and_left_out_values_equal_refitting(linear, width, seed, n_groups):
    rng = np.random.default_rng(seed)
    features, targets = rng.normal(2, size=(24, width)), rng.normal(size=(24, 3))
    weights, groups = rng.random(24) * (rng.random(24) < 0.8), rng.integers(n_groups, size=24)
    targets -= weights @ targets / weights.sum()
    inputs = features if linear else features @ features.T
    spectrum = (feature_spectrum if linear else kernel_spectrum)(inputs, weights)
    ridge = Ridge(spectrum, targets, groups)
    fitted = (inputs - spectrum.mean_row) @ ridge.coefficients(0.3)
    np.testing.assert_allclose(fitted, refit(features, targets, weights, 0.3), atol=1e-7)
    expected = [
        refit(features, targets, weights * (groups != groups[i]), 0.3)[i] for i in range(24)
    ]
    np.testing.assert_allclose(ridge.left_out(0.3), expected, atol=1e-6)
