"""Files behind URLs, through fsspec."""

import io
import re
import shutil
import tempfile
from collections.abc import Iterator
from typing import IO, Any
from urllib.parse import quote

from haarvest._batch.sources.folders import WILDCARD, is_media
from haarvest._batch.sources.inputs import ARCHIVE_ENDINGS, Input, Remote, failure, suffix_of
from haarvest._batch.sources.live import NOT_ALONE
from haarvest._batch.sources.urls import escaped, without_secrets
from haarvest._util.extras import needing
from haarvest._util.files import is_hidden

_STAMP_FIELDS = ("size", "ETag", "etag", "generation", "LastModified", "mtime", "created")
_IN_MEMORY_BYTES = 32 << 20
_SILENCE_SECONDS = 60
# MJPEG starts with a boundary, or else with a header line of its first frame.
_BOUNDARY, _BOUNDARY_BYTES = re.compile(rb"\s*(--[ -~]+(\r?\n|$)|content-type:)", re.IGNORECASE), 4


def remote_files(url: str) -> Iterator[Input]:
    name = without_secrets(url)
    try:
        with needing("remote", f"reading {name}"):
            import fsspec
        if re.match("https?://", url, re.IGNORECASE):  # The web has no folders, and its `?` starts a query.
            remote = Remote(
                fsspec.filesystem("http", **_web_options()), quote(escaped(url), safe="%/:?#[]@!$&'()*+,;=~")
            )
            yield _input(name, remote, re.split("[?#]", name)[0])
            return
        chained = {scheme: _web_options() for scheme in ("http", "https") if f"::{scheme}://" in url}
        system, path = fsspec.url_to_fs(url, **chained)
        if _is_web(system):
            yield _input(name, Remote(system, path), re.split("[?#]", name)[0])
            return
        if WILDCARD.search(path) and not system.exists(path):
            listed = system.glob(path, detail=True)
            paths = [p for p in listed if is_media(p) or p.lower().endswith(ARCHIVE_ENDINGS)]
        elif system.isdir(path):
            listed = system.find(path, detail=True)
            paths = list(filter(is_media, listed))
        else:
            yield _input(name, Remote(system, path, _stamp(system.info(path), path)), path)
            return
        outer = "".join(name.partition("::")[1:])
        for found in sorted(paths):
            if not is_hidden(found.rpartition("/")[2]):
                remote = Remote(system, found, _stamp(listed[found], found))
                yield _input(system.unstrip_protocol(found) + outer, remote, found)
    except Exception as error:  # Each file system has errors of its own.
        yield failure(name, error if isinstance(error, ImportError) else _cause(error))


def fetch(remote: Remote) -> bytes:
    with download(remote) as file:
        return file.read()


def seekable(content: str | bytes | Remote) -> IO[bytes]:
    """Open an input's content, wherever it is."""
    if isinstance(content, Remote):
        return download(content)
    return io.BytesIO(content) if isinstance(content, bytes) else open(content, "rb")


def download(remote: Remote) -> IO[bytes]:
    """Copy the file to memory or to a nameless temporary file, since many servers cannot seek."""
    copy = _Download(_IN_MEMORY_BYTES)
    try:
        if _is_web(remote.system):
            remote.system.get_file(remote.path, copy, chunk_size=1 << 20)
        else:
            with remote.system.open(remote.path, "rb") as file:
                shutil.copyfileobj(file, copy, 1 << 20)
    except Exception as error:
        copy.close()
        raise OSError(_cause(error)) from error
    copy.seek(0)
    return copy


class _Download(tempfile.SpooledTemporaryFile[bytes]):
    def write(self, content: Any) -> int:
        if self.tell() < _BOUNDARY_BYTES and _BOUNDARY.match(content):  # It would fill the disk.
            raise OSError(f'{NOT_ALONE}, with "haarvest[video]" installed')
        return super().write(content)


def _input(name: str, remote: Remote, path: str) -> Input:
    return Input(name, remote, suffix_of(path), path.rpartition("/")[2] or "picture")


def _stamp(details: dict[str, Any], path: str) -> str:
    return " ".join([path, *(str(details[field]) for field in _STAMP_FIELDS if field in details)])


def _web_options() -> dict[str, Any]:
    """URLs are sent as given, or their signatures would break. A long video needs more than aiohttp's five minutes."""
    with needing("remote", "reading from the web"):
        from aiohttp import ClientTimeout
    timeout = ClientTimeout(sock_connect=_SILENCE_SECONDS, sock_read=_SILENCE_SECONDS)
    return {"encoded": True, "client_kwargs": {"timeout": timeout, "trust_env": True, "requote_redirect_url": False}}


def _is_web(system: Any) -> bool:
    return "http" in system.protocol


def _cause(error: Exception) -> str:
    return "it was not found" if isinstance(error, FileNotFoundError) else without_secrets(str(error) or repr(error))
