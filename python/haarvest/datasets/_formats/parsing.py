"""Parse XML, JSON and CSV, with errors that name the line."""

import csv
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from haarvest.errors import DataError

_LINE = " line"  # No attribute can have this name.
_DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]{0,100}encoding\s*=\s*["']([\w.-]+)""")
_SEPARATORS = ",;\t| "
_TITLE_ROWS = 50
_LONGEST_HEADER = 50_000


def parse_xml(file: str, content: bytes) -> Element:
    """Return the tree. Its tags are in lower case with no namespace, and each element knows its line."""
    builder, parser = TreeBuilder(), expat.ParserCreate()

    def start(tag: str, attributes: dict[str, str]) -> None:
        attributes[_LINE] = str(parser.CurrentLineNumber + blank_lines)
        builder.start(tag.rpartition(":")[2].lower(), attributes)

    def refuse_entity(*_: object) -> None:
        raise ValueError("it declares entities, which labels never need")

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, builder.end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, refuse_entity
    body = content.lstrip()
    blank_lines = content.count(b"\n", 0, len(content) - len(body))
    try:
        declared = _DECLARED_ENCODING.match(body)  # Expat itself knows only a few encodings.
        parser.Parse(body.decode(declared[1].decode()) if declared else body, True)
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


def csv_rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's line and cells. A quote that is not closed ends with its line, so that no later row is lost."""
    lines, start = io.StringIO(text, newline=None).readlines(), 0
    while start < len(lines):
        first = start
        reader = csv.reader((lines[n] for n in range(first, len(lines))), delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):
            for cells in reader:
                end = first + reader.line_num
                if any("\n" in cell and (end == len(lines) or cell.count(separator) > 3) for cell in cells):
                    break
                yield start + 1, [cell.strip() for cell in cells]
                start = end
        if start < len(lines):
            yield start + 1, [cell.strip().strip('"') for cell in lines[start].split(separator)]
            start += 1


def possible_headers(text: str) -> Iterator[tuple[int, str, list[str]]]:
    """Yield the line, separator and cells of each of the first rows, split at each usual separator."""
    for line, content in enumerate(islice(io.StringIO(text, newline=None), _TITLE_ROWS), 1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([content[:_LONGEST_HEADER]], delimiter=separator, skipinitialspace=True), [])
            yield line, separator, [cell.strip() for cell in cells]


def records_with(column: str, file: str, text: str) -> list[tuple[str, dict[str, str]]]:
    """Return each row's location and its cells by their headings, if one of those is `column`."""
    for header_line, separator, header in possible_headers(text):
        if column in header:
            return [
                (f"{file}, line {line}", dict(zip(header, cells, strict=False)))
                for line, cells in csv_rows(text, separator)
                if line > header_line and cells != header and any(cells[1:])
            ]
    return []
