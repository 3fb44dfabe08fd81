"""Recognise objects in images from their segmentations, with scikit-learn estimators."""

from importlib.metadata import version

from sksegrec.alignment.kernel import AlignmentKernel
from sksegrec.boundaries.bag import StringBag
from sksegrec.boundaries.extractor import BoundaryStringExtractor
from sksegrec.core.images import load_image
from sksegrec.core.ragged import Ragged
from sksegrec.kernel_methods.discriminant import KernelDiscriminant
from sksegrec.neural.classifier import RecursiveNNClassifier
from sksegrec.persistence import load_model, save_model
from sksegrec.presets.boundaries import make_boundary_pipeline
from sksegrec.presets.trees import make_tree_pipeline
from sksegrec.recognition.compositional import CompositionalClassifier
from sksegrec.recognition.explanation import explain
from sksegrec.recognition.foreground import KernelGMMForeground
from sksegrec.recognition.vote import SegmentVoteClassifier
from sksegrec.segmentation.ensemble import SegmentationEnsemble, Segmentations
from sksegrec.trees.builder import MRTBuilder
from sksegrec.trees.graph import Graph

__version__ = version("sksegrec")

__all__ = [
    "AlignmentKernel",
    "BoundaryStringExtractor",
    "CompositionalClassifier",
    "Graph",
    "KernelDiscriminant",
    "KernelGMMForeground",
    "MRTBuilder",
    "Ragged",
    "RecursiveNNClassifier",
    "SegmentVoteClassifier",
    "SegmentationEnsemble",
    "Segmentations",
    "StringBag",
    "explain",
    "load_image",
    "load_model",
    "make_boundary_pipeline",
    "make_tree_pipeline",
    "save_model",
]
