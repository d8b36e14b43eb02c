"""Folders of crops: true and false, pos and neg, p and n, or positive and negative."""

import re
from functools import lru_cache

from haarvest.datasets._entries import Entry
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats.opencv import crop_entry
from haarvest.datasets._storage import folder_of, is_image_file

_SIDES = {
    **dict.fromkeys(("true", "pos", "p", "positive", "positives"), True),
    **dict.fromkeys(("false", "neg", "n", "negative", "negatives"), False),
}
_FILLER = re.compile(r"images?|imgs?|samples?|crops?|train(ing)?|test(ing)?|val(id(ation)?)?|[\W\d_]")


def read_crops(layout: DatasetFiles) -> list[Entry]:
    entries = []
    for file in filter(is_image_file, layout.files):
        is_object = _side(folder_of(file)[len(folder_of(layout.root)) :])
        if is_object is not None:
            part = layout.split_of_folder(file)
            entry = crop_entry(file, part) if is_object else Entry(file, where=file, part=part)
            entry.image = layout.storage.image(file)
            entries.append(entry)
    return entries if any(entry.crop for entry in entries) else []


@lru_cache(maxsize=256)
def _side(folders: str) -> bool | None:
    names = (name if name in _SIDES else _FILLER.sub("", name) for name in reversed(folders.lower().split("/")))
    return next((_SIDES[name] for name in names if name in _SIDES), None)
