"""The classifier that learns which cues count."""
