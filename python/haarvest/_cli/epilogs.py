"""The lists of methods and settings that end a command's --help. They come from the registries."""

from dataclasses import fields

from haarvest._methods import METHODS

_OWN_OPTIONS = ("effort", "partial", "seed")  # These settings have options of their own.


def training_methods() -> str:
    defaults = {name: {one.name: one.default for one in fields(method.settings)} for name, method in METHODS.items()}
    shared = [name for name in next(iter(defaults.values())) if all(name in own for own in defaults.values())]
    paragraphs = ["The methods, and their settings for --set. None has to be set."]
    for name, own in defaults.items():
        listed = (key if value is None else f"{key}={value}" for key, value in own.items() if key not in shared)
        paragraphs.append(f"{name}: {METHODS[name].summary} Settings: {', '.join(listed)}.")
    common = ", ".join(name for name in shared if name not in _OWN_OPTIONS)
    return "\n\n".join([*paragraphs, f"Every method also has {common}. See docs/methods.md."])


def recognition_methods() -> str:
    from haarvest.recognition._settings import SETTING_NAMES, Settings

    paragraphs = ["The methods, and their settings for --set. docs/recognize.md explains them."]
    for method, names in SETTING_NAMES.items():
        own = (name for name in names if name not in _OWN_OPTIONS)
        listed = (name if (value := getattr(Settings, name)) is None else f"{name}={value}" for name in own)
        paragraphs.append(f"{method}: {', '.join(listed) or 'no settings'}.")
    return "\n\n".join(paragraphs)


EPILOGS = {"train": training_methods, "recognize": recognition_methods}
