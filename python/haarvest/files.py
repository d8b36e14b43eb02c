"""Writing files so that a failure never damages what was there."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from haarvest.errors import OutputError, cause_of

FilePath = str | os.PathLike[str]


def is_hidden(name: str) -> bool:
    """Whether a file or folder of this name is the system's, and no data."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def write_atomically(path: FilePath, content: bytes) -> None:
    """Replace the file with `content`, or else leave it whole. Missing folders are made; permissions are kept."""
    with _writing(path) as given:
        if given.exists() and not given.is_file():  # A pipe or device is written to, never replaced.
            given.write_bytes(content)
            return
        target = Path(os.path.realpath(given))
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.parent / f".haarvest-{os.urandom(8).hex()}.tmp"
        try:
            with draft.open("xb") as file:
                if target.exists():
                    draft.chmod(target.stat().st_mode)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def check_writable(path: FilePath) -> None:
    """Refuse now what `write_atomically` would refuse after long work."""
    with _writing(path):
        pass


@contextmanager
def _writing(path: FilePath) -> Iterator[Path]:
    if not isinstance(path, str | os.PathLike):
        raise OutputError(f"the file to write must be a path, not {type(path).__name__}")
    try:
        given = Path(os.path.expanduser(path))  # noqa: PTH111
        if obstacle := _obstacle(given):
            raise OutputError(f"cannot write {path}: {obstacle}")
        yield given
    except (OSError, ValueError) as error:
        raise OutputError(f"cannot write {path}: {cause_of(error)}") from error


def _obstacle(path: Path) -> str | None:
    if path.is_dir():
        return "it is a folder"
    if path.exists() and not os.access(path, os.W_OK):
        return "it is read-only"
    if path.exists() and not path.is_file():
        return None
    folder = next(parent for parent in Path(os.path.realpath(path)).parents if parent.exists())
    return None if folder.is_dir() and os.access(folder, os.W_OK) else f"{folder} is not a writable folder"
