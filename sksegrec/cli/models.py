"""What the commands do to a model on its way to and from a file."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_ARRAY_BACKENDS = [f"sklearn.externals.array_api_compat.{name}" for name in ("dask", "torch")]


def set_everywhere(model: Any, **values: Any) -> Any:
    """Set parameters in each step, and each estimator inside one, that has them."""
    names = {name: name.split("__")[-1] for name in model.get_params() if "__" in name}
    return model.set_params(**{name: values[own] for name, own in names.items() if own in values})


@contextmanager
def without_array_backends() -> Iterator[None]:
    """Keep a listing of scikit-learn's classes from importing PyTorch and Dask, for seconds."""
    hidden = [name for name in _ARRAY_BACKENDS if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None bars an import.
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]
