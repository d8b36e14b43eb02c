"""The newest frame of a camera or stream. A thread decodes all that arrives, so that none waits in a buffer."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from fractions import Fraction

from haarvest._batch.sources.inputs import Live
from haarvest._batch.sources.live import SILENCE_SECONDS, connect
from haarvest._batch.video import Frame, frames_in
from haarvest._util.extras import needing
from haarvest.errors import HaarvestError, PictureError, cause_of, warn

with needing("video", "reading a camera or stream"):
    import av

_POLL_SECONDS, _CLOSING_SECONDS = 0.05, 1.0
_RATE = Fraction(30)  # FFmpeg is given no time to measure it, and a recording goes by each frame's own time.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 5.0


def newest_frames(live: Live, every: int) -> Iterator[Frame]:
    """Yield frames until the source is stopped. Each is the newest, and at least `every` after the one before it.

    A frame's number counts all that were decoded, and its time is that of its arrival.
    """
    reader, due = _Reader(live), 0
    reader.start()
    try:
        while not live.is_stopped:
            if not reader.has_news.wait(_POLL_SECONDS):
                live.while_waiting()
                continue
            reader.has_news.clear()
            while reader.notes:
                warn(reader.notes.popleft())
            if reader.failure:
                raise reader.failure
            if (frame := reader.newest) and frame.number >= due:
                due = frame.number + every
                yield frame
    finally:
        reader.must_end.set()
        reader.join(_CLOSING_SECONDS)  # A camera is then free to be opened again.


class _Reader(threading.Thread):
    """A source that never gave a frame fails. One that did is tried again for ever."""

    def __init__(self, live: Live) -> None:
        super().__init__(name="haarvest-live", daemon=True)
        self._live, self._first_arrival, self._is_lost = live, 0.0, False
        self.has_news, self.must_end = threading.Event(), threading.Event()
        self.notes: deque[str] = deque(maxlen=16)
        self.newest: Frame | None = None
        self.failure: HaarvestError | None = None

    def run(self) -> None:
        pause, name = _FIRST_PAUSE, self._live.name
        while True:
            try:
                self._read()
                cause = "the stream ended"
            except PictureError:  # It is about the end of a file, which a stream does not have.
                cause = "the stream ended"
            except av.ExitError:
                cause = f"nothing came for {SILENCE_SECONDS:g} s"
            except Exception as error:  # FFmpeg raises many types. Its `strerror` does not hold the URL.
                cause = cause_of(error)
            if self.must_end.is_set():
                return
            if self.newest is None:
                self.failure = PictureError(f"cannot read {name}: {cause}")
            elif not self._is_lost:
                self._is_lost, pause = True, _FIRST_PAUSE
                self.notes.append(f"lost {name} at {time.strftime('%X')} ({cause}); reconnecting")
            self.has_news.set()
            if self.failure or self.must_end.wait(pause):
                return
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _read(self) -> None:
        with closing(connect(self._live)) as container:
            if not container.streams.video:
                raise ValueError("it holds no video")
            stream = container.streams.best("video")
            # Each further decoding thread holds a frame back, so only a large stream gets more.
            threads = 1 + stream.codec_context.height // 1200 * 3
            for frame in frames_in(container, stream, self._live.name, threads):
                if self.must_end.is_set():
                    return
                now = time.monotonic()
                if self.newest is None:
                    self._first_arrival = now
                if self._is_lost:
                    self._is_lost = False
                    self.notes.append(f"reconnected to {self._live.name} at {time.strftime('%X')}")
                number = self.newest.number + 1 if self.newest else 0
                self.newest = frame._replace(number=number, time=now - self._first_arrival, rate=_RATE)
                self.has_news.set()
