"""The pictures and videos of zip and tar archives, in stored order. Members are only ever read into memory."""

import os
import tarfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any, Self

from haarvest._batch.sources.folders import is_media
from haarvest._batch.sources.inputs import Input, failure, suffix_of
from haarvest._batch.sources.remote import seekable
from haarvest._util.files import is_hidden
from haarvest._util.zips import zip_members

MAX_MEMBER_BYTES = 1 << 30

_Member = tuple[str, int, Callable[[], bytes]]
"""A member is a name, a size and a function that reads its content."""


def members(archive: Input) -> Iterator[Input]:
    count = 0
    folder = archive.alias or os.path.basename(archive.content)
    try:
        with seekable(archive.content) as file:
            for name, size, read in (_zip_members if archive.suffix == ".zip" else _tar_members)(file):
                parts = [part for part in name.replace("\\", "/").split("/") if part not in (".", "..")]
                if not is_media(name) or any(map(is_hidden, parts)):
                    continue
                count += 1
                source = f"{archive.source}/{name}"
                try:
                    if size > MAX_MEMBER_BYTES:
                        raise ValueError(f"it is larger than {MAX_MEMBER_BYTES >> 20} MB; unpack the archive first")
                    member = Input(source, read(), suffix_of(name), f"{folder}/{count:06}-{parts[-1]}")
                except Exception as error:  # Each kind of compression has errors of its own.
                    member = failure(source, error)
                yield member
        if not count:
            yield failure(archive.source, "no picture or video was found there")
    except Exception as error:
        yield failure(archive.source, error)


def _zip_members(file: IO[bytes]) -> Iterator[_Member]:
    return ((member.path, member.size, member.unpack) for member in zip_members(file, "the zip"))


class _StrictHeader(tarfile.TarInfo):
    """tarfile takes a missing or damaged header for the end of the archive."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if isinstance(error, tarfile.EOFHeaderError):  # type: ignore[attr-defined]
                raise
            raise tarfile.ReadError("the archive is damaged or cut short") from error


def _tar_members(file: IO[bytes]) -> Iterator[_Member]:
    def read(member: tarfile.TarInfo) -> bytes:
        if not member.isfile():
            raise ValueError("it is a link or a device, not a file")
        return bytes(archive.extractfile(member).read())

    archive: Any
    try:
        archive = tarfile.open(fileobj=file, tarinfo=_StrictHeader)  # noqa: SIM115
    except tarfile.ReadError:  # Its message lists each compression that was tried.
        raise ValueError("it is not a tar archive, or is damaged or cut short") from None
    with archive:
        while member := archive.next():
            archive.members.clear()  # tarfile would remember every header.
            if not member.isdir():
                yield member.name, member.size, partial(read, member)
