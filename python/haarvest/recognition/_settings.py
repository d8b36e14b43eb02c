"""The methods' settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from haarvest._util.settings import checked, one_of, real, setting, whole
from haarvest._util.validation import choice
from haarvest.errors import SettingError
from haarvest.recognition._gallery import HEIGHT, WIDTH
from haarvest.recognition._lighting import CORRECTIONS


class SettingArguments(TypedDict, total=False):
    """The keywords of `Recognizer`, for editors to complete."""

    lighting: Literal["tan-triggs", "equalize", "none"]
    components: int | None
    distance: Literal["cosine", "euclidean", "mahalanobis"]
    match: Literal["pictures", "means"]
    shrinkage: float
    patches: int
    classifier: Literal["mixture", "svm"]
    code: Literal["probabilistic", "hard"]
    seed: int


@dataclass(frozen=True)
class Settings:
    lighting: str = setting(one_of(*CORRECTIONS), "tan-triggs")
    components: int | None = setting(whole(1, HEIGHT * WIDTH))
    distance: str = setting(one_of("cosine", "euclidean", "mahalanobis"), "cosine")
    match: str = setting(one_of("pictures", "means"), "pictures")
    shrinkage: float = setting(real(0, 1), 0.8)
    patches: int = setting(whole(1, 255), 63)
    classifier: str = setting(one_of("mixture", "svm"), "mixture")
    code: str = setting(one_of("probabilistic", "hard"), "probabilistic")
    seed: int = setting(whole(0, 2**32 - 1), 0)


SETTING_NAMES = {
    "auto": (),
    "eigen": ("lighting", "components", "distance", "match"),
    "fisher": ("lighting", "components", "distance", "match", "shrinkage"),
    "ftc": ("lighting", "patches", "classifier", "code", "seed"),
}


def settings_for(method: str, given: Mapping[str, Any]) -> Settings:
    """Check a method's name and its settings."""
    names = SETTING_NAMES[choice("method", method, SETTING_NAMES)]
    for name in given.keys() - names:
        raise SettingError(f"{method} has no setting {name!r}; it has {', '.join(names) or 'none'}")
    # The command line reads `lighting=none` as None.
    return checked(Settings, {**given, "lighting": "none"} if given.get("lighting", "") is None else given, method)
