"""Read a CSV file with a row for each box, as programs and spreadsheets save it."""

import re
import statistics
from collections.abc import Sequence

from haarvest.datasets._entries import Box, Entry, failure, from_xywh, is_number, parse_flag, parse_number, size_or_none
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats import NotLabelsError
from haarvest.datasets._formats.parsing import csv_rows
from haarvest.datasets._formats.shapes import around, from_centre
from haarvest.datasets._formats.table_header import Table, parse_table
from haarvest.datasets._splits import split_named
from haarvest.datasets._storage import folder_of, suffix_of
from haarvest.errors import DataError

_Row = dict[str, str]


def read_table(files: DatasetFiles, file: str, text: str) -> list[Entry]:
    table = parse_table(files, file, text)
    rows = [
        (f"{file}, line {line}", cells, {key: cells[n] if n < len(cells) else "" for key, n in table.columns.items()})
        for line, cells in table.rows
    ]
    # Open Images gives every true box a confidence of 1.
    if not files.is_one_file and {row.get("confidence", "") for _, _, row in rows} - {"", "1", "1.0", "1,0"}:
        raise NotLabelsError(
            f"{file}: it has confidences, so it holds detections; give its own path to use it as labels"
        )
    if table.shape == ("bbox",):
        table = _with_box_unpacked(file, table, [row for _, _, row in rows])
    has_image_size = "width" not in table.shape and not _sizes_are_the_boxes(table, [row for _, _, row in rows])
    names = _open_images_names(files, file) if any(row.get("name", "")[:3] == "/m/" for _, _, row in rows) else {}
    split, entries, failures = files.split_of_file(file), dict[tuple[str, str], Entry](), []
    for where, cells, row in rows:
        if not row["image"]:
            failures.append(failure(file, f"{where}: it names no picture; the box is skipped"))
            continue
        key = row["image"], row.get("split", "")
        if key not in entries:
            size = size_or_none(row.get("image width"), row.get("image height"))
            size = size or (size_or_none(row.get("width"), row.get("height")) if has_image_size else None)
            entries[key] = Entry(key[0], file, where, split=split_named(key[1]) or split, labelled_size=size)
            entries[key].format = table.format
        entry, values, name = entries[key], [row[side] for side in table.shape], row.get("name", "")
        if not any(values) and not name and len(cells) > max(table.columns[side] for side in table.shape):
            continue  # An image with empty cells is background.
        with entry.reading_box(where):
            if any(cells[table.width :]):
                raise ValueError(
                    f"it has more cells than the header; put quotes around text that holds {table.separator!r}"
                )
            xyxy, crowd = _corners(table.shape, values), parse_flag(row.get("crowd"))
            ignore = crowd or parse_flag(row.get("ignore")) or parse_flag(row.get("difficult"))
            if "name" in row and not ignore and table.columns["name"] >= len(cells):
                raise ValueError("the row ends before its class")
            if is_number(row.get("angle")) and parse_number(row["angle"]):
                entry.problems.append(f"{where}: its angle is not used, as tables differ in what it means")
            entry.boxes.append(Box(xyxy, names.get(name, name), where, ignore, crowd))
    if not rows:
        raise NotLabelsError(f"{file}: it has a header but no rows")
    if (extents := [max(box.xyxy) for entry in entries.values() for box in entry.boxes]) and statistics.median(
        extents
    ) < 1.5:
        if table.shape == ("x", "y", "width", "height"):
            raise DataError(f"{file}: its fractions x and y could be corners or centres; give xmin, ymin, xmax, ymax")
        for entry in entries.values():
            entry.normalised = True
    found = [*entries.values(), *failures]
    found[0].problems += table.notes
    return found


def _corners(shape: Sequence[str], values: list[str]) -> Sequence[float]:
    if len(shape) > 4:
        return around(values)
    if "width" not in shape:
        return [parse_number(value) for value in values]
    return from_centre(values) if "centre x" in shape else from_xywh(values)


def _sizes_are_the_boxes(table: Table, rows: list[_Row]) -> bool:
    """Return whether the width and height beside a box's corners are mostly the box's own, and not the image's."""
    votes = []
    for row in rows if "width" in table.columns else ():
        try:
            x1, y1, x2, y2 = _corners(table.shape, [row[side] for side in table.shape])
            width, height = parse_number(row["width"]), parse_number(row.get("height"))
        except ValueError:
            continue
        votes.append(max(abs(x2 - x1 - width), abs(y2 - y1 - height)) <= 1)
    return 2 * sum(votes) > len(votes)


def _with_box_unpacked(file: str, table: Table, rows: list[_Row]) -> Table:
    """Spread a cell such as [10, 20, 40, 40] over four. It ends in a size if some box would otherwise be reversed."""
    sides, is_size = ("x1", "y1", "x2", "y2"), False
    for row in rows:
        values = re.findall(r"[^\s,;()\[\]]+", row["bbox"])
        row.update(zip(sides, values if len(values) == 4 else [row["bbox"] * bool(values), "", "", ""], strict=True))
        if len(values) == 4 and all(map(is_number, values)):
            x, y, third, fourth = map(parse_number, values)
            is_size |= third < x or fourth < y
    if not is_size:
        raise DataError(f"{file}: its boxes could end in a corner or a size; give the columns xmin, ymin, xmax, ymax")
    for row in rows:
        row.setdefault("image width", row.get("width", ""))
        row.setdefault("image height", row.get("height", ""))
        row["x"], row["y"], row["width"], row["height"] = (row[side] for side in sides)
    shape = "x", "y", "width", "height"
    return table._replace(shape=shape, columns=table.columns | dict.fromkeys(shape, table.columns["bbox"]))


def _open_images_names(files: DatasetFiles, file: str) -> dict[str, str]:
    """Read the names of codes such as /m/01yrx, from class-descriptions.csv or FiftyOne's metadata/classes.csv."""
    home, above = folder_of(file), folder_of(folder_of(file))
    names: dict[str, str] = {}
    for folder in (f"{above}/metadata", above, files.root, f"{home}/metadata", home):
        for name in sorted(files.storage.listing(folder)):
            if "class" in name.lower() and suffix_of(name) == ".csv":
                rows = csv_rows(files.storage.text(f"{folder}/{name}"), ",")
                names |= {cells[0]: cells[1] for _, cells in rows if len(cells) == 2}
    return names
