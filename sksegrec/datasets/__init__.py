"""Synthetic scenes, folders and tables of images, Caltech-101 and the splits that go with them."""

from sksegrec.datasets.caltech import fetch_caltech101
from sksegrec.datasets.cells import make_cells
from sksegrec.datasets.copies import find_near_copies
from sksegrec.datasets.folders import list_image_files, load_image_folder
from sksegrec.datasets.splits import PerClassSplit
from sksegrec.datasets.synthetic import make_objects
from sksegrec.datasets.tables import load_image_table

__all__ = [
    "PerClassSplit",
    "fetch_caltech101",
    "find_near_copies",
    "list_image_files",
    "load_image_folder",
    "load_image_table",
    "make_cells",
    "make_objects",
]
