"""Unusual and large inputs, each beside an ordinary one, a peer or a floor: python benches/scaling.py [PART...].

The parts are pictures, forms, cascades, classes, training, evaluation and galleries. Scans use one thread.
"""

import io
import sys
import warnings
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import cv2
import numpy as np
from PIL import Image

import haarvest as hv
from haarvest import opencv
from haarvest.models.evolved import EvolvedDetector
from harness import DATA, ROOT, race, report

sys.path += [str(ROOT / "tests"), str(ROOT / "tests/recognition")]
from face_sets import orl

from stand_ins import street

FACE = partial(hv.load("face"), threads=1)
PHOTOS = [Image.open(path).resize((1000, 750)) for path in sorted((DATA / "faces/wider_dev/images").iterdir())[::9]]
MOSAIC = np.vstack([np.hstack(PHOTOS[row : row + 4]) for row in range(0, 16, 4)])  # 12 megapixels.
GREY = np.asarray(Image.fromarray(MOSAIC).convert("L"))


def seconds(job: Callable[..., Any], *arguments: Any, repeats: int = 3) -> float:
    return race([partial(job, *arguments)], repeats)[0][0]


def crowd(side: int) -> np.ndarray:
    """Faces of 40 px, shoulder to shoulder."""
    face = Image.open(ROOT / "examples/astronaut.jpg").convert("L").crop((130, 20, 320, 210)).resize((80, 80))
    return np.tile(face, (side // 80, side // 80))


def odd_pictures(side: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    return {
        "noise": rng.integers(0, 256, (side, side), np.uint8),
        "blurred noise": cv2.resize(rng.integers(0, 256, (side // 6, side // 6), np.uint8), (side, side)),
        "flat": np.full((side, side), 128, np.uint8),
        "stripes": np.tile(np.repeat(np.uint8([60, 200]), 5), (side, side // 10)).T.copy(),
        "crowd": crowd(side),
    }


def pictures() -> None:
    ordinary = seconds(FACE, GREY) / GREY.size
    print(f"an ordinary photo: {1e9 * ordinary:.2f} ms a megapixel")
    sizes = {"640×480": GREY[:480, :640], "100 megapixels": np.tile(GREY, (3, 3))[:10_000, :10_000]}
    for name, grey in (sizes | {"20,000×200": np.tile(GREY[:200], 5)} | odd_pictures(4000)).items():
        grey = np.ascontiguousarray(grey)
        report(
            f"{name}: time a pixel, over that", seconds(FACE, grey) / grey.size / ordinary, most=2 + (name == "crowd")
        )
    turned = seconds(partial(FACE, angles=range(0, 360, 30)), GREY[:1500, :2000]) / 12 / 3e6
    report("twelve angles: time a pixel and angle, over that", turned / ordinary, most=2)


def forms() -> None:
    ordinary = seconds(FACE, GREY)
    arrays = {
        "RGB": MOSAIC,
        "RGBA": np.dstack([MOSAIC, GREY]),
        "reversed channels": MOSAIC[..., ::-1],
        "one channel of three": MOSAIC[..., 1],
        "column-major": np.asfortranarray(GREY),
        "planar RGB": np.moveaxis(np.moveaxis(MOSAIC, 2, 0).copy(), 0, 2),
        "uint16": GREY * np.uint16(257),
        "float32 RGB": MOSAIC / np.float32(255),
        "float64": GREY / 255,
        "Pillow L": Image.fromarray(GREY),
        "Pillow RGB": Image.fromarray(MOSAIC),
    }
    for name, picture in arrays.items():
        report(f"{name}: time over a grey array's", seconds(FACE, picture) / ordinary, most=2)
    for kind in ("JPEG", "PNG", "WEBP"):
        Image.fromarray(MOSAIC).save(file := io.BytesIO(), kind, compress_level=1, method=0)
        floor = seconds(lambda file=file: Image.open(io.BytesIO(file.getvalue())).load()) + ordinary
        report(f"{kind}: time over decoding and scanning", seconds(FACE, file.getvalue()) / floor, most=1.2)


def cascades() -> None:
    path = "/usr/share/opencv4/haarcascades/haarcascade_frontalface_alt2.xml"
    ours, theirs = (module.CascadeClassifier(path) for module in (opencv, cv2))
    opencv.setNumThreads(1)
    cv2.setNumThreads(1)
    small = {"64×64": GREY[200:264, 300:364], "BGR photo": MOSAIC[:750, :1000]}
    for name, picture in (small | odd_pictures(960)).items():
        own, peer = race([partial(one.detectMultiScale, picture) for one in (ours, theirs)], 2)[0]
        report(f"drop-in, {name}: times as fast as OpenCV", peer / own, 1)


def classes() -> None:
    ten = hv.train(DATA / "objects/road_signs/data.yaml")
    means, photo, times = [ten._arrays[f"{n}/mean"] for n in range(10)], MOSAIC[:750, :1000], {}
    for count in (1, 5, 50):
        header = ten.info | {"classes": [str(number) for number in range(count)]}
        model = EvolvedDetector.of(header, (ten._cascades * 5)[:count], (means * 5)[:count])
        times[count] = seconds(partial(model, min_size=32, threads=1), photo)
    report(
        f"50 classes ({1e3 * times[50]:.0f} ms; one takes {1e3 * times[1]:.1f}): time over five's",
        times[50] / times[5],
        most=12,
    )


def tenfold(what: str, times: dict[int, float]) -> None:
    for (_, before), (count, time) in pairwise(times.items()):
        report(f"{what.format(f'{count:,}')} ({time:.2f} s): time over a tenth's", time / before, most=12)


def training() -> None:
    rng = np.random.default_rng(0)
    pairs = [(np.asarray(picture), np.array([boxes["stop"]])) for picture, boxes in (street(rng) for _ in range(4000))]
    tenfold("training on {} pictures", {n: seconds(hv.train, pairs[:n], repeats=1) for n in (4, 40, 400, 4000)})


def evaluation() -> None:
    picture, face = crowd(800), hv.load("face")
    pair = picture, hv.Detections(face(picture).xyxy, classes=face.classes)
    tenfold(
        "evaluating {} boxes",
        {n: seconds(hv.evaluate, face, [pair] * (n // 100), repeats=1) for n in (1000, 10_000, 100_000)},
    )


def galleries() -> None:
    rng, faces = np.random.default_rng(0), np.array(orl(DATA.parent)[0].pictures).reshape(40, 5, -1, 92)
    # A new person is a blend of three known ones.
    people = [faces[rng.choice(40, 3, replace=False)].mean(axis=0).astype(np.uint8) for _ in range(2000)]

    def fit(count: int) -> None:
        who = hv.Recognizer().fit(list(np.vstack(people[: count // 5])), [str(n // 5) for n in range(count)])
        who.identify(people[0][0])

    tenfold("fitting {} faces", {count: seconds(fit, count, repeats=1) for count in (10, 100, 1000, 10_000)})


if __name__ == "__main__":
    warnings.simplefilter("ignore", hv.HaarvestWarning)
    parts = {one.__name__: one for one in (pictures, forms, cascades, classes, training, evaluation, galleries)}
    for part in sys.argv[1:] or parts:
        parts[part]()
