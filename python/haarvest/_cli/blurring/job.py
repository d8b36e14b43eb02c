"""What a worker does: scan a video's frame, or make the whole copy of a picture file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from haarvest._batch.job import Job, Outcome, Result, Task
from haarvest._batch.sources.inputs import Input, Remote
from haarvest._cli.blurring.carrying import Boxes, Carried, carried
from haarvest._cli.blurring.search import HIDDEN
from haarvest._cli.blurring.sheet import Sheet
from haarvest._detection.detections import Detections
from haarvest._image.blurring import Style, hide, widened
from haarvest._image.canvas import Canvas
from haarvest._image.reading import IMAGE_SUFFIXES
from haarvest._image.rewriting import rewritten
from haarvest.errors import HaarvestError


@dataclass(frozen=True, kw_only=True)
class BlurJob(Job):
    """Its detectors are `Search`es. A picture's outcome has the copy in `drawn`, and all the boxes that it hides."""

    style: Style
    margin: float
    sheet: Sheet | None

    def tasks(self, item: Input, threads: int) -> Iterator[Task]:
        return super().tasks(item, threads) if item.is_video else iter([Task(item.source, item.content, item.suffix)])

    def scan(self, task: Task, threads: int = 1) -> Outcome:
        if task.time is not None or isinstance(task.content, HaarvestError):
            return super().scan(task, threads)
        name, hidden = str(task.source), list[Detections]()

        def edit(canvases: list[Canvas], times: list[float], page: int | None) -> None:
            found = [
                self._joined([search(view, threads) for view in one.views(name) for search in self.detectors])
                for one in canvases
            ]
            hidden.extend(one[one.class_id == HIDDEN] for one in found)
            for canvas, time, own, boxes in zip(canvases, times, found, self.boxes(found, times), strict=True):
                self.cover(canvas.upright_pixels, boxes.xyxy, canvas.black)
                if self.sheet:
                    place = f"page {page + 1}" if page is not None else time if len(found) > 1 else None
                    self.sheet.add(name, place, canvas.views(name)[0], own, boxes)

        try:
            content = _read(task.content)
            if task.suffix not in ("", *IMAGE_SUFFIXES) and content.startswith((b"II", b"MM")):
                raise ValueError("it may be a camera's raw file, of which only the preview can be read")
            copy = rewritten(content, name, edit)
        except (HaarvestError, OSError, ValueError, MemoryError) as error:
            return self.failed(task, error)
        return Outcome(Result(task.source, None, None, self._joined(hidden), None), drawn=copy)

    @staticmethod
    def boxes(found: Sequence[Detections], times: Sequence[float]) -> Iterator[Carried]:
        """Yield the boxes to hide in each frame of a picture, animation or video."""
        return carried([one[one.class_id == HIDDEN] for one in found], times)

    def cover(self, pixels: NDArray[Any], xyxy: Boxes, black: Any = 0) -> None:
        hide(pixels, widened(xyxy, self.margin), self.style, black)


def _read(content: str | bytes | Remote) -> bytes:
    if isinstance(content, Remote):
        from haarvest._batch.sources.remote import fetch

        return fetch(content)
    return content if isinstance(content, bytes) else Path(content).read_bytes()
