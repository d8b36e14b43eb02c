"""The bundled person model on two street videos: python benches/person.py [--model FILE] [--yolo yolo11n.onnx].

One thread works with AVX2, on decoded frames. benches/tasks.py says how to get YOLO11n's network.
"""

import argparse
from pathlib import Path

import av
import numpy as np

import haarvest as hv
from haarvest import _core
from harness import DATA, race, report, score, yolo

TARGETS = {"pets": 0.95, "stadtmitte": 0.85}


def labelled(name: str) -> tuple[list[dict[str, object]], dict[str, np.ndarray]]:
    """A video's MOTChallenge labels and its frames, by their numbers."""
    with av.open(DATA / "video" / f"{name}.mp4") as video:
        frames = {str(n): frame.to_ndarray(format="rgb24") for n, frame in enumerate(video.decode(video=0), 1)}
    truth = [
        {"source": str(int(frame)), "x1": x, "y1": y, "x2": x + width, "y2": y + height, "ignore": int(not counts)}
        for frame, _, x, y, width, height, counts, *_ in np.loadtxt(DATA / "video" / f"{name}.txt", delimiter=",")
    ]
    return truth, frames


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="person")
    parser.add_argument("--yolo", type=Path)
    given = parser.parse_args()
    _core.set_backend("avx2")
    person = hv.load(given.model)
    for name, target in TARGETS.items():
        truth, frames = labelled(name)
        found = {number: person(frame, threshold=0) for number, frame in frames.items()}
        report(f"{name}: AP", score(truth, found, 0.5)["ap"], target)
    some = list(frames.values())[::10]
    jobs = [lambda: [person(frame, threads=1) for frame in some], *([yolo(given.yolo)] if given.yolo else [])]
    (own, *theirs), _ = race(jobs, 7)
    report("ms for one of stadtmitte's frames of 640×480", 1e3 * own / len(some))
    for seconds in theirs:
        report("times as fast as YOLO11n's bare network", seconds * len(some) / own, 12)
    print("On the scenes that training set aside:", person.facts()["estimate for person"])
