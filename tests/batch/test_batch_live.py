"""Cameras and streams. The servers are the tests' own, on loopback, and a file stands in for the camera."""

import json
import signal
import subprocess
import sys
import threading
from contextlib import closing
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import av
import cv2
import pytest

import haarvest as hv
from haarvest._batch.sources.urls import stream_name
from helpers.media import assert_finds_face, rows_of, scene, wait_until, write_video
from helpers.streams import Mjpeg, Rtsp, serving

each_kind = pytest.mark.parametrize("kind", [Mjpeg, Rtsp])


@each_kind
def test_a_slow_consumer_gets_the_newest_frame(detector, kind):
    with serving(kind) as server, closing(detector.batch(server.url, track=True, keep_images=True)) as results:
        first = next(results)
        assert (first.source, first.error, first.image.shape) == (server.name, None, (128, 192, 3))
        assert_finds_face(first.detections, 4)
        sent = server.sent
        wait_until(lambda: server.sent > sent + 40)
        later = next(results)
        assert later.frame > first.frame + 10 and later.time > first.time
        assert later.detections.tracker_id.tolist() == [1] and server.connections == 1
    wait_until(lambda: not any(thread.name == "haarvest-live" for thread in threading.enumerate()))


@each_kind
def test_a_dropped_stream_reconnects_with_a_note(detector, kind):
    with serving(kind) as server, closing(detector.batch([server.url], every=2)) as results:
        numbers = [next(results).frame]
        server.drop.set()
        with pytest.warns(hv.HaarvestWarning) as notes:
            while not any("reconnected" in str(note.message) for note in notes):
                numbers.append(next(results).frame)
        assert_finds_face(next(results).detections, 4)
    assert server.connections == 2 and all(b - a >= 2 for a, b in zip(numbers, numbers[1:], strict=False))  # noqa: RUF007
    assert str(notes[0].message).startswith(f"lost {server.name} at ")


def test_mjpeg_needs_no_lengths(detector):
    with serving(Mjpeg) as server, closing(detector.batch(server.url + "?nolength")) as results:
        assert_finds_face(next(results).detections, 4)


@each_kind
def test_a_wrong_password_or_a_closed_port_is_an_error_without_the_password(run, kind):
    with serving(kind) as server:
        wrong = run(server.url.replace("#x", "#y"), "--format", "jsonl")
    for status, out, messages in (wrong, run(server.url, "--format", "jsonl")):
        assert status == 1 and server.name in messages and "s3cr" not in out + messages
    assert "401" in wrong[2]


@each_kind
def test_a_stream_among_other_sources_is_an_error_and_no_hang(detector, photos, kind):
    with serving(kind) as server:
        stream, photo = detector.batch([server.url, photos[0]])
    assert "must be the only source" in str(stream.error) and "s3cr" not in repr(stream) and photo.error is None


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("rtsp://me:p@ss/w?r#d@cam:554/a", "rtsp://cam:554/a"),
        ("rtsp://me:123@cam/a?token=abc&channel=1", "rtsp://cam/a?token=***&channel=1"),
        ("rtsp://me:12/34@cam/a", "rtsp://cam/a"),
        ("http://me:12#34@cam/a", "http://cam/a"),
        ("rtsp://me%40home:abc@[::1]:554/a", "rtsp://[::1]:554/a"),
        ("rtsp://cam:554/user=me_password=abc_channel=1", "rtsp://cam:554/user=me_password=***"),
        ("http://cam:81/stream.cgi?user=me&pwd=abc", "http://cam:81/stream.cgi?user=me&pwd=***"),
        ("http://cam:81/a@2x", "http://cam:81/a@2x"),
    ],
)
def test_a_streams_name_has_no_secret(url, name):
    assert stream_name(url) == name


@pytest.mark.skipif(sys.platform == "win32", reason="It sends a POSIX signal.")
def test_ctrl_c_ends_a_live_run_with_whole_outputs():
    outputs = ["--format", "jsonl", "--counts", "counts.csv", "--draw", "drawn", "--line", "9,0,9,99"]
    with serving(Rtsp) as server:
        command = [sys.executable, "-m", "haarvest", "detect", server.url, *outputs]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0) as process:
            lines = [process.stdout.readline() for _ in range(3)]
            process.send_signal(signal.SIGINT)
            rest, messages = process.communicate(timeout=120)
    results = [json.loads(line) for line in lines + rest.splitlines()]
    assert process.returncode == 0 and b"line 1 left" in messages
    assert [one["detections"][0]["tracker_id"] for one in results] == [1] * len(rows_of("counts.csv"))
    (video,) = Path("drawn").iterdir()
    assert cv2.VideoCapture(str(video)).get(cv2.CAP_PROP_FRAME_COUNT) == len(results)
    written = [path.read_bytes() + bytes(path) for path in Path().rglob("*") if path.is_file()]
    assert not any(b"s3cr" in content for content in (*written, *lines, rest, messages))


@pytest.fixture
def opened_devices(monkeypatch):
    """Any device that is opened plays a file."""
    name, real_open, asked = write_video("camera.mp4", [scene(4)] * 5), av.open, []

    def open_device(device, mode, kind, **_):
        asked.append((device, kind))
        return real_open(name)

    monkeypatch.setattr(av, "open", open_device)
    devices = [
        SimpleNamespace(name=name, media_types=[kind])
        for name, kind in zip("abc", ("video", "audio", "video"), strict=True)
    ]
    monkeypatch.setattr("av.device.enumerate_input_devices", lambda kind: devices)
    return asked


@pytest.mark.filterwarnings("ignore::haarvest.HaarvestWarning")
@pytest.mark.parametrize(
    ("system", "source", "device"),
    [
        ("linux", 1, ("/dev/video1", "v4l2")),
        ("linux", "/dev/video1", ("/dev/video1", "v4l2")),
        ("darwin", "1", ("1:none", "avfoundation")),
        ("win32", [1], ("video=c", "dshow")),
    ],
)
def test_a_number_is_a_camera(detector, opened_devices, monkeypatch, system, source, device):
    monkeypatch.setattr("haarvest._batch.sources.live.sys", SimpleNamespace(platform=system))
    with closing(detector.batch(source)) as results:
        (result,) = islice(results, 1)
    assert result.source == "camera 1" and opened_devices[0] == device
    assert_finds_face(result.detections, 4)


def test_a_folder_whose_name_is_a_number_is_no_camera(detector, opened_devices):
    Path("1").mkdir()
    scene().save("1/a.png")
    assert [Path(result.source).name for result in detector.batch("1")] == ["a.png"] and not opened_devices


def test_a_live_source_is_not_resumed(run, opened_devices):
    status, _, messages = run(0, "--out", "a.csv", "--resume")
    assert status == 2 and "cannot be resumed" in messages and not opened_devices
