"""Read the files in a zip, each like a file of its own. Nothing is ever unpacked to the disk."""

import io
import lzma
import os
import threading
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import IO, Any

from haarvest._util.files import is_hidden
from haarvest.errors import cause_of

MAX_FILE_BYTES = 2 << 30
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError, OverflowError)


class ZipMember(io.RawIOBase):
    """A file in a zip, unpacked when it is read. Each thread has its own position, and few members stay in memory.

    Attributes:
        path: Its path within the zip, with forward slashes. It never leads out of the zip.
        name: The zip's name and that path, for messages.
        size: The number of bytes that it claims to unpack to.
    """

    def __init__(self, archive: zipfile.ZipFile, info: zipfile.ZipInfo, zip_name: str, path: str) -> None:
        self._archive, self._info = archive, info
        self.path, self.name, self.size = path, f"{zip_name}/{path}", info.file_size
        self._process = os.getpid()
        self._positions: dict[int, int] = {}

    def unpack(self, max_bytes: int = MAX_FILE_BYTES) -> bytes:
        """Return the content without caching it. Every failure is an OSError that gives the cause."""
        if self._info.flag_bits & _ENCRYPTED:
            raise OSError("the zip needs a password")
        if self.size > max_bytes:
            raise OSError(f"it unpacks to more than {max_bytes >> 20:,} MB; unpack the zip first")
        try:
            archive = self._archive if os.getpid() == self._process else _reopened(self._archive, os.getpid())
            with archive.open(self._info) as content:
                return content.read(self.size + 1)  # Reading to the end would trust a size that may be false.
        except _ZIP_ERRORS as error:
            raise OSError(cause_of(error)) from error

    def content(self) -> bytes:
        """Return the content, which stays cached while it is among the last few that were read."""
        return _cached_content(self)

    def read(self, size: int | None = -1) -> bytes:
        start = self.tell()
        piece = self.content()[start : None if size is None or size < 0 else start + size]
        self.seek(start + len(piece))
        return piece

    def seek(self, offset: int, whence: int = 0) -> int:
        position = self._positions[threading.get_ident()] = offset + (0, self.tell(), self.size)[whence]
        return position

    def tell(self) -> int:
        return self._positions.get(threading.get_ident(), 0)

    def readable(self) -> bool:
        return True

    seekable = readable

    def __reduce__(self) -> tuple[Any, ...]:
        return bytes, (self.content(),)


_cached_content = lru_cache(maxsize=16)(ZipMember.unpack)


@lru_cache(maxsize=16)
def _reopened(archive: zipfile.ZipFile, _process: int) -> zipfile.ZipFile:
    """A forked process shares its parent's position in the file, so it needs the zip opened anew."""
    return zipfile.ZipFile(str(archive.filename))


def zip_members(source: str | IO[bytes], name: str) -> Iterator[ZipMember]:
    """Yield the files of a zip in their stored order, without hidden files and macOS's resource forks.

    Args:
        source: The zip's path, or a seekable file that stays open while members are read.
        name: What messages call the zip.

    Raises:
        OSError: The zip cannot be opened. The message gives only the cause.
    """
    try:
        archive = zipfile.ZipFile(source)
    except _ZIP_ERRORS as error:
        raise OSError(cause_of(error)) from error
    for info in archive.infolist():
        path = info.filename
        if not info.flag_bits & _UTF8_NAME:
            with suppress(UnicodeError):  # macOS writes UTF-8 without saying so.
                path = path.encode("cp437").decode()
        steps = path.replace("\\", "/").split("/")
        if steps[-1] not in ("", ".", ".."):
            steps = [step for step in steps if step not in ("", ".", "..")]
            if not any(map(is_hidden, steps)):
                yield ZipMember(archive, info, name, "/".join(steps))
