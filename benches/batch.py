"""The batch command beside bare decoding and scanning, OpenCV and Dask: python benches/batch.py [PART...]

It needs Linux, the data in ../shared, and Debian's opencv-data.
"""

import os
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from time import process_time
from typing import Any
from unittest.mock import patch

import numpy as np
from PIL import Image

import haarvest as hv
from haarvest._util.threads import thread_count
from harness import DATA, ROOT, folder_of, python, race, report, run_parts

PHOTOS = sorted((DATA / "faces/wider_dev/images").glob("*.jpg"))
ALT2 = "/usr/share/opencv4/haarcascades/haarcascade_frontalface_alt2.xml"
CORES = thread_count(None)
FACE = hv.load("face")
import_basics = partial(python, "-c", "import numpy, PIL.Image")


def detect(*arguments: Any, out: str = "found.csv") -> None:
    python("-m", "haarvest", "detect", *arguments, "--out", out, "--quiet")


def batch(*arguments: Any) -> list[Any]:
    return list(FACE.batch(*arguments))


def bare_image(file: Any, threads: int = 1) -> hv.Detections:
    with Image.open(file) as image:
        image.draft("L", image.size)
        return FACE(np.asarray(image if image.mode == "L" else image.convert("L")), threads=threads)


def bare_video(name: str) -> None:
    import av

    with av.open(name) as file:
        file.streams.video[0].cctx.thread_count = 1
        for frame in file.decode(video=0):
            FACE(np.frombuffer(frame.planes[0], np.uint8).reshape(frame.height, -1)[:, : frame.width], threads=1)


def write_pan(name: str, width: int, height: int, frames: int, times: int) -> None:
    """A raw H.264 stream that pans over a photo, so many times."""
    import av

    wide = Image.open(PHOTOS[0]).resize((width + 480, height + 320))
    with av.open(name, "w") as file:
        stream = file.add_stream("libx264", 25, {"preset": "veryfast"}, width=width, height=height)
        for x in range(0, 7 * frames, 7):
            file.mux(stream.encode(av.VideoFrame.from_image(wide.crop((x, x // 2, x + width, x // 2 + height)))))
        file.mux(stream.encode())
    Path(name).write_bytes(Path(name).read_bytes() * times)


def folder(scale: float) -> None:
    photos = folder_of(PHOTOS, count := round(1800 * scale))
    (ours, bare), _ = race([partial(detect, photos), lambda: list(map(bare_image, photos.iterdir()))], 1)
    label = f"JPEGs at {count / ours:.0f}/s, over bare decoding and scanning on {CORES} cores"
    report(label, ours / (bare / CORES), most=1.2)


def video(scale: float) -> None:
    write_pan("pan.h264", 1920, 1080, count := max(2, round(50 * scale)), 48)
    (ours, bare), _ = race([partial(detect, "pan.h264"), partial(bare_video, "pan.h264")], 1)
    label = f"1080p at {48 * count / ours:.0f} frames/s, over bare decoding and scanning"
    report(label, ours / (bare / CORES), most=1.2)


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
    sample, times = PHOTOS[:: round(3 / scale)], max(1, round(24 * scale))
    photos = folder_of(sample, times * len(sample))
    with ProcessPoolExecutor(CORES, get_context("spawn")) as pool:
        list(pool.map(with_opencv, PHOTOS[:CORES]))  # Its start-up is not counted.
        (ours, theirs), _ = race([partial(detect, photos), lambda: list(pool.map(with_opencv, sample))], 1)
    report(f"pictures per second, over an OpenCV script's {len(sample) / theirs:.1f}", times * theirs / ours, 30)


def cluster(scale: float) -> None:
    from distributed import Client, LocalCluster

    from haarvest._batch.executors.cluster import LONGEST_CHUNK_SECONDS

    photos = folder_of(PHOTOS, round(1800 * scale))
    with patch.dict(os.environ):  # Dask sets its workers' variables here, and they would slow the local command.
        local = LocalCluster(n_workers=CORES, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with local, Client(local) as client:
        batch(PHOTOS[:10], client)
        (here, there), _ = race([partial(batch, photos), partial(batch, photos, client)], 1)
        report(f"{CORES} Dask workers' share of the local rate, in Python", here / there, 0.85)
        command = partial(detect, photos)
        (here, there), _ = race([command, partial(command, "--scheduler", local.scheduler_address)], 2)
        report("the same for the command, with its start-up", here / there, 0.85)

        chunks, start = round(500 * scale), process_time()
        with patch("haarvest._batch.executors.chunks._MAX_ITEMS", 1):
            (elapsed,), _ = race([partial(batch, [np.zeros((1, 1), np.uint8)] * chunks, client)], 1)
        cost = max(elapsed, process_time() - start) / chunks  # The scheduler runs in this process.
        workers = LONGEST_CHUNK_SECONDS / cost
        print(f"a chunk costs the scheduler and client {1000 * cost:.1f} ms, so they feed {workers:.0f} worker threads")


def peak_bytes(*arguments: Any) -> int:
    report = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))"
    status = python("-c", f"{report}; from haarvest._cli import main; main()", "detect", *arguments, "--out", "o.csv")
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def small_face() -> Image.Image:
    return Image.open(ROOT / "examples/astronaut.jpg").crop((130, 20, 322, 212)).resize((64, 64))


def memory(scale: float) -> None:
    small_face().save("small.jpg")
    few, many = (peak_bytes(folder_of([Path("small.jpg")], round(count * scale))) / 1e6 for count in (1e4, 1e5))
    report(f"peak MB for {1e5 * scale:.0f} pictures", many, most=300)
    report("    over that for a tenth of them", many / few, most=1.1)
    side = round(10_000 * scale**0.5)
    large = Image.open(PHOTOS[0]).resize((side, side), Image.Resampling.BILINEAR)
    large.save("large.jpg", quality=90)
    report(f"bytes per pixel of a JPEG of {side**2 / 1e6:.0f} megapixels", peak_bytes("large.jpg") / side**2, most=4)


def start(scale: float) -> None:
    one = partial(python, "-m", "haarvest", "detect", ROOT / "examples/astronaut.jpg")
    (ours, bare), _ = race([one, import_basics], max(1, round(11 * scale)))
    report("seconds for one picture, beyond importing NumPy and Pillow", ours - bare, most=0.15)


if __name__ == "__main__":
    run_parts(__doc__, start, folder, video, opencv, cluster, memory)
