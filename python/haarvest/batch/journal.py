"""What a run has finished and which file names it has used, in SQLite: atomic after a kill, and out of memory."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from haarvest.batch.destinations import writing
from haarvest.batch.sources import is_url
from haarvest.errors import HaarvestError, OutputError, SettingError

_VERSION = 1
_RECORDS_AT_ONCE = 512
_TABLES = {
    "state": "(content TEXT)",
    "inputs": "(source BLOB, frames INTEGER, is_finished INTEGER, error BLOB)",
    "names": "(name BLOB PRIMARY KEY) WITHOUT ROWID",
}
_DISK_ERRORS = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_PERM", "SQLITE_READONLY")


class Checkpoint(NamedTuple):
    sizes: list[int]
    """The bytes of each table."""
    pictures: int
    root: str


class _BusyError(OutputError):
    """Another run holds the journal."""


class Journal:
    """Changes take effect together, at `commit`. With no path it is temporary."""

    def __init__(self, path: Path | None, settings: dict[str, Any], resume: bool) -> None:
        self._path, self._settings, self._folder = path, settings, os.getcwd()
        self._inputs: list[tuple[bytes, int, bool, bytes | None]] = []
        self._is_resuming = False
        if path:
            with writing(path.parent):
                path.parent.mkdir(parents=True, exist_ok=True)
                if not resume and path.is_symlink():
                    path.unlink()
        try:
            self._open(resume)
        except OutputError as error:
            if resume or isinstance(error, _BusyError) or not (path and path.exists()):
                raise
            with writing(path):  # A run that starts from the beginning has no use for a damaged file.
                path.unlink()
            self._open(resume)

    def has_run(self) -> bool:
        return self._run("SELECT 1 FROM state") is not None

    def checkpoint(self, tables: int) -> Checkpoint | None:
        """The last that the earlier run committed. It must have had the same settings."""
        with self._explaining():
            state = json.loads(self._run("SELECT content FROM state")[0])
            if state["version"] != _VERSION:
                raise SettingError(f"cannot resume: another version of haarvest wrote {self._path}; leave out --resume")
            for name, value in json.loads(json.dumps(self._settings)).items():
                if (before := state["settings"].get(name)) != value:
                    raise SettingError(
                        f"cannot resume: {name} was {_shown(before)} in the earlier run and is {_shown(value)} now; "
                        "make them the same, or leave out --resume to start again"
                    )
            if "sizes" not in state:
                return None
            sizes = [int(size) for size, _ in zip(state["sizes"], range(tables), strict=True)]
            return Checkpoint(sizes, int(state["pictures"]), str(state["root"]))

    def restart(self) -> None:
        for table in _TABLES:
            self._run(f"DELETE FROM {table}")
        self.commit()

    def resume(self) -> None:
        self._run("CREATE TEMP TABLE earlier AS SELECT rowid AS id, source FROM inputs")
        self._run("CREATE INDEX temp.by_source ON earlier (source, id)")
        self._is_resuming = True

    def take(self, source: str) -> tuple[int, bool, str | None]:
        """An input's finished frames, whether they were all, and its error. Each record is given once."""
        query = "SELECT id FROM earlier WHERE source = ? ORDER BY id LIMIT 1"
        if not self._is_resuming or not (row := self._run(query, self._key(source))):
            return 0, False, None
        self._run("DELETE FROM earlier WHERE source = ? AND id = ?", self._key(source), *row)
        query = "SELECT max(frames, 0), is_finished, error FROM inputs WHERE rowid = ?"
        with self._explaining():
            frames, is_finished, error = self._run(query, *row)
            return int(frames), bool(is_finished), error and os.fsdecode(error)

    def record(self, source: str, frames: int, is_finished: bool, error: str | None) -> None:
        self._inputs.append((self._key(source), frames, is_finished, os.fsencode(error) if error else None))
        if len(self._inputs) >= _RECORDS_AT_ONCE:
            self._insert_inputs()

    def forget_unfinished(self, source: str) -> None:
        """Before an input that was recorded as unfinished is recorded again."""
        latest = "SELECT rowid FROM inputs WHERE NOT is_finished AND source = ? ORDER BY rowid DESC LIMIT 1"
        self._run(f"DELETE FROM inputs WHERE rowid = ({latest})", self._key(source))

    def claim(self, name: str) -> bool:
        """Whether a file name is still free, in any letter case. It is taken from now on."""
        before = self._db.total_changes
        self._run("INSERT OR IGNORE INTO names VALUES (?)", os.fsencode(name.casefold()))
        return self._db.total_changes > before

    def commit(self, *checkpoint: Any) -> None:
        """Takes the fields of a `Checkpoint`, or none at the start."""
        state = {"version": _VERSION, "settings": self._settings}
        state |= Checkpoint(*checkpoint)._asdict() if checkpoint else {}
        self._insert_inputs()
        self._run("DELETE FROM state")
        self._run("INSERT INTO state VALUES (?)", json.dumps(state))
        self._run("COMMIT")
        self._run("BEGIN")

    def close(self) -> None:
        self._db.close()

    def _insert_inputs(self) -> None:
        with self._explaining():
            self._db.executemany("INSERT INTO inputs VALUES (?, ?, ?, ?)", self._inputs)
        self._inputs.clear()

    def _open(self, resume: bool) -> None:
        with self._explaining(), ExitStack() as on_failure:
            self._db = sqlite3.connect(self._path.absolute() if self._path else "", timeout=0.5, isolation_level=None)
            on_failure.enter_context(closing(self))
            # The lock is held to the end, which keeps a second run from writing to the same outputs.
            self._db.executescript(
                "PRAGMA locking_mode=EXCLUSIVE; PRAGMA synchronous=NORMAL; PRAGMA cache_size=-512; "
                "PRAGMA temp.cache_size=-512; BEGIN EXCLUSIVE"
            )
            for table, columns in _TABLES.items():
                if not resume:
                    self._db.execute(f"DROP TABLE IF EXISTS {table}")
                self._db.execute(f"CREATE TABLE IF NOT EXISTS {table} {columns}")
            if not resume:
                self.commit()
            on_failure.pop_all()

    def _key(self, source: str) -> bytes:
        """The same however the path is spelled."""
        return os.fsencode(source if is_url(source) else os.path.normpath(os.path.join(self._folder, source)))

    def _run(self, statement: str, *values: Any) -> Any:
        """Gives the statement's first row, if any."""
        with self._explaining():
            return self._db.execute(statement, values).fetchone()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except HaarvestError:
            raise
        except (sqlite3.Error, ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
            name, code = self._path or "a temporary file", getattr(error, "sqlite_errorname", "")
            if code == "SQLITE_BUSY":
                raise _BusyError(f"cannot write {name}: another run is writing to the same output") from error
            if code.startswith(_DISK_ERRORS):
                raise OutputError(f"cannot write {name}: {error}") from error
            raise OutputError(f"cannot resume: {name} is damaged; leave out --resume to start again") from error


def _shown(setting: Any) -> Any:
    return "not given" if setting is None else setting
