"""Where the command writes, and the checks that keep it from writing over an input."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from haarvest._batch.sources.discovery import is_url
from haarvest._batch.sources.folders import is_media, is_pattern, split_pattern
from haarvest._batch.sources.inputs import ARCHIVE_ENDINGS
from haarvest._util.files import check_writable
from haarvest.errors import OutputError, SettingError, cause_of

FORMATS = ("csv", "jsonl", "coco", "yolo", "mot")
_FORMAT_OF_SUFFIX = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "coco", ".txt": "mot", "": "yolo"}


def format_of(out: Path | None, asked: str | None) -> str:
    if asked is not None:
        if asked.lower() not in FORMATS:
            raise SettingError(f"--format must be one of {', '.join(FORMATS)}, not {asked!r}")
        if asked.lower() == "yolo" and out is None:
            raise SettingError("YOLO labels are one file for each picture, so --out must name a folder")
        return asked.lower()
    if out is None or is_stream(out):
        return "csv"
    if found := "yolo" if out.is_dir() else _FORMAT_OF_SUFFIX.get(out.suffix.lower()):
        return found
    other = "for pictures with boxes, use --draw FOLDER" if is_media(out.name) else "or add --format"
    endings = ".csv, .jsonl, .json (COCO) or .txt (MOTChallenge)"
    raise SettingError(f"--out {out} must end in {endings}, or be a folder (YOLO); {other}")


def is_stream(path: Path) -> bool:
    """Return whether the path is a device or pipe, which can be written to but not resumed."""
    return path.parts[:3] in (("/", "dev", "stdout"), ("/", "dev", "stderr"), ("/", "dev", "fd")) or (
        path.exists() and not path.is_file() and not path.is_dir()
    )


class Destinations(NamedTuple):
    format: str
    out: Path | None = None
    counts: Path | None = None
    draw: Path | None = None
    crops: Path | None = None

    @property
    def labels(self) -> Path | None:
        return self.out if self.format == "yolo" else None

    @property
    def files(self) -> list[Path]:
        return [path for path in (None if self.labels else self.out, self.counts) if path]

    @property
    def image_folders(self) -> list[str]:
        return [os.path.realpath(folder) for folder in (self.draw, self.crops) if folder]

    @property
    def folders(self) -> list[Path]:
        return [folder for folder in (self.labels, self.draw, self.crops) if folder]

    @property
    def journal(self) -> Path | None:
        """The journal lies in the YOLO folder, or else beside the first table that is a file."""
        if self.labels:
            return self.labels / ".haarvest.resume"
        return next((path.with_name(f".{path.name}.resume") for path in self.files if not is_stream(path)), None)

    @property
    def can_resume(self) -> bool:
        """Results that went to a stream cannot be taken back."""
        return self.out is not None and not any(map(is_stream, self.files))

    def check(self, sources: Iterable[str], also_read: Iterable[str | Path | int]) -> str:
        """Refuse to write over anything that is read. Returns the deepest folder that holds every local source."""
        real_files = self._checked_files()
        existing = {identity: name for name in real_files for identity in identities([name])}
        for identity in existing.keys() & set(identities(also_read)):
            raise SettingError(f"{existing[identity]} is an input, so it cannot be an output too")
        root, image_folders = None, self.image_folders
        for source in (source for source in sources if not is_url(source)):
            for identity in existing.keys() & set(identities([source] if existing else [])):
                raise SettingError(f"{existing[identity]} is an input, so it cannot be an output too")
            path = os.path.abspath(split_pattern(source)[0] if is_pattern(source) else source)
            folder = path if os.path.isdir(path) else os.path.dirname(path)
            for taken in image_folders:
                if any(Path(os.path.realpath(place)).is_relative_to(taken) for place in (path, folder)):
                    raise SettingError(f"{taken} holds the input {source}; give --draw and --crops another folder")
            with suppress(ValueError):  # Windows drives have no folder in common.
                root = os.path.commonpath([root or folder, folder])
        return root or os.getcwd()

    def _checked_files(self) -> list[str]:
        """Return the tables' real paths. What would fail is refused now, before any output is touched."""
        if self.counts == Path("-"):
            raise SettingError("--counts needs the name of a file")
        files = [path for path in self.files if not is_stream(path)]
        real_files = list(map(os.path.realpath, files))
        if len(set(real_files)) < len(real_files):
            raise SettingError("--out and --counts name the same file")
        for path, name in zip(files, real_files, strict=True):
            if is_media(name) or name.lower().endswith(ARCHIVE_ENDINGS):
                raise SettingError(f"{name} is the name of a picture, video or archive; results are not written to it")
            check_writable(path)
        for option, folder in (("--draw", self.draw), ("--crops", self.crops)):
            if folder and not folder.is_dir() and (folder.exists() or is_media(folder.name)):
                raise SettingError(f"{option} takes a folder, such as {option} results, and {folder} is a file's name")
        return real_files


@contextmanager
def writing(output: str | Path) -> Iterator[None]:
    """Name the output in any error. A closed pipe is no error, as its reader has seen enough."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (OSError, ValueError) as error:  # FFmpeg's errors are of these types too.
        raise OutputError(f"cannot write {output}: {cause_of(error)}") from error


def identities(files: Iterable[str | Path | int]) -> Iterator[tuple[int, int]]:
    """Yield the device and inode of each file that exists, which no link or spelling disguises."""
    for file in files:
        with suppress(OSError, ValueError):
            status = os.stat(file)
            yield status.st_dev, status.st_ino
