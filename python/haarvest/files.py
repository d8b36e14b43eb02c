"""Writing files so that a failure never damages what was there."""

import os
from pathlib import Path

from haarvest.errors import OutputError, cause_of

FilePath = str | os.PathLike[str]


def write_atomically(path: FilePath, content: bytes) -> None:
    """Replace the file with `content`, or else leave it whole. Missing folders are made; permissions are kept."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".haarvest-{os.urandom(8).hex()}.tmp"
    try:
        if Path(path).exists() and not Path(path).is_file():  # A pipe or device is written to, never replaced.
            Path(path).write_bytes(content)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        file = draft.open("xb")
        try:
            with file:
                if target.exists():
                    draft.chmod(target.stat().st_mode)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise OutputError(f"cannot write {path}: {cause_of(error)}") from error
