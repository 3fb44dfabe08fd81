from .caltech import fetch_caltech101 as fetch_caltech101
from .cells import make_cells as make_cells
from .copies import find_near_copies as find_near_copies
from .folders import list_image_files as list_image_files
from .folders import load_image_folder as load_image_folder
from .splits import PerClassSplit as PerClassSplit
from .synthetic import make_objects as make_objects
from .tables import load_image_table as load_image_table
