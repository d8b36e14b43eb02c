"""Results as text. A format is a head, some text for each result, and a tail."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from haarvest._batch.job import Result
from haarvest._cli.outputs.tally import Tally
from haarvest._detection.detections import Detections
from haarvest.errors import DataError, cause_of

_TILT_COLUMNS = ["angle", *(f"corner{number}_{axis}" for number in range(1, 5) for axis in "xy")]
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')  # Some spreadsheets also split at semicolons and tabs.


class Format:
    head = ""
    tail = ""

    def text(self, result: Result, number: int, is_first: bool) -> str:
        """Return a result's rows. `number` counts results from 1, and `is_first` says that no row came before."""
        raise NotImplementedError

    def as_first(self, rows: bytes) -> bytes:
        """Return the rows, at the same length, as they must be once all those before them are removed."""
        return rows

    def continue_after(self, head: bytes) -> None:
        """Take note of the first line of a table that is resumed."""


class Csv(Format):
    def __init__(self, classes: Sequence[str], has_tracks: bool = False, has_tilts: bool = False) -> None:
        self._classes, self._has_tilts = [csv_cell(name) for name in classes], has_tilts
        more = ["tracker_id"] * has_tracks + _TILT_COLUMNS * has_tilts
        self.head = ",".join(["source,frame,class_name,x1,y1,x2,y2,confidence", *more]) + "\n"

    def text(self, result: Result, number: int, is_first: bool) -> str:
        if not len(result.detections):
            return ""
        start = _source_and_frame(result)
        return "".join(
            f"{start},{self._classes[class_id]},{x1:.2f},{y1:.2f},{x2:.2f},{y2:.2f},{confidence:.6f}"
            f"{self._cells(more) if more else ''}\n"
            for (x1, y1, x2, y2), confidence, class_id, more in _boxes(result.detections)
        )

    def continue_after(self, head: bytes) -> None:
        self._has_tilts = self._has_tilts and b",angle," in head  # An older haarvest wrote no such columns.

    def _cells(self, more: dict[str, Any]) -> str:
        values = [more["tracker_id"]] if "tracker_id" in more else []
        if self._has_tilts:
            values += [more["angle"], *chain(*more["corners"])]
        return "".join(f",{value}" for value in values)


class Counts(Format):
    _OWN = ("source", "frame", "time", "status", "count", "error")

    def __init__(self, classes: Sequence[str], tally: Tally) -> None:
        self._classes, self._tally = classes, tally
        self._named = classes if len(classes) > 1 else ()  # The total of one class needs no second column.
        more = [name + ending for name in tally.counts for ending in ("", *(f" {one}" for one in self._named))]
        columns = [f"class {name}" if name in (*self._OWN, *more) else name for name in classes] + more
        self.head = ",".join([*self._OWN[:-1], *map(csv_cell, columns), "error"]) + "\n"
        self._blanks = "," * len(columns)

    def text(self, result: Result, number: int, is_first: bool) -> str:
        start = f"{_source_and_frame(result)},{'' if result.time is None else f'{result.time:.3f}'}"
        if result.error:
            return f"{start},failed,,{self._blanks}{csv_cell(str(result.error))}\n"
        counts = np.bincount(result.detections.class_id, minlength=len(self._classes)).tolist()
        for own in self._tally.counts.values():
            counts += [own.total(), *(own[name] for name in self._named)]
        return f"{start},ok,{len(result.detections)},{','.join(map(str, counts))},\n"


class JsonLines(Format):
    def text(self, result: Result, number: int, is_first: bool) -> str:
        found = result.detections
        boxes = [
            {"class_name": found.classes[i], "xyxy": [round(v, 2) for v in xyxy], "confidence": round(confidence, 6)}
            | more
            for xyxy, confidence, i, more in _boxes(found)
        ]
        time, error = result.time and round(result.time, 6), result.error and str(result.error)
        return json.dumps(result._asdict() | {"time": time, "detections": boxes, "error": error}) + "\n"


