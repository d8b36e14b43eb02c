"""Giving each object a number that stays with it from frame to frame.

As in ByteTrack (Zhang and others, 2022), confident detections are matched first, and weak ones only keep tracks alive.
The match is by a Kalman filter's likelihood, not by overlap, so it also holds at a few frames a second. The arithmetic
is plain Python, which beats NumPy on the dozen boxes of a usual frame.
"""

import math
from bisect import bisect
from collections.abc import Mapping

import numpy as np

from haarvest._detection.detections import Detections
from haarvest._util.validation import number, whole_number
from haarvest.errors import SettingError

WEAK = 0.1
"""A detection with less than this share of the threshold is left out."""

# Distances are in an object's own size, which is the root of its box's area. These are standard deviations.
_CENTRE_NOISE, _LOG_SIDE_NOISE = 0.06, 0.15
_FIRST_SPEED = 0.5
# What moves far between two frames also turns more between them. So the acceleration is a share of the track's own
# speed and of the usual speed in the video, which makes the same constants fit any frame rate.
_ACCELERATION_BY_SPEED, _LEAST_ACCELERATION = 0.18, 0.004
_FIRST_USUAL_SPEED, _USUAL_SPEED_GAIN, _HITS_FOR_SPEED = 0.15, 0.02, 8
_SIDE_GAIN = 0.2
# A match is within this many sizes of the forecast, and within this squared Mahalanobis distance.
_REACH, _FIRST_REACH = 1.2, 2.5
_GATE, _WEAK_GATE = 25, 6
_NEAR = 0.7  # A confident box within this many sizes passes whatever the filter expects, since things start to move.
_WEAK_GAP = 10  # A weak detection does not bring back a track that was lost for longer.
_HITS_TO_CONFIRM = 3
_LEAST_PATIENCE, _PATIENCE_PER_HIT = 10, 2  # A short track is likelier to be false, so it is given up sooner.
_TINY = 1e-6

_Box = tuple[float, float, float, float, float, int, bool, int]
"""A box is its centre's x and y, the logarithms of its sides, confidence, class, whether it is confident, and row."""


class _Track:
    """A constant-velocity Kalman filter of the centre. Both axes share the covariance [[pp, pv], [pv, vv]]."""

    __slots__ = ("class_id", "gap", "hits", "log_h", "log_w", "number", "pp", "pv", "row", "vv", "vx", "vy", "x", "y")

    def __init__(self, box: _Box) -> None:
        self.x, self.y, self.log_w, self.log_h, _, self.class_id, _, self.row = box
        self.vx = self.vy = 0.0
        self.pp, self.pv, self.vv = _CENTRE_NOISE**2, 0.0, _FIRST_SPEED**2
        self.number, self.hits, self.gap = 0, 1, 0

    def predict(self, area: float, usual_speed: float) -> None:
        self.x += self.vx
        self.y += self.vy
        noise = _LEAST_ACCELERATION**2 + _ACCELERATION_BY_SPEED**2 * (usual_speed**2 + (self.vx**2 + self.vy**2) / area)
        self.pp += 2 * self.pv + self.vv + noise / 4
        self.pv += self.vv + noise / 2
        self.vv += noise
        self.gap += 1

    def correct(self, box: _Box, variance: float) -> None:
        x, y, log_w, log_h, confidence, _, _, self.row = box
        gain, speed_gain, dx, dy = self.pp / variance, self.pv / variance, x - self.x, y - self.y
        self.x, self.y = self.x + gain * dx, self.y + gain * dy
        self.vx, self.vy = self.vx + speed_gain * dx, self.vy + speed_gain * dy
        self.pp, self.pv, self.vv = self.pp * (1 - gain), self.pv * (1 - gain), self.vv - speed_gain * self.pv
        self.hits, self.gap = self.hits + 1, 0
        side_gain = max(_SIDE_GAIN * confidence, 1 / self.hits)
        self.log_w += side_gain * (log_w - self.log_w)
        self.log_h += side_gain * (log_h - self.log_h)


