"""A drop-in for `cv2.data`.

Attributes:
    haarcascades: The folder of OpenCV's stock cascades, with a separator at its end. If none are installed, they are
        downloaded on first use.
"""

import os
import sys
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path

from haarvest.errors import ModelError, cause_of

haarcascades: str

_SOURCE = "https://raw.githubusercontent.com/opencv/opencv/4.14.0/data/haarcascades/"
_HASHES = Path(__file__).with_name("stock.sha256")
_PREFIXES = (sys.prefix, "/usr", "/usr/local", "/opt/homebrew")


def fetch() -> Path:
    """Download the stock cascades that the cache lacks or holds damaged, and return its folder."""
    import pooch

    folder = Path(os.environ.get("HAARVEST_CACHE") or pooch.os_cache("haarvest")).expanduser() / "haarcascades"
    source = (os.environ.get("HAARVEST_CASCADES_URL") or _SOURCE).rstrip("/") + "/"
    store = pooch.create(folder, source)
    store.load_registry(_HASHES)
    for name in store.registry:
        try:
            store.fetch(name, processor=_make_readable)
        except (OSError, ValueError) as error:
            raise ModelError(
                f"cannot fetch {source}{name} into {folder}: {cause_of(error)}. "
                "Run `haarvest cascades` where there is a network, and point HAARVEST_CACHE at a copy of its cache"
            ) from error
    return folder


def _make_readable(path: str, action: str, _: object) -> None:
    """Pooch's downloads are private, and a container is often built by one user and run by another."""
    if action != "fetch":
        Path(path).chmod(0o644)


@cache
def _folder() -> Path:
    cv2 = PathFinder.find_spec("cv2")
    folders = [Path(place, "data") for place in (cv2 and cv2.submodule_search_locations) or ()]
    folders += [Path(prefix, "share", "opencv4", "haarcascades") for prefix in _PREFIXES]
    installed = (folder for folder in folders if (folder / "haarcascade_frontalface_default.xml").is_file())
    return next(installed, None) or fetch()


def __getattr__(name: str) -> str:
    if name != "haarcascades":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return os.fspath(_folder()) + os.sep
