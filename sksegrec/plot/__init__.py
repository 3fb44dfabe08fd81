"""Pictures of what the estimators see, as scikit-learn Display classes."""

from sksegrec.plot.explanation import ExplanationDisplay
from sksegrec.plot.matches import AlignmentDisplay
from sksegrec.plot.segments import BoundaryStringsDisplay, ForegroundDisplay, SegmentationDisplay
from sksegrec.plot.trees import TreeDisplay

__all__ = [
    "AlignmentDisplay",
    "BoundaryStringsDisplay",
    "ExplanationDisplay",
    "ForegroundDisplay",
    "SegmentationDisplay",
    "TreeDisplay",
]