class Tracker:
    """Follows objects through the frames of one video, by their motion and size. It does not look at pixels.

    Args:
        threshold: The lowest confidence that starts a track: one number, or one for each class name. Detections down to
            a tenth of it keep a track alive, so call the detector with `threshold=0`.
        patience: How many frames an object may be hidden for, and still get its number back.

    Raises:
        SettingError: An argument cannot work.

    Example:
        >>> detector, tracker = hv.load("person"), hv.Tracker()
        >>> for frame in frames:
        ...     print(tracker.update(detector(frame, threshold=0)).tracker_id)
    """

    def __init__(self, *, threshold: float | Mapping[str, float] = 0.5, patience: int = 60) -> None:
        by_class = threshold if isinstance(threshold, Mapping) else {}
        self._thresholds = {name: number("threshold", value, 0, 1) for name, value in by_class.items()}
        self._default = 0.5 if threshold is by_class else number("threshold", threshold, 0, 1)
        self._patience = whole_number("patience", patience, 0)
        self._class_ids: dict[str, int] = {}
        self._tracks: list[_Track] = []
        self._count, self._is_first, self._usual_speed = 0, True, _FIRST_USUAL_SPEED

    def update(self, found: Detections) -> Detections:
        """Take the next frame's detections. Call this for every frame, also one in which nothing was found.

        Args:
            found: The frame's boxes, weak ones included.

        Returns:
            Those of the boxes that belong to confirmed tracks, with `tracker_id`, which counts from 1. A track is
            confirmed in its third frame, or at once in the video's first. It keeps one class.

        Raises:
            SettingError: The argument is not a `Detections`.
        """
        if not isinstance(found, Detections):
            raise SettingError(f"update takes a frame's Detections, not {type(found).__name__}")
        boxes = self._boxes_of(found)
        taken = set()
        for *_, track_index, box_index, variance in sorted(self._candidates(boxes)):
            if (track := self._tracks[track_index]).gap and box_index not in taken:
                track.correct(boxes[box_index], variance)
                taken.add(box_index)
        self._tracks = [track for track in self._tracks if not track.gap or self._may_return(track)]
        new = [_Track(box) for index, box in enumerate(boxes) if box[6] and index not in taken]
        self._tracks += sorted(new, key=lambda track: track.row)
        for track in self._tracks:
            if not track.number and (track.hits >= _HITS_TO_CONFIRM or self._is_first):
                track.number = self._count = self._count + 1
        self._is_first = False
        seen = sorted((track.row, track.number) for track in self._tracks if track.number and not track.gap)
        rows, numbers = np.array(seen, np.intp).reshape(-1, 2).T
        confirmed = found[rows]
        confirmed.tracker_id = numbers.copy()
        return confirmed

    def _forget(self) -> None:
        """Drop every track. Their numbers are not used again."""
        self._tracks, self._is_first = [], True

    def _boxes_of(self, found: Detections) -> list[_Box]:
        """Return the boxes that count, from left to right. Classes go by name, as each frame may list others."""
        boxes = []
        rows = zip(found.xyxy.tolist(), found.confidence.tolist(), found.class_id.tolist(), strict=True)
        for row, ((x1, y1, x2, y2), confidence, own_id) in enumerate(rows):
            threshold = self._thresholds.get(name := found.classes[own_id], self._default) - _TINY
            if confidence >= WEAK * threshold and math.isfinite(x1 + y1 + x2 + y2):
                class_id = self._class_ids.setdefault(name, len(self._class_ids))
                log_w, log_h = math.log(max(x2 - x1, _TINY)), math.log(max(y2 - y1, _TINY))
                x, y = (x1 + x2) / 2, (y1 + y2) / 2
                boxes.append((x, y, log_w, log_h, min(confidence, 1), class_id, confidence >= threshold, row))
        return sorted(boxes)

    def _candidates(self, boxes: list[_Box]) -> list[tuple[bool, bool, float, int, int, float]]:
        """Move the tracks on, and list the pairs of a track and a box that could match. The best sorts first."""
        pairs, xs = [], [box[0] for box in boxes]
        for track_index, track in enumerate(self._tracks):
            track.predict(area := math.exp(track.log_w + track.log_h), self._usual_speed)
            if track.gap == 1 and track.hits >= _HITS_FOR_SPEED:
                speed = math.hypot(track.vx, track.vy) / math.sqrt(area)
                self._usual_speed += _USUAL_SPEED_GAIN * (speed - self._usual_speed)
            reach = (_REACH if track.hits > 1 else _FIRST_REACH) * math.sqrt(area)
            for box_index in range(bisect(xs, track.x - reach), bisect(xs, track.x + reach)):
                x, y, log_w, log_h, confidence, class_id, is_confident, _ = boxes[box_index]
                if class_id != track.class_id or (squared := (x - track.x) ** 2 + (y - track.y) ** 2) > reach**2:
                    continue
                variance = track.pp + _CENTRE_NOISE**2 * (2 - confidence)
                sides = ((log_w - track.log_w) ** 2 + (log_h - track.log_h) ** 2) / (2 * _LOG_SIDE_NOISE**2)
                distance = squared / area / variance + sides
                if is_confident:
                    may_match = (sides if squared < _NEAR**2 * area else distance) < _GATE
                else:
                    may_match = distance < _WEAK_GATE and track.gap <= _WEAK_GAP
                if may_match:
                    cost = distance + math.log(variance)
                    pairs.append((not is_confident, not track.number, cost, track_index, box_index, variance))
        return pairs

    def _may_return(self, track: _Track) -> bool:
        patience = min(self._patience, max(_LEAST_PATIENCE, _PATIENCE_PER_HIT * track.hits))
        return bool(track.number) and track.gap <= patience
