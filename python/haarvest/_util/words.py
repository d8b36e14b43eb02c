"""Wording that messages and reports share."""


def counted(count: int, noun: str) -> str:
    """Return the count with its noun, in the plural unless the count is 1."""
    return f"{count} {noun}{'s' * int(count != 1)}"
