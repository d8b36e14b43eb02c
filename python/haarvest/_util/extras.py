"""Libraries that a plain install leaves out."""

from collections.abc import Iterator
from contextlib import contextmanager

from haarvest.errors import HaarvestError


class MissingExtraError(HaarvestError, ImportError):
    """A feature needs a library that is not installed."""


@contextmanager
def needing(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import in the block into an error that gives the command to install the extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(f'{purpose} needs {error.name}; run: pip install "haarvest[{extra}]"') from error
