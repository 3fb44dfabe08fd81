"""Fields of view that hold many objects."""
