"""Wording that messages and reports share."""


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * int(count != 1)}"
