"""Class names as people type them, and the field that holds them."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from haarvest.datasets._entries import UNNAMED, Box, is_number

_CLASS_FIELD = re.compile(r"(object|obj|box|bbox|region)?(class|cls|label|category)(e?s)?(name|id|text)?s?")
_POSSIBLE_CLASS_FIELD = re.compile(r"class|label|categ|type|kind|species|name|object|tag|target")
_METADATA_FIELD = re.compile(
    "quality|occlu|trunc|pose|difficult|comment|note|annotator|author|labell?er|user|date|time|source|url|path|file"
    "|folder|camera|status|(?<!class)(?<!label)(?<!category)id$|^is"
)
_PLACEHOLDERS = {"", "unknown", "undefined", "notdefined", "none", "null", "nan", "default", "true", "false"}


@lru_cache(maxsize=4096)
def normalise_name(name: str) -> str:
    """Return the name without invisible differences: kinds and runs of space, and ways to write accents."""
    return unicodedata.normalize("NFC", " ".join(re.sub("[\0\u200b\ufeff]", "", name).split()))


def name_key(name: str) -> str:
    """Return what names share when they differ only in case, width or separators."""
    return re.sub(r"[\s_.,-]", "", unicodedata.normalize("NFKC", name).casefold())


def class_field(fields: Mapping[str, Sequence[str]]) -> str | None:
    """Choose the column or attribute that holds the class, given the values of each.

    One called class, label or category comes first. Next comes one whose values vary, then one with a likely name.
    """

    def merits(field: str) -> tuple[bool, ...]:
        key, values = name_key(field), {name_key(value) for value in set(fields[field])} - _PLACEHOLDERS
        is_named, is_likely = bool(_CLASS_FIELD.fullmatch(key)), bool(_POSSIBLE_CLASS_FIELD.search(key))
        is_text = not all(map(is_number, values)) and not (len(values) > 20 and len(values) == len(fields[field]))
        is_usable = bool(values) and (is_named or (not _METADATA_FIELD.search(key) and (is_likely or is_text)))
        return is_usable, is_named, is_text, len(values) > 1, is_likely

    best = max(fields, key=merits, default=None)
    return best if best is not None and merits(best)[0] else None


def name_problems(boxes: Iterable[Box]) -> Iterator[str]:
    """Point out names that may be typing mistakes. They stay apart, since a and A can also be two classes."""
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
