"""Recognise objects in images from their segmentations, with scikit-learn estimators."""

from importlib.metadata import version

import lazy_loader

# The public names are listed in __init__.pyi, and each is imported when first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in __all__ if name not in ("datasets", "metrics", "plot")]
__version__ = version("sksegrec")
