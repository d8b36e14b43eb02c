"""Find the upright box around each shape that labelling tools draw. Angles are in degrees, clockwise on the screen."""

import cmath
import math
from collections.abc import Iterable
from typing import Any

from haarvest.datasets._entries import Box, from_xywh, parse_number

Corners = tuple[float, ...]


def from_centre(values: Iterable[Any]) -> Corners:
    """Return the box with this centre x, centre y, width and height."""
    x, y, width, height = map(parse_number, values)
    return from_xywh((x - width / 2, y - height / 2, width, height))


def around(coordinates: Iterable[Any]) -> Corners:
    """Return the box around a polygon, whose coordinates alternate between x and y."""
    numbers = [parse_number(value) for value in coordinates]
    if len(numbers) < 4 or len(numbers) % 2 or any(map(math.isnan, numbers)):
        raise ValueError("its outline is not two or more points")
    return min(numbers[::2]), min(numbers[1::2]), max(numbers[::2]), max(numbers[1::2])


def around_points(points: Iterable[Iterable[Any]]) -> Corners:
    return around(value for point in points for value in point)


def around_rotated(xyxy: Iterable[Any], degrees: Any, about_corner: bool = False) -> Corners:
    """Return the box around one that is rotated about its centre, or else its top left corner."""
    x1, y1, x2, y2 = map(parse_number, xyxy)
    if not (angle := math.radians(parse_number(degrees or 0))):
        return x1, y1, x2, y2
    pivot = complex(x1, y1) if about_corner else complex(x1 + x2, y1 + y2) / 2
    corners = (pivot + (complex(x, y) - pivot) * cmath.rect(1, angle) for x in (x1, x2) for y in (y1, y2))
    return around_points((corner.real, corner.imag) for corner in corners)


def around_ellipse(values: Iterable[Any], degrees: Any = 0) -> Corners:
    """Return the box around an ellipse, given its centre's x and y and its two radii."""
    x, y, across, down = map(parse_number, values)
    turn = cmath.rect(1, math.radians(parse_number(degrees or 0)))
    width, height = math.hypot(across * turn.real, down * turn.imag), math.hypot(across * turn.imag, down * turn.real)
    return from_centre((x, y, 2 * width, 2 * height))


def add_to_group(boxes: list[Box], groups: dict[object, int], group: object, box: Box) -> None:
    """Append a box, or widen the earlier box of its class and group, since such shapes are pieces of one object."""
    index = len(boxes) if group is None else groups.setdefault((box.name, group), len(boxes))
    if index == len(boxes):
        boxes.append(box)
    else:
        boxes[index] = boxes[index]._replace(xyxy=around([*boxes[index].xyxy, *box.xyxy]))


def no_box(kind: object) -> ValueError:
    return ValueError(f"a shape of the kind {kind} gives no box")
