"""OpenCV's lists of objects (info.dat) and backgrounds (bg.txt), and its .vec samples."""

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


def read_info(layout: DatasetFiles, file: str) -> list[Entry]:
    """Lines of a picture, a count, and that many times x, y, width, height."""
    lines = [(number, _OBJECT_LINE.fullmatch(line)) for number, line in layout.storage.lines(file)]
    if not any(match and is_image_file(match[1]) for _, match in lines):
        raise NotLabelsError(f"{file}: no line is 'picture count x y width height', as in OpenCV's info.dat")
    part, entries = layout.split_of_file(file), []
    for number, match in lines:
        where = f"{file}, line {number}"
        entry = Entry(match[1] if match else "", file, where, part=part)
        entries.append(entry)
        if not match:
            entry.problems.append(f"{where}: it is not 'picture count x y width height', so it is skipped")
            continue
        values = match[3].split()
        if len(values) != 4 * int(match[2]):
            entry.problems.append(f"{where}: its count is {match[2]}, but {len(values)} numbers follow")
            entry.incomplete = True
        for start in range(0, len(values), 4):
            with entry.reading_box(where):
                entry.boxes.append(Box(from_xywh(values[start : start + 4]), "", where))
    return entries + _backgrounds_beside(layout, file, part)


def read_background_list(layout: DatasetFiles, file: str, part: str | None = None) -> list[Entry]:
    lines = layout.storage.lines(file)
    return [Entry(line.strip('"'), file, f"{file}, line {number}", part=part) for number, line in lines]


def read_vec(layout: DatasetFiles, file: str) -> list[Entry]:
    """Grey samples of one size, each a zero byte and 16-bit pixels. The header gives their area but not their shape."""
    content = layout.storage.read(file)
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
    width = min(widths, key=lambda w: (np.abs(some[:, w:] - some[:, :-w]).mean(), abs(w * w - area)))
    part = layout.split_of_file(file)
    entries = [crop_entry(f"{file}#{n}", part) for n in range(1, count + 1)]
    for entry, sample in zip(entries, samples, strict=True):
        entry.file, entry.image = file, sample.reshape(-1, width)
    if claimed != count:
        entries[0].problems.append(f"{file}: its header claims {claimed} samples, but it holds {count}, which are read")
    return entries + _backgrounds_beside(layout, file, part)


def crop_entry(picture: str, part: str | None) -> Entry:
    return Entry(picture, where=picture, boxes=[Box((0, 0, 1, 1), "", picture)], part=part, normalised=True, crop=True)


def _backgrounds_beside(layout: DatasetFiles, file: str, part: str | None) -> list[Entry]:
    folder = folder_of(file)
    paths = [f"{folder}/{name}" for name in sorted(layout.storage.listing(folder))]
    lists = [path for path in paths if suffix_of(path) in LISTS and stem_of(path).lower() in _BACKGROUND_LISTS]
    # A list that is shared by the parts goes to training, so that no test picture is trained on.
    if part in ("val", "test"):
        lists = [path for path in lists if layout.is_one_file or layout.split_of_folder(path) == part]
    return [entry for path in lists if path != file for entry in read_background_list(layout, path, part)]
