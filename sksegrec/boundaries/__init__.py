"""Segment boundaries as strings of local descriptors (Roth and Ommer, section 3)."""
