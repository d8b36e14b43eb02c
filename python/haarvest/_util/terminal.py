"""Messages for a terminal."""

import sys
from collections.abc import Mapping


def tell(message: str) -> None:
    """Print to standard error."""
    print(printable(message), file=sys.stderr)


def in_columns(facts: Mapping[str, str]) -> str:
    width = max(map(len, facts))
    return "\n".join(f"{name:<{width}}  {fact}" for name, fact in facts.items())


def printable(text: str) -> str:
    """Return text in which users' file names and labels cannot control the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
