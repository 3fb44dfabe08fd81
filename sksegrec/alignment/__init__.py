"""Local alignment of boundary strings, and the kernels built on it."""
