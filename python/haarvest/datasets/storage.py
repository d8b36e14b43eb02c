"""Folders and zips as one tree of paths. Paths are strings with forward slashes, as Path objects cost too much."""

import io
import os
import posixpath
import threading
import zipfile
import zlib
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, cast

from haarvest.errors import DataError, cause_of
from haarvest.files import FilePath
from haarvest.images import PICTURE_SUFFIXES, ImageLike

MAX_DEPTH = 12
MAX_FILE_BYTES = 2 << 30
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, NotImplementedError)


def suffix_of(path: str) -> str:
    return "." + path.rpartition("/")[2].rpartition(".")[2].lower()


def stem_of(path: str) -> str:
    name = path.rpartition("/")[2]
    return name.rpartition(".")[0] or name


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def is_picture(path: str) -> bool:
    return suffix_of(path) in PICTURE_SUFFIXES


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


class ZipMember(io.RawIOBase):
    """A file in a zip, unpacked when it is read. Each thread has its own position, and few members stay in memory."""

    def __init__(self, archive: zipfile.ZipFile, info: zipfile.ZipInfo, name: str) -> None:
        self._archive, self._info, self.name = archive, info, name
        self._positions: dict[int, int] = {}

    def content(self) -> bytes:
        if self._info.file_size > MAX_FILE_BYTES:
            raise OSError(f"it unpacks to more than {MAX_FILE_BYTES >> 30} GB")
        try:
            return _unpacked(self._archive, self._info)
        except _ZIP_ERRORS as error:
            raise OSError("the zip needs a password" if self._info.flag_bits & 1 else cause_of(error)) from error

    def read(self, size: int | None = -1) -> bytes:
        start = self.tell()
        piece = self.content()[start : None if size is None or size < 0 else start + size]
        self.seek(start + len(piece))
        return piece

    def seek(self, offset: int, whence: int = 0) -> int:
        position = self._positions[threading.get_ident()] = offset + (0, self.tell(), self._info.file_size)[whence]
        return position

    def tell(self) -> int:
        return self._positions.get(threading.get_ident(), 0)

    def readable(self) -> bool:
        return True

    seekable = readable

    def __reduce__(self) -> tuple[Any, ...]:
        return bytes, (self.content(),)


@lru_cache(maxsize=16)
def _unpacked(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    return archive.read(info)


class Storage:
    """Lists each folder once. A zip that was opened is a folder like any other."""

    def __init__(self) -> None:
        self._listings: dict[str, dict[str, bool]] = {}
        self._members: dict[str, ZipMember] = {}

    def enter(self, given: FilePath) -> str:
        """The tree's path for a user's, which must exist and may lead into a zip."""
        path = Path(os.path.abspath(os.path.expanduser(given)))  # noqa: PTH100, PTH111
        for step in (*reversed(path.parents), path):
            if step.suffix.lower() == ".zip" and step.as_posix() not in self._listings and step.is_file():
                self._open_zip(step.as_posix())
        found = path.as_posix()
        if not os.fspath(given) or not (self.is_folder(found) or self.is_file(found)):
            raise DataError(f"cannot read {os.fspath(given)!r}: there is no such file or folder")
        return found

    def listing(self, folder: str) -> dict[str, bool]:
        """Each name in a folder, and whether it is a folder itself."""
        if folder not in self._listings:
            try:
                with os.scandir(folder or "/") as entries:
                    self._listings[folder] = {e.name: e.is_dir() for e in entries if not _is_litter(e.name)}
            except (OSError, ValueError):
                return {}
        return self._listings[folder]

    def is_folder(self, path: str) -> bool:
        return path in self._listings or os.path.isdir(path)  # noqa: PTH112

    def is_file(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        return self._listings.get(folder, {}).get(name) is False or os.path.isfile(path)  # noqa: PTH113

    def walk(self, folder: str, depth: int = MAX_DEPTH, _above: tuple[str, ...] = ()) -> list[str]:
        """Every file below a folder, in order of name."""
        real = os.path.realpath(folder)
        if real in _above:  # A link back to a folder that is being walked.
            return []
        files = []
        for name, is_folder in sorted(self.listing(folder).items()):
            if not is_folder:
                files.append(f"{folder}/{name}")
            elif depth:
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

    def text(self, path: str) -> str:
        try:
            text = self.read(path).decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise DataError(f"{path}, line {line}: this is not UTF-8 text; save the file as UTF-8") from None
        return text

    def lines(self, path: str) -> list[tuple[int, str]]:
        """The numbered lines that are neither blank nor comments."""
        numbered = enumerate(map(str.strip, self.text(path).splitlines()), 1)
        return [(number, line) for number, line in numbered if line and not line.startswith("#")]

    def image(self, path: str) -> ImageLike:
        return cast(IO[bytes], self._members[path]) if path in self._members else path

    def _open_zip(self, path: str) -> None:
        try:
            archive = zipfile.ZipFile(path)
        except (OSError, ValueError, *_ZIP_ERRORS) as error:
            raise DataError(f"cannot read {path}: {cause_of(error)}") from error
        self._listings[path] = {}
        for info in archive.infolist():
            names = posixpath.normpath(info.filename.replace("\\", "/")).strip("/").split("/")
            if info.is_dir() or len(names) > MAX_DEPTH + 1 or any(map(_is_litter, names)):
                continue
            inner = path
            for number, name in enumerate(names, 1):
                self._listings.setdefault(inner, {})[name] = number < len(names)
                inner = f"{inner}/{name}"
            self._members[inner] = ZipMember(archive, info, inner)
