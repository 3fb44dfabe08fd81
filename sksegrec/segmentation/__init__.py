"""Ensembles of low-level segmentations (Roth and Ommer, section 2)."""
