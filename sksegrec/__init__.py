"""Recognise objects in images from their segmentations, with scikit-learn estimators."""

from importlib.metadata import version

from sksegrec.core.images import load_image
from sksegrec.core.ragged import Ragged
from sksegrec.neural.classifier import RecursiveNNClassifier
from sksegrec.presets.trees import make_tree_pipeline
from sksegrec.trees.builder import MRTBuilder
from sksegrec.trees.graph import Graph

__version__ = version("sksegrec")

__all__ = [
    "Graph",
    "MRTBuilder",
    "Ragged",
    "RecursiveNNClassifier",
    "load_image",
    "make_tree_pipeline",
]
