"""Tracking and counting with the bundled person model: python benches/tracking.py [PART...]

It needs the data in ../shared, and py-motmetrics (pip install motmetrics).
"""

from functools import cache, partial
from itertools import islice
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

import haarvest as hv
from haarvest._detection.boxes import iou
from harness import DATA, python, race, report, run_parts, seconds

PERSON = hv.load("person")
LEAST_IDF1 = {"pets": 0.75, "stadtmitte": 0.70}  # The tracker's constants were chosen on pets alone.
# These are the two middle lines and the diagonal of pets, fixed before any tracks were seen.
LINES = ((384, 0, 384, 576), (0, 288, 768, 288), (0, 0, 768, 576))


@cache
def detections(name: str) -> list[hv.Detections]:
    return [result.detections for result in PERSON.batch(DATA / f"video/{name}.mp4", threshold=0)]


def tracks(name: str) -> list[hv.Detections]:
    return list(map(hv.Tracker(threshold=PERSON.threshold).update, detections(name)))


def labels(name: str) -> NDArray[np.float64]:
    """Rows of frame from 0, track and xyxy. MOTChallenge counts frames and pixels from 1."""
    rows = np.loadtxt(DATA / f"video/{name}.txt", delimiter=",")
    frame, track, x, y, width, height = rows[rows[:, 6] > 0, :6].T
    return np.c_[frame - 1, track, x - 1, y - 1, x - 1 + width, y - 1 + height]


def identities(_: float) -> None:
    import motmetrics

    for name, least in LEAST_IDF1.items():
        events, truth = motmetrics.MOTAccumulator(auto_id=True), labels(name)
        for number, found in enumerate(tracks(name)):
            own = truth[truth[:, 0] == number]
            overlap = iou(own[:, 2:], found.xyxy)  # Its own function for this does not run on NumPy 2.
            events.update(own[:, 1].astype(int), found.tracker_id, np.where(overlap >= 0.5, 1 - overlap, np.nan))
        figures = motmetrics.metrics.create().compute(events, metrics=["idf1", "mota", "num_switches"]).iloc[0]
        report(f"{name}: IDF1 (MOTA {figures.mota:.3f}, {figures.num_switches:.0f} switches)", figures.idf1, least)


def crossings(_: float) -> None:
    """A label crosses whenever its centre changes sides. Each line spans the whole picture."""
    truth, found, errors, total = labels("pets"), tracks("pets"), 0, 0
    truth = truth[np.lexsort((truth[:, 0], truth[:, 1]))]
    x, y = ((truth[:, 2:4] + truth[:, 4:]) / 2).T
    for ends, is_beyond in zip(LINES, (x > 384, y > 288, y * 768 > x * 576), strict=True):
        steps = np.diff(is_beyond.astype(int))[np.diff(truth[:, 1]) == 0]
        expected, line = [int((steps == step).sum()) for step in (-1, 1)], hv.Line(*ends)
        for frame in found:
            line.update(frame)
        counted = [counts.total() for counts in line.crossings.values()]
        label = f"line {ends}: {counted} crossings against {expected}; error"
        report(label, abs(sum(counted) / sum(expected) - 1), most=0.05)
        errors, total = errors + np.abs(np.subtract(counted, expected)).sum(), total + sum(expected)
    report("the errors of all six directions, as a share of all crossings", errors / total)


def speed(_: float) -> None:
    for name in LEAST_IDF1:
        count = len(detections(name))
        report(f"{name}: ms of tracking a frame", 1000 * seconds(tracks, name) / count, most=0.2)


def bare(name: str, encode: bool) -> None:
    with av.open(name) as file, av.open("bare.mp4", "w") as copy:
        file.streams.video[0].cctx.thread_count = 1
        stream = encode and copy.add_stream("libx264", 25, {"preset": "veryfast", "crf": "20"}, width=1920, height=1080)
        for number, frame in enumerate(file.decode(video=0)):
            luma = np.frombuffer(frame.planes[0], np.uint8).reshape(frame.height, -1)[:, : frame.width]
            PERSON(frame.to_ndarray(format="rgb24") if PERSON.uses_colour else luma, threads=1)
            if stream:
                frame.pts, frame.time_base, frame.pict_type = number, 1 / stream.codec_context.framerate, 0
                copy.mux(stream.encode(frame))
        if stream:
            copy.mux(stream.encode())


def command(*arguments: Any) -> None:
    python("-m", "haarvest", "detect", *arguments, "--model", "person", "--track", "--threads", 1, "--out", "found.csv")


def video(scale: float) -> None:
    """The whole command, start-up included, on pets enlarged to 1080p. It scans on one thread."""
    count = max(2, round(150 * scale))
    with av.open(DATA / "video/pets.mp4") as source, av.open("large.mp4", "w") as file:
        stream = file.add_stream("libx264", 25, {"preset": "veryfast"}, width=1920, height=1080)
        for frame in islice(source.decode(video=0), count):
            planes = frame.reformat(1920, 1080, "yuv420p").to_ndarray()
            file.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        file.mux(stream.encode())
    for more, work in (((), "decoding and scanning"), (("--draw", "drawn"), "decoding, scanning and encoding")):
        (ours, theirs), _ = race([partial(command, "large.mp4", *more), partial(bare, "large.mp4", bool(more))], 1)
        label = f"1080p {'drawn' if more else 'tracked'} at {count / ours:.0f} frames/s, over bare {work}"
        report(label, ours / theirs, most=1.2)


if __name__ == "__main__":
    run_parts(__doc__, identities, crossings, speed, video)
