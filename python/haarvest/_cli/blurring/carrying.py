"""Boxes carried over the frames in which they were missed, forwards and backwards.

A tracker drops what it is unsure of. Here every box counts, and doubt only makes the hidden place larger.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from haarvest._detection.boxes import iou
from haarvest._detection.detections import Detections

LONGEST_GAP = 2.0
"""An object that is found again within this many seconds is hidden all the way between."""
LONGEST_HOLD = 1.0
"""An object stays hidden for up to this many seconds after it was last found, and before it was first found."""
_HOLD_PER_CONFIDENCE = 0.5  # Each sighting adds its confidence times these seconds, so a stray alarm is not held.
_GROWTH = 0.25  # A held box's edges move out by this share of its side each second.
_LINK_IOU, _SAME_IOU = 0.2, 0.5
_SMOOTHING_SECONDS = 0.1

Boxes = NDArray[np.float64]
_TRACK = np.dtype([("xyxy", float, 4), ("velocity", float, 2), ("frame", int), ("hold", float), ("is_lost", bool)])


class Carried(NamedTuple):
    """What is known of one frame.

    Attributes:
        xyxy: The boxes to hide.
        lost: The places where a steady object's box has just run out, so that it may show.
    """

    xyxy: Boxes
    lost: Boxes


def carried(found: Sequence[Detections], times: Sequence[float]) -> Iterator[Carried]:
    """Yield each frame's own boxes together with those that are carried to it. `times` are in seconds."""
    steady = np.cumsum(np.diff(times, prepend=0).clip(1e-3))  # Times restart where recordings were joined.
    forwards, backwards = _one_way(found, steady), _one_way(found[::-1], -steady[::-1])[::-1]
    for own, before, after in zip(found, forwards, backwards, strict=True):
        yield Carried(np.vstack([own.xyxy, before.xyxy, after.xyxy]), np.vstack([before.lost, after.lost]))


def _one_way(found: Sequence[Detections], times: NDArray[np.float64]) -> list[Carried]:
    nothing = Carried(np.empty((0, 4)), np.empty((0, 4)))
    results, tracks = [nothing] * len(found), np.zeros(0, _TRACK)
    for frame, boxes in enumerate(found):
        tracks = tracks[times[frame] - times[tracks["frame"]] <= LONGEST_GAP]
        age = times[frame] - times[tracks["frame"]]
        expected = tracks["xyxy"] + np.tile(tracks["velocity"], 2) * age[:, None]
        overlap = np.maximum(iou(boxes.xyxy, expected), iou(boxes.xyxy, tracks["xyxy"]))

        new = np.zeros(len(boxes), _TRACK)
        new["xyxy"], new["frame"], new["hold"] = boxes.xyxy, frame, _HOLD_PER_CONFIDENCE * boxes.confidence
        for one, overlaps in zip(new, overlap, strict=True):
            if (overlaps > _LINK_IOU).any():
                earlier = tracks[np.where(overlaps > _LINK_IOU, tracks["hold"] + overlaps, 0).argmax()]
                _link(earlier, one, times, results)

        is_missed = (overlap < _SAME_IOU).all(axis=0)
        is_held = is_missed & (age <= tracks["hold"].clip(max=LONGEST_HOLD))
        is_lost = is_missed & ~is_held & (tracks["hold"] >= LONGEST_HOLD) & ~tracks["is_lost"]
        tracks["is_lost"] |= is_lost
        if is_held.any() or is_lost.any():
            # The object may have gone on or stopped, so both places are covered.
            near, far = np.minimum(expected, tracks["xyxy"])[:, :2], np.maximum(expected, tracks["xyxy"])[:, 2:]
            growth = _GROWTH * age[:, None] * (expected[:, 2:] - expected[:, :2])
            reach = np.hstack([near - growth, far + growth])
            results[frame] = Carried(reach[is_held], reach[is_lost])
        tracks = np.concatenate([tracks[is_missed], new])
    return results


def _link(earlier: np.void, later: np.void, times: NDArray[np.float64], results: list[Carried]) -> None:
    """Continue a track with a later box, and add boxes to the frames between the two."""
    start, end, change = earlier["frame"], later["frame"], later["xyxy"] - earlier["xyxy"]
    seconds = times[end] - times[start]
    velocity = (change[:2] + change[2:]) / 2 / seconds
    later["velocity"] = velocity + np.exp(-seconds / _SMOOTHING_SECONDS) * (earlier["velocity"] - velocity)
    later["hold"] += earlier["hold"]
    for frame in range(start + 1, end):
        between = earlier["xyxy"] + change * (times[frame] - times[start]) / seconds
        results[frame] = results[frame]._replace(xyxy=np.vstack([results[frame].xyxy, between]))
