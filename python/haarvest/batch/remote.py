"""Files behind URLs, through fsspec."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from typing import IO, Any

from haarvest.batch.folders import WILDCARD, is_media
from haarvest.batch.inputs import ARCHIVE_ENDINGS, Input, Remote, failure, suffix_of
from haarvest.extras import needing
from haarvest.files import is_hidden

_PASSWORD = re.compile(r"(?<=://)[^/@:]*:[^/]*@")
_IN_MEMORY_BYTES = 32 << 20
_SILENCE_SECONDS = 60


def remote_files(url: str) -> Iterator[Input]:
    name = _PASSWORD.sub("", url)
    try:
        with needing("remote", f"reading {name}"):
            import fsspec
        system, path = fsspec.url_to_fs(url, **_web_options() if url.startswith(("http:", "https:")) else {})
        if _is_web(system):  # It has no folders, and its `?` starts a query.
            yield _input(name, Remote(system, path), re.split("[?#]", name)[0])
            return
        if WILDCARD.search(path) and not system.exists(path):
            paths = [p for p in system.glob(path) if is_media(p) or p.lower().endswith(ARCHIVE_ENDINGS)]
        elif system.isdir(path):
            paths = list(filter(is_media, system.find(path)))
        else:
            yield _input(name, Remote(system, path), path)
            return
        outer = "".join(name.partition("::")[1:])
        for found in sorted(paths):
            if not is_hidden(found.rpartition("/")[2]):
                yield _input(system.unstrip_protocol(found) + outer, Remote(system, found), found)
    except Exception as error:  # Each file system has errors of its own.
        yield failure(name, error if isinstance(error, ImportError) else _cause(error))


def fetch(remote: Remote) -> bytes:
    with download(remote) as file:
        return file.read()


def download(remote: Remote) -> IO[bytes]:
    """A copy in memory or in a nameless temporary file, since many servers cannot seek."""
    copy = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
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


def _input(name: str, remote: Remote, path: str) -> Input:
    return Input(name, remote, suffix_of(path), path.rpartition("/")[2] or "picture")


def _web_options() -> dict[str, Any]:
    """aiohttp's own limit is five minutes in all, which a long video needs more than."""
    with needing("remote", "reading from the web"):
        from aiohttp import ClientTimeout
    timeout = ClientTimeout(sock_connect=_SILENCE_SECONDS, sock_read=_SILENCE_SECONDS)
    return {"client_kwargs": {"timeout": timeout, "trust_env": True}}


def _is_web(system: Any) -> bool:
    return "http" in system.protocol


def _cause(error: Exception) -> str:
    return "it was not found" if isinstance(error, FileNotFoundError) else _PASSWORD.sub("", str(error) or repr(error))
