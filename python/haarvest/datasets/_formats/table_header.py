"""Work out what each column of a table of boxes means, from its heading and its values."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from haarvest.datasets._entries import is_number, parse_number
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats import NotLabelsError
from haarvest.datasets._formats.parsing import csv_rows, possible_headers
from haarvest.datasets._names import class_field
from haarvest.datasets._storage import is_image_file, name_of_file
from haarvest.errors import DataError

_IMAGE_HEADINGS = "filename file imagepath filepath path image imagename imagefile img imageid source frame id name"
_HEADINGS = {
    "name": "classname class label labelname category categoryname",
    "x1": "xmin minx left xtl topleftx xstart startx xleft upperleftx upperleftcornerx x1",
    "y1": "ymin miny top ytl toplefty ystart starty ytop upperlefty upperleftcornery y1",
    "x2": "xmax maxx right xbr bottomrightx xend endx xright lowerrightx lowerrightcornerx x2",
    "y2": "ymax maxy bottom ybr bottomrighty yend endy ybottom lowerrighty lowerrightcornery y2",
    "x": "x",
    "y": "y",
    "centre x": "xcenter xcentre centerx centrex cx xc",
    "centre y": "ycenter ycentre centery centrey cy yc",
    "image width": "imagewidth imgwidth imagew imgw",
    "image height": "imageheight imgheight imageh imgh",
    "width": "w width",
    "height": "h height",
    "bbox": "bbox box boundingbox",
    "angle": "angle rotation theta",
    "ignore": "ignore",
    "difficult": "difficult",
    "crowd": "iscrowd crowd isgroupof",
    "split": "split subset set",
    "confidence": "confidence score conf",
}
_BOX_PREFIXES = ("bbox", "box", "bb", "roi", "rect", "")
_NAMED_CORNERS = [corner + axis for corner in ("topleft", "topright", "bottomright", "bottomleft") for axis in "xy"]
_SHAPES = (
    ("x1", "y1", "x2", "y2"),
    ("x", "y", "x2", "y2"),
    ("x1", "y1", "width", "height"),
    ("centre x", "centre y", "width", "height"),
    ("x", "y", "width", "height"),
    ("bbox",),
)
# The formats that have no header, by their cells: i is an image, n a number, and t other text.
_HEADERLESS = {
    "innnn[tn]?": ("RetinaNet CSV", "filename xmin ymin xmax ymax class"),
    "itnnnn": ("CSV", "filename class xmin ymin xmax ymax"),
    "innnntnn": ("CSV", "filename xmin ymin xmax ymax class width height"),
    "inntnnnn": ("CSV", "filename width height class xmin ymin xmax ymax"),
    "tnnnninn": ("CSV", "class x y w h filename imagewidth imageheight"),
}
_ROWS_SAMPLED = 200


class Table(NamedTuple):
    """A table's rows, the column of each meaning, and the meanings that make a box."""

    format: str
    separator: str
    width: int
    rows: list[tuple[int, list[str]]]
    columns: dict[str, int]
    shape: tuple[str, ...]
    notes: list[str]


def parse_table(files: DatasetFiles, file: str, text: str) -> Table:
    header_line, separator, header, headerless = _find_header(file, text)
    headings = _normalised(header)
    columns, shape = _box_columns(headings)
    if twice := [headings[n] for n in columns.values() if headings.count(headings[n]) > 1]:
        raise DataError(f"{file}, line {header_line}: two columns are called {twice[0]}; remove one")
    rows = [
        (line, cells)
        for line, cells in csv_rows(text, separator)
        if line > header_line and any(cells) and cells != header and not (cells[0][:1] == "#" and not any(cells[1:]))
    ]
    spare = {
        n: [cells[n] for _, cells in rows if n < len(cells) and cells[n]]
        for n in range(len(header))
        if n not in columns.values()
    }
    if (image := _image_column(files, headings, spare)) is None:
        raise NotLabelsError(f"{file}, line {header_line}: no column names the pictures; call one filename")
    columns["image"], notes = image, []
    del spare[image]
    if "name" not in columns:
        fields = {header[n]: values for n, values in spare.items() if values and header[n]}
        if chosen := class_field(fields):
            columns["name"] = header.index(chosen)
        if fields and not (chosen and re.search("class|label|categ|^name$", chosen.lower())):
            outcome = f"{chosen} is taken as the class" if chosen else f"{', '.join(fields)} are not used"
            notes.append(f"{file}, line {header_line}: no column is called class or label, so {outcome}")
    if headerless and "xmin" in header:
        _check_corners(file, rows, [columns[side] for side in shape], columns.get("name"))
    name = headerless or ("Open Images" if {"imageid", "labelname"} <= set(headings) else "CSV")
    return Table(name, separator, len(header), rows, columns, shape, notes)


