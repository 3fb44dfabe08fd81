"""The method packages list their public names, and import them on first use."""

import inspect
import subprocess
import sys
from importlib import import_module

import pytest
from numpydoc.docscrape import NumpyDocString

import sksegrec

PACKAGES = [
    "alignment", "boundaries", "kernel_methods", "neural", "presets", "recognition",
    "segmentation", "trees",
]  # fmt: skip


@pytest.mark.parametrize("name", PACKAGES)
def test_a_package_exports_its_public_names_with_pointers_to_others(name):
    package = import_module(f"sksegrec.{name}")
    homes = {each: getattr(getattr(sksegrec, each), "__module__", "") for each in sksegrec.__all__}
    public = {each for each, home in homes.items() if home.startswith(f"sksegrec.{name}.")}
    assert public and public <= set(package.__all__)
    for each in package.__all__:
        assert NumpyDocString(inspect.getdoc(getattr(package, each)))["See Also"], each


def test_names_are_imported_on_first_use_and_without_torch():
    script = """if True:
        import sys
        from importlib import import_module
        packages = [import_module(f"sksegrec.{name}") for name in sys.argv[1:]]
        assert "numba" not in sys.modules
        [getattr(package, name) for package in packages for name in package.__all__]
        assert "numba" in sys.modules and "torch" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script, *PACKAGES], check=True)
