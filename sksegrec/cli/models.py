"""What the commands do to a model on its way to and from a file."""

from typing import Any


def set_everywhere(model: Any, **values: Any) -> Any:
    """Set parameters in each step, and each estimator inside one, that has them."""
    names = {name: name.split("__")[-1] for name in model.get_params() if "__" in name}
    return model.set_params(**{name: values[own] for name, own in names.items() if own in values})
