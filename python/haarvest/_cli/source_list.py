"""The command's sources, where `-` stands for a list on standard input."""

import os
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import IO

from haarvest._batch.sources.discovery import inputs_of, is_url
from haarvest._batch.sources.inputs import ARCHIVE_ENDINGS
from haarvest.errors import SettingError


class SourceList:
    def __init__(self, arguments: Sequence[str], keep: bool) -> None:
        """With `keep`, standard input is copied to a temporary file, so that it can be read more than once."""
        # A Windows shell leaves ~ alone.
        self._arguments = arguments = [
            name if os.path.lexists(name) else os.path.expanduser(name) for name in arguments
        ]
        self._copy: IO[bytes] | None = None
        self._listed = 0
        self.named = [argument for argument in arguments if argument != "-"]
        self.reads_input = len(self.named) < len(arguments)
        if keep and self.reads_input:
            import tempfile

            self._copy = tempfile.TemporaryFile()  # noqa: SIM115
            for line in sys.stdin.buffer:
                self._copy.write(line)
                self._listed += bool(line.strip())

    def __iter__(self) -> Iterator[str]:
        for argument in self._arguments:
            if argument != "-":
                yield argument
                continue
            if self._copy:
                self._copy.seek(0)
            yield from filter(None, map(_path_of, self._copy or sys.stdin.buffer))

    def estimate(self, every: int, avoid: Collection[str]) -> int | None:
        """Return about how many images and frames there are, or None if only reading them would tell."""
        if any(is_url(name) or name.lower().endswith(ARCHIVE_ENDINGS[1:]) for name in self.named):
            return None
        total = self._listed
        for item in inputs_of(self.named, avoid):
            count = 1
            if item.is_video:
                with suppress(Exception):  # The scan will report it.
                    from haarvest._batch.video import frame_count

                    count = -(-frame_count(item) // every)
            total += count
        return total


def _path_of(line: bytes) -> str:
    if b"\0" in line:
        raise SettingError("standard input must list one path on each line, in UTF-8, but it holds zero bytes")
    path = os.fsdecode(line).removeprefix("\ufeff").rstrip("\r\n")
    tidy = path.strip().strip('"')  # Windows copies paths in quotes.
    return path if tidy != path and os.path.lexists(path) else tidy
