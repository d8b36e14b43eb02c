"""Every method with its default settings, trained on Caltech's face crops and the backgrounds, and scored on CMU+MIT.

    python benches/methods.py                       every method; this takes many minutes
    python benches/methods.py hog forest            only these
    python benches/methods.py hog --share 0.02      a quick check that it runs

It prints a Markdown table, and needs the data in ../shared. Each method runs in a process of its own.
"""

import argparse
import resource
import time
import warnings
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

import haarvest as hv
from haarvest._methods import METHODS
from haarvest.datasets import read_dataset
from harness import DATA, parser_of, race

SMALLEST_FACE = 36


class Outcome(NamedTuple):
    detector: hv.Detector
    seconds: float
    gigabytes: float
    ap: float
    recalls: tuple[float, float]
    """At 10 and at 50 false alarms."""


def some[Item](items: Sequence[Item], share: float) -> Sequence[Item]:
    return items[:: round(1 / share)]


def backgrounds(share: float) -> Sequence[Path]:
    return some(sorted((DATA / "backgrounds").iterdir()), share)


@cache
def photos(share: float) -> list[np.ndarray]:
    paths = sorted(DATA.glob("faces/cmu_mit/images/*"))
    return [np.asarray(Image.open(path).convert("L")) for path in some(paths, share)]


def ms_per_megapixel(scan: Callable[[np.ndarray], Any], images: Sequence[np.ndarray]) -> float:
    scan(images[0])
    (seconds,), _ = race([lambda: [scan(image) for image in images]], 1)
    return 1e9 * seconds / sum(image.size for image in images)


def train_on_faces(method: str, share: float, threads: int | None, **settings: Any) -> Outcome:
    warnings.simplefilter("ignore", hv.HaarvestWarning)
    start = time.perf_counter()
    crops = read_dataset(DATA / "faces/caltech_crops.zip")
    crops = replace(crops, examples=some(crops.examples, share), classes=("face",))
    detector = hv.train(crops, negatives=backgrounds(share), method=method, threads=threads, progress=False, **settings)
    seconds, kilobytes = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    test = read_dataset(DATA / "faces/cmu_mit/truth.csv", DATA / "faces/cmu_mit/images")
    test = replace(test, examples=some(test.examples, share))
    report = hv.evaluate(detector, test, iou=0.3, unlabelled_is_background=True, threads=threads)
    recalls = report.curve.recall_at(10), report.curve.recall_at(50)
    return Outcome(detector, seconds, kilobytes / 2**20, report.ap, recalls)


def apart[Item](job: Callable[..., Item], *arguments: Any, **settings: Any) -> Item:
    """In a new process, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(job, *arguments, **settings).result()


def row(method: str, share: float, threads: int | None) -> str:
    detector, seconds, gigabytes, ap, recalls = apart(train_on_faces, method, share, threads)
    scan = ms_per_megapixel(lambda photo: detector(photo, min_size=SMALLEST_FACE, threads=1), photos(share))
    figures = f"{ap:.3f} | {recalls[0]:.3f} | {recalls[1]:.3f} | {seconds:.1f} | {gigabytes:.2f} | {scan:.1f}"
    return f"| `{method}` | {figures} | {len(detector.to_bytes()) / 1000:.0f} |"


def training_parser(about: str, parts: Collection[str]) -> argparse.ArgumentParser:
    parser = parser_of(about, parts)
    parser.add_argument("--share", type=float, default=1.0, help="of the training and test pictures")
    parser.add_argument("--threads", type=int, help="for training; scans are timed on one")
    return parser


if __name__ == "__main__":
    options = training_parser(__doc__, METHODS).parse_args()
    print(
        "| method | AP | recall at 10 false alarms | at 50 | training, s | peak memory, GB "
        f"| scan from {SMALLEST_FACE} px, ms per megapixel | model, kB |\n{'|---' * 8}|"
    )
    for name in options.parts or METHODS:
        print(row(name, options.share, options.threads), flush=True)
