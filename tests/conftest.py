import os
from pathlib import Path

import pytest

from sksegrec import BoundaryStringExtractor
from sksegrec.datasets import make_objects


@pytest.fixture(scope="session")
def data_home():
    """The folder of public photographs; tests that need it skip without it."""
    folder = os.environ.get("SKSEGREC_DATA")
    if not folder or not (Path(folder) / "caltech101").is_dir():
        pytest.skip("set SKSEGREC_DATA to a folder with the Caltech and BSDS images")
    return Path(folder)


@pytest.fixture(scope="session")
def scenes():
    return make_objects(10, n_classes=3, n_background=6)


@pytest.fixture(scope="session")
def bags(scenes):
    return BoundaryStringExtractor().fit_transform(scenes.images)


@pytest.fixture(scope="session")
def paper_bags(scenes):
    return BoundaryStringExtractor("paper", spacing=5, max_strings=4).fit_transform(
        scenes.images[:6]
    )
