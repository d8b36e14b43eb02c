"""From what users name to a stream of inputs. What cannot be read becomes a failed input, in its place."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from PIL import Image

from haarvest._batch.sources import folders
from haarvest._batch.sources.inputs import ARCHIVE_ENDINGS, Input, Remote, failure, suffix_of
from haarvest._batch.sources.live import NOT_ALONE, live_name
from haarvest._image.decoding import with_all_bits
from haarvest.errors import SettingError


def inputs_of(sources: Any, avoid: Collection[str] = ()) -> Iterator[Input]:
    """Expand sources to inputs. `avoid` holds the real paths of folders that are not to be entered."""
    if _is_one(sources):
        sources = [sources]
    elif not isinstance(sources, Iterable):
        raise SettingError(f"sources must be a path, a picture or an iterable of them, not {type(sources).__name__}")
    return (item for position, source in enumerate(sources) for item in _expand(source, position, avoid))


def leads_nowhere(name: str, avoid: Collection[str]) -> bool:
    """Return whether a source is missing or holds no file, as a mistyped one does."""
    return not any(_exists(file.content) for file in _files(name, avoid))


def _exists(content: Any) -> bool:
    if isinstance(content, Remote):
        with suppress(Exception):  # Each file system has errors of its own.
            return bool(content.system.exists(content.path))
    return isinstance(content, str) and os.path.exists(content)


def is_url(name: str) -> bool:
    return "://" in name


def _is_one(sources: Any) -> bool:
    shape: tuple[int, ...] = getattr(sources, "shape", ())
    if hasattr(sources, "__array__") and len(shape) > 1:
        return len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3, 4))
    is_binary_file = hasattr(sources, "readinto")
    return (
        is_binary_file
        or type(sources) is int
        or isinstance(sources, str | os.PathLike | bytes | bytearray | memoryview | Image.Image)
    )


def _expand(source: Any, position: int, avoid: Collection[str]) -> Iterator[Input]:
    if type(source) is int:
        yield failure(f"camera {source}", NOT_ALONE)
        return
    if not isinstance(source, str | os.PathLike):
        yield _snapshot(source, position)
        return
    for file in _files(os.fsdecode(source), avoid):
        if file.suffix and (file.alias or str(file.source)).lower().endswith(ARCHIVE_ENDINGS):
            from haarvest._batch.sources.archives import members

            yield from members(file)
        else:
            yield file


def _files(name: str, avoid: Collection[str]) -> Iterator[Input]:
    """Yield the files that a name stands for, without opening them, or else one failure."""
    if live := live_name(name):
        files = iter([failure(live, NOT_ALONE)])
    elif is_url(name):
        from haarvest._batch.sources.remote import remote_files

        files = remote_files(name)
    elif os.path.isdir(name):
        files = folders.walk(name, avoid)
    elif folders.is_pattern(name):
        files = folders.glob(name, avoid)
    else:
        files = iter([Input(name, name, suffix_of(name))])
    yield next(files, None) or failure(name, "no picture or video was found there")
    yield from files


def _snapshot(image: Any, position: int) -> Input:
    """Copy an image, because a camera loop overwrites its buffer while the batch reads ahead."""
    try:
        if isinstance(image, Image.Image):
            return Input(position, with_all_bits(image, f"picture {position}").copy())
        if isinstance(image, bytes | bytearray | memoryview):
            return Input(position, bytes(image))
        if hasattr(image, "read"):
            if hasattr(image, "seekable") and image.seekable():
                image.seek(0)
            return Input(position, bytes(image.read()))
        if hasattr(image, "__array__") or hasattr(image, "__array_interface__"):
            return Input(position, np.asarray(image).copy("K"))
    except Exception as error:  # Pillow's decoders raise many types on damaged files.
        return failure(position, error)
    return Input(position, image)
