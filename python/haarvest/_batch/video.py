"""Reading a video's frames through PyAV."""

import os
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from haarvest._batch.protocol import DetectorLike
from haarvest._batch.sources.inputs import Input
from haarvest._batch.sources.remote import seekable
from haarvest._detection.detections import Detections
from haarvest._detection.options import upright_region
from haarvest._image.arrays import Pixels, to_pixels
from haarvest._image.reading import UPRIGHT, Orientation, read_image
from haarvest._util.extras import needing
from haarvest.errors import PictureError, cause_of

with needing("video", "reading video"):
    import av
    from av.video.reformatter import VideoReformatter

# The formats whose first plane is 8-bit luma.
_LUMA_FORMATS = frozenset(
    {"gray", "nv12", "nv21", *(f"yuv{j}{c}p" for j in ("", "j") for c in (411, 420, 422, 440, 444))}
)
_SLACK_SECONDS = 0.1  # A whole video may end this much sooner than its header says.
_ASPECT_TOLERANCE = 0.05  # Pixels that are this close to square are scanned as they are.
_MAX_ASPECT = 4  # A header that claims more is damaged.
_per_thread = threading.local()


class Frame(NamedTuple):
    """A decoded frame. It becomes pixels later, on the thread that scans it."""

    decoded: Any
    number: int
    time: float
    rate: Fraction
    orientation: Orientation
    aspect: Fraction
    """The width of an upright pixel over its height. DVDs and many camcorders store narrowed images."""
    source: str | int

    @property
    def nbytes(self) -> int:
        return int(self.decoded.width * self.decoded.height)

    @property
    def size(self) -> tuple[int, int]:
        """The upright width and height."""
        width, height = self.decoded.width, self.decoded.height
        return (height, width) if self.orientation.swap else (width, height)

    def pixels(self, grey: bool) -> Pixels:
        """Return the upright pixels. For ordinary video, grey is the decoder's own luma plane, uncopied."""
        frame = self.decoded
        if grey and frame.format.name in _LUMA_FORMATS:
            return self.orientation.apply(_first_plane(frame))
        if not hasattr(_per_thread, "reformatter"):
            _per_thread.reformatter = VideoReformatter()
        try:
            frame = _per_thread.reformatter.reformat(frame, format=_array_format(frame.format, grey), threads=1)
        except av.FFmpegError as error:
            cause = f"FFmpeg cannot convert its colours ({frame.format.name}, colour matrix {frame.colorspace})"
            raise PictureError(f"cannot read {self.source}: {cause}") from error
        array = frame.to_ndarray()
        if frame.format.name == "rgba" and not array[..., 3].any():  # Here that is an empty frame, and not padding.
            array = np.full_like(array, 255)
        return self.orientation.apply(to_pixels(array, name=str(self.source)))

    def as_shown(self, pixels: Pixels) -> Image.Image:
        """Resize the frame's pixels to be square, as a player shows them."""
        size = max(1, round(pixels.shape[1] * self.aspect)), len(pixels)
        return Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR)

    def scan(self, detector: DetectorLike, pixels: Pixels, region: Any = None, **options: Any) -> Detections:
        """Detect objects in their true shape. The region and the boxes are in the frame's own pixels."""
        if abs(self.aspect - 1) < _ASPECT_TOLERANCE:
            return detector(pixels, region=region, **options)
        shown = self.as_shown(pixels)
        stretch = np.array([shown.width / pixels.shape[1], 1] * 2, np.float32)
        if region is not None:
            region = np.multiply(upright_region(region, read_image(pixels)), stretch).tolist()
        found = detector(np.asarray(shown), region=region, **options)
        found.xyxy /= stretch
        for points in (found.landmarks, found.corners):
            if points is not None:
                points /= stretch[:2]
        return found


