import runpy

import numba
import numpy as np
import pytest

KERNELS = """
from sksegrec.core.jit import vectorised

@vectorised
def quotient(a, b):
    return a / b
"""


@pytest.mark.parametrize("writable", [True, False])
def test_kernels_are_cached_where_possible_and_run_anyway(tmp_path, monkeypatch, writable):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    (source := tmp_path / "kernels.py").write_text(KERNELS)
    if not writable:  # A file in the folder's place stops even a user who ignores permissions.
        (tmp_path / "__pycache__").touch()
        for variable in ("HOME", "XDG_CACHE_HOME"):
            monkeypatch.setenv(variable, str(tmp_path / "__pycache__"))
    quotient = runpy.run_path(str(source))["quotient"]
    assert quotient(1.0, 4.0) == 0.25
    assert quotient(1.0, 0.0) == np.inf
    assert (quotient.stats.cache_path is not None) == writable
    assert any(tmp_path.rglob("*.nbc")) == writable
