from .kernel import AlignmentKernel as AlignmentKernel
from .pooling import PooledPoints as PooledPoints
from .strings import Alignment as Alignment
from .strings import StringAlignment as StringAlignment
