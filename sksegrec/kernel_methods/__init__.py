"""Discriminant analysis and mixtures in a kernel's space, on plain arrays."""
