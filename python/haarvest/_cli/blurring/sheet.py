"""One picture of the places in the copies where something may still show."""

import math
import threading
from itertools import compress
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from haarvest._cli.blurring.carrying import Carried
from haarvest._cli.blurring.search import DOUBTFUL
from haarvest._detection.boxes import iou, paired_iou
from haarvest._detection.detections import Detections
from haarvest._image.arrays import Pixels
from haarvest._image.blurring import widened
from haarvest._image.drawing import label_image
from haarvest._util.terminal import printable

MOST_TILES = 120
_MOST_PER_PICTURE, _MOST_PER_VIDEO = 4, 40
_MOST_WEAK = 50  # Only this many of a picture's weak boxes are looked at.
_COLUMNS, _TILE, _LINE, _GAP = 8, 176, 16, 8
_CONTEXT = 0.75  # A tile shows this share of a box's side around it.
_COVERED = 0.8  # A box is no longer in doubt if one hidden region holds this share of it.
_SAME_PLACE_IOU = 0.3
_LOST_RANK, _NOTHING_RANK = 1.0, 0.02  # These rank among the confidences of weak boxes.
_LONGEST_NAME = 26


class _Doubt(NamedTuple):
    rank: float
    name: str
    caption: str
    second: int | None
    tile: Image.Image


class Sheet:
    """Keeps the most doubtful places. Any thread may add to it.

    These are boxes too weak to hide, places where a video lost an object, and whole pictures with nothing hidden.
    """

    def __init__(self, margin: float) -> None:
        self._margin = margin
        self._doubts: list[_Doubt] = []
        self._lock = threading.Lock()

    @property
    def count(self) -> int:
        return len(self._doubts)

    def add(self, name: str, place: str | float | None, copy: Pixels, found: Detections, boxes: Carried) -> None:
        """Look at one picture or frame. `copy` is its pixels after hiding, and `place` a page or a time in seconds."""
        weak = found[found.class_id == DOUBTFUL]
        weak = weak[np.argsort(-weak.confidence)[:_MOST_WEAK]]
        doubts = [(_LOST_RANK, "lost", box) for box in boxes.lost]
        doubts += [(one.confidence, "weak", one.xyxy) for one in weak]
        regions, whole = widened(boxes.xyxy, self._margin), np.array([0, 0, *copy.shape[1::-1]])
        doubts = [one for one in doubts if _shows(one[2], regions, whole)]
        places = [box for *_, box in doubts]
        repeats = np.tril(iou(places, places) > _SAME_PLACE_IOU, -1).any(axis=1)
        doubts = list(compress(doubts, ~repeats))[:_MOST_PER_PICTURE]
        if not len(regions):
            doubts.append((_NOTHING_RANK, "nothing hidden", whole))
        second = None
        if isinstance(place, float | int):
            second, place = int(place), f"{int(place // 60)}:{place % 60:05.2f}"
        with self._lock:
            for rank, cause, box in doubts:
                if self._makes_room(rank, name, second):
                    caption = ", ".join(filter(None, (place, cause)))
                    self._doubts.append(_Doubt(rank, name, caption, second, _tile(copy, box)))

    def image(self) -> Image.Image:
        """Return the grid, most doubtful first."""
        if not self._doubts:
            return label_image("No doubtful places. No detector finds every face.", "white", 20)
        across, down = _TILE + _GAP, _TILE + 2 * _LINE + _GAP
        size = min(self.count, _COLUMNS) * across + _GAP, math.ceil(self.count / _COLUMNS) * down + _GAP
        sheet = Image.new("RGB", size, "white")
        for number, one in enumerate(sorted(self._doubts, key=_order)):
            x, y = _GAP + number % _COLUMNS * across, _GAP + number // _COLUMNS * down
            name = printable(PurePath(one.name).as_posix())
            name = name if len(name) <= _LONGEST_NAME else f"...{name[3 - _LONGEST_NAME :]}"
            for line, text in enumerate((name, one.caption)):
                label = label_image(text, "white", 12)
                sheet.paste(label.crop((0, 0, min(label.width, _TILE), label.height)), (x, y + line * _LINE))
            sheet.paste(one.tile, (x, y + 2 * _LINE))
        return sheet

    def _makes_room(self, rank: float, name: str, second: int | None) -> bool:
        """Drop a weaker doubt if need be. A video gets one tile for a second, and only a share of the sheet."""
        own = [one for one in self._doubts if one.name == name] if second is not None else []
        same_second = [one for one in own if one.second == second]
        for rivals, most in ((same_second, 1), (own, _MOST_PER_VIDEO), (self._doubts, MOST_TILES)):
            if len(rivals) >= most:
                weakest = max(rivals, key=_order)
                if (-rank, name) >= _order(weakest)[:2]:
                    return False
                self._doubts = [one for one in self._doubts if one is not weakest]
                break
        return True


def _order(doubt: _Doubt) -> tuple[float, str, str]:
    return -doubt.rank, doubt.name, doubt.caption


def _shows(box: NDArray[np.floating], regions: NDArray[np.float64], whole: NDArray[np.int_]) -> bool:
    return bool(paired_iou(box, whole, True) > 0 and (paired_iou(box, regions, True) < _COVERED).all())


def _tile(pixels: Pixels, box: NDArray[np.floating]) -> Image.Image:
    x1, y1, x2, y2 = widened(box, _CONTEXT)[0].clip(0).astype(int)
    step = max(1, min(x2 - x1, y2 - y1, *pixels.shape[:2]) // (4 * _TILE))
    crop = Image.fromarray(pixels[y1 : y2 + 1 : step, x1 : x2 + 1 : step]).convert("RGB")
    return crop.resize([math.ceil(_TILE * side / max(crop.size)) for side in crop.size])
