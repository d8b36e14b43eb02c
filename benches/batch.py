"""The batch command beside bare decoding and scanning, OpenCV and Dask: python benches/batch.py [PART...]

It needs Linux, the data in ../shared, and Debian's opencv-data.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter, process_time
from typing import Any
from unittest.mock import patch

import numpy as np
from PIL import Image

import haarvest as hv
from haarvest.runtime import thread_count
from harness import report

ROOT = Path(__file__).resolve().parents[1]
PHOTOS = sorted((ROOT.parent / "shared/data/faces/wider_dev/images").glob("*.jpg"))
ALT2 = "/usr/share/opencv4/haarcascades/haarcascade_frontalface_alt2.xml"
CORES = thread_count(None)
FACE = hv.load("face")


def seconds(work: Callable[..., Any], *arguments: Any) -> float:
    start = perf_counter()
    work(*arguments)
    return perf_counter() - start


def python(*arguments: Any) -> str:
    return subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True).stdout


def detect(*arguments: Any) -> None:
    python("-m", "haarvest", "detect", *arguments, "--out", "found.csv", "--quiet")


def folder_of(pictures: list[Path], count: int) -> Path:
    folder = Path(tempfile.mkdtemp(dir="."))
    for number, picture in enumerate(islice(cycle(pictures), count)):
        (folder / f"{number:06}.jpg").symlink_to(picture.resolve())
    return folder


@cache
def local_rate(count: int) -> tuple[Path, float]:
    folder = folder_of(PHOTOS, count)
    return folder, count / seconds(detect, folder)


def folder(scale: float) -> None:
    def bare() -> None:
        for path in photos.iterdir():
            with Image.open(path) as picture:
                picture.draft("L", picture.size)
                FACE(np.asarray(picture), threads=1)

    photos, rate = local_rate(count := round(1800 * scale))
    ratio = count / rate / (seconds(bare) / CORES)
    report(f"JPEGs at {rate:.0f}/s, over bare decoding and scanning on {CORES} cores", ratio, most=1.2)


def video(scale: float) -> None:
    import av

    def bare() -> None:
        with av.open("pan.h264") as file:
            file.streams.video[0].thread_count = 1
            for frame in file.decode(video=0):
                FACE(np.frombuffer(frame.planes[0], np.uint8).reshape(1080, -1)[:, :1920], threads=1)

    wide, count = Image.open(PHOTOS[0]).resize((2400, 1400)), max(2, round(50 * scale))
    with av.open("pan.h264", "w") as file:
        stream = file.add_stream("libx264", 25, {"preset": "veryfast"}, width=1920, height=1080)
        for x in range(0, 7 * count, 7):
            file.mux(stream.encode(av.VideoFrame.from_image(wide.crop((x, x // 2, x + 1920, x // 2 + 1080)))))
        file.mux(stream.encode())
    Path("pan.h264").write_bytes(Path("pan.h264").read_bytes() * 48)
    ours = seconds(detect, "pan.h264")
    ratio = ours / (seconds(bare) / CORES)
    report(f"1080p at {48 * count / ours:.0f} frames/s, over bare decoding and scanning", ratio, most=1.2)


@cache
def alt2() -> Any:
    import cv2

    cv2.setNumThreads(1)
    return cv2.CascadeClassifier(ALT2)


def with_opencv(path: Path) -> int:
    import cv2

    grey = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    return len(alt2().detectMultiScale(grey, 1.1, 3, minSize=(round(FACE.min_size),) * 2))


def opencv(scale: float) -> None:
    sample = PHOTOS[:: round(3 / scale)]
    with ProcessPoolExecutor(CORES, get_context("spawn")) as pool:
        list(pool.map(with_opencv, PHOTOS[:CORES]))  # Its start-up is not counted.
        theirs = len(sample) / seconds(list, pool.map(with_opencv, sample))
    count = len(sample) * max(1, round(24 * scale))
    ratio = count / seconds(detect, folder_of(sample, count)) / theirs
    report(f"pictures per second, over an OpenCV script's {theirs:.1f}", ratio, 30)


def cluster(scale: float) -> None:
    from distributed import Client, LocalCluster

    from haarvest.batch.cluster import LONGEST_CHUNK_SECONDS

    photos, rate = local_rate(count := round(1800 * scale))
    local = LocalCluster(n_workers=CORES, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with local, Client(local) as client:
        list(FACE.batch(PHOTOS[:10], client))
        share = count / seconds(list, FACE.batch(photos, client)) / (count / seconds(list, FACE.batch(photos)))
        report(f"{CORES} Dask workers' share of the local rate, in Python", share, 0.85)
        share = count / seconds(detect, photos, "--scheduler", local.scheduler_address) / rate
        report("the same for the command, with its start-up", share, 0.85)

        chunks, start = round(500 * scale), process_time()
        with patch("haarvest.batch.chunks._MAX_ITEMS", 1):
            elapsed = seconds(list, FACE.batch([np.zeros((1, 1), np.uint8)] * chunks, client))
        cost = max(elapsed, process_time() - start) / chunks  # The scheduler runs in this process.
        workers = LONGEST_CHUNK_SECONDS / cost
        print(f"a chunk costs the scheduler and client {1000 * cost:.1f} ms, so they feed {workers:.0f} worker threads")


def peak_bytes(*arguments: Any) -> int:
    report = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))"
    status = python("-c", f"{report}; from haarvest.cli import main; main()", "detect", *arguments, "--out", "o.csv")
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def memory(scale: float) -> None:
    Image.open(ROOT / "examples/astronaut.jpg").crop((130, 20, 322, 212)).resize((64, 64)).save("small.jpg")
    few, many = (peak_bytes(folder_of([Path("small.jpg")], round(count * scale))) / 1e6 for count in (1e4, 1e5))
    report(f"peak MB for {1e5 * scale:.0f} pictures", many, most=300)
    report("    over that for a tenth of them", many / few, most=1.1)
    side = round(10_000 * scale**0.5)
    Image.open(PHOTOS[0]).resize((side, side), Image.Resampling.BILINEAR).save("large.jpg", quality=90)
    per_pixel = peak_bytes("large.jpg") / side**2
    report(f"bytes per pixel of a {side**2 / 1e6:.0f}-megapixel JPEG", per_pixel, most=4)


def start(scale: float) -> None:
    commands = ["-m", "haarvest", "detect", ROOT / "examples/astronaut.jpg"], ["-c", "import numpy, PIL.Image"]
    times = [[seconds(partial(python, *one)) for one in commands] for _ in range(max(1, round(11 * scale)))]
    ours, bare = np.median(times, axis=0)
    report("seconds for one picture, beyond importing NumPy and Pillow", ours - bare, most=0.15)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (start, folder, video, opencv, cluster, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--scale", type=float, default=1, help="the share of the usual input, to try the script")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name in given.parts or parts:
            parts[name](given.scale)
