"""XML, JSON and CSV, parsed with errors that name the line."""

import csv
import io
import json
from collections.abc import Iterator
from itertools import islice
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from haarvest.errors import DataError

_LINE = " line"  # No attribute can have this name.
_SEPARATORS = ",;\t| "
_TITLE_ROWS = 50
_LONGEST_HEADER = 50_000


def parse_xml(file: str, content: bytes) -> Element:
    """The tree, with tags in lower case and each element's line."""
    builder, parser = TreeBuilder(), expat.ParserCreate()

    def start(tag: str, attributes: dict[str, str]) -> None:
        attributes[_LINE] = str(parser.CurrentLineNumber + blank_lines)
        builder.start(tag.lower(), attributes)

    def refuse_entity(*_: object) -> None:
        raise ValueError("it declares entities, which labels never need")

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, builder.end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, refuse_entity
    body = content.lstrip()
    blank_lines = content.count(b"\n", 0, len(content) - len(body))
    try:
        parser.Parse(body, True)
    except expat.ExpatError as error:
        raise DataError(
            f"{file}, line {error.lineno + blank_lines}: broken XML: {expat.ErrorString(error.code)}"
        ) from None
    except (ValueError, LookupError) as error:
        raise DataError(f"{file}: cannot be read: {error}") from None
    return builder.close()


def location_of(file: str, element: Element) -> str:
    return f"{file}, line {element.get(_LINE)}"


def parse_json(file: str, content: bytes) -> Any:
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        raise DataError(f"{file}, line {error.lineno}: broken JSON: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise DataError(f"{file}: broken JSON: {error}") from None


def csv_rows(file: str, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's line and cells."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if reader.line_num > line and any(cell.count(separator) > 3 and "\n" in cell for cell in cells):
                raise csv.Error("a quote is not closed")
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise DataError(f"{file}, line {line}: broken CSV: {error}") from None


def possible_headers(text: str) -> Iterator[tuple[int, str, list[str]]]:
    """The line, separator and cells of each of the first rows, split at each usual separator."""
    for line, content in enumerate(islice(io.StringIO(text, newline=None), _TITLE_ROWS), 1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([content[:_LONGEST_HEADER]], delimiter=separator, skipinitialspace=True), [])
            yield line, separator, [cell.strip() for cell in cells]


def records_with(column: str, file: str, text: str) -> list[dict[str, str]]:
    """The rows by their headings, if one of those is `column`."""
    for header_line, separator, header in possible_headers(text):
        if column in header:
            rows = (cells for line, cells in csv_rows(file, text, separator) if line > header_line and cells != header)
            return [dict(zip(header, cells, strict=False)) for cells in rows if any(cells[1:])]
    return []
