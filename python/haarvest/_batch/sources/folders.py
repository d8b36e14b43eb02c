"""The files of local folders and glob patterns, in sorted order and in little memory."""

import heapq
import os
import re
from collections.abc import Callable, Collection, Iterator
from fnmatch import fnmatch
from itertools import islice
from pathlib import PurePath

from haarvest._batch.sources.inputs import ARCHIVE_ENDINGS, MEDIA_SUFFIXES, Input, failure, suffix_of
from haarvest._util.files import is_hidden

MAX_DEPTH = 200
WILDCARD = re.compile(r"[*?[]")
_RUN = 4096
_FILE, _FOLDER, _OTHER = "f", "d", "o"


def is_pattern(name: str) -> bool:
    return bool(WILDCARD.search(name)) and not os.path.lexists(name)


def is_media(name: str) -> bool:
    return suffix_of(name) in MEDIA_SUFFIXES


def split_pattern(pattern: str) -> tuple[str, tuple[str, ...]]:
    """Return the folder in which a pattern starts, and the rest of its parts."""
    parts, folder = PurePath(pattern).parts, ""
    while len(parts) > 1 and not is_pattern(deeper := os.path.join(folder, parts[0])):
        folder, parts = deeper, parts[1:]
    return folder, parts


def walk(
    folder: str,
    avoid: Collection[str],
    wanted: Callable[[str], bool] = is_media,
    above: tuple[str, ...] = (),
) -> Iterator[Input]:
    """Yield the wanted files in and below a folder. Links are followed."""
    real = os.path.realpath(folder)
    if real in above:
        yield failure(folder, "it is a link loop, back to a folder that holds it")
    elif len(above) > MAX_DEPTH:
        yield failure(folder, f"it is more than {MAX_DEPTH} folders deep")
    elif real not in avoid:
        try:
            for path, kind in _entries(folder):
                if kind == _FOLDER:
                    yield from walk(path, avoid, wanted, (*above, real))
                elif kind == _OTHER:
                    yield from _odd_entry(path, wanted(path))
                elif wanted(path):
                    yield Input(path, path, suffix_of(path))
        except OSError as error:
            yield failure(folder, error)


def glob(pattern: str, avoid: Collection[str]) -> Iterator[Input]:
    """Yield the files that a pattern matches, and those of the folders that it matches. `**` is any depth."""
    names_a_kind = bool(suffix := suffix_of(pattern)) and not WILDCARD.search(suffix)

    def wanted(path: str) -> bool:
        return names_a_kind or is_media(path) or path.lower().endswith(ARCHIVE_ENDINGS)

    def search(folder: str, parts: tuple[str, ...]) -> Iterator[Input]:
        first, rest = parts[0], parts[1:]
        if first == "**":
            tail = os.path.join(*rest or "*")
            yield from walk(folder, avoid, lambda path: wanted(path) and PurePath(path).match(tail))
            return
        try:
            for path, kind in _entries(folder):
                if not fnmatch(os.path.basename(path), first):
                    continue
                if kind == _FOLDER and os.path.realpath(path) not in avoid:
                    yield from search(path, rest) if rest else walk(path, avoid)
                elif kind == _OTHER and not rest:
                    yield from _odd_entry(path, wanted(path))
                elif kind == _FILE and not rest and wanted(path):
                    yield Input(path, path, suffix_of(path))
        except OSError as error:
            yield failure(folder, error)

    return search(*split_pattern(pattern))


def _odd_entry(path: str, is_wanted: bool) -> Iterator[Input]:
    """A broken link may have led to a folder, so it always counts. Opening a pipe would hang."""
    try:
        os.stat(path)
    except OSError as error:
        yield failure(path, error)
    else:
        if is_wanted:
            yield failure(path, "it is not a regular file")


def _entries(folder: str) -> Iterator[tuple[str, str]]:
    # Each sorted run is packed in one string: a list of a million names would take five times the memory.
    runs = []
    with os.scandir(folder or ".") as scan:
        records = (f"{entry.name}\0{_kind(entry)}" for entry in scan if not is_hidden(entry.name))
        while run := sorted(islice(records, _RUN)):
            runs.append("/".join(run))
    prefix = os.path.join(folder, "")
    for record in heapq.merge(*(map(re.Match.group, re.finditer("[^/]+", run)) for run in runs)):
        yield prefix + record[:-2], record[-1]


def _kind(entry: os.DirEntry[str]) -> str:
    try:
        return _FILE if entry.is_file() else _FOLDER if entry.is_dir() else _OTHER
    except OSError:
        return _OTHER
