"""Foreground learning, the two recognisers of Roth and Ommer, and explanations."""
