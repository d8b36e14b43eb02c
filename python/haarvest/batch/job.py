"""What a worker does: split an input into pictures, and scan each."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from haarvest._detection.detector import Detector
from haarvest.batch.inputs import Input, Remote, failure
from haarvest.detections import Detections
from haarvest.encoding import encoded
from haarvest.errors import HaarvestError
from haarvest.images import for_reuse, page_count, picture_size, read_pages, to_pillow

SIGNATURE = "written by haarvest detect"
"""In the metadata of every drawn picture, video and crop. Only files that bear it are ever replaced."""


class Result(NamedTuple):
    """What was found in one picture, frame or page."""

    source: str | int
    """The file's name, or the position in `sources` of a picture that has none."""
    frame: int | None
    """The frame of a video or the page of a TIFF, from 0."""
    time: float | None
    """Seconds from the start of a video."""
    detections: Detections
    error: HaarvestError | None
    """Why the picture could not be scanned. Its detections are then empty."""


class Task(NamedTuple):
    """One picture of an input."""

    source: str | int
    content: Any
    suffix: str = ""
    frame: int | None = None
    time: float | None = None


class Outcome(NamedTuple):
    """A result, and what the command's outputs need beside it."""

    result: Result
    size: tuple[int, int] | None = None
    drawn: bytes | None = None
    crops: tuple[bytes, ...] = ()


@dataclass(frozen=True)
class Job:
    detector: Detector
    options: dict[str, Any]
    every: int = 1
    wants_size: bool = False
    wants_drawn: bool = False
    wants_crops: bool = False

    def tasks(self, item: Input, threads: int) -> Iterator[Task]:
        """The pictures of an input: at least one, unless it is resumed. A failure is the last."""
        try:
            if item.is_video:
                from haarvest.batch.video import frames

                decoded = frames(item, threads, colour=self.detector.uses_colour or self.wants_crops)
                for frame in islice(decoded, item.start * self.every, None, self.every):
                    yield Task(item.source, frame, item.suffix, frame.number, frame.time)
                return
            content = item.content
            if item.suffix in (".tif", ".tiff"):
                content = _fetched(item.source, content)
                if page_count(content) > 1:
                    for number, page in islice(enumerate(read_pages(content)), item.start, None):
                        yield Task(item.source, page, item.suffix, number)
                    return
            yield Task(item.source, content, item.suffix)
        except Exception as error:  # FFmpeg and remote file systems raise many types.
            yield Task(item.source, failure(item.source, error).content)

    def scan(self, task: Task, threads: int = 1) -> Outcome:
        if isinstance(task.content, HaarvestError):
            return self.failed(task, task.content)
        try:
            picture, options = _fetched(task.source, task.content), self.options
            wants_more = self.wants_size or self.wants_drawn or self.wants_crops
            if task.frame is not None:
                options = {**options, "order": "rgb"}
            elif wants_more and task.suffix not in (".jpg", ".jpeg"):
                picture = for_reuse(picture)
            if task.time is None:
                found = self.detector(picture, threads=threads, **options)
            else:
                picture = picture.pixels(grey=not self.detector.uses_colour)
                found = task.content.scan(self.detector, picture, threads=threads, **options)
            result = Result(task.source, task.frame, task.time, found, None)
            return self._with_pictures(result, task, picture) if wants_more else Outcome(result)
        except (HaarvestError, OSError, ValueError, MemoryError) as error:
            return self.failed(task, error)

    def failed(self, task: Task, cause: BaseException | str) -> Outcome:
        nothing = Detections([], classes=self.detector.classes)
        return Outcome(Result(task.source, task.frame, task.time, nothing, failure(task.source, cause).content))

    def _with_pictures(self, result: Result, task: Task, picture: Any) -> Outcome:
        found, is_frame = result.detections, task.time is not None
        draws, crops = self.wants_drawn and not is_frame, self.wants_crops and len(found)
        if not draws and not crops:
            return Outcome(result, picture_size(picture) if self.wants_size else None)
        whole = to_pillow(task.content.pixels(grey=False) if is_frame else picture)
        kind = "png" if output_suffix(task.suffix) == ".png" else "jpeg"
        return Outcome(
            result,
            whole.size,
            encoded(found.draw(whole), kind, SIGNATURE) if draws else None,
            tuple(encoded(crop, kind, SIGNATURE) for crop in found.crops(whole)) if crops else (),
        )


def output_suffix(suffix: str) -> str:
    """Lossless pictures stay lossless."""
    if suffix in (".png", ".bmp", ".gif", ".pbm", ".pgm", ".pnm", ".ppm", ".tif", ".tiff"):
        return ".png"
    return suffix if suffix == ".jpeg" else ".jpg"


def _fetched(source: str | int, content: Any) -> Any:
    """Bytes become a file that bears the source's name, for messages."""
    if isinstance(content, Remote):
        from haarvest.batch.remote import fetch

        content = fetch(content)
    if isinstance(content, bytes):
        content = io.BytesIO(content)
        content.name = source if isinstance(source, str) else f"picture {source}"
    return content
