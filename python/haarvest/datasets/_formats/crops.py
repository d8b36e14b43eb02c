"""Read folders of crops, called true and false, pos and neg, p and n, or positive and negative."""

import re
from functools import lru_cache

from haarvest.datasets._entries import Entry
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats.opencv import crop_entry
from haarvest.datasets._storage import folder_of, is_image_file

_IS_POSITIVE = {
    **dict.fromkeys(("true", "pos", "p", "positive", "positives"), True),
    **dict.fromkeys(("false", "neg", "n", "negative", "negatives"), False),
}
_FILLER = re.compile(r"images?|imgs?|samples?|crops?|train(ing)?|test(ing)?|val(id(ation)?)?|[\W\d_]")


def read_crops(files: DatasetFiles) -> list[Entry]:
    entries = []
    for file in filter(is_image_file, files.files):
        is_object = _is_positive(folder_of(file)[len(folder_of(files.root)) :])
        if is_object is not None:
            split = files.split_of_folder(file)
            entry = crop_entry(file, split) if is_object else Entry(file, where=file, split=split, format="crops")
            entry.image = files.storage.image(file)
            entries.append(entry)
    return entries if any(entry.crop for entry in entries) else []


@lru_cache(maxsize=256)
def _is_positive(folders: str) -> bool | None:
    names = (name if name in _IS_POSITIVE else _FILLER.sub("", name) for name in reversed(folders.lower().split("/")))
    return next((_IS_POSITIVE[name] for name in names if name in _IS_POSITIVE), None)
