"""What a label file says, before it is checked against the pictures."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Any, NamedTuple

from haarvest._image.reading import ImageLike

UNNAMED = "object"
"""The class of boxes that have no name."""
_IMAGES_NAMED = 20
MALFORMED = (LookupError, ValueError, TypeError, AttributeError, ArithmeticError, RecursionError)
"""The errors that parsed content of an unexpected shape causes in a reader."""


class Rank(IntEnum):
    """Which source is used when several label one image. The first comes first."""

    UNSET = auto()
    STUDIO_EDIT = auto()
    YOLO_CONFIG = auto()
    XML = auto()
    JSON = auto()
    YOLO_TEXT = auto()
    TABLE = auto()
    TEXT_TABLE = auto()
    OPENCV_LIST = auto()
    CROP = auto()
    STUDIO_COPY = auto()


class Box(NamedTuple):
    """One box as a label file gives it. `name` is empty if it has no class, and `where` is its file and line."""

    xyxy: Sequence[float]
    name: str
    where: str
    ignore: bool = False
    crowd: bool = False


@dataclass(slots=True)
class Entry:
    """What one label file says about one image. An entry with no image only carries problems.

    Attributes:
        image_name: The image as the labels name it, or its full path once it is found.
        file: The label file.
        where: The file and the line or item, for messages.
        image: The image itself, once it is found.
        labelled_size: The width and height that the labels claim for the image.
        normalised: Whether the boxes are in fractions of the image's sides.
        crop: Whether the whole image is one object.
        incomplete: Whether something was not understood, so that a lack of boxes does not make this background.
        implied: Whether the image has no labels, so that it can be background only by a convention.
        class_order: The classes that the file declares.
        original: For an image that was edited in the studio, the boxes that the other label files had at the time.
    """

    image_name: str = ""
    file: str = ""
    where: str = ""
    boxes: list[Box] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    split: str | None = None
    image: ImageLike | None = None
    labelled_size: tuple[float, float] | None = None
    normalised: bool = False
    crop: bool = False
    incomplete: bool = False
    implied: bool = False
    class_order: Sequence[str] = ()
    format: str = ""
    rank: Rank = Rank.UNSET
    original: list[Box] | None = None

    def skip_box(self, where: str, cause: str) -> None:
        self.problems.append(f"{where}: {cause}; the box is skipped")
        self.incomplete = True

    def ignore_box(self, xyxy: Sequence[float], where: str, cause: str) -> None:
        """Keep a box whose class is not understood as an ignored region, so that it does not become background."""
        self.problems.append(f"{where}: {cause}; the box is ignored")
        self.boxes.append(Box(xyxy, "", where, ignore=True))

    @contextmanager
    def reading_box(self, where: str) -> Iterator[None]:
        """Turn a failure to read one box into a problem."""
        try:
            yield
        except MALFORMED as error:
            self.skip_box(where, _cause(error, "a box"))


def note(*problems: str) -> Entry:
    """Return an entry that only carries problems."""
    return Entry(problems=list(problems))


def failure(file: str, problem: str) -> Entry:
    """Return an entry for labels that could not be read, and may belong to any image."""
    return Entry(file=file, problems=[problem], incomplete=True)


def read_items(file: str, items: Iterable[tuple[str, Any]], read: Callable[[str, Any], list[Entry]]) -> list[Entry]:
    """Call `read` with each item's location and content. A malformed item is reported, and the rest are read."""
    entries = []
    for where, item in items:
        try:
            entries += read(where, item)
        except MALFORMED as error:
            entries.append(failure(file, f"{where}: {_cause(error, 'the others')}, so it is skipped"))
    return entries


def numbered(prefix: str, items: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    """Yield each item after its location, which is the prefix and its number from 1."""
    return ((f"{prefix} {number}", item) for number, item in enumerate(items, 1))


def _cause(error: Exception, expected: str) -> str:
    if isinstance(error, KeyError):
        return f"it has no {error.args[0]}"
    return str(error) if isinstance(error, ValueError) else f"it is not laid out like {expected}"


def parse_number(value: Any) -> float:
    """Parse a coordinate. It may have a decimal comma, unless that could also separate thousands."""
    try:
        return float(value)
    except TypeError, ValueError:
        text = unicodedata.normalize("NFKC", text_of(value)).strip().replace("−", "-")
    whole, comma, decimals = text.partition(",")
    if comma and len(decimals) == 3 and 0 < len(whole.lstrip("-0")) <= 2:
        raise ValueError(f"{text!r} may have a decimal comma or a thousands separator; write it without the comma")
    try:
        return float(text.replace(",", "") if "." in decimals else text.replace(",", "."))
    except ValueError:
        raise ValueError(f"{text[:40]!r} is not a number" if text else "a coordinate is missing") from None


def is_number(value: Any) -> bool:
    try:
        parse_number(value)
    except ValueError:
        return False
    return True


def text_of(value: Any) -> str:
    return "" if value is None else str(value)


def parse_flag(value: Any) -> bool:
    text = text_of(value).strip().lower()
    if text in ("", "0", "0.0", "0,0", "-1", "false", "no", "n", "f", "unspecified", "none"):
        return False
    if text in ("1", "1.0", "1,0", "true", "yes", "y", "t", "x"):
        return True
    raise ValueError(f"its flag {text[:40]!r} is neither 0 nor 1")


def size_or_none(width: Any, height: Any) -> tuple[float, float] | None:
    try:
        size = parse_number(width), parse_number(height)
    except ValueError, OverflowError:
        return None
    return size if all(0 < side < 1e9 for side in size) else None


def from_xywh(values: Iterable[Any]) -> tuple[float, ...]:
    numbers = [parse_number(value) for value in values]
    if len(numbers) != 4:
        raise ValueError(f"it has {len(numbers)} numbers instead of 4")
    x, y, width, height = numbers
    return x, y, x + width, y + height


def problem_for_each(paths: Sequence[str], cause: str, most: int = _IMAGES_NAMED) -> list[str]:
    """Return a problem for each of the first paths, and count the rest: a folder often holds thousands."""
    problems = [f"{path}: {cause}" for path in paths[:most]]
    if more := len(paths) - len(problems):
        problems[-1] += f"; the same goes for {more:,} more"
    return problems


def empty_as_background(entries: list[Entry]) -> list[Entry]:
    """Note the images with no boxes, for tools that list every image whether or not their user has looked at it."""
    if empty := [entry for entry in entries if not entry.boxes and not entry.incomplete]:
        more = f" and {len(empty) - 1:,} more pictures have" if len(empty) > 1 else " has"
        empty[0].problems.append(
            f"{empty[0].where}: {empty[0].image_name}{more} no boxes, which means background; "
            "remove any that is only not labelled yet"
        )
    return entries
