"""The methods' settings."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, NamedTuple

from haarvest._util.validation import number
from haarvest.errors import SettingError
from haarvest.recognition.lighting import CORRECTIONS


class Settings(NamedTuple):
    lighting: str = "tan-triggs"
    components: int | None = None
    distance: str = "cosine"
    shrinkage: float = 0.8
    match: str = "pictures"
    patches: int = 63
    classifier: str = "mixture"
    code: str = "probabilistic"
    seed: int = 0


TAKEN_BY = {
    "auto": (),
    "eigen": ("lighting", "components", "distance", "match"),
    "fisher": ("lighting", "components", "distance", "match", "shrinkage"),
    "ftc": ("lighting", "patches", "classifier", "code", "seed"),
}
_CHOICES = {
    "lighting": tuple(CORRECTIONS),
    "distance": ("cosine", "euclidean", "mahalanobis"),
    "match": ("pictures", "means"),
    "classifier": ("mixture", "svm"),
    "code": ("probabilistic", "hard"),
}
_RANGES = {"components": (1, 3584), "patches": (1, 255), "seed": (0, 2**32 - 1)}


def checked(method: str, given: Mapping[str, Any]) -> Settings:
    if not isinstance(method, str) or method not in TAKEN_BY:
        raise SettingError(f"method must be one of {', '.join(TAKEN_BY)}, not {method!r}")
    for name in given:
        if name not in TAKEN_BY[method]:
            raise SettingError(f"{method} has no setting {name!r}; it has {', '.join(TAKEN_BY[method]) or 'none'}")
    return Settings(**{name: _value(name, value) for name, value in given.items()})


def _value(name: str, value: Any) -> Any:
    if value is None and name in ("components", "lighting"):
        return "none" if name == "lighting" else None
    if name in _CHOICES:
        if not isinstance(value, str) or value not in _CHOICES[name]:
            raise SettingError(f"{name} must be one of {', '.join(_CHOICES[name])}, not {value!r}")
        return value
    if name in _RANGES:
        low, high = _RANGES[name]
        if not isinstance(value, Integral) or not low <= int(value) <= high:
            raise SettingError(f"{name} must be a whole number from {low} to {high}, not {value!r}")
        return int(value)
    return number(name, value, 0, 1)
