"""Writing a copy of a video whose frames have been changed."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from itertools import compress
from typing import Any

import av
import numpy as np
from av.video.frame import PictureType
from av.video.reformatter import ColorRange, VideoReformatter

from haarvest._batch.sources.inputs import Input
from haarvest._batch.video import Frame, frames, opened
from haarvest._cli.outputs.sound import Sound
from haarvest._image.reading import UPRIGHT, Orientation
from haarvest.errors import PictureError, cause_of

_RGB, _BT601 = 0, 6  # These are the numbers of colour matrices in ITU-T H.273.
_H264 = "libx264", {"preset": "veryfast", "crf": "20", "a53cc": "0"}  # The last leaves out captions.
_DEEP = "libx265", {"preset": "superfast", "crf": "20", "a53cc": "0", "x265-params": "log-level=none"}
_QUANTISED = {"qmin": "2", "qmax": "3"}
_FORMATS: dict[str, tuple[str, str, dict[str, str]]] = {
    **dict.fromkeys((".mp4", ".m4v"), ("mp4", *_H264)),
    **dict.fromkeys((".ts", ".mts", ".m2ts"), ("mpegts", *_H264)),
    ".mov": ("mov", *_H264),
    ".3gp": ("3gp", *_H264),
    ".mkv": ("matroska", *_H264),
    ".flv": ("flv", *_H264),
    ".avi": ("avi", "mpeg4", _QUANTISED),  # Readers can only guess the frame times of H.264 in AVI.
    ".webm": ("webm", "libvpx-vp9", {"deadline": "realtime", "cpu-used": "7", "crf": "24", "b": "0", "row-mt": "1"}),
    ".wmv": ("asf", "wmv2", _QUANTISED),
}
_TICK = Fraction(1, 90_000)


def copy_suffix(suffix: str) -> str:
    """Return the suffix of a video's copy, which is its own unless that format cannot be written."""
    return suffix if suffix in _FORMATS else ".mp4"


def readable_frames(video: Input, threads: int) -> Iterator[Frame]:
    """Yield the frames of a video that is being scanned too. The scan meets the same damage, and reports it."""
    with suppress(PictureError, av.FFmpegError):
        yield from frames(video, threads)


