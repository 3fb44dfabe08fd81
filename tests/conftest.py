import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_home():
    """The folder of public photographs; tests that need it skip without it."""
    folder = os.environ.get("SKSEGREC_DATA")
    if not folder or not (Path(folder) / "caltech101").is_dir():
        pytest.skip("set SKSEGREC_DATA to a folder with the Caltech and BSDS images")
    return Path(folder)
