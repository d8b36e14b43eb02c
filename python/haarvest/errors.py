"""The errors that users can cause, and the warnings that they should hear."""

import inspect
import warnings


class HaarvestError(Exception):
    """The base of every error that comes from a user's input. The message names the input and the cause."""


class PictureError(HaarvestError):
    """A picture cannot be read or used."""


class ModelError(HaarvestError):
    """A model cannot be loaded."""


class DataError(HaarvestError):
    """Labelled data cannot be read or trained on."""


class OutputError(HaarvestError):
    """A file cannot be written."""


class SettingError(HaarvestError, ValueError):
    """An argument or setting cannot work."""


class HaarvestWarning(UserWarning):
    """Something that the user should know, though the work went on."""


class InterruptedWarning(HaarvestWarning):
    """Ctrl-C ended the work early, and the result so far was kept."""


class UnlabelledWarning(HaarvestWarning):
    """The training pictures seem to show objects that have no box."""


def cause_of(error: BaseException) -> str:
    """Put another library's error in words, without the file name that our own message already gives."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def warn(message: str, category: type[HaarvestWarning] = HaarvestWarning) -> None:
    """Issue a warning that points at the user's own line, however deep in the package it arises."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "haarvest":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
