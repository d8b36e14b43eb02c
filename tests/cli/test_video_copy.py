"""A copy of a video keeps its sound, times and colours."""

from fractions import Fraction

import av
import numpy as np
import pytest

from haarvest._batch.sources.inputs import Input, suffix_of
from haarvest._cli.outputs.video_copy import VideoCopy, copy_suffix, readable_frames
from helpers.media import scene, write_video

TIMES = [0, 1, 2, 3, 7, 8, 9, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24]  # These are in 25ths of a second.


def write_with_sound(name, video_codec, sound_codec, delay=0):
    """One second, with a tone in its second half. The frames come unevenly, `delay` 25ths after the sound starts."""
    with av.open(name, "w") as file:
        video = file.add_stream(video_codec, 25, width=192, height=128, pix_fmt="yuv420p", bit_rate=2_000_000)
        sound = file.add_stream(sound_codec, 48_000, layout="mono", bit_rate=128_000)
        file.metadata["location"] = "+48.8577+002.2950/"
        for time in TIMES:
            frame = av.VideoFrame.from_image(scene())
            frame.time_base, frame.pts, frame.duration = Fraction(1, 25), time + delay, 1
            file.mux(video.encode(frame))
        tone = np.sin(np.arange(48_000) / 10) * (np.arange(48_000) >= 24_000) / 2
        frame = av.AudioFrame.from_ndarray(tone[None].astype(np.float32), "flt", "mono")
        frame.sample_rate, frame.time_base, frame.pts = 48_000, Fraction(1, 48_000), 0
        file.mux([*video.encode(), *sound.encode(frame), *sound.encode()])
    return name


def played(name):
    """The frames' times, the tone's start and end from the first frame, the last frame's colours and the length."""
    with av.open(name) as file:
        frames = list(file.decode(video=0))
    with av.open(name) as file:
        loud = [
            frame.time + np.flatnonzero(abs(samples) > (0.2 if samples.dtype.kind == "f" else 6000)) / frame.sample_rate
            for frame in file.decode(audio=0)
            if frame.time is not None
            for samples in [frame.to_ndarray()[0]]
        ]
    length = frames[-1].time + (frames[-1].duration * frames[-1].time_base or 0.04) - frames[0].time
    tone = np.concatenate(loud)[[0, -1]] - frames[0].time
    return [f.time - frames[0].time for f in frames], tone, frames[-1].to_ndarray(format="rgb24").astype(int), length


def copied(name, suffix, change):
    video = Input(name, name, suffix_of(name))
    copy = VideoCopy(video, f"copy{suffix}", suffix)
    for frame in readable_frames(video, 1):
        copy.write(frame, frame.pixels(grey=False).copy() if change else None)
    copy.finish()
    copy.close()
    assert copy.failure is None
    return f"copy{suffix}"


@pytest.mark.parametrize("own_format", [False, True])
@pytest.mark.parametrize(
    "source",
    [
        ("a.mp4", "libx264", "aac"),
        ("a.mp4", "libx264", "aac", 5),
        ("a.mov", "libx264", "pcm_s16le"),
        ("a.mkv", "libx264", "flac"),
        ("a.webm", "libvpx", "libopus"),
        ("a.ts", "libx264", "aac"),
        ("a.avi", "mpeg4", "pcm_s16le"),
        ("a.flv", "libx264", "aac"),
        ("a.wmv", "wmv2", "wmav2"),
        ("a.mpg", "mpeg2video", "mp2"),
    ],
    ids=str,
)
def test_a_copy_plays_as_its_source(source, own_format):
    name = write_with_sound(*source)
    copy = copied(name, copy_suffix(suffix_of(name)) if own_format else ".mp4", change=own_format)
    (times, tone, colours, length), before = played(copy), played(name)
    assert times == pytest.approx(before[0], abs=0.002) and len(times) == len(TIMES)
    assert tone == pytest.approx(before[1], abs=0.025)
    assert abs((colours - before[2]).mean(axis=(0, 1))).max() < 2
    assert length == pytest.approx(before[3], abs=0.002)
    with av.open(copy) as file:
        assert "location" not in str(file.metadata).lower()


def test_sound_is_copied_untouched_where_it_can_be():
    def packets(name):
        with av.open(name) as file:
            return [(packet.pts, bytes(packet)) for packet in file.demux(audio=0) if packet.size]

    assert packets(copied(write_with_sound("a.mp4", "libx264", "aac"), ".mp4", True)) == packets("a.mp4")


@pytest.mark.parametrize("turn", [(0,), (90,), (180,), (270,), (0, True), (90, True), (270, True)])
@pytest.mark.parametrize("pixels", ["yuv420p", "yuvj422p", "yuv420p10le"])
def test_frames_in_their_own_format_come_out_upright_and_as_deep(turn, pixels):
    video = Input("a.mp4", write_video("a.mp4", [scene()] * 2, pixels=pixels, turn=turn), ".mp4")
    copy = VideoCopy(video, "b.mp4", keep_depth=True)
    for frame in readable_frames(video, 1):
        expected = frame.pixels(grey=False).astype(int)
        copy.write(frame, frame.decoded)
    copy.finish()
    _, last = readable_frames(Input("b.mp4", "b.mp4", ".mp4"), 1)
    assert not any(last.orientation) and ("10" in last.decoded.format.name) == ("10" in pixels)
    assert abs(last.pixels(grey=False) - expected).mean() < 4
