"""Recursive neural networks. Importing the classifier does not load torch; using it does."""
