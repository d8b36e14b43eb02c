"""One file or picture to scan, and what kind it is."""

import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from haarvest._image.reading import IMAGE_SUFFIXES
from haarvest.errors import HaarvestError, PictureError, cause_of

_VIDEOS = ".3gp .avi .flv .h264 .h265 .hevc .m2ts .m4v .mjpeg .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .webm .wmv"
VIDEO_SUFFIXES = frozenset(_VIDEOS.split())
MEDIA_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES
ARCHIVE_ENDINGS = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")


class Remote(NamedTuple):
    """A file of an fsspec file system, which is fetched by whoever scans it."""

    system: Any
    path: str
    stamp: str = ""
    """The stamp holds its size and version, if the file system listed them."""


@dataclass
class Live:
    """A camera or stream."""

    name: str
    address: int | str = field(repr=False)
    """The camera's number, or the URL, which may hold a password."""
    opened: Any = None
    """A connection that was made to learn what the URL is. Some servers take only one."""
    is_stopped: bool = False
    """Setting this ends the frames. A signal handler may do so."""
    while_waiting: Callable[[], object] = lambda: None
    """This is called now and then while no frame comes."""


class Input(NamedTuple):
    source: str | int
    """The source is the file's name, or the position of an image that has none."""
    content: Any
    """The content is a path, bytes, a `Remote`, a `Live`, an array, a Pillow image, or the error in their place."""
    suffix: str = ""
    alias: str = ""
    """Its output files are named after the alias, if its own name is not a local path and so cannot be trusted."""
    start: int = 0
    """An earlier run has finished this many of its frames."""

    @property
    def is_video(self) -> bool:
        return self.suffix in VIDEO_SUFFIXES

    @property
    def is_live(self) -> bool:
        return isinstance(self.content, Live)


def suffix_of(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def stamp_of(item: Input) -> str:
    """Return text that changes with the input's content and survives a move, or nothing if there is no telling."""
    if isinstance(item.content, Remote):
        return item.content.stamp
    if isinstance(item.content, bytes):
        return f"{len(item.content)} {zlib.crc32(item.content)} {os.path.basename(str(item.source))}"
    try:
        status = os.stat(item.content)
    except OSError, TypeError, ValueError:
        return ""
    is_coarse = status.st_mtime_ns % 1_000_000 == 0  # Many files then share one time.
    return f"{status.st_size} {status.st_mtime_ns} {os.path.basename(item.content) if is_coarse else ''}"


def failure(source: str | int, cause: BaseException | str) -> Input:
    if isinstance(cause, HaarvestError):
        return Input(source, type(cause)(str(cause)))  # The old traceback would keep pixels alive.
    name = source if isinstance(source, str) else f"picture {source}"
    return Input(source, PictureError(f"cannot read {name}: {cause if isinstance(cause, str) else cause_of(cause)}"))
