from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import ImageOps

from helpers.media import assert_finds_face, files_in, rows, scene, write_video

SCENES = [scene(number) for number in range(30)]


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [
        ("a.mp4", "libx264", "yuv420p"),
        ("a.mkv", "libx264", "yuv420p10le"),
        ("a.ts", "libx264", "yuv420p"),
        ("a.h264", "libx264", "yuv444p"),
        ("a.avi", "mjpeg", "yuvj422p"),
        ("a.avi", "libx264", "yuv420p"),
        ("a.mov", "png", "rgb24"),
        ("a.webm", "libvpx", "yuv420p"),
        ("a.wmv", "wmv2", "yuv420p"),
    ],
)
def test_frames_have_numbers_and_times(detector, name, codec, pixels):
    results = list(detector.batch(write_video(name, SCENES[:10], codec, pixels), every=3))
    assert [(r.source, r.frame, r.error) for r in results] == [(name, frame, None) for frame in (0, 3, 6, 9)]
    assert [r.time for r in results] == pytest.approx([0, 0.12, 0.24, 0.36], abs=0.002)
    for result in results:
        assert_finds_face(result.detections, result.frame)


def test_a_grey_model_scans_the_luma_plane(detector):
    with av.open(write_video("a.mp4", [image.crop((0, 0, 182, 126)) for image in SCENES[:5]])) as file:
        planes = [frame.to_ndarray()[:126] for frame in file.decode(video=0)]
    assert [result.detections for result in detector.batch("a.mp4")] == [detector(plane) for plane in planes]


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_rotation_metadata_is_honoured(detector, degrees, mirrored):
    stored = (ImageOps.mirror(scene()) if mirrored else scene()).rotate(-degrees, expand=True)
    write_video("a.mp4", [stored] * 2, turn=(degrees, mirrored))
    for result in detector.batch("a.mp4"):
        assert_finds_face(result.detections)
    if not mirrored:
        capture = cv2.VideoCapture("a.mp4")
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        assert_finds_face(detector(capture.read()[1], order="bgr"))


