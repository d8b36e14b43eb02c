"""Writing files so that no failure, mistake or second writer damages what was there."""

import mmap
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from haarvest.errors import OutputError, SettingError, cause_of, warn

FilePath = str | os.PathLike[str]

_MATROSKA = b"\x1aE\xdf\xa3"
_PNG_END, _JPEG_END = b"\0\0\0\0IEND\xaeB`\x82", b"\xff\xd9"
_ENDS = {b"\x89P": _PNG_END, b"\xff\xd8": _JPEG_END, b"PK": b"\0\0"}  # A zip ends with the length of its comment.


class OutputFile:
    """A file that a command writes whole, such as a report, a model or a contact sheet.

    It replaces only an output of the same kind that haarvest wrote and nobody has changed since. Make it before the
    work, so that a refusal comes at once.

    Args:
        path: The file to write.
        kind: What the file is, in a word or two, such as "report".
        force: Whether to replace any file.
        is_replaceable: The test for a format that has a checksum of its own. Other content gets a checksum from
            `signed`, so it must be PNG, JPEG, zip, HTML or XML.

    Raises:
        SettingError: The file exists and may not be replaced.
        OutputError: The file cannot be written.
    """

    def __init__(
        self, path: FilePath, kind: str, force: bool = False, is_replaceable: Callable[[Path], bool] | None = None
    ) -> None:
        self.path, self._kind, self._force, self._is_replaceable = path, kind, force, is_replaceable
        self._check()

    def write(self, content: bytes) -> None:
        """Check the file again, as it may have changed during the work, and replace it."""
        with locked(self.path):
            self._check()
            write_atomically(self.path, content if self._is_replaceable else signed(content, self._kind))

    def _check(self) -> None:
        with _writing(self.path) as file:
            if self._force or not has_content(file):
                return
            if not (self._is_replaceable(file) if self._is_replaceable else is_signed(file, self._kind)):
                raise refusal(self.path, self._kind)


def refusal(path: FilePath, kind: str) -> SettingError:
    """Return the error for a file that a command may not replace."""
    return SettingError(
        f"{path} is not overwritten, as nothing shows that it is an unchanged {kind} that haarvest wrote; "
        "choose another name, or add --force to replace it"
    )


def has_content(path: FilePath) -> bool:
    """Return whether writing to this path would lose anything."""
    return Path(path).is_file() and Path(path).stat().st_size > 0


def signed(content: bytes, kind: str) -> bytes:
    """Return the PNG, JPEG, zip, HTML or XML file, ending in a comment with a checksum of `kind` and the content."""
    body = content.removesuffix(_ENDS.get(content[:2], b""))
    return body + signature(body, kind)


def sign_file(path: Path, kind: str) -> None:
    """Sign a picture or video of any size where it lies."""
    with path.open("r+b") as file:
        start = file.read(64)
        if start.startswith(_MATROSKA) and (segment := re.search(rb"(?s)(?<=\x18S\x80g\x01).{7}", start)):
            file.seek(segment.start())  # FFmpeg warns of anything after the segment, so that grows to hold the mark.
            file.write((int.from_bytes(segment[0]) + len(signature(start, kind))).to_bytes(7))
            file.flush()
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            length = len(content) - len(_ENDS.get(start[:2], b""))
            with memoryview(content)[:length] as body:
                ending = signature(body, kind)
        file.seek(length)
        file.write(ending)


def signature(body: bytes | memoryview | mmap.mmap, kind: str) -> bytes:
    """Return what follows `body` in a signed file. That is a comment in its format, and then any end marker."""
    mark, start = b"written by haarvest %08x" % zlib.crc32(body, zlib.crc32(os.fsencode(kind))), bytes(body[:8])
    if start.startswith(b"\x89PNG"):
        chunk = b"tEXtComment\0" + mark
        return (len(chunk) - 4).to_bytes(4, "big") + chunk + zlib.crc32(chunk).to_bytes(4, "big") + _PNG_END
    if start.startswith(b"\xff\xd8"):
        return b"\xff\xfe" + (len(mark) + 2).to_bytes(2, "big") + mark + _JPEG_END
    if start.startswith(b"PK"):
        return len(mark).to_bytes(2, "little") + mark
    if start.endswith((b"ftyp", b"jP  ")):  # Readers of MP4, HEIC, AVIF and JPEG 2000 skip a `free` box.
        return (len(mark) + 8).to_bytes(4, "big") + b"free" + mark
    if start.startswith(b"RIFF"):  # Each of these formats has padding of its own: AVI and WebP, Matroska, MPEG-TS.
        return b"JUNK" + len(mark).to_bytes(4, "little") + mark
    if start.startswith(_MATROSKA):
        return bytes([0xEC, 0x80 | len(mark)]) + mark
    if start.startswith(b"G@"):
        return (b"G\x1f\xff\x10" + mark).ljust(188, b"\xff")
    if start.startswith(b"FLV"):  # Players skip a tag of an unknown type.
        return b"\0" + len(mark).to_bytes(3, "big") + bytes(7) + mark + (len(mark) + 11).to_bytes(4, "big")
    return b"<!-- " + mark + b" -->\n"


def is_signed(path: FilePath, kind: str) -> bool:
    """Return whether haarvest signed this file as a `kind`, and it has not changed since."""
    if not has_content(path):
        return False
    with Path(path).open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        length = len(signature(content[:8], kind))
        with memoryview(content)[:-length] as body:
            return content[-length:] == signature(body, kind)


@contextmanager
def locked(path: FilePath, holder: str | None = None) -> Iterator[None]:
    """Keep other haarvest processes from writing to a file or folder. The lock ends with the process at the latest.

    Args:
        path: The file, or an existing folder.
        holder: What to call another process that has the lock, in an error. With None, this one waits its turn.
    """
    from filelock import FileLock, Timeout

    target = Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111
    if target.exists() and not target.is_file() and not target.is_dir():
        yield  # Writers may share a device or pipe.
        return
    name = f".haarvest-{zlib.crc32(os.fsencode(target.name.casefold())):08x}.lock"
    file = target / ".haarvest.lock" if target.is_dir() else target.with_name(name)
    lock = FileLock(file, thread_local=False)
    try:
        try:
            lock.acquire(timeout=0.5 if holder else 5)
        except Timeout:
            if holder:
                raise OutputError(f"cannot write {path}: {holder} is writing to it") from None
            warn(f"waiting for another haarvest to finish with {path}")
            lock.acquire()
    except OSError as error:
        raise OutputError(f"cannot write {path}: {cause_of(error)}") from error
    try:
        yield
    finally:
        with suppress(OSError):  # filelock tries again if the file that it locked has been deleted.
            file.unlink()
        lock.release()


def sync(descriptor: int) -> None:
    """Force a file to the disk. On macOS, fsync alone leaves it in the drive's cache."""
    os.fsync(descriptor)
    if sys.platform == "darwin":
        import fcntl

        with suppress(OSError):  # Network file systems lack it.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def is_hidden(name: str) -> bool:
    """Return whether a file or folder of this name is the system's, and no data."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def plain_name(name: str) -> str:
    """Return an untrusted name as one harmless part of a path."""
    return re.sub(r"[^\w.-]|^\.|\.$", "_", name) or "_"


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
                sync(file.fileno())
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
    except SettingError:
        raise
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
