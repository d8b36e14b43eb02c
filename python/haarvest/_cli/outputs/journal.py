"""What a run has finished and written. It is in SQLite, so it survives a kill and takes no memory."""

import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from haarvest._batch.sources.discovery import is_url
from haarvest._cli.outputs.destinations import writing
from haarvest._cli.outputs.text_writer import TableState, checksum_of
from haarvest.errors import HaarvestError, OutputError, SettingError

_VERSION = 2
_RECORDS_AT_ONCE, _KEPT_TABLES = 512, 8
_LAG_SECONDS = 11  # Version 1 could write for this long after its last commit.
_SCHEMA = {
    "state": "(content TEXT)",
    # An input has a row for each run of its results. Rows are in the order of the tables' bytes.
    "inputs": "(path BLOB, number INTEGER, source BLOB, stamp BLOB, frames INTEGER, is_finished INTEGER, error BLOB, "
    "bytes_0 INTEGER, bytes_1 INTEGER)",
    "outdated": "(number INTEGER PRIMARY KEY)",
    "names": "(name BLOB PRIMARY KEY, number INTEGER, owner BLOB) WITHOUT ROWID",
    "labels": "(name BLOB PRIMARY KEY, checksum INTEGER) WITHOUT ROWID",
    "pending_labels": "(name BLOB PRIMARY KEY, content BLOB)",
}
_DISK_ERRORS = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_PERM", "SQLITE_READONLY")


class Checkpoint(NamedTuple):
    tables: list[TableState]
    first_bytes: list[int]
    """How many bytes of each table come before those of the recorded inputs."""
    results: int
    root: str


class Record(NamedTuple):
    """How far one input has come."""

    number: int
    source: str
    """Its name in the tables."""
    stamp: str | None
    """Text that changes with the input's content. Version 1 kept none."""
    frames: int = 0
    is_finished: bool = False
    error: str = ""


class _BusyError(OutputError):
    """Another run holds the journal."""