@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {"movflags": "faststart"}), ("a.mp4", {}), ("a.mkv", {}), ("a.avi", {})]
)
def test_a_cut_video_gives_its_frames_and_then_an_error(detector, photos, name, options):
    whole = Path(write_video(name, SCENES, "mpeg4", **options)).read_bytes()
    Path(name).write_bytes(whole[: len(whole) * 2 // 3])
    *frames, failure, image = detector.batch([name, photos[0]])
    assert name in str(failure.error) and image.error is None
    assert [frame.frame for frame in frames] == list(range(len(frames)))
    assert len(frames) > 3 or (name, options) == ("a.mp4", {})  # Its index was at the end.


def test_the_drawn_video_is_upright_whole_and_boxed(run):
    write_video("a.mov", [image.rotate(90, expand=True) for image in SCENES[:9]], turn=(-90,))
    status, out, _ = run("a.mov", "--every", 2, "--draw", "drawn", "--crops", "crops", "--out", "-")
    assert status == 0 and [row["frame"] for row in rows(out)] == list("02468")
    assert list(files_in("crops")) == [f"a_00000{frame}_face_0.jpg" for frame in "02468"]
    drawn = cv2.VideoCapture("drawn/a.mp4")
    assert drawn.get(cv2.CAP_PROP_FPS) == pytest.approx(25) and drawn.get(cv2.CAP_PROP_FRAME_COUNT) == 9
    for number in range(9):
        frame, row = drawn.read()[1].astype(int), rows(out)[number // 2]
        assert frame.shape == (128, 192, 3)
        greenness = frame[..., 1] - frame[..., 2] - np.diff(np.asarray(SCENES[number], int)[..., :2])[..., 0]
        x, y = round(float(row["x1"])), round(float(row["y2"]))
        assert greenness[y - 20 : y - 5, x - 1 : x + 2].max(axis=1).mean() > 40
    assert run("a.mov", "--draw", "drawn")[0] == 0 and [path.name for path in Path("drawn").iterdir()] == ["a.mp4"]


def test_a_video_that_cannot_be_drawn_does_not_end_the_job(run, photos):
    write_video("wide.mov", [scene().resize((17_000, 16))] * 2, "png", "rgb24")  # Too wide for H.264.
    status, out, messages = run("wide.mov", photos[0], "--draw", "drawn")
    assert status == 1 and "cannot draw wide.mov" in messages and rows(out)[-1]["source"] == photos[0]
    assert [path.name for path in Path("drawn").rglob("*.*")] == ["a.jpg"]


def test_a_video_of_odd_size_can_be_drawn(run):
    write_video("a.avi", [scene().crop((0, 0, 191, 127))] * 2, "mjpeg", "yuvj444p")
    assert run("a.avi", "--draw", "drawn")[0] == 0
    assert cv2.VideoCapture("drawn/a.mp4").read()[1].shape == (127, 191, 3)


@pytest.mark.parametrize("degrees", [0, 90])
def test_a_narrowed_video_is_scanned_and_drawn_in_its_true_shape(run, detector, degrees):
    stored = scene(4).resize((96, 128)).rotate(-degrees, expand=True)
    write_video("a.mp4", [stored] * 2, turn=(degrees,), aspect=Fraction(1, 2) if degrees else Fraction(2))
    expected = detector(scene(4), landmarks=True)
    found = next(detector.batch("a.mp4", region=(10, 0, 70, 128), landmarks=True)).detections
    np.testing.assert_allclose(found.xyxy * (2, 1, 2, 1), expected.xyxy, atol=4)
    np.testing.assert_allclose(found.landmarks * (2, 1), expected.landmarks, atol=4)
    assert run("a.mp4", "--draw", "drawn")[0] == 0
    with av.open("drawn/a.mp4") as drawn:
        assert drawn.streams.video[0].display_aspect_ratio == Fraction(192, 128)


def write_frames(name, array, given, codec, stored, **tags):
    with av.open(name, "w") as file:
        stream = file.add_stream(codec, 25)
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = *array.shape[:2], stored
        for tag, value in tags.items():
            setattr(encoder, tag, value)
        for _ in range(3):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(array, given)))
        file.mux(stream.encode())
    return name


@pytest.mark.parametrize("kind", ["thermal", "10 bits in colour", "ink"])
def test_deep_and_transparent_video_is_read_as_its_pictures_are(run, detector, kind):
    grey = np.asarray(scene().convert("L"))
    name, *how = {
        "thermal": ("a.mkv", grey.astype(np.uint16) * 4 + 29_500, "gray16le", "ffv1", "gray16le"),
        "10 bits in colour": ("a.mov", np.asarray(scene()).astype(np.uint16) << 2, "rgb48le", "png", "rgb48be"),
        "ink": ("a.mov", np.dstack([grey * 0] * 3 + [255 - grey]), "rgba", "png", "rgba"),
    }[kind]
    results = list(detector.batch(write_frames(name, *how)))
    assert [result.detections for result in results] == [detector(how[0])] * 3
    assert_finds_face(results[0].detections)
    assert run(name, "--draw", "drawn")[0] == 0
    assert_finds_face(detector(cv2.VideoCapture("drawn/a.mp4").read()[1], order="bgr"))


@pytest.mark.parametrize(("matrix", "levels"), [(1, 1), (1, 2), (2, 1), (6, 1), (9, 1)])
def test_the_drawn_video_has_the_colours_of_its_source(run, matrix, levels):
    red = np.full((64, 64, 3), (190, 60, 50), np.uint8)
    tags = {"colorspace": matrix, "color_primaries": matrix, "color_trc": 1}
    assert (
        run(write_frames("a.mp4", red, "rgb24", "libx264", "yuv420p", color_range=levels, **tags), "--draw", "d")[0]
        == 0
    )
    with av.open("a.mp4") as source, av.open("d/a.mp4") as drawn:
        before, after = (next(file.decode(video=0)) for file in (source, drawn))
    assert {tag: getattr(after, tag) for tag in tags} == tags
    np.testing.assert_allclose(*(frame.to_ndarray(format="rgb24").astype(int) for frame in (after, before)), atol=4)


def test_colours_that_cannot_be_converted_are_one_error_unless_they_need_not_be(run, photos):
    write_frames("a.mp4", np.asarray(scene()), "rgb24", "libx264", "yuv420p", colorspace=8)  # This is YCgCo.
    status, out, messages = run("a.mp4", photos[0], "--crops", "made")
    assert status == 1 and messages.count("cannot convert its colours") == 1 and rows(out)[-1]["source"] == photos[0]
    assert run("a.mp4", "--draw", "made")[0] == 0
    with av.open("made/a.mp4") as drawn:
        assert [frame.colorspace for frame in drawn.decode(video=0)] == [8] * 3
