"""Images, containers, validation and per-image execution, shared by every estimator."""
