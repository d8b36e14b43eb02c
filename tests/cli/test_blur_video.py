"""`haarvest blur` on video: no frame shows the face, and only pictures and sound are carried over."""

import json
import shutil
import subprocess
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from haarvest import Detections
from haarvest._cli.blurring.carrying import Carried, carried
from haarvest._cli.blurring.search import DOUBTFUL, Search
from haarvest._cli.blurring.sheet import MOST_TILES, Sheet
from haarvest._detection.boxes import paired_iou
from helpers.blurring import IN_DOUBT, face_shows, spoiled
from helpers.media import files_in, scene, write_video

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")
SCENES = [scene(number) for number in range(6)]


def frames_of(name):
    with av.open(name) as file:
        return [frame.to_image() for frame in file.decode(video=0)]


def shown(name):
    return [face_shows(image, number) for number, image in enumerate(frames_of(name))]


def ffmpeg(arguments, program="ffmpeg"):
    done = subprocess.run([program, "-v", "warning", *arguments.split()], capture_output=True, check=True)
    return done.stdout, done.stderr


def test_a_face_is_hidden_before_between_and_after_the_frames_in_which_it_is_found(blur, detector):
    missed = (0, 1, 5, 6, 7, 11)
    images = [spoiled(scene(number), number) if number in missed else scene(number) for number in range(12)]
    assert not any(len(detector(images[number])) for number in missed)
    write_video("a.mp4", images)
    assert blur("a.mp4", "--out", "out")[0] == 0
    assert (shown("a.mp4"), shown("out/a.mp4")) == ([True] * 12, [False] * 12)


@pytest.mark.parametrize(
    ("name", "codec", "copy"),
    [
        ("a.MOV", "libx264", "a.MOV"),
        ("a.mkv", "libx264", "a.mkv"),
        ("a.webm", "libvpx", "a.webm"),
        ("a.avi", "mpeg4", "a.avi"),
        ("a.ts", "libx264", "a.ts"),
        ("a.flv", "libx264", "a.flv"),
        ("a.wmv", "wmv2", "a.wmv"),
        ("a.mpg", "mpeg2video", "a.mpg.mp4"),
    ],
)
def test_each_format_keeps_its_name_and_plays_without_complaint(blur, name, codec, copy):
    write_video(name, SCENES, codec)
    assert [blur(name, "--out", "out")[0] for _ in range(2)] == [0, 0]
    assert list(files_in("out")) == [copy]
    assert shown(f"out/{copy}") == [False] * 6
    assert blur(f"out/{copy}", "--out", "again")[0] == 0
    if shutil.which("ffmpeg"):
        assert ffmpeg(f"-i out/{copy} -f null -") == (b"", b"")


@pytest.mark.parametrize(
    ("codec", "pixels"),
    [("libx264", "yuv420p"), ("libx264", "yuv422p10le"), ("mjpeg", "yuvj420p"), ("png", "rgb24"), ("png", "gray")],
)
def test_a_fill_is_black_and_other_colours_stay_in_any_pixel_format(blur, codec, pixels):
    write_video("a.mov", SCENES[:2], codec, pixels)
    assert blur("a.mov", "--out", "out", "--style", "fill")[0] == 0
    source, copy = (np.asarray(frames_of(name)[0], int) for name in ("a.mov", "out/a.mov"))
    assert copy[45:85, 30:65].max() <= 3
    assert abs(copy - source)[:, 150:].mean() < 2.5
    with av.open("out/a.mov") as file:
        assert next(file.decode(video=0)).format.components[0].bits == (10 if "10" in pixels else 8)


@pytest.mark.parametrize(("degrees", "mirrored"), [(90, False), (180, False), (270, False), (0, True), (90, True)])
def test_a_turned_video_is_shown_as_before(blur, degrees, mirrored):
    stored = [image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if mirrored else image for image in SCENES[:2]]
    write_video("a.mp4", [image.rotate(-degrees, expand=True) for image in stored], turn=(degrees, mirrored))
    assert blur("a.mp4", "--out", "out", "--style", "fill")[0] == 0
    copy = np.asarray(frames_of("out/a.mp4")[0], int)
    assert copy[45:85, 30:65].max() <= 3
    assert abs(copy - np.asarray(SCENES[0]))[:, 150:].max() < 9


@needs_ffmpeg
@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_the_sound_stays_and_covers_tracks_and_tags_go(blur, suffix):
    write_video("plain.mp4", SCENES)
    scene().save("cover.jpg")
    Path("s.srt").write_text("1\n00:00:00,000 --> 00:00:00,200\nSECRET\n")
    Path("tags").write_text(
        ";FFMETADATA1\nlocation=+48.85+002.29/\ntitle=SECRET\n[CHAPTER]\nSTART=0\nEND=9\ntitle=SECRET\n"
    )
    own = "-map 4 -disposition:v:2 attached_pic -c:s mov_text -timecode 01:00:00:00"
    own = own if suffix == ".mp4" else "-attach cover.jpg -metadata:s:t mimetype=image/jpeg"
    inputs = "-i plain.mp4 -f lavfi -i sine=duration=0.24 -i s.srt -f ffmetadata -i tags -i cover.jpg"
    streams = "-map 0 -map 0 -map 1 -map 2 -map_metadata 3 -c:v copy -c:a aac -metadata:s handler_name=SECRET"
    ffmpeg(f"{inputs} {streams} {own} a{suffix}")
    assert blur(f"a{suffix}", "--out", "out")[0] == 0
    names = f"a{suffix}", f"out/a{suffix}"
    source, copy = (
        json.loads(ffmpeg(f"-show_streams -show_format -show_chapters -of json {n}", "ffprobe")[0]) for n in names
    )
    assert len(source["streams"]) >= 5 and "48.85" in str(source)
    assert [stream["codec_type"] for stream in copy["streams"]] == ["video", "audio"]
    assert "48.85" not in str(copy) and not copy["chapters"]
    assert b"SECRET" not in Path(names[1]).read_bytes() and b"JFIF" not in Path(names[1]).read_bytes()
    assert len({ffmpeg(f"-i {name} -map 0:a -f s16le -")[0] for name in names}) == 1
    assert shown(names[1]) == [False] * 6


