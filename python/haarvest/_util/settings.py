"""A method's settings are a frozen dataclass whose fields carry their own checks."""

from collections.abc import Callable, Mapping
from dataclasses import field, fields
from difflib import get_close_matches
from functools import partial
from typing import Any

from haarvest._util.validation import choice, flag, number, whole_number
from haarvest.errors import SettingError

__all__ = ["checked", "flag", "one_of", "real", "setting", "whole"]

Check = Callable[[str, Any], Any]


def setting(check: Check, default: Any = None) -> Any:
    """Declare a field of a settings dataclass. A default of `None` leaves the choice to the method."""
    return field(default=default, metadata={"check": check})


def whole(low: int, high: int) -> Check:
    return partial(whole_number, low=low, high=high)


def real(low: float, high: float) -> Check:
    return partial(number, low=low, high=high)


def one_of(*choices: str) -> Check:
    return partial(choice, choices=choices)


def checked[Settings](kind: type[Settings], given: Mapping[str, Any], method: str) -> Settings:
    """Build the settings, and refuse by name any that is unknown or cannot work. `None` stands for the default."""
    checks = {one.name: one.metadata["check"] for one in fields(kind)}  # type: ignore[arg-type]
    for name in given.keys() - checks.keys():
        guess = "".join(f" Did you mean {close}?" for close in get_close_matches(name, checks, 1))
        known = ", ".join(checks) or "none"
        raise SettingError(f"{name} is not a setting of the method {method}, which has: {known}.{guess}")
    return kind(**{name: checks[name](name, value) for name, value in given.items() if value is not None})
