"""What a worker does: split an input into pictures, and scan each."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from PIL import Image

from haarvest._batch.protocol import DetectorLike
from haarvest._batch.sources.inputs import Input, Remote, failure
from haarvest._detection.detections import Detections
from haarvest._image.arrays import Pixels
from haarvest._image.encoding import encoded
from haarvest._image.reading import for_reuse, image_size, page_count, read_pages, to_pillow
from haarvest.errors import HaarvestError

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


class _Fields(NamedTuple):
    source: str | int
    frame: int | None
    time: float | None
    detections: Detections
    error: HaarvestError | None


class Result(_Fields):
    """What `Detector.batch` found in one picture, video frame or TIFF page.

    Attributes:
        source: The file's name or URL, without any password or signature. For a picture in memory, it is the
            picture's position in `sources`, from 0.
        frame: The number of the video frame or TIFF page, from 0. It is None for a lone picture.
        time: The seconds from the start of the video. It is None for anything but a video frame.
        detections: The boxes, in the pixels of the upright picture. They are empty if the picture failed.
        error: Why the picture could not be scanned, or None. It is not raised, so that the batch goes on.
        image: The upright picture as an RGB array of shape (height, width, 3), if the batch had `keep_images=True` and
            the picture could be read. Otherwise it is None. It is no part of the tuple.

    Example:
        >>> for result in hv.load("face").batch("photos"):
        ...     print(result.source, result.error or len(result.detections))
    """

    image: Pixels | None = None


class Task(NamedTuple):
    """One picture of an input."""

    source: str | int
    content: Any
    suffix: str = ""
    frame: int | None = None
    time: float | None = None


class Clip(NamedTuple):
    """Pictures through which objects are tracked."""

    number: int
    name: str


class Outcome(NamedTuple):
    """A result, and what the command's outputs need beside it."""

    result: Result
    size: tuple[int, int] | None = None
    drawn: bytes | None = None
    crops: tuple[bytes, ...] = ()
    frame: Any = None
    """This is the decoded `Frame` of a video, if the job wants it."""
    image: Image.Image | None = None
    """This is the whole picture, if the job wants it."""
    clip: Clip | None = None


@dataclass(frozen=True)
class Job:
    detectors: tuple[DetectorLike, ...]
    options: dict[str, Any]
    every: int = 1
    wants_size: bool = False
    wants_drawn: bool = False
    wants_crops: bool = False
    wants_frames: bool = False
    wants_images: bool = False
    wants_images_of_frames: bool = False
    thresholds: dict[str, float] = field(default_factory=dict)
    """If objects are tracked, these are the confidences that start a track, by class."""

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """Return the classes of all the detectors. Those of one name are one class."""
        return tuple(dict.fromkeys(name for detector in self.detectors for name in detector.classes))

    def tasks(self, item: Input, threads: int) -> Iterator[Task]:
        """Yield the images of an input: at least one, unless it is resumed. A failure comes last."""
        try:
            if item.is_live:
                from haarvest._batch.watching import newest_frames

                for frame in newest_frames(item.content, self.every):
                    yield Task(item.source, frame, item.suffix, frame.number, frame.time)
                return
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
            wants_pixels = self.wants_drawn or self.wants_crops or self.wants_images
            is_file = isinstance(image, str | io.BytesIO)
            if task.frame is not None:
                options = {**options, "order": "rgb"}
            elif (wants_pixels or self.wants_size) and is_file and task.suffix not in (".jpg", ".jpeg"):
                image, options = for_reuse(image), {**options, "order": "rgb"}
            found = self._joined([self._detect(one, task, image, threads, options) for one in self.detectors])
            result = Result(task.source, task.frame, task.time, found, None)
            return self._with_images(result, task, image, options.get("order", "rgb"))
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
        return parts[0] if len(parts) == 1 else Detections._joined(parts, self.classes)

    def _with_images(self, result: Result, task: Task, image: Any, order: str) -> Outcome:
        is_frame = task.time is not None
        outcome = Outcome(result, frame=image if is_frame and self.wants_frames else None)
        keeps = self.wants_images_of_frames if is_frame else self.wants_images
        draws, crops = self.wants_drawn and not is_frame, self.wants_crops and len(result.detections)
        if not (keeps or draws or crops):
            return outcome._replace(size=image.size if is_frame else image_size(image)) if self.wants_size else outcome
        whole = to_pillow(image.pixels(grey=False) if is_frame else image, order)
        return outcome._replace(
            size=whole.size,
            image=whole if keeps else None,
            drawn=encoded_like(task.suffix, result.detections.draw(whole)) if draws else None,
            crops=crops_of(result.detections, whole, task.suffix) if crops else (),
        )


def encoded_like(suffix: str, image: Image.Image) -> bytes:
    """Encode a crop or drawn copy of an input that has this suffix."""
    return encoded(image, "png" if output_suffix(suffix) == ".png" else "jpeg")


def crops_of(found: Detections, image: Image.Image, suffix: str) -> tuple[bytes, ...]:
    return tuple(encoded_like(suffix, crop) for crop in found.crops(image))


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
