"""YOLO: a text file for each picture, with data.yaml or a list of class names."""

import posixpath
from collections.abc import Iterator
from typing import Any

from haarvest.datasets._entries import Box, Entry, parse_number, problem_for_each
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats import NotLabelsError
from haarvest.datasets._formats.shapes import around, from_centre
from haarvest.datasets._storage import Storage, folder_of, is_image_file, stem_of, suffix_of
from haarvest.errors import DataError

NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels.txt")
YAML = (".yaml", ".yml")
_KEYS = {"train": ("train",), "val": ("val", "valid", "validation"), "test": ("test",)}
_LEVELS_TO_NAMES = 4
_MAX_CLASS = 100_000
_LARGEST_FRACTION = 2  # A box may stick out of its picture.


class YoloReader:
    def __init__(self, layout: DatasetFiles) -> None:
        self.layout, self.storage = layout, layout.storage
        self._names: dict[str, list[str]] = {}

    def label_files(self) -> list[str]:
        """The text files that belong to a picture each."""
        paths = self.layout.files
        if self.layout.is_one_file and self.layout.path.rpartition("/")[2].lower() in NAME_LISTS:
            paths = self.storage.walk(self.layout.root, 3)
        texts = [f for f in paths if suffix_of(f) == ".txt" and f.rpartition("/")[2].lower() not in NAME_LISTS]
        folders = {folder_of(file) for file in texts if self.layout.has_image(file)}
        return [
            file
            for file in texts
            if self.layout.has_image(file)
            or (
                "/labels/" in file[len(folder_of(folder_of(self.layout.root))) :]
                and (not folders or folder_of(file) in folders)
            )
        ]

    def read_labels(self, file: str) -> list[Entry]:
        return [self._entry(stem_of(file), file, self._names_near(folder_of(file), _LEVELS_TO_NAMES))]

    def read_yaml(self, file: str, part: str | None) -> list[Entry]:
        """The pictures of one part of a data.yaml."""
        settings = _load_yaml(self.storage, file)
        names = _class_names(file, settings)
        entries, unlabelled = [], []
        for picture in self._split(file, settings, part):
            labels = self._labels_of(picture)
            entry = self._entry(picture, labels, names) if labels else Entry(picture, file, file)
            entry.part, entry.image = part, self.storage.image(picture)
            entries.append(entry)
            unlabelled += [] if labels else [picture]
        if unlabelled and len(unlabelled) == len(entries):
            if part == "train":
                raise DataError(f"{file}: none of its train pictures has a label file, such as {unlabelled[0]}")
            return []
        notes = problem_for_each(unlabelled, "it has no label file, which in YOLO means background")
        return [*entries, Entry(file=file, part=part, problems=notes)] if notes else entries

    def _split(self, file: str, settings: dict[str, Any], part: str | None) -> list[str]:
        """No picture is in train and in another part. A part that only repeats train, as YOLO's val may, is none."""
        if part is None:
            return []
        parts: dict[str, list[str]] = {name: [] for name in _KEYS}
        for name, keys in _KEYS.items():
            places: Any = next((settings[key] for key in keys if settings.get(key)), [])
            for place in places if isinstance(places, list) else [places]:
                pictures = list(self._pictures(file, str(settings.get("path") or "."), str(place)))
                if not pictures and name == part == "train":
                    raise DataError(f"{file}: no pictures were found at its train path, {place}")
                parts[name] += pictures
        train = set(parts["train"])
        for name in ("val", "test"):
            if train and train <= set(parts[name]):
                parts[name] = [picture for picture in parts[name] if picture not in train]
        held = {*parts["val"], *parts["test"]} if part == "train" else set()
        return [picture for picture in parts[part] if picture not in held]

    def _pictures(self, file: str, top: str, place: str) -> Iterator[str]:
        found = self._resolve(folder_of(file), place) or self._resolve(folder_of(file), f"{top}/{place}")
        if found and self.storage.is_folder(found):
            yield from filter(is_image_file, self.storage.walk(found))
        elif found:
            for line, named in self.storage.lines(found):
                try:
                    yield self.layout.find(named, found)
                except DataError:  # Reported when the picture is opened.
                    yield f"{named} ({found}, line {line})"

    def _resolve(self, home: str, place: str) -> str | None:
        """Paths in data.yaml are usually stale, so ever shorter ends of one are tried beside the file."""
        place = place.replace("\\", "/")
        steps = [step for step in place.split("/") if step not in ("", ".", "..")]
        bases = filter(None, (self.layout.images, home))
        tries = [posixpath.join(base, *steps[n:]) for base in bases for n in range(len(steps))]
        tries.insert(len(tries) if steps[-1:] != ["images"] else max(len(tries) - 1, 0), posixpath.join(home, place))
        paths = map(posixpath.normpath, tries)
        return next((path for path in paths if self.storage.is_folder(path) or self.storage.is_file(path)), None)

    def _labels_of(self, picture: str) -> str | None:
        folder, name = folder_of(picture), stem_of(picture)
        before, found, after = f"{folder}/".rpartition("/images/")
        folders = [f"{before}/labels/{after}".rstrip("/")] if found else []
        folders += [folder, f"{folder_of(folder)}/labels"]
        if (images := self.layout.images) and picture.startswith(images + "/"):
            inner = f"{folder[len(images) :]}/"
            folders += [
                f"{self.layout.root}{end}".rstrip("/")
                for end in (f"/labels{inner}", inner.replace("/images/", "/labels/"), f"{inner}labels")
            ]
        for home in folders:
            for suffix in (".txt", ".TXT"):
                if name + suffix in self.storage.listing(home):
                    return f"{home}/{name}{suffix}"
        return None

    def _entry(self, picture: str, file: str, names: list[str]) -> Entry:
        entry = Entry(picture, file, file, normalised=True, class_order=names)
        try:
            lines = self.storage.lines(file)
        except DataError as error:
            entry.problems, entry.incomplete = [str(error)], True
            return entry
        for line, text in lines:
            where = f"{file}, line {line}"
            with entry.reading_box(where):
                fields = text.partition("#")[0].replace(";", " ").split()
                fields = fields[0].split(",") if len(fields) == 1 else [field.rstrip(",") for field in fields]
                entry.boxes.append(
                    Box(_box([parse_number(field) for field in fields[1:]]), _name(fields[0], names), where)
                )
        return entry

    def _names_near(self, folder: str, levels: int) -> list[str]:
        if folder not in self._names:
            self._names[folder] = self._names_in(folder) or (
                self._names_near(folder_of(folder), levels - 1) if levels > 1 else []
            )
        return self._names[folder]

    def _names_in(self, folder: str) -> list[str]:
        for name in sorted(self.storage.listing(folder)):
            if name.lower() in NAME_LISTS:
                return [line for _, line in self.storage.lines(f"{folder}/{name}")]
            if name.lower() in ("data.yaml", "data.yml", "dataset.yaml", "dataset.yml"):
                return _class_names(f"{folder}/{name}", _load_yaml(self.storage, f"{folder}/{name}"))
        return []


