"""What a label file says, before it is checked against the pictures."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from haarvest.images import ImageLike

UNNAMED = "object"
"""The class of boxes that have no name."""
_PICTURES_NAMED = 20


class Box(NamedTuple):
    xyxy: Sequence[float]
    name: str
    """Empty when the labels give none."""
    where: str
    ignore: bool = False
    crowd: bool = False


@dataclass(slots=True)
class Entry:
    """One picture's labels. With no picture, it only carries problems."""

    picture: str = ""
    """As the labels name it; its full path once it is found."""
    file: str = ""
    where: str = ""
    boxes: list[Box] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    part: str | None = None
    image: ImageLike | None = None
    labelled_size: tuple[float, float] | None = None
    """The width and height that the labels claim."""
    normalised: bool = False
    """Whether the boxes are in fractions of the picture's sides."""
    crop: bool = False
    incomplete: bool = False
    """Whether a box was skipped, so that a lack of boxes does not make this background."""
    class_order: Sequence[str] = ()

    def skip_box(self, where: str, cause: str) -> None:
        self.problems.append(f"{where}: {cause}; the box is skipped")
        self.incomplete = True

    @contextmanager
    def reading_box(self, where: str) -> Iterator[None]:
        """Turns a failure to read one box into a problem."""
        try:
            yield
        except KeyError as error:
            self.skip_box(where, f"it has no {error.args[0]}")
        except (ValueError, TypeError, IndexError, AttributeError, ArithmeticError) as error:
            self.skip_box(where, str(error) if isinstance(error, ValueError) else "it is not laid out as a box")


def parse_number(value: Any) -> float:
    """A coordinate. It may have a decimal comma, unless that could also separate thousands."""
    try:
        return float(value)
    except (TypeError, ValueError):
        text = unicodedata.normalize("NFKC", text_of(value)).strip().replace("−", "-")
    whole, comma, decimals = text.partition(",")
    if comma and len(decimals) == 3 and 0 < len(whole.lstrip("-0")) <= 2:
        raise ValueError(f"{text!r} may have a decimal comma or a thousands separator; write it without the comma")
    try:
        return float(text.replace(",", "") if "." in decimals else text.replace(",", "."))
    except ValueError:
        raise ValueError(f"{text[:40]!r} is not a number" if text else "a coordinate is missing") from None


def text_of(value: Any) -> str:
    return "" if value is None else str(value)


def parse_flag(value: Any) -> bool:
    text = text_of(value).strip().lower()
    if text in ("", "0", "0.0", "0,0", "false", "no", "n", "f", "unspecified"):
        return False
    if text in ("1", "1.0", "1,0", "true", "yes", "y", "t", "x"):
        return True
    raise ValueError(f"its flag {text[:40]!r} is neither 0 nor 1")


def size_or_none(width: Any, height: Any) -> tuple[float, float] | None:
    try:
        size = parse_number(width), parse_number(height)
    except (ValueError, OverflowError):
        return None
    return size if all(0 < side < 1e9 for side in size) else None


def from_xywh(values: Iterable[Any]) -> tuple[float, ...]:
    numbers = [parse_number(value) for value in values]
    if len(numbers) != 4:
        raise ValueError(f"it has {len(numbers)} numbers instead of 4")
    x, y, width, height = numbers
    return x, y, x + width, y + height


def problem_for_each(pictures: Sequence[str], cause: str) -> list[str]:
    """A problem for each picture, or for the first of many: a folder often holds thousands, with a few labelled."""
    problems = [f"{picture}: {cause}" for picture in pictures[:_PICTURES_NAMED]]
    if more := len(pictures) - len(problems):
        problems[-1] += f"; the same goes for {more:,} more"
    return problems


def empty_as_background(entries: list[Entry]) -> list[Entry]:
    """For tools that list every picture, whether or not their user has looked at it."""
    if empty := [entry for entry in entries if not entry.boxes and not entry.incomplete]:
        more = f" and {len(empty) - 1:,} more pictures have" if len(empty) > 1 else " has"
        empty[0].problems.append(
            f"{empty[0].where}: {empty[0].picture}{more} no boxes, which means background; "
            "remove any that is only not labelled yet"
        )
    return entries
