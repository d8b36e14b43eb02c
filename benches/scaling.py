"""Every feature through every interface, on unusual and large inputs: python benches/scaling.py [PART...].

Each row is a time over that of a peer, a floor or an ordinary input, and the worst are listed again at the end. The
parts here use the Python calls, and scan on one thread; those of fronts.py use the commands, batches and the studio.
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

import fronts
import haarvest as hv
from haarvest import opencv
from haarvest._methods.evolve.model import EvolvedDetector
from harness import DATA, ROOT, race, report, run_parts, seconds
from samples import crowd, odd_images, photo

sys.path.append(str(ROOT / "tests"))
from helpers.face_sets import orl
from helpers.stand_ins import street

FACE = partial(hv.load("face"), threads=1)
MOSAIC, GREY = photo(4000, 3000), photo(4000, 3000, "L")


def pictures(scale: float) -> None:
    ordinary, side = seconds(FACE, GREY) / GREY.size, 10_000 * scale**0.5
    copying = seconds(np.copyto, np.ones_like(GREY), GREY) / GREY.size
    report(f"an ordinary photo ({1e9 * ordinary:.2f} ms a megapixel): time over copying it", ordinary / copying)
    sizes = {f"{w:,.0f}×{h:,.0f}": photo(w, h, "L") for w, h in ((640, 480), (side, side), (20_000, 200))}
    for name, grey in (sizes | odd_images(round(0.4 * side))).items():
        ratio = seconds(FACE, grey) / grey.size / ordinary
        report(f"{name}: time a pixel, over an ordinary photo's", ratio, most=2 + (name == "crowd"))
    turned = seconds(partial(FACE, angles=range(0, 360, 30)), GREY[:1500, :2000]) / 12 / 3e6
    report("twelve angles: time a pixel and angle, over an ordinary photo's", turned / ordinary, most=2)


def forms(scale: float) -> None:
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
    for name, image in arrays.items():
        report(f"{name}: time over a grey array's", seconds(FACE, image) / ordinary, most=2)
    for kind in ("JPEG", "PNG", "WEBP"):
        Image.fromarray(MOSAIC).save(file := io.BytesIO(), kind, compress_level=1, method=0)
        reject_threshold = seconds(lambda file=file: Image.open(io.BytesIO(file.getvalue())).load()) + ordinary
        report(f"{kind}: time over decoding and scanning", seconds(FACE, file.getvalue()) / reject_threshold, most=1.2)


def cascades(scale: float) -> None:
    path = "/usr/share/opencv4/haarcascades/haarcascade_frontalface_alt2.xml"
    ours, theirs = (module.CascadeClassifier(path) for module in (opencv, cv2))
    opencv.setNumThreads(1)
    cv2.setNumThreads(1)
    small = {"64×64": GREY[200:264, 300:364], "BGR photo": MOSAIC[:750, :1000]}
    for name, image in (small | odd_images(max(80, round(960 * scale**0.5)))).items():
        own, peer = race([partial(one.detectMultiScale, image) for one in (ours, theirs)], 2)[0]
        report(f"drop-in, {name}: times as fast as OpenCV", peer / own, 1)


def classes(scale: float) -> None:
    ten = hv.train(DATA / "objects/road_signs/data.yaml")
    means, scene, times = [ten._arrays[f"{n}/mean"] for n in range(10)], MOSAIC[:750, :1000], {}
    for count in (1, 5, 50):
        header = ten.info | {"classes": [str(number) for number in range(count)]}
        model = EvolvedDetector.of(header, (ten._cascades * 5)[:count], (means * 5)[:count])
        times[count] = seconds(partial(model, min_size=32, threads=1), scene)
    report(
        f"50 classes ({1e3 * times[50]:.0f} ms; one takes {1e3 * times[1]:.1f}): time over five's",
        times[50] / times[5],
        most=12,
    )


def tenfold(what: str, job: Callable[[int], Any], first: int, last: float) -> None:
    counts = [first * 10**step for step in range(4) if step < 2 or first * 10**step <= last]
    times = {count: seconds(job, count, repeats=1) for count in counts}
    for (_, before), (count, time) in pairwise(times.items()):
        report(f"{what.format(f'{count:,}')} ({time:.2f} s): time over a tenth's", time / before, most=12)


def training(scale: float) -> None:
    rng, most = np.random.default_rng(0), max(40, round(4000 * scale))
    pairs = [(np.asarray(image), np.array([boxes["stop"]])) for image, boxes in (street(rng) for _ in range(most))]
    tenfold("training on {} pictures", lambda count: hv.train(pairs[:count]), 4, most)


def evaluation(scale: float) -> None:
    image, face = crowd(800), hv.load("face")
    pair = image, hv.Detections(face(image).xyxy, classes=face.classes)
    tenfold("evaluating {} boxes", lambda count: hv.evaluate(face, [pair] * (count // 100)), 1000, 100_000 * scale)


def galleries(scale: float) -> None:
    rng, faces = np.random.default_rng(0), np.array(orl(DATA.parent)[0].pictures).reshape(40, 5, -1, 92)
    # A new person is a blend of three known ones.
    people = [faces[rng.choice(40, 3, replace=False)].mean(axis=0).astype(np.uint8) for _ in range(2000)]

    def fit(count: int) -> None:
        who = hv.Recognizer().fit(list(np.vstack(people[: count // 5])), [str(n // 5) for n in range(count)])
        who.identify(people[0][0])

    tenfold("fitting {} faces", fit, 10, 10_000 * scale)


if __name__ == "__main__":
    warnings.simplefilter("ignore", hv.HaarvestWarning)
    calls = pictures, forms, cascades, classes, training, evaluation, galleries
    batches = fronts.files, fronts.many, fronts.outputs, fronts.videos
    run_parts(__doc__, *calls, *batches, fronts.commands, fronts.studio)
