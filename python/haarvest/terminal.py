"""Messages for a terminal."""

import sys


def tell(message: str) -> None:
    """Print to standard error."""
    print(printable(message), file=sys.stderr)


def printable(text: str) -> str:
    """Text in which users' file names and labels cannot control the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
