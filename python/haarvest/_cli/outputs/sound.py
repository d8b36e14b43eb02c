"""Carrying a video's sound over to its copy."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import av
from av.stream import Discard

from haarvest.errors import warn

_PLAYS_IN_MP4 = ("aac", "ac3", "alac", "eac3", "mp3")
_RATE = 48_000


class Sound:
    """Every sound track of `source`. Packets are copied untouched where `copy` can hold them, or else become AAC."""

    def __init__(self, source: Any, video: Any, copy: Any, name: str) -> None:
        is_same_format = source.format.name.partition(",")[0] in ("mov", "matroska", "mpegts", copy.format.name)
        self._copy, self._tracks = copy, {}
        self._last_dts: dict[int, int] = {}
        for track in source.streams.audio:
            decoder = track.codec_context
            if decoder is None or not decoder.sample_rate:
                continue
            codec = decoder.codec.canonical_name
            if (
                codec in _PLAYS_IN_MP4
                if copy.format.name == "mp4"
                else is_same_format or codec in copy.supported_codecs
            ):
                self._tracks[track.index] = copy.add_stream_from_template(track, opaque=True), None
            else:
                layout = {1: "mono", 6: "5.1"}.get(decoder.channels, "stereo")
                stream = copy.add_stream("aac", _RATE, layout=layout)
                self._tracks[track.index] = stream, av.AudioResampler("fltp", layout, _RATE)
            self._tracks[track.index][0].disposition = track.disposition
            if track.language:
                self._tracks[track.index][0].metadata["language"] = track.language
        if source.streams.audio and not self._tracks:
            warn(f"the sound of {name} cannot be read, so its copy has none")
        for stream in source.streams:
            if stream.index not in self._tracks:
                stream.discard = Discard.all
        starts = [float((s.start_time or 0) * s.time_base) for s in (video, *(source.streams[i] for i in self._tracks))]
        self._origin = min(max(start, 0) for start in starts)
        self.lead = max(starts[0] - self._origin, 0)
        """The sound starts this many seconds before the first frame."""
        self._packets = self._readable(source) if self._tracks else iter(())
        self._time = -1.0

    def write_until(self, time: float) -> None:
        while self._time <= time and (packet := next(self._packets, None)) is not None:
            stream, resampler = self._tracks[index := packet.stream.index]
            shift = round(self._origin / packet.time_base)
            packet.pts, packet.dts = (packet.dts if packet.pts is None else packet.pts) - shift, packet.dts - shift
            self._time = float(packet.dts * packet.time_base)
            if packet.dts <= self._last_dts.get(index, packet.dts - 1):  # Muxers refuse time that runs backwards.
                continue
            self._last_dts[index] = packet.dts
            if resampler is None:
                packet.stream = stream
                self._copy.mux(packet)
                continue
            with suppress(av.InvalidDataError):  # A damaged packet is a short gap, as it is in a player.
                for frame in packet.decode():
                    self._encode(stream, resampler, frame)

    def finish(self) -> None:
        self.write_until(float("inf"))
        for stream, resampler in self._tracks.values():
            if resampler:
                self._encode(stream, resampler, None)
                self._copy.mux(stream.encode())

    def _encode(self, stream: Any, resampler: Any, frame: Any) -> None:
        for resampled in resampler.resample(frame):
            self._copy.mux(stream.encode(resampled))

    def _readable(self, source: Any) -> Iterator[Any]:
        with suppress(av.FFmpegError):  # The scan meets the same damage, and reports it.
            for packet in source.demux([source.streams[index] for index in self._tracks]):
                if packet.size and packet.dts is not None:
                    yield packet
