"""Find a dataset's label files and images, and the split that each belongs to."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from urllib.parse import unquote

from haarvest._image.reading import IMAGE_SUFFIXES
from haarvest._util.files import FilePath
from haarvest.datasets._entries import problem_for_each
from haarvest.datasets._splits import SPLIT_WORDS, split_among, split_named
from haarvest.datasets._storage import Storage, folder_of, is_image_file, name_of_file, stem_of, suffix_of
from haarvest.errors import DataError

_IMAGE_FOLDERS = ("images", "jpegimages", "img", "imgs", "pictures", "photos", "image_2")
_LABEL_FOLDERS = ("labels", "annotations", "annotation", "ann", "xml", "xmls", "label_2")
# Labels may name the file that an image was converted from.
_SOURCE_SUFFIXES = IMAGE_SUFFIXES | {".dcm", ".xml", ".json", ".txt", ".npy", ".exr", ".dng", ".cr2", ".nef", ".pdf"}
_LIST_FLAG = re.compile(r"\s+-?[01]$")  # VOC's lists for one class say whether each image shows it.
_LEVELS_TO_IMAGE_SETS = 4
# Label Studio puts eight random digits before the names in all its exports. A date is split of the name.
_UPLOAD_PREFIX = re.compile(r"(?!(19|20)\d\d[01]\d[0-3]\d)[0-9a-f]{8}(-|__)")


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _upload_key(stem: str) -> str:
    """Return the key of a name that was uploaded to Label Studio, which drops spaces and punctuation."""
    return re.sub(r"[^-\w.]", "", _key(stem).replace(" ", "_"))


class DatasetFiles:
    """The files at and around the path that a user gave."""

    def __init__(self, data: FilePath, images: FilePath | None = None) -> None:
        self.storage = storage = Storage()
        self._folder_splits: dict[str, str | None] = {}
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
                file
                for folder in self._parallel_folders(_IMAGE_FOLDERS, _LABEL_FOLDERS)
                for file in storage.walk(folder)
            ]

    def with_suffix(self, *suffixes: str) -> list[str]:
        return [file for file, suffix in self._suffixes if suffix in suffixes]

    @cached_property
    def _suffixes(self) -> list[tuple[str, str]]:
        return [(file, suffix) for file in self.files if (suffix := suffix_of(file)) not in IMAGE_SUFFIXES]

    def split_of_folder(self, file: str) -> str | None:
        """Return the split that the deepest of a file's folders names. Folders above the user's path do not count."""
        folder = folder_of(file)
        if folder not in self._folder_splits:
            split = None
            if any(top and folder.startswith(top + "/") for top in (self.images, self.root)) and folder != self.images:
                siblings = map(stem_of, self.storage.listing(folder_of(folder)))
                split = split_among(name_of_file(folder), siblings) or self.split_of_folder(folder)
            self._folder_splits[folder] = split
        return self._folder_splits[folder]

    def split_of_file(self, file: str) -> str | None:
        """Return the split of a file that labels many images, whose own name counts too."""
        stem = stem_of(file)
        split = split_named(stem)
        is_of_one_image = split and stem.lower() not in SPLIT_WORDS and self.has_image(file)
        return split if split and not is_of_one_image else self.split_of_folder(file)

    @cached_property
    def listed_splits(self) -> dict[str, str]:
        """The split of each image that a list such as train.txt names. Val overrules train, and test overrules both."""
        by_split = sorted(self.split_lists.items(), key=lambda one: ("train", "val", "test").index(one[1][0]))
        trained = {image for _, (split, images) in by_split if split == "train" for image in images}
        splits: dict[str, str] = {}
        for _, (split, images) in by_split:
            repeats_train = split != "train" and trained and trained <= set(images)
            splits |= {image: split for image in images if not (repeats_train and image in trained)}
        return splits

    @cached_property
    def split_lists(self) -> dict[str, tuple[str, list[str]]]:
        """The split and the images of each text file that lists a split, as VOC, KITTI and Darknet have them."""
        if self.is_one_file:
            return {}
        paths, top = self.with_suffix(".txt"), self.root
        for _ in range(_LEVELS_TO_IMAGE_SETS - 1):
            top = folder_of(top)
            for folder in (f"{top}/ImageSets", f"{top}/ImageSets/Main"):
                paths += [f"{folder}/{name}" for name in self.storage.listing(folder) if suffix_of(name) == ".txt"]
        paths = [path for path in paths if split_named(stem_of(path)) and not self.has_image(path)]
        # VOC has lists for each class and each other task too. They count only where there are no others.
        main = [path for path in paths if not re.search("/ImageSets/(Layout|Segmentation|Action)/", path)] or paths
        plain = {folder_of(path) for path in main if stem_of(path).lower() in SPLIT_WORDS}
        lists = {}
        for path in paths:
            is_used = path in main and (stem_of(path).lower() in SPLIT_WORDS or folder_of(path) not in plain)
            images = self.read_image_list(path) if is_used else []
            if images or "/ImageSets/" in path:
                lists[path] = str(split_named(stem_of(path))), images
        return lists

    def read_image_list(self, file: str) -> list[str]:
        """Return the images that a text file names, one on each line. It is no such list if it names none."""
        images, missing = [], []
        try:
            lines = self.storage.lines(file)
        except DataError as error:
            self.problems.append(str(error))
            return []
        for number, line in lines:
            named = line.strip('"')
            try:
                images.append(self.find(named if self.images_named(named) else _LIST_FLAG.sub("", named), file))
            except DataError:
                missing.append(f"{file}, line {number}")
        if len(missing) > len(images) and any(len(line.split()) > 4 for _, line in lines):
            return []  # These are labels, and only their images with no boxes were found.
        if images:
            self.problems += problem_for_each(missing, "its picture was not found, or has namesakes")
        return images

    @cached_property
    def image_files(self) -> list[str]:
        """The images that labels may refer to by name alone."""
        if self.images:
            return list(filter(is_image_file, self.storage.walk(self.images)))
        near = self.storage.walk(self.root, 3) if self.is_one_file else self.files
        twins = [
            file
            for folder in self._parallel_folders(_LABEL_FOLDERS, _IMAGE_FOLDERS)
            for file in self.storage.walk(folder)
        ]
        return list(dict.fromkeys(filter(is_image_file, near + twins)))

    def has_image(self, label_file: str) -> bool:
        """Return whether a file is named after an image, as a.txt and a.jpg.txt are."""
        return bool(self.images_named(stem_of(label_file)))

    def images_named(self, name: str) -> list[str]:
        """Return the images that a name may mean. It may lack its suffix, or have another one."""
        if suffix_of(name) not in _SOURCE_SUFFIXES:
            return self._with_stem(name)
        alike = self._with_stem(stem_of(name))
        return [path for path in alike if _key(name_of_file(path)) == _key(name)] or self._with_stem(name) or alike

    def own_image(self, named: str, label_file: str) -> str:
        """Return the image of a file that labels just one. Renaming both leaves the name within the file stale."""
        named, stem = named.strip().replace("\\", "/"), stem_of(label_file)
        return stem if not named or (stem_of(named) != stem and self.has_image(label_file)) else named

    def find(self, named: str, label_file: str) -> str:
        """Return the image that a label file means, whichever machine's path it holds."""
        named = named.strip().replace("\\", "/")
        steps = [step for step in named.split("/") if step not in ("", ".")]
        home = folder_of(label_file)
        bases = [self.images] if self.images else [home, self.root]
        # A copy of the set must use its own pictures, so a full path is tried last.
        is_full = named.startswith("/") or named[1:2] == ":"
        if not is_full:
            for base in bases:
                if self._can_be_image(path := posixpath.normpath(f"{base}/{named}")):
                    return path
        same = self.images_named(steps[-1] if steps else "")
        if split := self.split_of_folder(label_file):  # Splits often number their images alike.
            same = [path for path in same if self.split_of_folder(path) in (split, None)]
        if is_full and named in same:
            return named
        if not same:
            above = folder_of(home)
            for path in (
                (named,) if is_full else (f"{above}/{named}", f"{above}/{stem_of(label_file).split('_')[-1]}/{named}")
            ):
                if self._can_be_image(path := posixpath.normpath(path)):
                    return path
            raise DataError(f"its picture {named} was not found")
        if len(same) == 1:
            return same[0]
        ranked = sorted(((self._closeness(path, steps, label_file), path) for path in same), reverse=True)
        if ranked[0][0] == ranked[1][0]:
            raise DataError(f"its picture {named} could be {ranked[0][1]} or {ranked[1][1]}")
        return ranked[0][1]

    def _can_be_image(self, path: str) -> bool:
        return suffix_of(path) not in (".txt", ".xml", ".json") and self.storage.is_file(path)

    def _closeness(self, path: str, steps: list[str], label_file: str) -> tuple[int, ...]:
        own, home = path.split("/"), label_file.split("/")
        return (
            _common_prefix(own[-2::-1], steps[-2::-1]),
            self.split_of_folder(path) == self.split_of_file(label_file),
            _common_prefix(own[:-1], home[:-1]),
            _common_prefix(own[-2::-1], home[-2::-1]),
            own[-1] == steps[-1],
            own[-2] == home[-2].replace("label", "image"),
            own[-2].lower() in _IMAGE_FOLDERS,
            suffix_of(path) in (".jpg", ".jpeg"),  # A PNG of the same name is usually a mask.
        )

    def _with_stem(self, stem: str) -> list[str]:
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
        for path in self.image_files:
            index[key(stem_of(path))].append(path)
        return dict(index)

    def _parallel_folders(self, these: tuple[str, ...], those: tuple[str, ...]) -> list[str]:
        """Return the folders that mirror the root, as images/train does labels/train."""
        steps = self.root.split("/")
        for at in range(len(steps) - 1, max(len(steps) - 3, 0), -1):
            if steps[at].lower() in these:
                above = "/".join(steps[:at])
                names = [name for name in sorted(self.storage.listing(above)) if name.lower() in those]
                return ["/".join([above, name, *steps[at + 1 :]]) for name in names]
        return []


def _common_prefix(a: list[str], b: list[str]) -> int:
    return next((n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
