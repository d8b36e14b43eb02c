"""What a run has finished and which file names it has used, in SQLite: atomic after a kill, and out of memory."""

import json
import os
import sqlite3
from pathlib import Path
from typing import Any

from haarvest.batch.sources import is_url
from haarvest.errors import OutputError, SettingError

_VERSION = 1
_SCHEMA = """
CREATE TABLE IF NOT EXISTS state (content TEXT);
CREATE TABLE IF NOT EXISTS inputs (source BLOB, frames INTEGER, is_finished INTEGER, error BLOB);
CREATE TABLE IF NOT EXISTS names (name BLOB PRIMARY KEY) WITHOUT ROWID;
"""


class Journal:
    """Changes take effect together, at `commit`. With no path it is temporary."""

    def __init__(self, path: Path | None) -> None:
        self._path, self._folder = path, os.getcwd()
        self._inputs: list[tuple[bytes, int, bool, bytes | None]] = []
        self._is_resuming = False
        try:
            self._db = sqlite3.connect(path.absolute() if path else "", timeout=0.5, isolation_level=None)
            # The lock is held to the end, which keeps a second run from writing to the same outputs.
            self._db.executescript(
                "PRAGMA locking_mode=EXCLUSIVE; PRAGMA synchronous=OFF; PRAGMA cache_size=-512; "
                f"PRAGMA temp.cache_size=-512; BEGIN EXCLUSIVE; {_SCHEMA}"
            )
        except sqlite3.Error as error:
            raise self._explained(error) from error

    def state(self, settings: dict[str, Any]) -> dict[str, Any] | None:
        """What the last run committed, if anything. It must have had these settings."""
        row = self._execute("SELECT content FROM state").fetchone()
        if row is None:
            return None
        state: dict[str, Any] = json.loads(row[0])
        if state.get("version") != _VERSION:
            raise SettingError(f"cannot resume: another version of haarvest wrote {self._path}; leave out --resume")
        for name, value in json.loads(json.dumps(settings)).items():
            if (before := state["settings"].get(name)) != value:
                raise SettingError(
                    f"cannot resume: {name} was {before} in the earlier run and is {value} now; "
                    "make them the same, or leave out --resume to start again"
                )
        return state

    def clear(self) -> None:
        for table in ("state", "inputs", "names"):
            self._execute(f"DELETE FROM {table}")

    def resume(self) -> None:
        self._execute("CREATE TEMP TABLE earlier AS SELECT rowid AS id, source FROM inputs")
        self._execute("CREATE INDEX temp.by_source ON earlier (source, id)")
        self._is_resuming = True

    def take(self, source: str) -> tuple[int, bool, str | None]:
        """An input's finished frames, whether they were all, and its error. Each record is given once."""
        query = "SELECT id FROM earlier WHERE source = ? ORDER BY id LIMIT 1"
        if not self._is_resuming or not (row := self._execute(query, self._key(source)).fetchone()):
            return 0, False, None
        self._execute("DELETE FROM earlier WHERE source = ? AND id = ?", self._key(source), *row)
        query = "SELECT frames, is_finished, error FROM inputs WHERE rowid = ?"
        frames, is_finished, error = self._execute(query, *row).fetchone()
        return frames, bool(is_finished), error and os.fsdecode(error)

    def record(self, source: str, frames: int, is_finished: bool, error: str | None) -> None:
        self._inputs.append((self._key(source), frames, is_finished, os.fsencode(error) if error else None))

    def forget_unfinished(self, source: str) -> None:
        """Before an input that was recorded as unfinished is recorded again."""
        latest = "SELECT rowid FROM inputs WHERE NOT is_finished AND source = ? ORDER BY rowid DESC LIMIT 1"
        self._execute(f"DELETE FROM inputs WHERE rowid = ({latest})", self._key(source))

    def claim(self, name: str) -> bool:
        """Whether a file name is still free, in any letter case. It is taken from now on."""
        return bool(self._execute("INSERT OR IGNORE INTO names VALUES (?)", os.fsencode(name.casefold())).rowcount)

    def commit(self, state: dict[str, Any]) -> None:
        try:
            self._db.executemany("INSERT INTO inputs VALUES (?, ?, ?, ?)", self._inputs)
        except sqlite3.Error as error:
            raise self._explained(error) from error
        self._inputs.clear()
        self._execute("DELETE FROM state")
        self._execute("INSERT INTO state VALUES (?)", json.dumps({"version": _VERSION, **state}))
        self._execute("COMMIT")
        self._execute("BEGIN")

    def close(self) -> None:
        self._db.close()

    def _key(self, source: str) -> bytes:
        """The same however the path is spelled."""
        return os.fsencode(source if is_url(source) else os.path.normpath(os.path.join(self._folder, source)))

    def _execute(self, statement: str, *values: Any) -> sqlite3.Cursor:
        try:
            return self._db.execute(statement, values)
        except sqlite3.Error as error:
            raise self._explained(error) from error

    def _explained(self, error: sqlite3.Error) -> OutputError:
        causes = {
            "SQLITE_BUSY": "another run is writing to the same output",
            "SQLITE_NOTADB": "it is damaged; delete it",
        }
        cause = causes.get(error.sqlite_errorname, error)
        return OutputError(f"cannot write {self._path or 'a temporary file'}: {cause}")