def test_a_damaged_video_leaves_no_copy(blur):
    write_video("good.mp4", SCENES)
    content = Path(write_video("cut.mp4", SCENES * 4, movflags="faststart")).read_bytes()
    Path("cut.mp4").write_bytes(content[: len(content) * 2 // 3])
    status, _, messages = blur("cut.mp4", "good.mp4", "--out", "out")
    assert (status, "cut.mp4" in messages) == (1, True)
    assert [path.name for path in Path("out").iterdir()] == ["good.mp4"]


@pytest.mark.parametrize("trouble", ["longer", "shorter", KeyboardInterrupt, OSError(28, "No space left on device")])
def test_trouble_while_writing_leaves_no_copy(blur, monkeypatch, trouble):
    from haarvest._cli.blurring import video

    def frames(*arguments, real=video.readable_frames):
        if isinstance(trouble, str):
            write_video("a.mp4", SCENES * 2 if trouble == "longer" else SCENES[:3])
        yield from real(*arguments)
        if not isinstance(trouble, str):
            raise trouble

    write_video("a.mp4", SCENES)
    monkeypatch.setattr(video, "readable_frames", frames)
    assert blur("a.mp4", "--out", "out")[0] != 0
    assert not list(Path("out").iterdir())


def test_the_sheet_of_a_video_is_cut_from_its_copy(blur):
    def colourful():
        return int((np.ptp(np.asarray(Image.open("s.png")), axis=2) > 40).sum())

    write_video("a.mp4", SCENES)
    assert blur("a.mp4", "--out", "out", "--sheet", "s.png", *IN_DOUBT)[0] == 0
    assert colourful() > 2000
    assert blur("a.mp4", "--out", "out", "--sheet", "s.png", "--style", "fill", "--margin", 1)[0] == 0
    assert colourful() == 0


def test_a_full_sheet_keeps_the_most_doubtful_and_one_video_cannot_fill_it():
    sheet, box, none = Sheet(0.25), np.array([[2, 2, 8, 8]]), np.empty((0, 4))
    elsewhere = box + 20

    def add(name, time, colour, confidence, lost=none):
        found = Detections(box, [confidence], [DOUBTFUL], Search.classes)
        sheet.add(name, time, np.full((30, 30, 3), colour, np.uint8), found, Carried(elsewhere, lost))

    for frame in range(200):
        add("long.mp4", frame / 2, (255, 0, 0), 0.04, lost=box)
    for number in range(200):
        add(f"{number}.jpg", None, (0, 255, 0) if number % 4 else (0, 0, 255), 0.01 if number % 4 else 0.03)
    areas = {colour: count for count, colour in sheet.image().getcolors(1 << 16)}
    tiles = [areas[colour] / 176**2 for colour in ((255, 0, 0), (0, 0, 255), (0, 255, 0))]
    assert tiles == [40, 50, MOST_TILES - 90]


def path_of(frame, speed):
    return np.array([100, 100, 140, 150]) + frame * speed * np.array([1, 0.3, 1, 0.3])


@pytest.mark.parametrize("seed", range(8))
def test_a_moving_object_is_covered_through_gaps_and_past_both_ends(seed):
    rng = np.random.default_rng(seed)
    speed, is_found = rng.uniform(-8, 8), rng.random(150) < 0.7
    is_found[:15] = is_found[60:90] = is_found[135:] = False
    boxes = [[path_of(n, speed) + rng.normal(0, 1, 4)] if is_found[n] else [] for n in range(150)]
    for number, frame in enumerate(carried([Detections(box) for box in boxes], np.arange(150) / 25)):
        assert paired_iou(path_of(number, speed), frame.xyxy, True).max() > 0.8


def test_a_stray_alarm_is_not_held_but_a_weak_flicker_is_bridged():
    def counts(frames):
        found = [Detections([path_of(0, 0)], [0.06])[: int(n in frames)] for n in range(100)]
        return [n for n, frame in enumerate(carried(found, np.arange(100) / 25)) if len(frame.xyxy)]

    assert counts([50]) == [50]
    assert set(range(20, 61)) <= set(counts([20, 40, 60])) <= set(range(15, 66))


@pytest.mark.parametrize("times", [np.arange(100) / 10, np.arange(100) / 10 - 50 * (np.arange(100) > 45)])
def test_a_box_runs_out_after_a_second_and_is_reported_once(times):
    frames = list(carried([Detections([path_of(0, 0)])[: int(40 <= n < 60)] for n in range(100)], times))
    held = [n for n, frame in enumerate(frames) if len(frame.xyxy)]
    assert (held[0], held[-1]) == pytest.approx((30, 69), abs=1)
    assert [n for n, frame in enumerate(frames) if len(frame.lost)] == [held[0] - 1, held[-1] + 1]