def _orientation_of(frame: Any) -> Orientation:
    """Read the display matrix, which takes (x, y) to (ax + cy, bx + dy). Its angle alone would miss a mirror."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return UPRIGHT
    a, b, _, c, d = np.frombuffer(matrix, np.int32, 5).tolist()
    return Orientation(True, c < 0, b < 0) if abs(b) > abs(a) else Orientation(False, a < 0, d < 0)


def _array_format(stored: Any, grey: bool) -> str:
    """Choose the pixel format that keeps what the rule for tone and alpha needs."""
    if stored.has_palette or any(component.is_alpha for component in stored.components):
        return "rgba"
    # Deep grey or RGB comes from instruments, which may use a narrow band. Deep YUV is graded to fill its range.
    if stored.components[0].bits > 8 and (stored.is_rgb or len(stored.components) == 1):
        return "rgb48le" if stored.is_rgb else "gray16le"
    return "gray" if grey else "rgb24"


def _first_plane(frame: Any) -> Pixels:
    plane = frame.planes[0]
    return np.ndarray((frame.height, frame.width), np.uint8, plane, strides=(plane.line_size, 1))


@contextmanager
def opened(video: Input) -> Iterator[tuple[Any, Any]]:
    with ExitStack() as stack:
        content = video.content
        file = os.path.abspath(content) if isinstance(content, str) else stack.enter_context(seekable(content))
        # A playlist that poses as a video must not reach the network.
        options = {"protocol_whitelist": "file"}
        container = stack.enter_context(av.open(file, "r", container_options=options))
        if not container.streams.video:
            raise PictureError(f"cannot read {video.source}: it holds no video")
        yield container, container.streams.best("video")


def frame_count(video: Input) -> int:
    """Estimate the number of frames from the header, for a progress bar."""
    with opened(video) as (container, stream):
        return int(stream.frames or (container.duration or 0) / av.time_base * _rate(stream))


def frames(video: Input, threads: int, colour: bool = False) -> Iterator[Frame]:
    """Yield every frame that can be decoded. Damage raises an error only after the last of them.

    With `colour`, a video whose colours cannot be converted fails once, here, and not later for each frame.
    """
    with opened(video) as (container, stream):
        for frame in frames_in(container, stream, video.source, threads):
            if colour and not frame.number:
                frame.pixels(grey=False)
            yield frame


def frames_in(container: Any, stream: Any, source: str | int, threads: int) -> Iterator[Frame]:
    """Yield the frames of an open file or stream."""
    stream.codec_context.thread_type, stream.codec_context.thread_count = "AUTO", min(threads, 16)
    rate, origin = _rate(stream), float((stream.start_time or 0) * stream.time_base)
    aspect = Fraction(stream.sample_aspect_ratio or 1)
    aspect = aspect if 1 / _MAX_ASPECT <= aspect <= _MAX_ASPECT else Fraction(1)
    step, count, end, damage, orientation = float(1 / rate), 0, 0.0, None, None
    # AVI stores when each packet is due, not when its frame is shown, and FFmpeg's guesses come out of order.
    packet_times: deque[float] = deque(maxlen=64 if container.format.name == "avi" else 0)
    for packet in container.demux():
        if (stamp := packet.pts if packet.pts is not None else packet.dts) is not None:
            end = max(end, (stamp + (packet.duration or 0)) * float(packet.time_base))
        if packet.stream.index != stream.index:
            continue
        if packet.is_corrupt:
            damage = "part of a frame is missing"
        try:
            decoded = packet.decode()
        except av.FFmpegError as error:
            decoded, damage = [], cause_of(error)
        else:
            if packet.dts is not None:
                packet_times.append(float(packet.dts * packet.time_base) - origin)
        for frame in decoded:
            if frame.is_corrupt:
                damage = f"frame {count} has errors"
            orientation = orientation or _orientation_of(frame)
            time = (
                packet_times.popleft() if packet_times else count * step if frame.time is None else frame.time - origin
            )
            upright_aspect = 1 / aspect if orientation.swap else aspect
            yield Frame(frame, count, time, rate, orientation, upright_aspect, source)
            count += 1
    if end + 2 * step + _SLACK_SECONDS < (stated := _stated_seconds(container, stream)):
        damage = f"it ends at {end:.1f} s of {stated:.1f} s"
    if damage or not count:
        cause = f"the video is damaged or cut short ({damage or 'it has no frames'})"
        raise PictureError(f"cannot read all of {source}: {cause}")


def _rate(stream: Any) -> Fraction:
    return Fraction(stream.guessed_rate or stream.average_rate or 25)


def _stated_seconds(container: Any, stream: Any) -> float:
    """Return the length that the header states. Other formats state none, and FFmpeg's guess proves nothing."""
    kind = container.format.name.partition(",")[0]
    if kind == "avi":  # FFmpeg shortens the duration of a cut file, but not its frame count.
        return float(stream.frames * stream.time_base)
    return float((container.duration or 0) / av.time_base) if kind in ("mov", "matroska") else 0.0
