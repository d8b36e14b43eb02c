"""What a worker does: split an input into pictures, and scan each."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from haarvest._batch.protocol import DetectorLike
from haarvest._batch.sources.inputs import Input, Remote, failure
from haarvest._detection.detections import Detections
from haarvest._image.encoding import encoded
from haarvest._image.reading import for_reuse, image_size, page_count, read_pages, to_pillow
from haarvest.errors import HaarvestError

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


class Result(NamedTuple):
    """What `Detector.batch` found in one picture, video frame or TIFF page.

    Attributes:
        source: The file's name or URL, without any password or signature. For a picture in memory, it is the
            picture's position in `sources`, from 0.
        frame: The number of the video frame or TIFF page, from 0. It is None for a lone picture.
        time: The seconds from the start of the video. It is None for anything but a video frame.
        detections: The boxes, in the pixels of the upright picture. They are empty if the picture failed.
        error: Why the picture could not be scanned, or None. It is not raised, so that the batch goes on.

    Example:
        >>> for result in hv.load("face").batch("photos"):
        ...     print(result.source, result.error or len(result.detections))
    """

    source: str | int
    frame: int | None
    time: float | None
    detections: Detections
    error: HaarvestError | None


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
    detectors: tuple[DetectorLike, ...]
    options: dict[str, Any]
    every: int = 1
    wants_size: bool = False
    wants_drawn: bool = False
    wants_crops: bool = False

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """Return the classes of all the detectors. Those of one name are one class."""
        return tuple(dict.fromkeys(name for detector in self.detectors for name in detector.classes))

    def tasks(self, item: Input, threads: int) -> Iterator[Task]:
        """Yield the images of an input: at least one, unless it is resumed. A failure comes last."""
        try:
            if item.is_video:
                from haarvest._batch.video import frames

                decoded = frames(
                    item, threads, colour=any(one.uses_colour for one in self.detectors) or self.wants_crops
                )
                for frame in islice(decoded, item.start * self.every, None, self.every):
                    yield Task(item.source, frame, item.suffix, frame.number, frame.time)
                return
            content = item.content
            if item.suffix in (".tif", ".tiff") or (isinstance(content, bytes) and content.startswith(_TIFF_STARTS)):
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
            image, options = _fetched(task.source, task.content), self.options
            wants_more = self.wants_size or self.wants_drawn or self.wants_crops
            if task.frame is not None:
                options = {**options, "order": "rgb"}
            elif wants_more and task.suffix not in (".jpg", ".jpeg"):
                image = for_reuse(image)
            found = self._joined([self._detect(one, task, image, threads, options) for one in self.detectors])
            result = Result(task.source, task.frame, task.time, found, None)
            return self._with_images(result, task, image) if wants_more else Outcome(result)
        except (HaarvestError, OSError, ValueError, MemoryError) as error:
            return self.failed(task, error)

    def failed(self, task: Task, cause: BaseException | str) -> Outcome:
        nothing = Detections([], classes=self.classes)
        return Outcome(Result(task.source, task.frame, task.time, nothing, failure(task.source, cause).content))

    def _detect(
        self, detector: DetectorLike, task: Task, image: Any, threads: int, options: dict[str, Any]
    ) -> Detections:
        if task.time is None:
            return detector(image, threads=threads, **options)
        found: Detections = image.scan(
            detector, image.pixels(grey=not detector.uses_colour), threads=threads, **options
        )
        return found

    def _joined(self, parts: list[Detections]) -> Detections:
        if len(parts) == 1:
            return parts[0]
        xyxy = np.concatenate([part.xyxy for part in parts])
        confidence = np.concatenate([part.confidence for part in parts])
        class_id = [self.classes.index(part.classes[own]) for part in parts for own in part.class_id.tolist()]
        return Detections(xyxy, confidence, class_id, self.classes)[np.argsort(-confidence, kind="stable")]

    def _with_images(self, result: Result, task: Task, image: Any) -> Outcome:
        found, is_frame = result.detections, task.time is not None
        draws, crops = self.wants_drawn and not is_frame, self.wants_crops and len(found)
        if not draws and not crops:
            if not self.wants_size:
                return Outcome(result)
            return Outcome(result, image_size(image.pixels(grey=True) if is_frame else image))
        whole = to_pillow(image.pixels(grey=False) if is_frame else image)
        kind = "png" if output_suffix(task.suffix) == ".png" else "jpeg"
        return Outcome(
            result,
            whole.size,
            encoded(found.draw(whole), kind) if draws else None,
            tuple(encoded(crop, kind) for crop in found.crops(whole)) if crops else (),
        )


def output_suffix(suffix: str) -> str:
    """Return the suffix of an input's crops and drawn copy. Lossless images stay lossless."""
    if suffix in (".png", ".bmp", ".gif", ".pbm", ".pgm", ".pnm", ".ppm", ".tif", ".tiff"):
        return ".png"
    return suffix if suffix == ".jpeg" else ".jpg"


def _fetched(source: str | int, content: Any) -> Any:
    """Download any remote content, and make bytes a file that bears the source's name, for messages."""
    if isinstance(content, Remote):
        from haarvest._batch.sources.remote import fetch

        content = fetch(content)
    if isinstance(content, bytes):
        content = io.BytesIO(content)
        content.name = source if isinstance(source, str) else f"picture {source}"
    return content
