"""The folder of copies: their names, and the checks that keep every input safe."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from haarvest._batch.sources import folders
from haarvest._batch.sources.discovery import is_url
from haarvest._batch.sources.inputs import Input
from haarvest._cli.outputs.destinations import identities, writing
from haarvest._util.files import has_content, is_signed, plain_name, refusal, sign_file
from haarvest.errors import OutputError, SettingError

KIND = "blurred copy"


class CopyFolder:
    """Mirrors the inputs' own folders and names. A copy appears whole or not at all."""

    def __init__(self, path: Path, sources: Iterable[str], force: bool) -> None:
        if not path.is_dir() and (path.exists() or folders.is_media(path.name)):
            raise SettingError(f"--out takes a folder, such as --out blurred, and {path} is a file's name")
        self.path, self.real, self._force = path, os.path.realpath(path), force
        self._written: dict[tuple[int, int], str | int] = {}
        root = None
        for source in (source for source in sources if not is_url(source)):
            start = Path(os.path.abspath(folders.split_pattern(source)[0] if folders.is_pattern(source) else source))
            folder = start if start.is_dir() else start.parent
            for file in (str(start), str(folder), *self._files_of(source)):
                if self.holds(file):
                    raise SettingError(f"{path} holds the input {file}; give --out another folder")
            with suppress(ValueError):  # Windows drives have no folder in common.
                root = os.path.commonpath([root or folder, folder])
        self._root = root or Path.cwd()

    def holds(self, path: str | Path) -> bool:
        """Return whether the path leads into this folder, however it is spelt or linked."""
        real = Path(os.path.realpath(path))
        own = set(identities([self.real]))
        return real.is_relative_to(self.real) or not own.isdisjoint(identities([real, *real.parents] if own else []))

    @contextmanager
    def draft(self, item: Input, added_suffix: str = "") -> Iterator[Path]:
        """Yield a hidden file to write, which becomes the input's copy unless an error is raised."""
        wanted = self.path / f"{self._name(item)}{added_suffix}"
        with writing(wanted):
            names = (wanted.with_stem(f"{wanted.stem}-{n}") if n > 1 else wanted for n in count(1))
            path = next(name for name in names if self._owner(name) in (None, item.source))
            if not self.holds(path.parent):
                raise OutputError(f"cannot write {path}: a link leads out of {self.path}")
            if not self._force and has_content(path) and not is_signed(path, KIND):
                raise refusal(path, KIND)
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_name(".haarvest.partial")
            draft.unlink(missing_ok=True)
            try:
                yield draft
                sign_file(draft, KIND)
                for identity in identities([path] if self._owner(path) is not None else []):
                    del self._written[identity]
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
            self._written |= dict.fromkeys(identities([path]), item.source)

    def others(self) -> list[str]:
        """Return the pictures and videos here that this run did not write."""
        return [str(one.source) for one in folders.walk(str(self.path), ()) if self._owner(str(one.source)) is None]

    def _owner(self, path: str | Path) -> str | int | None:
        """Return the source whose copy this file is. Only the file system knows which names are the same."""
        return next(map(self._written.get, identities([path])), None)

    def _name(self, item: Input) -> Path:
        if item.alias:
            return Path(*map(plain_name, item.alias.split("/")))
        path = Path(os.path.abspath(item.content))
        return path.relative_to(self._root if path.is_relative_to(self._root) else path.anchor)

    def _files_of(self, source: str) -> Iterator[str]:
        """Yield the files of a folder or pattern, any of which may be a link to a file that is already here."""
        if self.path.is_dir() and (Path(source).is_dir() or folders.is_pattern(source)):
            expand = folders.glob if folders.is_pattern(source) else folders.walk
            yield from (str(one.source) for one in expand(source, [self.real]))
