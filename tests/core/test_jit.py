import runpy
import signal

import numba
import numpy as np
import pytest

from sksegrec.core import jit
from sksegrec.core.jit import compiled

KERNELS = """
from sksegrec.core.jit import vectorised

@vectorised
def quotient(a, b):
    return a / b
"""
CALLER = """
@vectorised
def with_two(a):
    return quotient(a, 2.0)
"""
SLOW_KERNELS = """
import numpy as np
from sksegrec.core.jit import compiled

@compiled
def step(x):
    return np.cos(x)

def slow(n):
    x = 0.0
    for _ in range(n):
        x = step(x)
    return np.full(1, x), np.ones(1)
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
    assert (quotient.__wrapped__.stats.cache_path is not None) == writable
    assert any(tmp_path.rglob("*.nbc")) == writable


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer that sends signals")
def test_ctrl_c_inside_a_kernel_stays_ctrl_c(request, tmp_path):
    (source := tmp_path / "kernels.py").write_text(SLOW_KERNELS)
    slow = compiled(runpy.run_path(str(source))["slow"])
    assert [part.tolist() for part in slow(1)] == [[1.0], [1.0]]
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGVTALRM, before))
    with pytest.raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)
        while True:
            slow(5_000_000)


def test_another_releases_cache_is_never_read(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    (source := tmp_path / "kernels.py").write_text(KERNELS)
    runpy.run_path(str(source))["quotient"](1.0, 4.0)
    (index,) = tmp_path.rglob("*.nbi")
    index.write_bytes(b"csksegrec.gone\nLanes\n.")  # The pickle of a class that has moved.
    monkeypatch.setattr(jit, "__version__", "9.9.9")
    assert runpy.run_path(str(source))["quotient"](1.0, 4.0) == 0.25


def test_a_kernel_is_compiled_again_when_one_that_it_imports_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    (caller := tmp_path / "caller.py").write_text(CALLER)
    for operator, expected in (("/", 0.5), ("*", 2.0)):
        (callee := tmp_path / "callee.py").write_text(KERNELS.replace("/", operator))
        jit._source.cache_clear()
        imported = runpy.run_path(str(callee), run_name="callee")
        assert runpy.run_path(str(caller), imported)["with_two"](1.0) == expected
