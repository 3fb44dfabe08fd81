from .bag import StringBag as StringBag
from .extractor import BoundaryStringExtractor as BoundaryStringExtractor
