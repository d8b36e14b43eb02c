"""Read OpenCV's lists of objects (info.dat) and backgrounds (bg.txt), and its .vec samples."""

import re
import struct

import numpy as np

from haarvest.datasets._entries import Box, Entry, from_xywh
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats import NotLabelsError
from haarvest.datasets._storage import folder_of, is_image_file, stem_of, suffix_of
from haarvest.errors import DataError

LISTS = (".dat", ".txt", ".lst", ".info", ".idx")
_BACKGROUND_LISTS = ("bg", "neg", "negative", "negatives", "background", "backgrounds")
_OBJECT_LINE = re.compile(r'"?(.+?\.[A-Za-z]{3,4})"?\s+(\d{1,6})(\s.*|)')
_VEC_HEADER = struct.Struct("<iihh")


def read_info(files: DatasetFiles, file: str) -> list[Entry]:
    """Read lines of an image, a count, and that many times x, y, width, height."""
    try:
        lines = [(number, _OBJECT_LINE.fullmatch(line)) for number, line in files.storage.lines(file)]
    except DataError:
        if not re.search(rb"\.\w{3,4}\s+\d+(\s+\d+){4}", files.storage.read(file)[:100_000].replace(b"\0", b"")):
            raise NotLabelsError(f"{file}: it is not UTF-8 text") from None
        raise
    # Lists of an image and a class or a flag look alike, but have no box.
    if not any(match and is_image_file(match[1]) and len(match[3].split()) >= 4 for _, match in lines):
        raise NotLabelsError(f"{file}: no line is 'picture count x y width height', as in OpenCV's info.dat")
    split, entries = files.split_of_file(file), []
    for number, match in lines:
        where = f"{file}, line {number}"
        entry = Entry(match[1] if match else "", file, where, split=split, incomplete=not match, format="OpenCV list")
        entries.append(entry)
        if not match:
            entry.problems.append(f"{where}: it is not 'picture count x y width height', so it is skipped")
            continue
        values = match[3].split()
        if len(values) != 4 * int(match[2]):
            entry.problems.append(f"{where}: its count is {match[2]}, but {len(values)} numbers follow")
            entry.incomplete = True
            if len(values) % 4:  # Nothing shows which of the numbers belong together.
                continue
        for start in range(0, len(values), 4):
            with entry.reading_box(where):
                entry.boxes.append(Box(from_xywh(values[start : start + 4]), "", where))
    return entries + _backgrounds_beside(files, file, split)


def read_background_list(files: DatasetFiles, file: str, split: str | None = None) -> list[Entry]:
    lines = files.storage.lines(file)
    return [Entry(line.strip('"'), file, f"{file}, line {number}", split=split) for number, line in lines]


def read_vec(files: DatasetFiles, file: str) -> list[Entry]:
    """Read grey samples, each a zero byte and 16-bit pixels. The header gives their area but not their shape."""
    content = files.storage.read(file)
    claimed, area, *_ = _VEC_HEADER.unpack_from(content.ljust(_VEC_HEADER.size, b"\0"))
    count = (len(content) - _VEC_HEADER.size) // (1 + 2 * area) if area >= 16 else 0
    if count <= 0:
        raise DataError(f"{file}: it holds no samples, or is not a .vec file of opencv_createsamples")
    records = np.frombuffer(content, np.uint8, count * (1 + 2 * area), _VEC_HEADER.size).reshape(count, -1)
    if records[:, ::2].any():
        raise DataError(f"{file}: it is damaged, or is not a .vec file of opencv_createsamples")
    samples = records[:, 1::2].copy()
    # Pixels resemble those one row below, so the true width is the step at which they differ least.
    widths = [w for w in range(4, area // 4 + 1) if not area % w and 1 / 10 <= w * w / area <= 10]
    if not widths:
        raise DataError(f"{file}: its samples of {area} pixels make no usable rectangle")
    some = samples[:200].astype(np.int16)
    differences = {w: float(abs(some[:, w:] - some[:, :-w]).mean()) for w in widths}
    width = min(widths, key=lambda w: (differences[w], abs(w * w - area)))
    split = files.split_of_file(file)
    entries = [crop_entry(f"{file}#{n}", split) for n in range(1, count + 1)]
    for entry, sample in zip(entries, samples, strict=True):
        entry.file, entry.image, entry.format = file, sample.reshape(-1, width), "OpenCV .vec"
    if claimed != count:
        entries[0].problems.append(f"{file}: its header claims {claimed} samples, but it holds {count}, which are read")
    return entries + _backgrounds_beside(files, file, split)


def crop_entry(name: str, split: str | None) -> Entry:
    """Return the entry of an image that is one object from edge to edge."""
    boxes = [Box((0, 0, 1, 1), "", name)]
    return Entry(name, where=name, boxes=boxes, split=split, normalised=True, crop=True, format="crops")


def _backgrounds_beside(files: DatasetFiles, file: str, split: str | None) -> list[Entry]:
    folder = folder_of(file)
    paths = [f"{folder}/{name}" for name in sorted(files.storage.listing(folder))]
    lists = [path for path in paths if suffix_of(path) in LISTS and stem_of(path).lower() in _BACKGROUND_LISTS]
    # A list that is shared by the splits goes to training, so that no test picture is trained on.
    if split in ("val", "test"):
        lists = [path for path in lists if files.is_one_file or files.split_of_folder(path) == split]
    return [entry for path in lists if path != file for entry in read_background_list(files, path, split)]
