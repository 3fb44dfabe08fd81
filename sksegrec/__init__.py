"""Recognise objects in images from their segmentations, with scikit-learn estimators."""

from importlib.metadata import version

from sksegrec.core.images import load_image
from sksegrec.core.ragged import Ragged

__version__ = version("sksegrec")

__all__ = [
    "Ragged",
    "load_image",
]
