"""The upright box around each shape that labelling tools draw. Angles are in degrees, clockwise on the screen."""

import cmath
import math
from collections.abc import Iterable
from typing import Any

from haarvest.datasets._entries import from_xywh, parse_number

Corners = tuple[float, ...]


def from_centre(values: Iterable[Any]) -> Corners:
    """From the centre's x and y, the width and the height."""
    x, y, width, height = map(parse_number, values)
    return from_xywh((x - width / 2, y - height / 2, width, height))


def around(coordinates: Iterable[Any]) -> Corners:
    """Around a polygon's x, y, x, y, …"""
    numbers = [parse_number(value) for value in coordinates]
    if len(numbers) < 4 or len(numbers) % 2 or any(map(math.isnan, numbers)):
        raise ValueError("its outline is not two or more points")
    return min(numbers[::2]), min(numbers[1::2]), max(numbers[::2]), max(numbers[1::2])


def around_points(points: Iterable[Iterable[Any]]) -> Corners:
    return around(value for point in points for value in point)


def around_rotated(xyxy: Iterable[Any], degrees: Any, about_corner: bool = False) -> Corners:
    """Around a box that is rotated about its centre, or else its top left corner."""
    x1, y1, x2, y2 = map(parse_number, xyxy)
    if not (angle := math.radians(parse_number(degrees or 0))):
        return x1, y1, x2, y2
    pivot = complex(x1, y1) if about_corner else complex(x1 + x2, y1 + y2) / 2
    corners = (pivot + (complex(x, y) - pivot) * cmath.rect(1, angle) for x in (x1, x2) for y in (y1, y2))
    return around_points((corner.real, corner.imag) for corner in corners)


def around_ellipse(values: Iterable[Any], degrees: Any = 0) -> Corners:
    """From the centre's x and y, and the two radii."""
    x, y, across, down = map(parse_number, values)
    turn = cmath.rect(1, math.radians(parse_number(degrees or 0)))
    width, height = math.hypot(across * turn.real, down * turn.imag), math.hypot(across * turn.imag, down * turn.real)
    return from_centre((x, y, 2 * width, 2 * height))


def no_box(kind: object) -> ValueError:
    return ValueError(f"a shape of the kind {kind} gives no box")