def _box(values: list[float]) -> tuple[float, ...]:
    if len(values) < 4:
        raise ValueError("a line is a class and then centre x, centre y, width and height, or a polygon")
    # Five numbers end in a confidence. Keypoints follow a box in threes that end in a visibility of 0, 1 or 2.
    has_keypoints = len(values) % 3 == 1 and set(values[6::3]) <= {0, 1, 2} and (len(values) % 2 or 2 in values[6::3])
    is_box = len(values) <= 5 or has_keypoints
    if max(values[:4] if is_box else values) > _LARGEST_FRACTION:
        raise ValueError("its numbers must be fractions of the picture's size, from 0 to 1, not pixels")
    return from_centre(values[:4]) if is_box else around(values)


def _name(field: str, names: list[str]) -> str:
    if field in names and not field.isdigit():
        return field
    index = parse_number(field)
    if not index.is_integer() or not 0 <= index < (len(names) or _MAX_CLASS):
        raise ValueError(f"its class {field} is not a whole number from 0 to {(len(names) or _MAX_CLASS) - 1}")
    return names[int(index)] if names else str(int(index))


def _load_yaml(storage: Storage, file: str) -> dict[str, Any]:
    import yaml

    try:
        # The base loader keeps every value as text, so that classes called "no" or "010" keep their names.
        settings = yaml.load(storage.read(file), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{file}, line {mark.line + 1}" if mark else file
        raise DataError(f"{where}: broken YAML: {getattr(error, 'problem', None) or error}") from None
    settings = {str(key).lower(): value for key, value in settings.items()} if isinstance(settings, dict) else {}
    if not settings.keys() & {"names", "nc"}:
        raise NotLabelsError(f"{file}: it lists no class names, so it is not YOLO's data.yaml")
    return settings


def _class_names(file: str, settings: dict[str, Any]) -> list[str]:
    names = settings.get("names") or []
    if isinstance(names, dict) and all(key.isdecimal() and len(key) < 6 for key in names):
        numbered = {int(key): name for key, name in names.items()}
        names = [numbered.get(index, str(index)) for index in range(max(numbered) + 1)]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise DataError(f"{file}: names must be a list, such as [cat, dog], or lines such as '0: cat'")
    return names
