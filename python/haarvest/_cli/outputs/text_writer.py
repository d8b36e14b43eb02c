"""One table of the command's results, in a file or on a stream."""

import os
import shutil
import sys
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from haarvest._batch.job import Result
from haarvest._cli.outputs.destinations import is_stream, writing
from haarvest._cli.outputs.formats import Format
from haarvest._util.files import sync
from haarvest._util.terminal import printable

_BLOCK_BYTES = 1 << 20


class TableState(NamedTuple):
    """What haarvest has written to a table. The journal gets it before the file gets the pending rows."""

    name: str
    kind: str
    size: int
    checksum: int
    """The CRC-32 of the first `size` bytes."""
    pending: str
    """The bytes that come next, as Latin-1. The file may hold any first part of them."""


class TextWriter:
    """A stream gets each row at once. A file is not touched before the first `flush`."""

    def __init__(self, path: Path | None, form: Format, kind: str) -> None:
        self.kind, self._form, self._path, self._name = kind, form, path, path or "the results"
        self.path = None if path is None or is_stream(path) else path
        """The file, unless the table goes to a stream."""
        self.pending = bytearray(form.head.encode(errors="backslashreplace"))
        self.head_size, self._size, self._checksum = len(self.pending), 0, 0
        self._file: IO[bytes] | None = None
        self._is_terminal = False

    @property
    def state(self) -> TableState:
        name = self.path.name if self.path else ""
        return TableState(name, self.kind, self._size, self._checksum, self.pending.decode("latin-1"))

    def matches(self, state: TableState) -> bool:
        """Return whether the file is a table of this kind, with nothing in it but what `state` says was written."""
        if not self.path or not self.path.is_file() or state.kind != self.kind:
            return False
        rest = state.pending.encode("latin-1") + self._form.tail.encode()
        with self.path.open("rb") as file:
            is_whole = checksum_of(file, state.size) == state.checksum and file.tell() == state.size
            return is_whole and rest.startswith(file.read(len(rest) + 1))

    def resume(self, state: TableState) -> None:
        self._size, self._checksum = state.size, state.checksum
        self.pending = bytearray(state.pending, "latin-1")
        assert self.path
        with self.path.open("rb") as file:
            self._form.continue_after(file.readline(min(state.size, _BLOCK_BYTES)) or bytes(self.pending))

    def add(self, result: Result, number: int) -> int:
        """Return the number of bytes that the result takes."""
        text = self._form.text(result, number, self._size + len(self.pending) == self.head_size)
        self.pending += (rows := text.encode(errors="surrogateescape"))
        if not self.path:
            self._write()
        return len(rows)

    def sync(self) -> None:
        """Force the bytes that `state` counts to the disk."""
        if self.path and self._file:
            with writing(self._name):
                sync(self._file.fileno())

    def flush(self) -> None:
        self._write()
        with writing(self._name):
            self._opened().flush()

    def finish(self) -> None:
        self.pending += self._form.tail.encode()
        self.flush()

    def copy_without(self, first: int, spans: Iterable[tuple[int, bool]]) -> None:
        """Write a copy of the file for `take_copy`, and go on from there.

        Args:
            first: How many bytes are copied before the first span.
            spans: The length of each further run of rows, and whether it is kept.
        """
        assert self.path
        self.close()
        with writing(self._name), self.path.open("rb") as old, self._copy_path().open("w+b") as new:
            for done in range(0, first, _BLOCK_BYTES):
                new.write(old.read(min(_BLOCK_BYTES, first - done)))
            for length, is_kept in spans:
                rows = old.read(length)
                if is_kept:
                    new.write(self._form.as_first(rows) if new.tell() == self.head_size else rows)
            self._size = new.tell()
            new.seek(0)
            self._checksum = checksum_of(new, self._size)
            sync(new.fileno())
            shutil.copymode(self.path, new.name)

    def take_copy(self) -> None:
        assert self.path
        with writing(self._name):
            self._copy_path().replace(self.path.resolve())

    def close(self) -> None:
        if self._file and self._path:
            with suppress(OSError):  # A run that got this far has flushed, or has failed already.
                self._file.close()
        self._file = None

    def _copy_path(self) -> Path:
        real = Path(os.path.realpath(self._name))
        return real.with_name(f".{real.name}.partial")

    def _opened(self) -> IO[bytes]:
        if self._file is None:
            self._file = self._path.open("ab") if self._path else sys.stdout.buffer
            self._is_terminal = self._file.isatty()
            if self.path:
                self._file.truncate(self._size)
        return self._file

    def _write(self) -> None:
        with writing(self._name):
            file, rows = self._opened(), self.pending
            file.write(printable(rows.decode(errors="surrogateescape")).encode() if self._is_terminal else rows)
        self._size, self._checksum = self._size + len(rows), zlib.crc32(rows, self._checksum)
        self.pending = bytearray()


def checksum_of(file: IO[bytes], size: int) -> int:
    """Return the CRC-32 of a file's first `size` bytes."""
    checksum = 0
    while size > 0 and (block := file.read(min(size, _BLOCK_BYTES))):
        checksum, size = zlib.crc32(block, checksum), size - len(block)
    return checksum
