from .loader import ImageLoader as ImageLoader
from .objectness import Objectness as Objectness
from .picture import Picture as Picture
