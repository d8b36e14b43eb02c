"""Recognise the names of train, val and test splits."""

import re
from collections.abc import Iterable
from functools import lru_cache

SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", "trainval", "trainset"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "valset"), "val"),
    **dict.fromkeys(("test", "testing", "testset"), "test"),
}
_FILLER = re.compile(
    r"(image|img|picture|photo|label|annotation|ann|xml|set|data|dataset|file|list|split|instance|sample|b?box)e?s?|dev"
)


@lru_cache(maxsize=1024)
def _words(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))


def split_named(name: str) -> str | None:
    """Return the split that a name mentions last, as train2017, cars_test and TrainImages do."""
    return next((SPLIT_WORDS[word] for word in reversed(_words(name)) if word in SPLIT_WORDS), None)


def is_plain_split_name(name: str) -> bool:
    """Return whether a name can mean nothing but a split. test_images is such a name, and covid_test is not."""
    words = [word for word in _words(name) if not _FILLER.fullmatch(word)]
    return bool(words) and all(word in SPLIT_WORDS for word in words)


def split_among(name: str, siblings: Iterable[str]) -> str | None:
    """Return a folder's split. A name such as cars_test counts only beside another split, or beside cars."""
    split = split_named(name)
    if split is None or is_plain_split_name(name):
        return split
    rest = tuple(word for word in _words(name) if word not in SPLIT_WORDS)
    has_partner = any(split_named(other) not in (None, split) or _words(other) == rest for other in siblings)
    return split if has_partner else None
