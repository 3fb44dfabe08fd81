from .discriminant import KernelDiscriminant as KernelDiscriminant
from .landmarks import Landmarks as Landmarks
from .sums import KernelSum as KernelSum
