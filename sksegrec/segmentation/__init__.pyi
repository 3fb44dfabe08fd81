from .ensemble import SegmentationEnsemble as SegmentationEnsemble
from .record import Segmentations as Segmentations
