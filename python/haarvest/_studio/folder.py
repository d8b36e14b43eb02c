"""The user's folder. Every path that the studio reads or writes comes from here, and lies inside it."""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from haarvest._batch.sources.inputs import VIDEO_SUFFIXES
from haarvest._util.files import is_hidden
from haarvest.datasets._storage import MAX_DEPTH, is_image_file, is_studio_export, suffix_of
from haarvest.errors import DataError, OutputError, cause_of


class Folder:
    """Files are named by their path below the root. A picture also has a number, which lasts while the server runs."""

    def __init__(self, path: Path) -> None:
        self.root = Path(os.path.realpath(path))
        try:
            os.scandir(self.root).close()
        except OSError as error:
            raise DataError(f"cannot open the folder {path}: {cause_of(error)}") from error
        self.images: list[str] = []
        self.numbers: dict[str, int] = {}
        self._lock, self._exporting = threading.Lock(), threading.Lock()
        self.scan()

    def scan(self) -> None:
        with self._lock:
            outside: list[str] = []
            self.files = list(self._walk("", outside))
            self.links_outside = outside
            present = list(filter(is_image_file, self.files))
            for name in present:
                if name not in self.numbers:
                    self.images.append(name)
                    self.numbers[name] = len(self.images) - 1
            self.present = dict.fromkeys(present)

    def videos(self) -> list[str]:
        return [name for name in self.files if suffix_of(name) in VIDEO_SUFFIXES]

    def models(self) -> list[str]:
        return [name for name in self.files if suffix_of(name) == ".hv"]

    def image(self, number: int) -> str:
        if not 0 <= number < len(self.images):
            raise DataError(f"there is no picture number {number}")
        return self.images[number]

    def holds(self, path: str | Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(self.root)

    def path(self, name: str) -> Path:
        """Return a file's path. It is checked at each use, as the file may have become a link since it was listed."""
        path = self.root / name
        if "\0" in name or not self.holds(path):
            raise DataError(f"{name} leads outside the folder, so the studio does not use it")
        if os.path.exists(path) and not (path.is_file() or path.is_dir()):  # noqa: PTH110
            raise DataError(f"{name} is not an ordinary file")
        return path

    @contextmanager
    def new_export(self, kind: str) -> Iterator[tuple[Path, str]]:
        """Give a hidden folder to fill, and the unused name that it takes once it is whole."""
        names = (f"haarvest-{kind}" + f"-{number}" * (number > 1) for number in count(1))
        with self._exporting:
            name = next(name for name in names if not os.path.lexists(self.root / name))
            try:
                with tempfile.TemporaryDirectory(prefix=".haarvest-", dir=self.root) as scratch:
                    (draft := Path(scratch, name)).mkdir()
                    yield draft, name
                    draft.rename(self.root / name)  # This fails rather than replace a folder that holds anything.
            except OSError as error:
                raise OutputError(f"cannot write {name}: {cause_of(error)}") from error

    def _walk(self, prefix: str, outside: list[str]) -> Iterator[str]:
        try:
            with os.scandir(self.root / prefix) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError:
            return
        for entry in entries:
            name = prefix + entry.name
            if is_hidden(entry.name) or is_studio_export(entry.name):
                continue
            if entry.is_symlink():
                if not self.holds(entry.path):
                    outside.append(name)
                elif os.path.isfile(entry.path):  # noqa: PTH113
                    yield name
            elif entry.is_file():
                yield name
            elif entry.is_dir() and name.count("/") < MAX_DEPTH:
                yield from self._walk(name + "/", outside)
