"""Present folders and zips as one tree. Paths are strings with forward slashes, as Path objects cost too much."""

import os
import re
from pathlib import Path
from typing import IO, cast

from haarvest._image.reading import IMAGE_SUFFIXES, ImageLike
from haarvest._util.files import FilePath, is_hidden
from haarvest._util.zips import ZipMember, zip_members
from haarvest.errors import DataError, cause_of

MAX_DEPTH = 12
_STUDIO_EXPORT = re.compile(r"haarvest-(crops|yolo|voc|coco)(-\d+)?")


def suffix_of(path: str) -> str:
    return "." + path.rpartition("/")[2].rpartition(".")[2].lower()


def stem_of(path: str) -> str:
    name = path.rpartition("/")[2]
    return name.rpartition(".")[0] or name


def name_of_file(path: str) -> str:
    return path.rpartition("/")[2]


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def is_image_file(path: str) -> bool:
    return suffix_of(path) in IMAGE_SUFFIXES


def is_studio_export(name: str) -> bool:
    """Return whether a folder of this name only holds copies of the pictures and labels around it."""
    return bool(_STUDIO_EXPORT.fullmatch(name))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    """A link that loops or is forbidden must not spoil its folder's listing, as `is_dir` would."""
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112


class Storage:
    """A view of the disk that lists each folder once. A zip that was opened is a folder like any other."""

    def __init__(self) -> None:
        self._listings: dict[str, dict[str, bool]] = {}
        self._members: dict[str, ZipMember] = {}
        self.problems: list[str] = []
        """The folders that could not be listed."""

    def enter(self, given: FilePath) -> str:
        """Return the tree's form of a user's path, which must exist and may lead into a zip."""
        path = Path(os.path.abspath(os.path.expanduser(given)))  # noqa: PTH100, PTH111
        for step in (*reversed(path.parents), path):
            if step.suffix.lower() == ".zip" and step.as_posix() not in self._listings and step.is_file():
                self._open_zip(step.as_posix())
        found = path.as_posix()
        if not os.fspath(given) or not (self.is_folder(found) or self.is_file(found)):
            raise DataError(f"cannot read {os.fspath(given)!r}: there is no such file or folder")
        return found

    def listing(self, folder: str) -> dict[str, bool]:
        """Return each name in a folder, and whether it is a folder itself."""
        if folder not in self._listings:
            try:
                with os.scandir(folder or "/") as entries:
                    # Reading a pipe would wait for ever. A broken link stays, to be reported.
                    usable = (e for e in entries if e.is_symlink() or e.is_file() or e.is_dir())
                    self._listings[folder] = {e.name: _is_folder(e) for e in usable if not is_hidden(e.name)}
            except PermissionError as error:
                self.problems.append(f"{folder}: cannot be listed: {cause_of(error)}")
                return {}
            except OSError, ValueError:
                return {}
        return self._listings[folder]

    def is_folder(self, path: str) -> bool:
        return path in self._listings or os.path.isdir(path)  # noqa: PTH112

    def is_file(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        return self._listings.get(folder, {}).get(name) is False or os.path.isfile(path)  # noqa: PTH113

    def walk(self, folder: str, depth: int = MAX_DEPTH, _above: tuple[str, ...] = ()) -> list[str]:
        """Return every file below a folder, in order of name."""
        real = os.path.realpath(folder)
        if real in _above:  # This is a link back to a folder that is being walked.
            return []
        files = []
        for name, is_folder in sorted(self.listing(folder).items()):
            if not is_folder:
                files.append(f"{folder}/{name}")
            elif depth and not is_studio_export(name):
                files += self.walk(f"{folder}/{name}", depth - 1, (*_above, real))
        return files

    def read(self, path: str) -> bytes:
        try:
            if path in self._members:
                return self._members[path].content()
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123
                return file.read()
        except OSError as error:
            raise DataError(f"{path}: cannot be read: {cause_of(error)}") from error

    def is_same(self, path: str, other: str) -> bool:
        """Return whether two files can be read and have the same content."""
        try:
            return self.read(path) == self.read(other)
        except DataError:
            return False

    def text(self, path: str) -> str:
        try:
            return self.read(path).decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise DataError(f"{path}, line {line}: this is not UTF-8 text; save the file as UTF-8") from None

    def lines(self, path: str) -> list[tuple[int, str]]:
        """Return the numbered lines that are neither blank nor comments. An image's name may start with #."""
        numbered = enumerate(map(str.strip, self.text(path).splitlines()), 1)
        return [(n, line) for n, line in numbered if line and (line[0] != "#" or is_image_file(line.split()[0]))]

    def image(self, path: str) -> ImageLike:
        return cast(IO[bytes], self._members[path]) if path in self._members else path

    def _open_zip(self, path: str) -> None:
        self._listings[path] = {}
        try:
            members = list(zip_members(path, path))
        except OSError as error:
            raise DataError(f"cannot read {path}: {cause_of(error)}") from error
        for member in members:
            names, folder = member.path.split("/"), path
            if len(names) > MAX_DEPTH + 1:
                continue
            for number, name in enumerate(names, 1):
                self._listings.setdefault(folder, {})[name] = number < len(names)
                folder = f"{folder}/{name}"
            self._members[member.name] = member