class Journal:
    """Changes take effect together, at `commit`. A journal with no path is temporary."""

    def __init__(self, path: Path | None, settings: dict[str, Any], resume: bool) -> None:
        self._path, self._settings, self._working_folder = path, settings, os.getcwd()
        self._records: list[tuple[Any, ...]] = []
        self._state: dict[str, Any] = {}
        try:
            self._open(resume)
        except OutputError as error:
            if resume or isinstance(error, _BusyError) or not (path and path.exists()):
                raise
            with writing(path):  # A run that starts from the beginning has no use for a damaged file.
                path.unlink()
            self._open(resume)

    @property
    def has_run(self) -> bool:
        return bool(self._state)

    def checkpoint(self, files: Sequence[tuple[Path, str]]) -> Checkpoint | None:
        """Return the earlier run's last checkpoint, if it had the same settings. `files` are its tables and kinds."""
        with self._explaining():
            for name, value in json.loads(json.dumps(self._settings)).items() if self._state else ():
                before = self._state["settings"].get(name)
                if before not in (self._former_paths(value) if _is_path(value) else [value]):
                    raise SettingError(
                        f"cannot resume: {name} was {_shown(before)} in the earlier run and is {_shown(value)} now; "
                        "make them the same, or leave out --resume to start again"
                    )
            if "sizes" in self._state:
                self._migrate(files)
            if "tables" not in self._state:
                return None
            state = self._state
            tables = [_table_state(table) for table, _ in zip(state["tables"], files, strict=True)]
            first_bytes = [int(size) for size, _ in zip(state["first_bytes"], files, strict=True)]
            roots = [os.path.normpath(os.path.join(self._folders[0], state["relative_root"])), str(state["root"])]
            return Checkpoint(tables, first_bytes, int(state["results"]), next(filter(os.path.isdir, roots), ""))

    def known_tables(self, path: Path) -> Iterator[TableState]:
        """Yield what this journal, or another one near the file, says that haarvest wrote under its name."""
        yield from (table for table in self._known if table.name == path.name)
        for other in {*path.parent.glob(".*.resume"), *path.parent.glob("*/.haarvest.resume")} - {self._path}:
            uri = f"{other.absolute().as_uri()}?mode=ro"
            with (
                suppress(OutputError),
                self._explaining(),
                closing(sqlite3.connect(uri, timeout=0, uri=True)) as database,
            ):
                yield from (table for table in _tables_in(_state_in(database)) if table.name == path.name)

    def is_after_version_1(self, path: str | Path) -> bool:
        """Return whether the file changed after the earlier run, which was of version 1. It had no better record."""
        return os.path.getmtime(path) > float(self._state.get("ended", 0)) + _LAG_SECONDS

    def restart(self) -> None:
        """Forget the earlier run's progress, but not what it wrote."""
        for table in ("inputs", "outdated", "names"):
            self._run(f"DROP TABLE {table}")
            self._run(f"CREATE TABLE {table} {_SCHEMA[table]}")
        del self._folders[1:]
        self._state.pop("ended", None)

    def resume(self) -> None:
        columns = "max(rowid) AS id, path, number, source, stamp, frames, is_finished, error"
        self._run(f"CREATE TEMP TABLE earlier AS SELECT {columns} FROM inputs WHERE number NOT IN outdated GROUP BY 3")
        self._run("CREATE INDEX temp.by_path ON earlier (path, id)")
        self._run("CREATE INDEX temp.by_stamp ON earlier (stamp)")
        self._run("CREATE INDEX IF NOT EXISTS by_number ON names (number)")

    def take(self, source: str, stamp: str) -> Record | None:
        """Return the earlier record of an input, also if it has moved. Each record is given once."""
        query = "SELECT rowid, path, number, source, stamp, frames, is_finished, error FROM earlier WHERE "
        with self._explaining():
            paths = map(os.fsencode, self._former_paths(self._path_of(source)))
            row = next(filter(None, (self._run(query + "path = ? ORDER BY id", path) for path in paths)), None)
            if not row and stamp:
                with closing(self._db.execute(query + "stamp = ?", [os.fsencode(stamp)])) as twins:
                    row = next((twin for twin in twins if _has_vanished(os.fsdecode(twin[1]))), None)
            if not row:
                return None
            self._run("DELETE FROM earlier WHERE rowid = ?", row[0])
            number, name, old, frames, is_finished, error = row[2:]
            old = None if old is None else os.fsdecode(old)
            return Record(int(number), os.fsdecode(name), old, max(frames, 0), is_finished, os.fsdecode(error or ""))

    def record(self, record: Record, sizes: Sequence[int]) -> None:
        """`sizes` are the bytes that the input has added to each table since it was last recorded."""
        number, source, stamp, frames, is_finished, error = record
        texts = os.fsencode(source), None if stamp is None else os.fsencode(stamp)
        path, counts = os.fsencode(self._path_of(source)), [*sizes, 0, 0][:2]
        self._records.append((path, number, *texts, frames, is_finished, os.fsencode(error), *counts))
        if len(self._records) >= _RECORDS_AT_ONCE:
            self._insert_records()

    def outdate(self, number: int) -> None:
        """Free an input's file names, and mark its rows for removal."""
        self._run("INSERT OR IGNORE INTO outdated VALUES (?)", number)
        self._run("DELETE FROM names WHERE number = ?", number)

    def has_outdated(self) -> bool:
        return bool(self._run("SELECT 1 FROM outdated"))

    def spans(self, table: int) -> Iterator[tuple[int, bool]]:
        """Yield the length of each run of rows in a table, and whether it is up to date."""
        return self._rows(f"SELECT bytes_{table}, number NOT IN outdated FROM inputs ORDER BY rowid")

    def drop_outdated(self) -> None:
        self._run("DELETE FROM inputs WHERE number IN outdated")
        self._run("DELETE FROM outdated")
        self._known = _tables_in(self._state)  # A kill may come before the tables are replaced.

    def claim(self, name: str, number: int, owner: str = "") -> str | None:
        """Take a file name, in any letter case, for an input. If it is taken already, this returns its owner."""
        if (taken := self.owner_of(name)) is None:
            self._run("INSERT INTO names VALUES (?, ?, ?)", os.fsencode(name.casefold()), number, os.fsencode(owner))
        return taken

    def owner_of(self, name: str) -> str | None:
        row = self._run("SELECT CAST(owner AS BLOB) FROM names WHERE name = ?", os.fsencode(name.casefold()))
        return None if row is None else os.fsdecode(row[0] or "")

    def remember_files(self, names: Iterator[str]) -> None:
        """Note files that were in an output folder before this run."""
        with self._explaining():
            self._db.executemany("INSERT OR IGNORE INTO present VALUES (?)", ([os.fsencode(name)] for name in names))

    def unclaimed_files(self, prefix: str) -> Iterator[str]:
        """Yield the remembered files whose names start so, and that belong to none of the job's results."""
        start = os.fsencode(prefix)
        rows = self._rows("SELECT name FROM present WHERE name >= ? AND name < ?", start, start + b"\xff")
        return (name for row in rows if self.owner_of(name := os.fsdecode(row[0])) is None)

    def label_checksum(self, name: str) -> int | None:
        row = self._run("SELECT checksum FROM labels WHERE name = ?", os.fsencode(name))
        return row[0] if row else None

    def queue_label(self, name: str, content: bytes) -> None:
        self._run("INSERT OR REPLACE INTO pending_labels VALUES (?, ?)", os.fsencode(name), content)

    def take_labels(self) -> Iterator[tuple[str, bytes]]:
        """Yield the name and content of each queued label file."""
        with self._explaining():
            for name, content in self._rows("SELECT name, content FROM pending_labels"):
                yield os.fsdecode(name), b"" + content
        self._run("DELETE FROM pending_labels")

    def record_label(self, name: str, checksum: int) -> None:
        self._run("INSERT OR REPLACE INTO labels VALUES (?, ?)", os.fsencode(name), checksum)

    def commit(self, checkpoint: Checkpoint) -> None:
        state = {"version": _VERSION, "settings": self._settings, "folders": self._folders, **checkpoint._asdict()}
        state |= {"relative_root": checkpoint.root, "ended": self._state.get("ended", 0)}
        with suppress(ValueError):  # It is on another Windows drive.
            state["relative_root"] = os.path.relpath(checkpoint.root, self._folders[0])
        self._state = state | {"replaced": self._known[:_KEPT_TABLES]}
        self._insert_records()
        self._run("DELETE FROM state")
        self._run("INSERT INTO state VALUES (?)", json.dumps(self._state))
        self._run("COMMIT")
        self._run("BEGIN")

    def close(self) -> None:
        self._db.close()
        with suppress(OSError):
            if self._path and not self._path.stat().st_size:
                self._path.unlink()

    def _open(self, resume: bool) -> None:
        with self._explaining(), ExitStack() as on_failure:
            if self._path and not resume and self._path.is_symlink():
                self._path.unlink()
            self._db = sqlite3.connect(self._path.absolute() if self._path else "", timeout=0.5, isolation_level=None)
            on_failure.enter_context(closing(self))
            self._db.executescript(
                "PRAGMA locking_mode=EXCLUSIVE; PRAGMA synchronous=NORMAL; PRAGMA fullfsync=ON; "
                "PRAGMA cache_size=-512; PRAGMA temp.cache_size=-512; BEGIN EXCLUSIVE"
            )
            for table, columns in _SCHEMA.items():
                self._db.execute(f"CREATE TABLE IF NOT EXISTS {table} {columns}")
            self._db.execute("CREATE TEMP TABLE present (name BLOB PRIMARY KEY) WITHOUT ROWID")
            self._state = _state_in(self._db)
            if resume and self._state and self._state["version"] not in (1, _VERSION):
                raise SettingError(f"cannot resume: another version of haarvest wrote {self._path}; leave out --resume")
            self._known = _tables_in(self._state)
            here = os.path.abspath(self._path.parent) if self._path else self._working_folder
            self._folders: list[str] = list(dict.fromkeys([here, *map(str, self._state.get("folders", []))]))
            if not resume:
                if self._run("PRAGMA quick_check(1)") != ("ok",):
                    raise ValueError
                self._run("SELECT labels.name, checksum, pending_labels.name, content FROM labels, pending_labels")
                self.restart()
            on_failure.pop_all()

    def _migrate(self, files: Sequence[tuple[Path, str]]) -> None:
        """Version 1 knew each table's size, but not its checksum, nor which of its rows came from which input."""
        assert self._path
        state, tables = self._state, []
        if not os.path.isdir(state["root"]):
            raise SettingError(f"cannot resume: {state['root']} has moved; to start again, use --force, not --resume")
        state["ended"] = self._path.stat().st_mtime
        for (path, kind), size in zip(files, state["sizes"], strict=True):
            checksum, rest = -1, b""
            with suppress(FileNotFoundError), path.open("rb") as file:
                checksum, rest = checksum_of(file, size), file.read()
                if rest.strip() not in (b"", b"]") and self.is_after_version_1(path):
                    checksum = -1
            tables.append(TableState(path.name, kind, size, checksum, rest.decode("latin-1")))
        self._known = tables
        state |= {"tables": [table._replace(pending="") for table in tables], "first_bytes": state["sizes"]}
        state |= {"results": state["pictures"], "relative_root": state["root"]}
        for table, columns in (
            ("inputs", "source, -rowid, source, NULL, frames, is_finished, error, 0, 0"),
            ("names", "name, NULL, NULL"),
        ):
            self._run(f"ALTER TABLE {table} RENAME TO old")
            self._run(f"CREATE TABLE {table} {_SCHEMA[table]}")
            self._run(f"INSERT INTO {table} SELECT {columns} FROM old")
            self._run("DROP TABLE old")

    def _former_paths(self, path: str) -> Iterator[str]:
        """Yield the path, and then each that it had before if it has moved along with the journal."""
        yield path
        for folder in self._folders[1:] if not is_url(path) else ():
            with suppress(ValueError):
                yield os.path.normpath(os.path.join(folder, os.path.relpath(path, self._folders[0])))

    def _path_of(self, source: str) -> str:
        """Return a path that is the same however the source is spelled."""
        return source if is_url(source) else os.path.normpath(os.path.join(self._working_folder, source))

    def _insert_records(self) -> None:
        with self._explaining():
            self._db.executemany("INSERT INTO inputs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", self._records)
        self._records.clear()

    def _run(self, statement: str, *values: Any) -> Any:
        """Return the statement's first row, if it has one."""
        with self._explaining():
            return self._db.execute(statement, values).fetchone()

    def _rows(self, statement: str, *values: Any) -> Iterator[Any]:
        with self._explaining():
            yield from iter(self._db.execute(statement, values).fetchone, None)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except HaarvestError:
            raise
        except (sqlite3.Error, ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
            name, code = self._path or "a temporary file", getattr(error, "sqlite_errorname", "")
            if code == "SQLITE_BUSY":
                raise _BusyError(f"cannot write {name}: another run is writing to it") from error
            if code.startswith(_DISK_ERRORS):
                raise OutputError(f"cannot write {name}: {error}") from error
            raise OutputError(f"cannot resume: {name} is damaged; to start again, use --force, not --resume") from error


def _state_in(database: sqlite3.Connection) -> dict[str, Any]:
    row = database.execute("SELECT content FROM state").fetchone()
    return dict(json.loads(row[0])) if row else {}


def _tables_in(state: dict[str, Any]) -> list[TableState]:
    return list(dict.fromkeys(map(_table_state, [*state.get("tables", []), *state.get("replaced", [])])))


def _table_state(stored: Sequence[Any]) -> TableState:
    name, kind, size, checksum, pending = stored
    return TableState(name, kind, int(size), checksum, pending.encode("latin-1").decode("latin-1"))


def _has_vanished(path: str) -> bool:
    """Return whether nothing is at this local path any more. An archive's member stays while the archive does."""
    return not is_url(path) and not os.path.lexists(path) and not any(map(os.path.isfile, Path(path).parents))


def _is_path(setting: Any) -> bool:
    return isinstance(setting, str) and os.path.isabs(setting)


def _shown(setting: Any) -> Any:
    return "not given" if setting is None else setting
