"""A copy of a video with the boxes drawn."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from haarvest._batch.sources.inputs import Input
from haarvest._batch.video import Frame, frames
from haarvest._detection.detections import Detections
from haarvest.errors import PictureError, cause_of

_RGB, _BT601 = 0, 6  # These are the numbers of colour matrices in ITU-T H.273.


class DrawnVideo:
    """An upright H.264 copy of a video, without sound. Frames that were not scanned keep the boxes before them."""

    _TICK = Fraction(1, 90_000)

    def __init__(self, video: Input, path: str, comment: str, threads: int) -> None:
        self._frames = _readable(frames(video, threads))
        self._container = av.open(os.path.abspath(path), "w", format="mp4")
        self._container.metadata["comment"] = comment
        self._stream: Any = None
        self._reformatter = VideoReformatter()
        self._boxes = Detections([])
        self._last_pts = -1
        self.failure: str | None = None
        """The reason why the video could not be drawn, such as impossible times or sizes in a damaged file."""

    def add(self, number: int, found: Detections) -> None:
        """Write the frames up to this one, which gets these boxes."""
        with self._recording_failure():
            for frame in self._frames:
                if frame.number == number:
                    self._boxes = found
                self._encode(frame)
                if frame.number == number:
                    return

    def finish(self) -> None:
        """Write the remaining frames, and close the file."""
        with self._recording_failure():
            for frame in self._frames:
                self._encode(frame)
            if self._stream is None:  # The file has changed since it was scanned.
                self.failure = self.failure or "it has no frames"
            elif not self.failure:
                self._container.mux(self._stream.encode())
        with self._recording_failure():
            self._container.close()

    def close(self) -> None:
        """Close an unfinished file, so that it can be deleted. This never raises."""
        self._frames = iter(())
        with suppress(av.FFmpegError, OSError, ValueError):
            self._container.close()

    @contextmanager
    def _recording_failure(self) -> Iterator[None]:
        """Record a failure, since one video must not end the whole job. A failing disk does end it."""
        try:
            yield
        except OSError:
            raise
        except (PictureError, av.FFmpegError, ValueError, OverflowError) as error:
            self.failure, self._frames = self.failure or cause_of(error), iter(())

    def _encode(self, frame: Frame) -> None:
        pixels = frame.pixels(grey=False)
        pixels = self._boxes.draw(pixels) if len(self._boxes) else np.ascontiguousarray(pixels)
        if self._stream is None:
            height, width = pixels.shape[:2]
            self._stream = self._container.add_stream(
                "libx264", frame.rate, options={"preset": "veryfast", "crf": "20"}
            )
            encoder = self._stream.codec_context
            encoder.width, encoder.height = width, height
            encoder.pix_fmt = "yuv444p" if width % 2 or height % 2 else "yuv420p"
            encoder.time_base = self._TICK
            encoder.sample_aspect_ratio = frame.aspect
            # With the source's own matrix and tags, a player shows the copy as it shows the source.
            source = frame.decoded
            is_yuv = not source.format.is_rgb and len(source.format.components) >= 3 and source.colorspace != _RGB
            encoder.colorspace, encoder.color_range = source.colorspace if is_yuv else _BT601, ColorRange.MPEG
            encoder.color_primaries, encoder.color_trc = source.color_primaries, source.color_trc
        encoder = self._stream.codec_context
        drawn = av.VideoFrame.from_ndarray(pixels, "rgb24" if pixels.ndim == 3 else "gray")
        drawn.colorspace, drawn.color_range = encoder.colorspace, ColorRange.JPEG
        drawn = self._reformatter.reformat(
            drawn, encoder.width, encoder.height, encoder.pix_fmt, dst_color_range=ColorRange.MPEG, threads=1
        )
        self._last_pts = max(self._last_pts + 1, round(frame.time / self._TICK))
        drawn.pts, drawn.time_base = self._last_pts, self._TICK
        self._container.mux(self._stream.encode(drawn))


def _readable(all_frames: Iterator[Frame]) -> Iterator[Frame]:
    with suppress(PictureError, av.FFmpegError):  # The scan meets the same damage, and reports it.
        yield from all_frames