class Mot(Format):
    """MOTChallenge results, whose frames and pixels count from 1. Its rows name no source."""

    ONE_CLIP = "MOTChallenge results hold one video or one folder of frames; for more, use --track --out tracks.csv"

    def __init__(self) -> None:
        self._pictures = 0

    def text(self, result: Result, number: int, is_first: bool) -> str:
        self._pictures += 1
        frame = self._pictures if result.frame is None else result.frame + 1
        return "".join(
            f"{frame},{more['tracker_id']},{x1 + 1:.2f},{y1 + 1:.2f},{x2 - x1:.2f},{y2 - y1:.2f},{confidence:.6f}"
            ",-1,-1,-1\n"
            for (x1, y1, x2, y2), confidence, _, more in _boxes(result.detections)
        )


class Coco(Format):
    """COCO results. Ids count from 1, unless an annotation file gives them."""

    head, tail = "[", "\n]\n"

    def __init__(self, classes: Sequence[str], annotations: Path | None) -> None:
        self._annotations = annotations
        self._categories = list(range(1, len(classes) + 1))
        self._images: dict[str, list[tuple[str, int]]] = {}
        self._owners: dict[int, str] = {}
        if annotations is None:
            return
        try:
            content = json.loads(annotations.read_bytes())
            for image in content["images"]:
                path = "/" + image["file_name"].replace("\\", "/")
                self._images.setdefault(path.rpartition("/")[2], []).append((path, image["id"]))
            ids = {category["name"]: category["id"] for category in content["categories"]}
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise DataError(f"cannot read {annotations} as COCO annotations: {cause_of(error)}") from error
        if missing := [name for name in classes if name not in ids]:
            raise DataError(f"{annotations} has no category called {missing[0]!r}")
        self._categories = [ids[name] for name in classes]

    def text(self, result: Result, number: int, is_first: bool) -> str:
        image_id = self._image_id(str(result.source)) if self._annotations and not result.error else number
        if not len(result.detections):
            return ""
        if image_id is None:
            raise DataError(f"{self._annotations} does not list {result.source}, so it has no image id")
        rows = (
            {
                "image_id": image_id,
                "category_id": self._categories[class_id],
                "bbox": [round(v, 2) for v in (x1, y1, x2 - x1, y2 - y1)],
                "score": round(confidence, 6),
                "source": result.source,
                "frame": result.frame,
            }
            | more
            for (x1, y1, x2, y2), confidence, class_id, more in _boxes(result.detections)
        )
        return ("\n" if is_first else ",\n") + ",\n".join(map(json.dumps, rows))

    def as_first(self, rows: bytes) -> bytes:
        return b" " + rows[1:] if rows.startswith(b",") else rows

    def _image_id(self, source: str) -> int | None:
        """Return the id of the listed image whose path ends most like the source's. No two files get one id."""
        assert self._annotations
        path = Path(os.path.abspath(source)).as_posix()
        namesakes = self._images.get(path.rpartition("/")[2], [])
        if len(namesakes) > 1:
            namesakes = sorted((n for n in namesakes if path.endswith(n[0])), key=lambda n: len(n[0]))[-1:]
        if not namesakes:
            return None
        name, image_id = namesakes[0]
        beside = [os.path.join(self._annotations.parent, folder, name[1:]) for folder in ("", "images")]
        owners = [*filter(os.path.isfile, beside)] or [self._owners.setdefault(image_id, source)]
        if os.path.realpath(source) not in map(os.path.realpath, owners):
            raise DataError(f"{source} has no image id: the {name[1:]} of {self._annotations} is taken for {owners[0]}")
        return image_id


def _boxes(found: Detections) -> Iterator[tuple[list[float], float, int, dict[str, Any]]]:
    """Yield each box's edges, confidence and class, and any of its `tracker_id`, `angle` and `corners` by name."""
    more: list[dict[str, Any]] = [{} for _ in range(len(found))]
    for name in ("tracker_id", "angle", "corners"):
        if (values := getattr(found, name)) is not None:
            plain = values if name == "tracker_id" else values.astype(float).round(2)
            for own, value in zip(more, plain.tolist(), strict=True):
                own[name] = value
    return zip(found.xyxy.tolist(), found.confidence.tolist(), found.class_id.tolist(), more, strict=True)


def _source_and_frame(result: Result) -> str:
    # "./" keeps a spreadsheet from running the name, and it is still the file's path.
    return f"{csv_cell(str(result.source), './')},{'' if result.frame is None else result.frame}"


def csv_cell(text: str, guard: str = "'") -> str:
    if _FORMULA.match(text):
        text = guard + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
