"""CSV with a row for each box, as programs and spreadsheets save it."""

import re
from collections.abc import Callable, Sequence

from haarvest.datasets._entries import Box, Entry, from_xywh, parse_flag, parse_number, size_or_none
from haarvest.datasets._files import DatasetFiles, split_named
from haarvest.datasets._formats import NotLabelsError
from haarvest.datasets._formats.parsing import csv_rows, possible_headers
from haarvest.datasets._formats.shapes import from_centre
from haarvest.errors import DataError

_HEADINGS = {
    "picture": "source filename file imagepath filepath path image imagename imagefile img imageid frame",
    "name": "classname class label labelname category categoryname name classid",
    "x1": "x1 xmin left",
    "y1": "y1 ymin top",
    "x2": "x2 xmax right",
    "y2": "y2 ymax bottom",
    "x": "bboxx x",
    "y": "bboxy y",
    "centre x": "xcenter xcentre centerx centrex cx",
    "centre y": "ycenter ycentre centery centrey cy",
    "picture width": "imagewidth imgwidth",
    "picture height": "imageheight imgheight",
    "width": "bboxwidth width w",
    "height": "bboxheight height h",
    "ignore": "ignore",
    "difficult": "difficult",
    "crowd": "iscrowd crowd",
    "part": "split subset set",
    "confidence": "confidence score",
}
_CORNERS = ("x1", "y1", "x2", "y2")
_CORNER_OR_CENTRE = ("x", "y", "width", "height")
_SHAPES: dict[tuple[str, ...], Callable[[list[str]], Sequence[float]]] = {
    _CORNERS: lambda values: [parse_number(value) for value in values],
    ("x1", "y1", "width", "height"): from_xywh,
    _CORNER_OR_CENTRE: from_xywh,
    ("centre x", "centre y", "width", "height"): from_centre,
}
_LARGEST_FRACTION = 1.001


def read_table(layout: DatasetFiles, file: str, text: str) -> list[Entry]:
    separator, header_line, header, columns, shape = _find_header(file, text)
    if "confidence" in columns and not layout.is_one_file:
        raise NotLabelsError(
            f"{file}: it has confidences, so it holds detections; give its own path to use it as labels"
        )
    part = layout.split_of_file(file)
    strays = Entry(file=file, part=part)
    entries: dict[tuple[str, str], Entry] = {}
    for line, cells in csv_rows(file, text, separator):
        if line <= header_line or not any(cells) or cells == header or (cells[0][:1] == "#" and not any(cells[1:])):
            continue
        where = f"{file}, line {line}"
        row = {key: cells[column] if column < len(cells) else "" for key, column in columns.items()}
        if not row["picture"]:
            strays.skip_box(where, "it names no picture")
            continue
        key = row["picture"], row.get("part", "")
        if key not in entries:
            size = size_or_none(row.get("picture width"), row.get("picture height"))
            if shape == _CORNERS:  # The box has no width and height here, so they are the picture's.
                size = size_or_none(row.get("width"), row.get("height")) or size
            entries[key] = Entry(key[0], file, where, part=split_named(key[1]) or part, labelled_size=size)
        entry, values = entries[key], [row[side] for side in shape]
        if not any(values) and not row.get("name") and len(cells) > max(columns[side] for side in shape):
            continue  # A picture with empty cells is background.
        with entry.reading_box(where):
            if any(cells[len(header) :]):
                raise ValueError(f"it has more cells than the header; put quotes around text that holds {separator!r}")
            xyxy = _SHAPES[shape](values)
            crowd = parse_flag(row.get("crowd"))
            ignore = crowd or parse_flag(row.get("ignore")) or parse_flag(row.get("difficult"))
            if "name" in row and not row["name"] and not ignore and columns["name"] >= len(cells):
                raise ValueError("the row ends before its class")
            entry.boxes.append(Box(xyxy, row.get("name", ""), where, ignore, crowd))
    if not entries and not strays.problems:
        raise NotLabelsError(f"{file}: it has a header but no rows")
    if all(max(box.xyxy) <= _LARGEST_FRACTION for entry in entries.values() for box in entry.boxes):
        if shape == _CORNER_OR_CENTRE and any(entry.boxes for entry in entries.values()):
            raise DataError(f"{file}: its fractions x and y could be corners or centres; give xmin, ymin, xmax, ymax")
        for entry in entries.values():
            entry.normalised = True
    return [*entries.values(), strays] if strays.problems else list(entries.values())


def _find_header(file: str, text: str) -> tuple[str, int, list[str], dict[str, int], tuple[str, ...]]:
    """The separator, the header's line and cells, the column of each meaning, and the meanings that make a box."""
    for line, separator, cells in possible_headers(text):
        plain = [re.sub(r"\(.*\)|[\W_]", "", cell.lower()) for cell in cells]
        found = {key: [name for name in names.split() if name in plain] for key, names in _HEADINGS.items()}
        columns = {key: plain.index(names[0]) for key, names in found.items() if names}
        if shape := next((shape for shape in _SHAPES if columns.keys() >= {"picture", *shape}), None):
            if twice := [names[0] for names in found.values() if names and plain.count(names[0]) > 1]:
                raise DataError(f"{file}, line {line}: two columns are called {twice[0]}; remove one")
            return separator, line, cells, columns, shape
    raise NotLabelsError(
        f"{file}: it has no header such as source,x1,y1,x2,y2,class_name or filename,xmin,ymin,xmax,ymax,class"
    )
