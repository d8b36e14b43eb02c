"""Warnings and errors, as messages for the page."""

import logging
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from haarvest.errors import HaarvestError, HaarvestWarning, cause_of

_collected: ContextVar[list[Warning] | None] = ContextVar("notices", default=None)


def route_warnings() -> None:
    """Route warnings once for the process, as `warnings.catch_warnings` would mix up the threads."""
    show = warnings.showwarning

    def route(message: Warning | str, category: type[Warning], *where: Any) -> None:
        if (notices := _collected.get()) is not None and issubclass(category, HaarvestWarning):
            notices.append(category(str(message)))
        else:
            show(message, category, *where)

    warnings.simplefilter("always", HaarvestWarning)
    warnings.showwarning = route  # type: ignore[assignment]


@contextmanager
def collecting(notices: list[Warning]) -> Iterator[None]:
    token = _collected.set(notices)
    try:
        yield
    finally:
        _collected.reset(token)


def in_plain_words(warning: Warning) -> str:
    """Reword what is meant for programmers, since the page has neither options by name nor AP."""
    text = str(warning).replace("lower min_size", "lower minimum size")
    return re.sub(r"its AP on held-out pictures is \d\.\d+", "it did poorly on pictures that it had not learned", text)


def message_of(error: BaseException) -> str:
    if isinstance(error, HaarvestError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename or 'a file'}: {cause_of(error)}"
    logging.getLogger(__name__).error("the studio met an unexpected error", exc_info=error)
    return f"something unexpected went wrong ({cause_of(error)}); the terminal has the details"


def unread_note(names: Sequence[str]) -> str:
    return f" Skipped {len(names)} that cannot be read, such as {names[0]}." if names else ""
