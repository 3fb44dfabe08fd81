"""Bring the table of objects (see `plain`) of an older model file up to date, in place."""

from collections.abc import Callable
from typing import Any

Table = list[dict[str, Any]]

#: ``MIGRATIONS[n]`` lists the edits, in order, that lead from format n to n + 1.
MIGRATIONS: dict[int, list[Callable[[Table], None]]] = {
    1: [],
}
