"""Class names, as people type them."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache

from haarvest.datasets._entries import UNNAMED, Box


@lru_cache(maxsize=4096)
def normalise_name(name: str) -> str:
    """The name without the differences that nobody can see: kinds and runs of space, and ways to write accents."""
    return unicodedata.normalize("NFC", " ".join(re.sub("[\0\u200b\ufeff]", "", name).split()))


def name_key(name: str) -> str:
    """What names share when they differ only in case, width or separators."""
    return re.sub(r"[\s_.,-]", "", unicodedata.normalize("NFKC", name).casefold())


def name_problems(boxes: Iterable[Box]) -> Iterator[str]:
    """Names that may be slips. They stay apart, since a and A can also be two classes."""
    places: dict[str, str] = {}
    for box in boxes:
        if box.name or not box.ignore:
            places.setdefault(box.name, box.where)
    if "" in places and len(places) > 1:
        yield f"{places['']}: the box has no class though others do; all such boxes make the class {UNNAMED!r}"
    firsts: dict[str, str] = {}
    for name, where in places.items():
        if name and (first := firsts.setdefault(name_key(name), name)) != name:
            yield f"{where}: {name!r} and {first!r} are taken as two classes; spell them alike if they are one"