def _find_header(file: str, text: str) -> tuple[int, str, list[str], str]:
    """Return the header's line, the separator, the headings, and the format's name if it has no header of its own."""
    has_header = False
    for line, separator, cells in possible_headers(text):
        headings = _normalised(cells)
        shape = _box_columns(headings)[1]
        # A title may hold the word box too.
        if len(shape) > 1 or (shape and separator != " " and set(headings) & set(_IMAGE_HEADINGS.split())):
            return line, separator, cells, ""
        while cells and not cells[-1]:
            cells.pop()
        kinds = "".join("i" if is_image_file(cell) else "n" if is_number(cell) else "t" for cell in cells)
        # Spaces make OpenCV's info.dat, and headings that are not understood must not be guessed at.
        for pattern, (name, header) in _HEADERLESS.items() if separator != " " and not has_header else ():
            if re.fullmatch(pattern, kinds):
                return 0, separator, header.split()[: len(cells)], name
        has_header |= separator != " " and sum(map(bool, cells)) > 4 and set(kinds) == {"t"}
    raise NotLabelsError(
        f"{file}: it has no header such as source,x1,y1,x2,y2,class_name or filename,xmin,ymin,xmax,ymax,class"
    )


def _normalised(header: Sequence[str]) -> list[str]:
    return [re.sub(r"\([^()]*\)|[\W_]", "", cell.lower()) for cell in header]


def _box_columns(headings: list[str]) -> tuple[dict[str, int], tuple[str, ...]]:
    """Return the column of each meaning that a heading gives, and the meanings that make a box, if any do."""
    at = {heading: n for n, heading in reversed(list(enumerate(headings)))}
    columns = {}
    for meaning, names in _HEADINGS.items():
        if found := [at[p + name] for p in _BOX_PREFIXES for name in names.split() if p + name in at]:
            columns[meaning] = found[0]
    for side in ("width", "height"):  # Beside w or bbox_width, a plain width is the image's.
        if at.get(side) not in (None, columns.get(side)):
            columns.setdefault(f"image {side}", at[side])
    # Numbered points count from 0 or 1. Two are a box's corners, and more are an outline.
    matches = (
        re.fullmatch(r"(?:bbox|box|roi|pt?|point)?(?:([xy])(\d\d?)|(\d\d?)([xy]))", heading) for heading in headings
    )
    numbered = {(int(m[2] or m[3]), m[1] or m[4]): n for n, m in enumerate(matches) if m}
    points = sorted(number for number, axis in numbered if axis == "x" and (number, "y") in numbered)
    outline = [numbered[number, axis] for number in points for axis in "xy"]
    if at.keys() >= set(_NAMED_CORNERS):
        outline = [at[heading] for heading in _NAMED_CORNERS]
    unnumbered = {meaning: n for meaning, n in columns.items() if n not in outline}
    boxes = [shape for shape in _SHAPES if unnumbered.keys() >= set(shape)]
    if len(outline) == 2 and _SHAPES[0] not in boxes:
        # Beside another corner, the one point is the far corner.
        sides = ("x2", "y2") if unnumbered.keys() & {"x", "x1"} else ("x1", "y1")
        columns = unnumbered | dict(zip(sides, outline, strict=True))
    elif outline and _SHAPES[0] not in boxes and (len(outline) in (4, 8) or not boxes):
        shape = tuple(f"{'xy'[n % 2]}{n // 2 + 1}" for n in range(len(outline)))
        return columns | dict(zip(shape, outline, strict=True)), shape
    else:  # Any points beside a whole box are keypoints.
        columns = unnumbered
    return columns, next((shape for shape in _SHAPES if columns.keys() >= set(shape)), ())


def _image_column(files: DatasetFiles, headings: list[str], spare: dict[int, list[str]]) -> int | None:
    """Choose the column whose values name images. Headings decide only among equals, since source can mean anything."""
    usual = _IMAGE_HEADINGS.split()

    def merits(column: int) -> tuple[bool, bool, bool, int]:
        values = spare[column][:: max(1, len(spare[column]) // _ROWS_SAMPLED)]
        names = [name_of_file(value.replace("\\", "/")) for value in values]
        is_usual = headings[column] in usual
        has_suffix = any(map(is_image_file, names))
        may_be_stem = is_usual or bool(re.search("image|img|file|photo|pic|frame", headings[column]))
        is_found = (has_suffix or may_be_stem) and any(map(files.images_named, names))
        return is_found, has_suffix, is_usual, -usual.index(headings[column]) if is_usual else 0

    best = max(spare, key=merits, default=None)
    return best if best is not None and any(merits(best)[:3]) else None


def _check_corners(file: str, rows: list[tuple[int, list[str]]], columns: list[int], class_column: int | None) -> None:
    """Refuse a table with no header whose numbers are often no corners, since the rest would be misread."""
    boxes = [[cells[n] for n in columns] for _, cells in rows if len(cells) > max(columns)]
    corners = [[parse_number(value) for value in box] for box in boxes if all(map(is_number, box))]
    reversed_count = sum(x2 < x1 or y2 < y1 for x1, y1, x2, y2 in corners)
    # Of five numbers, the class is the one that varies least, and it may come first.
    names = {cells[class_column] for _, cells in rows if class_column and len(cells) > class_column} - {""}
    is_class_first = all(map(is_number, names)) and len(names) > len({box[0] for box in corners})
    if is_class_first or reversed_count > max(1, len(corners) / 10) or reversed_count == len(corners):
        raise DataError(
            f"{file}: it has no header, and its numbers are not RetinaNet's x1,y1,x2,y2; "
            "add a header such as filename,x,y,width,height,class"
        )
