from .compositional import CompositionalClassifier as CompositionalClassifier
from .explanation import explain as explain
from .foreground import KernelGMMForeground as KernelGMMForeground
from .reasons import Evidence as Evidence
from .reasons import Explanation as Explanation
from .vote import SegmentVoteClassifier as SegmentVoteClassifier
