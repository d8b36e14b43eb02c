"""Results as text. A format is a head, some text for each result, and a tail."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from haarvest._batch.job import Result
from haarvest._detection.detections import Detections
from haarvest.errors import DataError, cause_of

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


class Csv(Format):
    head = "source,frame,class_name,x1,y1,x2,y2,confidence\n"

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes = [csv_cell(name) for name in classes]

    def text(self, result: Result, number: int, is_first: bool) -> str:
        if not len(result.detections):
            return ""
        start = _source_and_frame(result)
        return "".join(
            f"{start},{self._classes[class_id]},{x1:.2f},{y1:.2f},{x2:.2f},{y2:.2f},{confidence:.6f}\n"
            for (x1, y1, x2, y2), confidence, class_id in _boxes(result.detections)
        )


class Counts(Format):
    _OWN = ("source", "frame", "time", "status", "count", "error")

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes = len(classes)
        columns = [csv_cell(f"class {name}" if name in self._OWN else name) for name in classes]
        self.head = ",".join([*self._OWN[:-1], *columns, "error"]) + "\n"

    def text(self, result: Result, number: int, is_first: bool) -> str:
        start = f"{_source_and_frame(result)},{'' if result.time is None else f'{result.time:.3f}'}"
        if result.error:
            return f"{start},failed,,{',' * self._classes}{csv_cell(str(result.error))}\n"
        counts = np.bincount(result.detections.class_id, minlength=self._classes).tolist()
        return f"{start},ok,{sum(counts)},{','.join(map(str, counts))},\n"


class JsonLines(Format):
    def text(self, result: Result, number: int, is_first: bool) -> str:
        found = result.detections
        boxes = [
            {"class_name": found.classes[i], "xyxy": [round(v, 2) for v in xyxy], "confidence": round(confidence, 6)}
            for xyxy, confidence, i in _boxes(found)
        ]
        time, error = result.time and round(result.time, 6), result.error and str(result.error)
        return json.dumps(result._asdict() | {"time": time, "detections": boxes, "error": error}) + "\n"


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
            for (x1, y1, x2, y2), confidence, class_id in _boxes(result.detections)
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


def _boxes(found: Detections) -> Iterator[tuple[list[float], float, int]]:
    return zip(found.xyxy.tolist(), found.confidence.tolist(), found.class_id.tolist(), strict=True)


def _source_and_frame(result: Result) -> str:
    # "./" keeps a spreadsheet from running the name, and it is still the file's path.
    return f"{csv_cell(str(result.source), './')},{'' if result.frame is None else result.frame}"


def csv_cell(text: str, guard: str = "'") -> str:
    if _FORMULA.match(text):
        text = guard + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
