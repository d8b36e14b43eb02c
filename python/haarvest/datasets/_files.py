"""Where a data set keeps things: its label files, its pictures, and its train, val and test parts."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, lru_cache
from urllib.parse import unquote

from haarvest.datasets._storage import Storage, folder_of, is_image_file, stem_of, suffix_of
from haarvest.errors import DataError
from haarvest.files import FilePath
from haarvest.images import PICTURE_SUFFIXES

_PARTS = {
    **dict.fromkeys(("train", "training", "trainval", "trainset"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "valset"), "val"),
    **dict.fromkeys(("test", "testing", "testset"), "test"),
}
_PICTURE_FOLDERS = ("images", "jpegimages", "img", "imgs", "pictures", "photos")
_LABEL_FOLDERS = ("labels", "annotations", "annotation", "ann", "xml", "xmls")
_LEVELS_TO_IMAGE_SETS = 4
# Label Studio puts eight random digits before the names in all its exports. A date is part of the name.
_UPLOAD_PREFIX = re.compile(r"(?!(19|20)\d\d[01]\d[0-3]\d)[0-9a-f]{8}(-|__)")


@lru_cache(maxsize=1024)
def split_named(path: str) -> str | None:
    """The part that the deepest telling name of a path stands for, as in train2017, cars_test or TrainImages."""
    for word in reversed(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", path)):
        if word.lower() in _PARTS:
            return _PARTS[word.lower()]
    return None


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _upload_key(stem: str) -> str:
    """An upload also loses its spaces and punctuation."""
    return re.sub(r"[^-\w.]", "", _key(stem).replace(" ", "_"))


class DatasetFiles:
    """The files at and around the path that a user gave."""

    def __init__(self, data: FilePath, images: FilePath | None = None) -> None:
        self.storage = storage = Storage()
        self._image_sets: dict[str, dict[str, str]] = {}
        self.path = storage.enter(data)
        self.is_one_file = not storage.is_folder(self.path)
        self.root = folder_of(self.path) if self.is_one_file else self.path
        self.images = None if images is None else storage.enter(images)
        if self.images and not storage.is_folder(self.images):
            raise DataError(f"images must be the folder or zip that holds the pictures, but {images} is a file")
        self.files = [self.path] if self.is_one_file else storage.walk(self.root)
        self.problems = list(storage.problems)
        if not self.is_one_file and all(map(is_image_file, self.files)):
            self.files += [
                file for twin in self._twins(_PICTURE_FOLDERS, _LABEL_FOLDERS) for file in storage.walk(twin)
            ]

    def with_suffix(self, *suffixes: str) -> list[str]:
        return [file for file, suffix in self._suffixes if suffix in suffixes]

    @cached_property
    def _suffixes(self) -> list[tuple[str, str]]:
        return [(file, suffix) for file in self.files if (suffix := suffix_of(file)) not in PICTURE_SUFFIXES]

    def split_of_folder(self, file: str) -> str | None:
        """The part that a file's folders name. Folders above the user's path do not count."""
        for top in (self.images, self.root):
            if top and file.startswith(top + "/"):
                return split_named(folder_of(file)[len(top) :])
        return None

    def split_of_file(self, file: str) -> str | None:
        """The part of a file that labels many pictures, whose own name counts too."""
        return split_named(stem_of(file)) or self.split_of_folder(file)

    def part_in_image_sets(self, label_file: str) -> str | None:
        """The part that VOC's lists give a file. They name it by its path within Annotations."""
        top, between = folder_of(label_file), list[str]()
        for _ in range(_LEVELS_TO_IMAGE_SETS):
            if top not in self._image_sets:
                self._image_sets[top] = self._read_image_sets(top)
            if parts := self._image_sets[top]:
                return parts.get("/".join([*between[1:], stem_of(label_file)]))
            between.insert(0, top.rpartition("/")[2])
            top = folder_of(top)
        return None

    def _read_image_sets(self, top: str) -> dict[str, str]:
        folders = f"{top}/ImageSets", f"{top}/ImageSets/Main"
        lists = {f"{folder}/{name}": name.lower() for folder in folders for name in self.storage.listing(folder)}
        return {
            line: part
            for word, part in _PARTS.items()  # Val comes after trainval, and so overrules it.
            for path, name in lists.items()
            if name == f"{word}.txt"
            for _, line in self.storage.lines(path)
        }

    @cached_property
    def pictures(self) -> list[str]:
        """The pictures that labels may refer to by name alone."""
        if self.images:
            return list(filter(is_image_file, self.storage.walk(self.images)))
        near = self.storage.walk(self.root, 3) if self.is_one_file else self.files
        twins = [file for twin in self._twins(_LABEL_FOLDERS, _PICTURE_FOLDERS) for file in self.storage.walk(twin)]
        return list(dict.fromkeys(filter(is_image_file, near + twins)))

    def has_image(self, label_file: str) -> bool:
        """Whether a file is named after a picture."""
        return bool(self._called(stem_of(label_file)))

    def own_image(self, named: str, label_file: str) -> str:
        """The picture of a file that labels just one. Renaming both leaves the name within the file stale."""
        named, stem = named.strip().replace("\\", "/"), stem_of(label_file)
        return stem if not named or (stem_of(named) != stem and self.has_image(label_file)) else named

    def find(self, named: str, label_file: str) -> str:
        """The picture that a label file means, whichever machine's path it holds."""
        named = named.strip().replace("\\", "/")
        steps = [step for step in named.split("/") if step not in ("", ".")]
        home = folder_of(label_file)
        bases = [self.images] if self.images else [home, self.root]
        # A copy of the set must use its own pictures, so a full path is tried last.
        is_full = named.startswith("/") or named[1:2] == ":"
        if not is_full:
            for base in bases:
                if self._is_picture_file(path := posixpath.normpath(f"{base}/{named}")):
                    return path
        name = steps[-1] if steps else ""
        alike = self._called(stem_of(name)) + self._called(name)
        same = [path for path in alike if _key(path.rpartition("/")[2]) == _key(name)] or list(dict.fromkeys(alike))
        if is_full and named in same:
            return named
        if not same:
            above = folder_of(home)
            for path in (
                (named,) if is_full else (f"{above}/{named}", f"{above}/{stem_of(label_file).split('_')[-1]}/{named}")
            ):
                if self._is_picture_file(path := posixpath.normpath(path)):
                    return path
            raise DataError(f"its picture {named} was not found")
        if len(same) == 1:
            return same[0]
        ranked = sorted(((self._closeness(path, steps, label_file), path) for path in same), reverse=True)
        if ranked[0][0] == ranked[1][0]:
            raise DataError(f"its picture {named} could be {ranked[0][1]} or {ranked[1][1]}")
        return ranked[0][1]

    def _is_picture_file(self, path: str) -> bool:
        return suffix_of(path) not in (".txt", ".xml", ".json") and self.storage.is_file(path)

    def _closeness(self, path: str, steps: list[str], label_file: str) -> tuple[int, ...]:
        own, home = path.split("/"), label_file.split("/")
        return (
            _shared(own[-2::-1], steps[-2::-1]),
            self.split_of_folder(path) == self.split_of_file(label_file),
            _shared(own[:-1], home[:-1]),
            _shared(own[-2::-1], home[-2::-1]),
            own[-1] == steps[-1],
            own[-2].lower() in _PICTURE_FOLDERS,
            suffix_of(path) in (".jpg", ".jpeg"),  # A PNG of the same name is usually a mask.
        )

    def _called(self, stem: str) -> list[str]:
        if _key(stem) not in self._by_stem and (prefix := _UPLOAD_PREFIX.match(stem)):
            return self._by_upload_stem.get(_upload_key(unquote(stem[prefix.end() :])), [])
        return self._by_stem.get(_key(stem)) or self._by_stem.get(_key(unquote(stem)), [])

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        return self._indexed(_key)

    @cached_property
    def _by_upload_stem(self) -> dict[str, list[str]]:
        return self._indexed(_upload_key)

    def _indexed(self, key: Callable[[str], str]) -> dict[str, list[str]]:
        index = defaultdict(list)
        for path in self.pictures:
            index[key(stem_of(path))].append(path)
        return dict(index)

    def _twins(self, these: tuple[str, ...], those: tuple[str, ...]) -> list[str]:
        """The folders that mirror the root, as images/train does labels/train."""
        steps = self.root.split("/")
        for at in range(len(steps) - 1, max(len(steps) - 3, 0), -1):
            if steps[at].lower() in these:
                above = "/".join(steps[:at])
                names = [name for name in sorted(self.storage.listing(above)) if name.lower() in those]
                return ["/".join([above, name, *steps[at + 1 :]]) for name in names]
        return []


def _shared(a: list[str], b: list[str]) -> int:
    return next((n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
