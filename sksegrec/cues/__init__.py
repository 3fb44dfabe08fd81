"""Transformers that each turn one kind of evidence in an image into features."""
