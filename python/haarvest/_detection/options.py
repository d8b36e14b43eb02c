"""Checks of the options that a detector is called with."""

import math
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from haarvest._detection.boxes import made_upright
from haarvest._image.reading import DecodedImage
from haarvest._util.validation import number
from haarvest.errors import SettingError

MAX_ENLARGEMENT = 8
_MAX_ANGLES, _MAX_LISTED_ANGLES = 360, 3600  # A list may repeat angles, but not without end.
_CROP_OVERHANG, _LEAST_CROP_SHARE = 0.4, 0.2


def size_limits(min_size: Any, max_size: Any, own_size: float) -> tuple[float | None, float | None]:
    smallest = math.ceil(own_size / MAX_ENLARGEMENT)
    low = None if min_size is None else number("min_size", min_size, smallest)
    high = None if max_size is None else number("max_size", max_size, smallest)
    if low and high and low > high:
        raise SettingError(f"min_size ({low:g}) is larger than max_size ({high:g})")
    return low, high


def distinct_angles(angles: Any) -> list[float]:
    listed = angles if np.iterable(angles) and not isinstance(angles, str) else [angles]
    first = list(islice(listed, _MAX_LISTED_ANGLES + 1))
    distinct = sorted({number("each angle", angle) % 360 for angle in first})
    if not 0 < len(distinct) <= _MAX_ANGLES or len(first) > _MAX_LISTED_ANGLES:
        raise SettingError(f"angles must hold from 1 to {_MAX_ANGLES} angles in degrees, such as (-30, 0, 30)")
    return distinct


def upright_region(region: Sequence[float], decoded: DecodedImage) -> tuple[int, int, int, int]:
    """Return the part of the upright image that `region`, in the caller's pixels, covers. It may be empty."""
    if not np.iterable(region) or len(edges := [number("each edge of region", v) for v in region]) != 4:
        raise SettingError(f"region must be (x1, y1, x2, y2), not {region!r}")
    x1, y1, x2, y2 = edges
    if x2 <= x1 or y2 <= y1:
        raise SettingError(f"region {tuple(edges)} is empty; it is (x1, y1, x2, y2), not (x, y, width, height)")
    x1, y1, x2, y2 = made_upright(edges, decoded.own_orientation, decoded.width, decoded.height)
    left, right = (min(max(round(x), 0), decoded.width) for x in (x1, x2))
    top, bottom = (min(max(round(y), 0), decoded.height) for y in (y1, y2))
    return left, top, right, bottom


def crop_box(name: str, value: Any) -> tuple[float, ...]:
    given = value if isinstance(value, list | tuple) else []
    edges = [number(f"each edge of {name}", edge, -_CROP_OVERHANG, 1 + _CROP_OVERHANG) for edge in given]
    if len(edges) != 4 or min(edges[2] - edges[0], edges[3] - edges[1]) < _LEAST_CROP_SHARE:
        raise SettingError(
            f"{name} must be (x1, y1, x2, y2) in shares of a crop, each side at least {_LEAST_CROP_SHARE}, "
            f"not {value!r}"
        )
    return tuple(edges)