class VideoCopy:
    """An upright copy of a video, with its sound, frame times, pixel shape and colours, and none of its other metadata.

    Pass every frame to `write`, in order, and then call `finish`. Call `close` in any case. Only an `OSError` is
    raised, since one bad video must not end a whole job.

    Args:
        video: The source, which is opened again for its sound. With None, the copy has no sound.
        path: The file to write, of any name.
        suffix: The format, as `copy_suffix` gives it.
        comment: The file's only tag.
        keep_depth: Whether video of more than 8 bits, such as HDR, becomes 10-bit HEVC where the format can hold it.

    Attributes:
        failure: Why the copy is of no use, such as impossible times or sizes in a damaged file; or None.
    """

    def __init__(
        self, video: Input | None, path: str, suffix: str = ".mp4", comment: str = "", keep_depth: bool = False
    ) -> None:
        kind, self._codec, self._options = _FORMATS[suffix]
        self._may_be_deep = keep_depth and kind in ("mp4", "mov", "matroska", "mpegts")
        self._video, self._source = video, ExitStack()
        self._container = av.open(os.path.abspath(path), "w", format=kind)
        if comment:
            self._container.metadata["comment"] = comment
        self._stream: Any = None
        self._sound: Sound | None = None
        self._reformatter = VideoReformatter()
        self._turning: tuple[tuple[Any, ...], Any] = (), None
        self._last_pts = -1
        self.failure: str | None = None

    def write(self, frame: Frame, changed: Any = None) -> None:
        """Write a frame as it is, or else `changed`.

        That is an array like `frame.pixels(grey=False)`, which is upright, or an `av.VideoFrame` like `frame.decoded`.
        """
        if self.failure:
            return
        with self._recording_failure():
            self._stream = self._stream or self._start(frame)
            encoder, source = self._stream.codec_context, frame.decoded
            picture = self._encodable(frame, changed)
            time = frame.time + (self._sound.lead if self._sound else 0)
            seconds = source.duration * source.time_base if source.duration and source.time_base else 1 / frame.rate
            self._last_pts = max(self._last_pts + 1, round(time / self._tick))
            picture.time_base, picture.pts, picture.duration = self._tick, self._last_pts, round(seconds / self._tick)
            picture.pict_type = PictureType.NONE
            picture.color_primaries, picture.color_trc = encoder.color_primaries, encoder.color_trc
            self._container.mux(self._stream.encode(picture))
            if self._sound:
                self._sound.write_until(time)

    def finish(self) -> None:
        """Write what remains, and close the file."""
        with self._recording_failure():
            if self._stream is None:  # The file has changed since it was scanned.
                self.failure = self.failure or "it has no frames"
            elif not self.failure:
                self._container.mux(self._stream.encode())
                if self._sound:
                    self._sound.finish()
        with self._recording_failure():
            self._container.close()

    def close(self) -> None:
        """Close the file, finished or not, so that it can be moved or deleted. This never raises."""
        for thing in (self._container, self._source):
            with suppress(av.FFmpegError, OSError, ValueError):
                thing.close()

    @contextmanager
    def _recording_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError:
            raise
        except (PictureError, av.FFmpegError, ValueError, OverflowError) as error:
            self.failure = self.failure or cause_of(error)

    def _start(self, frame: Frame) -> Any:
        source = frame.decoded
        is_yuv, is_odd = _is_yuv(source), source.width % 2 or source.height % 2
        is_deep = self._may_be_deep and is_yuv and source.format.components[0].bits > 8 and not is_odd
        codec, options = _DEEP if is_deep else (self._codec, self._options)
        stream = self._container.add_stream(codec, frame.rate, options=options)
        encoder = stream.codec_context
        encoder.width, encoder.height = frame.size
        encoder.pix_fmt = "yuv420p10le" if is_deep else "yuv444p" if is_odd and codec == "libx264" else "yuv420p"
        if is_deep and self._container.format.name in ("mp4", "mov"):
            encoder.codec_tag = "hvc1"  # Apple's players know no other.
        encoder.time_base = self._tick = 1 / frame.rate if self._container.format.name == "avi" else _TICK
        encoder.sample_aspect_ratio = frame.aspect
        # With the source's own matrix and tags, a player shows the copy as it shows the source.
        encoder.colorspace, encoder.color_range = source.colorspace if is_yuv else _BT601, ColorRange.MPEG
        encoder.color_primaries, encoder.color_trc = source.color_primaries, source.color_trc
        if self._video:
            container, video = self._source.enter_context(opened(self._video))
            self._sound = Sound(container, video, self._container, str(self._video.source))
        return stream

    def _encodable(self, frame: Frame, changed: Any) -> Any:
        """Return the picture upright, in the encoder's format. YUV is not taken through RGB."""
        encoder, picture = self._stream.codec_context, frame.decoded if changed is None else changed
        if not isinstance(picture, np.ndarray) and not _is_yuv(frame.decoded):
            picture = frame._replace(decoded=picture).pixels(grey=False)
        if isinstance(picture, np.ndarray):
            kind = "rgb24" if picture.ndim == 3 else "gray"
            picture = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(picture), kind)
            picture.color_range = ColorRange.JPEG
        else:
            picture.color_range = frame.decoded.color_range
            picture = self._upright(picture, frame.orientation)
        picture.colorspace = encoder.colorspace
        size = encoder.width, encoder.height
        if (picture.width, picture.height, picture.format.name) == (*size, encoder.pix_fmt) and (
            picture.color_range != ColorRange.JPEG
        ):
            return picture
        return self._reformatter.reformat(picture, *size, encoder.pix_fmt, dst_color_range=ColorRange.MPEG, threads=1)

    def _upright(self, picture: Any, orientation: Orientation) -> Any:
        if orientation == UPRIGHT:
            return picture
        if self._turning[0] != (shape := (picture.width, picture.height, picture.format.name)):
            graph = av.filter.Graph()
            source = graph.add_buffer(width=shape[0], height=shape[1], format=shape[2], time_base=_TICK)
            steps = [graph.add(name) for name in compress(("transpose", "hflip", "vflip"), orientation)]
            graph.link_nodes(source, *steps, graph.add("buffersink")).configure()
            self._turning = shape, graph
        self._turning[1].push(picture)
        return self._turning[1].pull()


def _is_yuv(picture: Any) -> bool:
    kind = picture.format
    is_plain = len(kind.components) == 3 and not kind.is_rgb and not kind.has_palette
    return is_plain and picture.colorspace != _RGB
