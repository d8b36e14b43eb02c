"""One text output of the command: a file, or else standard output."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO

from haarvest.batch.destinations import is_stream, writing
from haarvest.batch.formats import Format
from haarvest.batch.job import Result


class Table:
    def __init__(self, path: Path | None, form: Format) -> None:
        self.path, self.size = path, 0
        self._form, self._name = form, path or "the results"
        self._head = form.head.encode(errors="backslashreplace")
        self._file: IO[bytes] = sys.stdout.buffer

    def open(self, size: int | None) -> None:
        """Start afresh, or else cut the file back to `size` and go on from there."""
        with writing(self._name):
            if self.path:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self._file = self.path.open("ab" if size is not None or is_stream(self.path) else "wb")
            self.size = self._file.write(self._head) if size is None else self._file.truncate(size)

    def add(self, result: Result, number: int) -> None:
        if text := self._form.text(result, number, self.size == len(self._head)):
            with writing(self._name):
                self.size += self._file.write(text.encode(errors="surrogateescape"))

    def flush(self, to_disk: bool = False) -> None:
        with writing(self._name):
            self._file.flush()
            if to_disk:
                os.fsync(self._file.fileno())

    def finish(self) -> None:
        with writing(self._name):
            self._file.write(self._form.tail.encode())
        self.flush()

    def close(self) -> None:
        if self._file is not sys.stdout.buffer:
            with suppress(OSError):  # A run that got this far has flushed, or has failed already.
                self._file.close()
