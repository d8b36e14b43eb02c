"""The copy of a video, written once all its frames have been scanned."""

import re
from collections.abc import Callable, Sequence
from contextlib import closing

import numpy as np
from av.video.reformatter import ColorRange

from haarvest._batch.job import Result
from haarvest._batch.sources.inputs import Input
from haarvest._batch.video import Frame
from haarvest._cli.blurring.carrying import Carried
from haarvest._cli.blurring.folder import CopyFolder
from haarvest._cli.blurring.job import BlurJob
from haarvest._cli.outputs.video_copy import VideoCopy, copy_suffix, readable_frames
from haarvest._image.arrays import Pixels
from haarvest.errors import OutputError

_PLANAR_YUV = re.compile(r"yuvj?4\d\dp(\d+le)?")


def write_video(
    video: Input,
    results: Sequence[Result],
    job: BlurJob,
    folder: CopyFolder,
    threads: int,
    advance: Callable[[int], None],
) -> None:
    """Decode the video again, hide each frame's boxes and write it. `advance` gets the number of each frame."""
    found, times = [one.detections for one in results], [one.time or 0.0 for one in results]
    suffix, name = copy_suffix(video.suffix), str(video.source)
    with (
        folder.draft(video, "" if suffix == video.suffix else suffix) as draft,
        closing(VideoCopy(video, str(draft), suffix, keep_depth=True)) as copy,
    ):
        frames = readable_frames(video, threads)
        changed = OutputError(f"cannot write a copy of {name}: it changed while it was being read")
        for own, time, boxes in zip(found, times, job.boxes(found, times), strict=True):
            if (frame := next(frames, None)) is None or frame.time != time:
                raise changed
            covered = _covered(frame, boxes, job) if len(boxes.xyxy) else None
            if job.sheet:
                job.sheet.add(name, time, frame.pixels(grey=False) if covered is None else covered, own, boxes)
            copy.write(frame, covered)
            advance(frame.number)
            if copy.failure:
                break
        else:
            if next(frames, None):
                raise changed
        copy.finish()
        if copy.failure:
            raise OutputError(f"cannot write a copy of {name}: {copy.failure}")


def _covered(frame: Frame, boxes: Carried, job: BlurJob) -> Pixels | None:
    """Hide the boxes in the frame's own planes, which keeps every bit of the rest. Other formats give a copy in RGB."""
    picture = frame.decoded
    if not _PLANAR_YUV.fullmatch(picture.format.name):
        pixels = np.array(frame.pixels(grey=False), order="C")
        job.cover(pixels, boxes.xyxy)
        return pixels
    picture.make_writable()  # The decoder may still need the original, to predict later frames.
    extra_bits = picture.format.components[0].bits - 8
    dtype = np.dtype("<u2" if extra_bits else "u1")
    blacks = 0 if picture.color_range == ColorRange.JPEG else 16, 128, 128
    size = np.array([picture.width, picture.height])
    for plane, black in zip(picture.planes, blacks, strict=True):
        stored = np.ndarray((plane.height, plane.width), dtype, plane, strides=(plane.line_size, dtype.itemsize))
        scale = stored.shape[::-1] / size
        scale = np.tile(scale[::-1] if frame.orientation.swap else scale, 2)
        job.cover(frame.orientation.apply(stored), boxes.xyxy * scale, black << extra_bits)
    return None
