"""Counting the objects that cross a line or stand in a zone. An object is where its box's centre is."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from haarvest._detection.detections import Detections
from haarvest._util.validation import number
from haarvest.errors import SettingError

_MARGIN = 0.1  # A centre must be this share of its box past the line, so that a box that jitters on it counts once.
_MEMORY = 1000  # A track's side is remembered for at least this many frames.


class _Place(NamedTuple):
    side: int
    """This is the side on which the track was last counted as being, or 0 before it is clear of the line."""
    across: float
    along: float
    met_at: float
    """This is where along the line the track last went from one side to the other."""


class Line:
    """Counts the tracked objects that cross the line between two points, in each direction and by class.

    Args:
        x1: The x of one end, in pixels.
        y1: Its y.
        x2: The x of the other end.
        y2: Its y.

    Attributes:
        points: The two ends, of shape (2, 2).
        crossings: A `Counter` of class names for each direction. Those are "left" and "right" for a line that is more
            upright than level, and otherwise "up" and "down".

    Raises:
        SettingError: The ends are not numbers, or are one point.

    Example:
        >>> door = hv.Line(320, 0, 320, 480)
        >>> for result in hv.load("person").batch("hall.mp4", track=True):
        ...     door.update(result.detections)
        >>> door.crossings
        {'left': Counter({'person': 3}), 'right': Counter({'person': 5})}
    """

    def __init__(self, x1: float, y1: float, x2: float, y2: float) -> None:
        self.points = np.reshape([number("each coordinate of a line", v) for v in (x1, y1, x2, y2)], (2, 2))
        run, rise = (self.points[1] - self.points[0]).tolist()
        if not (length := math.hypot(run, rise)):
            raise SettingError(f"a line needs two different points, not ({x1:g}, {y1:g}) twice")
        is_upright = abs(rise) > abs(run)
        sign = math.copysign(1, rise if is_upright else -run)
        self._normal, self._along = (sign * rise / length, -sign * run / length), (run / length**2, rise / length**2)
        directions = ("left", "right") if is_upright else ("up", "down")
        self.crossings: dict[str, Counter[str]] = {direction: Counter() for direction in directions}
        self._places: dict[int, _Place] = {}
        self._older: dict[int, _Place] = {}
        self._frames = 0

    def update(self, found: Detections) -> None:
        """Count the crossings since the frame before.

        Args:
            found: The next frame's tracked boxes.

        Raises:
            SettingError: The boxes have no `tracker_id`.
        """
        if found.tracker_id is None:
            raise SettingError("a line counts tracked objects; pass track=True to batch, or use a Tracker")
        self._frames += 1
        if self._frames % _MEMORY == 0:
            self._older, self._places = self._places, {}
        (left, top), (nx, ny), (ax, ay) = self.points[0].tolist(), self._normal, self._along
        boxes = zip(found.xyxy.tolist(), found.tracker_id.tolist(), found.class_id.tolist(), strict=True)
        for (x1, y1, x2, y2), track, class_id in boxes:
            x, y = (x1 + x2) / 2 - left, (y1 + y2) / 2 - top
            across, along = x * nx + y * ny, x * ax + y * ay
            side, was_across, was_along, met_at = (
                self._places.get(track) or self._older.get(track) or _Place(0, across, along, along)
            )
            if (across > 0) != (was_across > 0):
                met_at = along + (was_along - along) * across / (across - was_across)
            if abs(across) > _MARGIN * math.hypot((x2 - x1) * nx, (y2 - y1) * ny):
                if side * across < 0 and 0 <= met_at <= 1:
                    [*self.crossings.values()][across > 0][found.classes[class_id]] += 1
                side = 1 if across > 0 else -1
            self._places[track] = _Place(side, across, along, met_at)


class Zone:
    """A polygon in the picture, for counting the objects in it.

    Args:
        points: The x and y of each corner in pixels, in order. Two points are the opposite corners of a rectangle.

    Attributes:
        points: The corners, of shape (N, 2).

    Raises:
        SettingError: The points are not pairs of numbers, or enclose nothing.

    Example:
        >>> queue = hv.Zone([(0, 200), (300, 180), (320, 480), (0, 480)])
        >>> queue.contains(hv.load("person")("hall.jpg")).sum()
    """

    def __init__(self, points: ArrayLike) -> None:
        values = [number("each coordinate of a zone", value) for value in np.ravel(np.array(points, object))]
        if len(values) == 4:
            x1, y1, x2, y2 = values
            values = [x1, y1, x2, y1, x2, y2, x1, y2]
        if len(values) % 2 or len(values) < 6:
            raise SettingError("a zone needs an x and a y for each of its corners, or for two opposite ones")
        self.points = np.reshape(values, (-1, 2))
        if np.linalg.matrix_rank(self.points - self.points[0]) < 2:
            raise SettingError("a zone's corners lie on one line, so it encloses nothing")

    def contains(self, found: Detections) -> NDArray[np.bool_]:
        """Tell which boxes have their centre in the zone.

        Args:
            found: The boxes of one picture.

        Returns:
            A mask of shape (N,), which also indexes `found`.
        """
        x, y = ((found.xyxy[:, :2] + found.xyxy[:, 2:]) / 2).T[..., None]
        (x1, y1), (x2, y2) = self.points.T, np.roll(self.points, 1, axis=0).T
        is_to_the_right = ((x2 - x1) * (y - y1) - (x - x1) * (y2 - y1)) * np.sign(y2 - y1) > 0
        is_inside: NDArray[np.bool_] = (((y1 > y) != (y2 > y)) & is_to_the_right).sum(axis=1) % 2 == 1
        return is_inside
