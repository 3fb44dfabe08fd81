"""Synthetic scenes, folders of photographs, Caltech-101 and the splits that go with them."""

from sksegrec.datasets.caltech import fetch_caltech101
from sksegrec.datasets.folders import list_image_files, load_image_folder
from sksegrec.datasets.splits import PerClassSplit
from sksegrec.datasets.synthetic import make_objects

__all__ = [
    "PerClassSplit",
    "fetch_caltech101",
    "list_image_files",
    "load_image_folder",
    "make_objects",
]
