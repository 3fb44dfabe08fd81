"""Synthetic scenes, folders of photographs, Caltech-101 and the splits that go with them."""

from sksegrec.datasets.synthetic import make_objects

__all__ = ["make_objects"]
