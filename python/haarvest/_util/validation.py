"""Checks of single arguments. Each returns the value in its plain type, or raises a `SettingError` that names it."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from haarvest.errors import SettingError

_HUGE = 1e30  # Any smaller number fits the kernels' 32-bit floats.


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """Return `value` as a finite float within its limits."""
    is_number = isinstance(value, (float, int, Real)) and not isinstance(value, bool)
    if not is_number or not -_HUGE < value < _HUGE or not low <= value <= high:
        raise SettingError(f"{name} must be a number{_limits(low, high, 'g')}, not {value!r}")
    return float(value)


def whole_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> int:
    """Return `value` as an int within its limits."""
    if not isinstance(value, (int, Integral)) or isinstance(value, bool) or not low <= int(value) <= high:
        raise SettingError(f"{name} must be a whole number{_limits(low, high, '')}, not {value!r}")
    return int(value)


def flag(name: str, value: Any) -> bool:
    """Return `value` if it is `True` or `False`."""
    if not isinstance(value, bool):
        raise SettingError(f"{name} must be True or False, not {value!r}")
    return value


def choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Return `value` if it is one of the choices."""
    if not isinstance(value, str) or value not in choices:
        raise SettingError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value


def _limits(low: float, high: float, style: str) -> str:
    if low == -math.inf:
        return ""
    return f" of at least {low:{style}}" if high == math.inf else f" from {low:{style}} to {high:{style}}"
