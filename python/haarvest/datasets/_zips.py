"""The files in a zip, each readable like a file of its own."""

import io
import lzma
import os
import posixpath
import threading
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from haarvest.errors import DataError, cause_of

MAX_FILE_BYTES = 2 << 30
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError, OverflowError)


class ZipMember(io.RawIOBase):
    """A file in a zip, unpacked when it is read. Each thread has its own position, and few members stay in memory."""

    def __init__(self, archive: zipfile.ZipFile, info: zipfile.ZipInfo, name: str) -> None:
        self._archive, self._info, self.name = archive, info, name
        self._process = os.getpid()
        self._positions: dict[int, int] = {}

    def content(self) -> bytes:
        if self._info.file_size > MAX_FILE_BYTES:
            raise OSError(f"it unpacks to more than {MAX_FILE_BYTES >> 30} GB")
        try:
            archive = self._archive if os.getpid() == self._process else _reopened(self._archive, os.getpid())
            return _unpacked(archive, self._info)
        except _ZIP_ERRORS as error:
            raise OSError(
                "the zip needs a password" if self._info.flag_bits & _ENCRYPTED else cause_of(error)
            ) from error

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


@lru_cache(maxsize=16)
def _reopened(archive: zipfile.ZipFile, _process: int) -> zipfile.ZipFile:
    """A forked process shares its parent's position in the file, so it needs the zip opened anew."""
    return zipfile.ZipFile(str(archive.filename))


def members_of(path: str) -> Iterator[tuple[str, ZipMember]]:
    """Each file's path within the zip, and the file."""
    try:
        archive = zipfile.ZipFile(path)
    except (OSError, *_ZIP_ERRORS) as error:
        raise DataError(f"cannot read {path}: {cause_of(error)}") from error
    for info in archive.infolist():
        name = info.filename
        if not info.flag_bits & _UTF8_NAME:
            with suppress(UnicodeError):  # macOS writes UTF-8 without saying so.
                name = name.encode("cp437").decode()
        if name and not (name := name.replace("\\", "/")).endswith("/"):
            inner = posixpath.normpath(name).strip("/")
            yield inner, ZipMember(archive, info, f"{path}/{inner}")
