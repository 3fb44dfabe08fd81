"""Object masks: what classes teach about them, and how one image sharpens that."""
