from . import datasets as datasets
from . import metrics as metrics
from . import plot as plot
from .alignment.kernel import AlignmentKernel as AlignmentKernel
from .boundaries.bag import StringBag as StringBag
from .boundaries.extractor import BoundaryStringExtractor as BoundaryStringExtractor
from .core.images import load_image as load_image
from .core.ragged import Ragged as Ragged
from .kernel_methods.discriminant import KernelDiscriminant as KernelDiscriminant
from .neural.classifier import RecursiveNNClassifier as RecursiveNNClassifier
from .neural.pretrained import DinoV2Features as DinoV2Features
from .objects.collection import Objects as Objects
from .objects.extraction import extract_objects as extract_objects
from .persistence import load_model as load_model
from .persistence import save_model as save_model
from .presets.boundaries import make_boundary_pipeline as make_boundary_pipeline
from .presets.trees import make_tree_pipeline as make_tree_pipeline
from .recognition.compositional import CompositionalClassifier as CompositionalClassifier
from .recognition.explanation import explain as explain
from .recognition.foreground import KernelGMMForeground as KernelGMMForeground
from .recognition.vote import SegmentVoteClassifier as SegmentVoteClassifier
from .segmentation.ensemble import SegmentationEnsemble as SegmentationEnsemble
from .segmentation.ensemble import Segmentations as Segmentations
from .trees.builder import MRTBuilder as MRTBuilder
from .trees.graph import Graph as Graph

__version__: str
