"""Segment boundaries as strings of local descriptors (Roth and Ommer, section 3)."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
