"""Wording that messages and reports share."""


def counted(count: int, noun: str) -> str:
    """Return the count with its noun, in the plural unless the count is 1."""
    return f"{count} {noun}{'s' * int(count != 1)}"


def verdict(hits: int, objects: int, false_alarms: int, images: int, noun: str = "picture") -> str:
    """Say in one plain sentence how a detector did."""
    alarms = f"{counted(false_alarms, 'false alarm') if false_alarms else 'no false alarm'} in {counted(images, noun)}"
    if not objects:
        return f"Gives {alarms}."
    if objects == 1:
        found = f"{'Finds' if hits else 'Misses'} the one object"
    elif hits in (0, objects):
        found = f"Finds {'all' if hits else 'none of the'} {objects} objects"
    else:
        # The share is rounded down, so that 100% always means all.
        found = f"Finds {hits} of {objects} objects" + (f" ({100 * hits // objects}%)" if objects > 10 else "")
    return f"{found}, with {alarms}."
