from .builder import MRTBuilder as MRTBuilder
from .graph import Graph as Graph
