"""Keep users' names as text, in a terminal and in a spreadsheet."""

import sys
from typing import Any

from tqdm import tqdm

_FORMULA_STARTS = ("=", "+", "-", "@")


def printable(text: Any) -> str:
    """Spell out control characters, and the bytes of a file name that is not valid Unicode."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def note(message: str) -> None:
    """Tell the user something, apart from the results and clear of any progress bar."""
    tqdm.write(printable(message), file=sys.stderr)


def cell(value: Any, prefix: str = "'") -> Any:
    """Put a prefix on text that a spreadsheet would run as a formula."""
    risky = isinstance(value, str) and (value[:1].isspace() or value.startswith(_FORMULA_STARTS))
    return prefix + value if risky else value


def to_standard_output(content: bytes) -> None:
    """Write results as they are, whatever the terminal's encoding."""
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()
