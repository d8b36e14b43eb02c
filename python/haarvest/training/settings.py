"""A method's settings, checked by name before any work starts."""

from collections.abc import Callable, Mapping
from dataclasses import field, fields
from difflib import get_close_matches
from numbers import Integral
from typing import Any, TypeVar

from haarvest.errors import SettingError
from haarvest.models import options

Settings = TypeVar("Settings")


def setting(check: Callable[[str, Any], Any], default: Any = None) -> Any:
    """A field of a method's `Settings` dataclass. `None` leaves the choice to the trainer."""
    return field(default=default, metadata={"check": check})


def whole(low: int, high: int) -> Callable[[str, Any], int]:
    def check(name: str, value: Any) -> int:
        if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
            raise SettingError(f"{name} must be a whole number from {low} to {high}, not {value!r}")
        return int(value)

    return check


def real(low: float, high: float) -> Callable[[str, Any], float]:
    return lambda name, value: options.number(name, value, low, high)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise SettingError(f"{name} must be True or False, not {value!r}")
    return value


def checked(kind: type[Settings], given: Mapping[str, Any], method: str) -> Settings:
    checks = {one.name: one.metadata["check"] for one in fields(kind)}  # type: ignore[arg-type]
    for name in given.keys() - checks.keys():
        guess = "".join(f" Did you mean {close}?" for close in get_close_matches(name, checks, 1))
        raise SettingError(f"{name} is not a setting of the method {method}, which has: {', '.join(checks)}.{guess}")
    return kind(**{name: checks[name](name, value) for name, value in given.items() if value is not None})


def check_tournament(tournament: int, population: int) -> None:
    if tournament > population:
        raise SettingError(f"tournament ({tournament}) cannot be larger than population ({population})")
