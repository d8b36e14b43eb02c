"""Read YOLO's data.yaml, Darknet's .data, and lists of class names."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from haarvest.datasets._formats import NotLabelsError
from haarvest.datasets._storage import Storage, folder_of, name_of_file, suffix_of
from haarvest.errors import DataError

CONFIGS = (".yaml", ".yml", ".data")
_NAME_LISTS = ("classes.txt", "_darknet.labels", "labels.txt", "names.txt", "class_names.txt", "_classes.txt")
_SPLIT_KEYS = {"train": ("train",), "val": ("val", "valid", "validation"), "test": ("test",)}
_CLASS_KEY = re.compile(rb"""(?im)(^|[{,])\W*(names|nc|classes)["']?\s*[:=]""")
_NUMBERED_NAME = re.compile(r"(\d{1,6})\s*[:,\s]\s*(\S.*)")


class Config(NamedTuple):
    """What a config says. `places` holds the folders and lists of each split, which lie below `root`."""

    file: str = ""
    names: Sequence[str] = ()
    places: Mapping[str, Sequence[str]] = {}
    root: str = ""
    has_keypoints: bool = False

    @property
    def format(self) -> str:
        return "Darknet" if suffix_of(self.file) == ".data" else "YOLO"


def is_name_list(path: str) -> bool:
    return suffix_of(path) == ".names" or name_of_file(path).lower() in _NAME_LISTS


def read_names(storage: Storage, file: str, problems: list[str]) -> list[str]:
    """Read a class name from each line. A name may start with #, and lines may be numbered from 0."""
    try:
        lines = [line.strip() for line in storage.text(file).rstrip().splitlines()]
    except DataError as error:
        problems.append(f"{error}; its classes go by their numbers")
        return []
    gaps = [number for number, line in enumerate(lines, 1) if not line or re.match(r"#\s+\S", line)]
    names = [line for line in lines if line and not re.match(r"#\s+\S", line)]
    if gaps:
        problems.append(f"{file}, line {gaps[0]}: it is blank or a comment, so it is not counted as a class")
    matches = [match for name in names if (match := _NUMBERED_NAME.fullmatch(name))]
    is_numbered = [int(match[1]) for match in matches] == list(range(len(names)))
    return [match[2] for match in matches] if is_numbered else names


def read_config(storage: Storage, file: str, resolve: Callable[[str, str], str | None], problems: list[str]) -> Config:
    """Read a data.yaml or a .data file. `resolve` finds a path that it holds, given the file's folder."""
    settings: dict[str, Any] = {}
    if _CLASS_KEY.search(content := storage.read(file)):
        if suffix_of(file) == ".data":
            pairs = (line.partition("=") for _, line in storage.lines(file))
            settings = {key.strip().lower(): value.strip() for key, _, value in pairs}
        else:
            settings = _load_yaml(file, content)
    if not settings.keys() & {"names", "nc", "classes" if suffix_of(file) == ".data" else "nc"}:
        raise NotLabelsError(f"{file}: it lists no class names, so it is not YOLO's data.yaml or Darknet's .data")
    names = settings.get("names") or []
    if isinstance(names, str) and suffix_of(names) in (".names", ".txt", ".list", ".labels"):
        if not (found := resolve(folder_of(file), names)):
            problems.append(f"{file}: its list of names, {names}, was not found")
        names = read_names(storage, found, problems) if found else []
    elif isinstance(names, dict) and all(key.isdecimal() and len(key) < 6 for key in names):
        by_number = {int(key): name for key, name in names.items()}
        names = [by_number.get(number, str(number)) for number in range(max(by_number) + 1)]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise DataError(f"{file}: names must be a list, such as [cat, dog], or lines such as '0: cat'")
    places = {split: paths for split, keys in _SPLIT_KEYS.items() if (paths := _paths(file, settings, keys))}
    root = next(iter(_paths(file, settings, ("path",))), "")
    return Config(file, names, places, "" if root == "." else root, bool(settings.keys() & {"kpt_shape", "nkpt"}))


def _paths(file: str, settings: dict[str, Any], keys: Sequence[str]) -> list[str]:
    """Return the paths under the first of the keys. Nothing nested is expanded, as YAML's aliases can make it vast."""
    value: Any = next((settings[key] for key in keys if settings.get(key) not in (None, "", "null", "~", "None")), [])
    paths = value if isinstance(value, list) else [value]
    if not all(isinstance(path, str) for path in paths):
        raise DataError(f"{file}: {keys[0]} must be a path or a list of paths")
    return list(dict.fromkeys(paths))


def _load_yaml(file: str, content: bytes) -> dict[str, Any]:
    import yaml

    try:
        # The base loader keeps every value as text, so that classes called "no" or "010" keep their names.
        settings = yaml.load(content, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{file}, line {mark.line + 1}" if mark else file
        raise DataError(f"{where}: broken YAML: {getattr(error, 'problem', None) or error}") from None
    return {key.lower(): value for key, value in settings.items()} if isinstance(settings, dict) else {}
