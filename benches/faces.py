"""The bundled face model beside its peers: python benches/faces.py [PART...] [--model FILE] [--yunet FILE].

The parts are yunet, accuracy, peers and calls. One thread works with AVX2, on decoded pictures, unless a row says
otherwise. The first part needs onnxruntime and YuNet's yunet_n_dynamic.onnx, and writes its chart to target/faces.html.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import dlib
import numpy as np
from PIL import Image

import haarvest as hv
from haarvest import _core
from haarvest._detection.boxes import iou
from haarvest._report.charts import PALETTE, Axis, Line, chart
from haarvest._report.markup import document
from harness import DATA, ROOT, above, parser_of, race, read_truth, report, score, script

SMALLEST = 24
CASCADES = {
    "OpenCV alt2": "haarcascades/haarcascade_frontalface_alt2.xml",
    "OpenCV default": "haarcascades/haarcascade_frontalface_default.xml",
    "OpenCV LBP": "lbpcascades/lbpcascade_frontalface.xml",
}
Find = Callable[[np.ndarray], hv.Detections]


def labelled(name: str, mode: str = "L") -> tuple[list[dict[str, str]], dict[str, np.ndarray]]:
    paths = sorted((DATA / "faces" / name / "images").iterdir())
    images = {path.name: np.asarray(Image.open(path).convert(mode)) for path in paths}
    return read_truth(DATA / "faces" / name / "truth.csv"), images


def ours(face: hv.Detector, **options: object) -> Find:
    return partial(face, **{"threshold": 0, "min_size": SMALLEST, "threads": 1} | options)


def yunet_on(model: Path, factor: float) -> Find:
    """YuNet on the photo reduced by this factor."""
    teacher = script("bundled/teachers")["YuNet"](model)

    def find(rgb: np.ndarray) -> hv.Detections:
        small = (
            rgb if factor == 1 else cv2.resize(rgb, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
        )
        rows = teacher.find(small)
        return hv.Detections(rows[:, :4] * np.tile(rgb.shape[1::-1], 2), rows[:, 4])

    return find


def cascade(file: str) -> Find:
    classifier = cv2.CascadeClassifier(f"/usr/share/opencv4/{file}")

    def find(grey: np.ndarray) -> hv.Detections:
        xywh, neighbours = classifier.detectMultiScale2(grey, 1.1, 3, minSize=(SMALLEST, SMALLEST))
        xywh = np.reshape(xywh, (-1, 4))
        return hv.Detections(np.c_[xywh[:, :2], xywh[:, :2] + xywh[:, 2:]], np.ravel(neighbours))

    return find


def dlib_hog() -> Find:
    detector = dlib.get_frontal_face_detector()

    def find(grey: np.ndarray) -> hv.Detections:
        boxes, scores, _ = detector.run(grey, 2, -0.5)
        return hv.Detections([[box.left(), box.top(), box.right(), box.bottom()] for box in boxes], scores)

    return find


def scan(find: Find, images: dict[str, np.ndarray]) -> dict[str, hv.Detections]:
    return {name: find(grey) for name, grey in images.items()}


def peers(face: hv.Detector) -> None:
    truth, images = labelled("cmu_mit")
    own = {"haarvest": ours(face)}
    others = {name: cascade(file) for name, file in CASCADES.items()} | {"dlib HOG": dlib_hog()}
    jobs = {name: partial(scan, find, images) for name, find in (own | others).items()}
    seconds, found = (dict(zip(jobs, results, strict=True)) for results in race(list(jobs.values()), 2))
    megapixels = sum(grey.size for grey in images.values()) / 1e6
    print(f"{'cmu_mit':20}{'ms/megapixel':>14}{'beside alt2':>13}{'AP':>7}{'recall at 10 FP':>17}")
    for name, time in seconds.items():
        figures, ratio = score(truth, found[name], 0.3), seconds["OpenCV alt2"] / time
        ap, recall = figures["ap"], figures["recall_at_10_fp"]
        print(f"{name:20}{1e3 * time / megapixels:14.2f}{ratio:12.1f}x{ap:7.3f}{recall:17.3f}")


def yunet(face: hv.Detector, model: Path) -> None:
    """Speed against accuracy on colour photos: ours by `min_size`, and YuNet's by the size of the picture."""
    truth, images = labelled("wider_dev", "RGB")
    own = {f"haarvest, from {size} px": ours(face, min_size=size) for size in (20, 24, 32, 40, 48, 64)}
    theirs = {f"YuNet, at 1/{factor:g}": yunet_on(model, factor) for factor in (1, 1.5, 2, 3, 4, 6)}
    seconds, found = race([partial(scan, find, images) for find in (own | theirs).values()], 2)
    points = {
        name: (1e3 * time / len(images), score(truth, boxes, 0.5)["ap"])
        for name, time, boxes in zip(own | theirs, seconds, found, strict=True)
    }
    for name, (time, ap) in points.items():
        print(f"{name:24}{time:7.2f} ms  AP {ap:.3f}")
    report("wider_dev AP from 32 px", points["haarvest, from 32 px"][1], 0.96)
    report(
        "times as fast as YuNet on the halved photo", points["YuNet, at 1/2"][0] / points["haarvest, from 32 px"][0], 2
    )
    lines = []
    for label, names, colour in (("haarvest", own, PALETTE[0]), ("YuNet", theirs, PALETTE[1])):
        dots = [points[name] for name in names]
        lines.append(Line(label, *zip(*dots, strict=True), colour, dots))
    drawing = chart(lines, Axis("ms a photo", max(time for time, _ in points.values()), counts=True), Axis("AP"))
    (ROOT / "target").mkdir(exist_ok=True)
    (ROOT / "target/faces.html").write_text(document("Speed against accuracy", "WIDER FACE", drawing), "utf-8")


def accuracy(face: hv.Detector) -> None:
    truth, images = labelled("cmu_mit")
    report("cmu_mit AP", score(truth, scan(ours(face), images), 0.3)["ap"], 0.965)
    report("cmu_mit AP, turned at random, with angles every 30°", turned_ap(face, truth, images), 0.85)
    truth, images = labelled("wider_dev", "RGB")
    found = scan(ours(face, min_size=32), images)
    at_default = score(truth, above(found, face.threshold), 0.5)
    report("wider_dev AP from 32 px", score(truth, found, 0.5)["ap"], 0.96)
    report("wider_dev recall at the default threshold", at_default["recall"], 0.93)
    report("wider_dev false positives at the default threshold", at_default["false_positives"], most=20)
    report("wider_dev AP in grey", score(truth, scan(ours(face, min_size=32), labelled("wider_dev")[1]), 0.5)["ap"])
    tilted_and_cut(face, truth, images)

    crops = list(script("train_face_wild")["fairface"]("val"))
    groups, is_found = np.array([one.group for one in crops]), face.classify([one.image for one in crops]).is_object
    recalls = {str(group): is_found[groups == group].mean() for group in np.unique(groups)}
    print(f"FairFace recall: all {is_found.mean():.3f},", ", ".join(f"{g} {r:.3f}" for g, r in recalls.items()))
    report("FairFace, points from the worst group to all", 100 * (is_found.mean() - min(recalls.values())), most=2)


def tilted_and_cut(face: hv.Detector, truth: list[dict[str, str]], images: dict[str, np.ndarray]) -> None:
    """Each face that counts is tilted by 35° about its middle, and is also cropped to the middle 60% of its box."""
    tilted, cut = [], []
    for number, row in enumerate(row for row in truth if row["ignore"] == "0"):
        box, image = (
            np.array([row[key] for key in ("x1", "y1", "x2", "y2")], float),
            Image.fromarray(images[row["source"]]),
        )
        middle, sides = np.tile((box[:2] + box[2:]) / 2, 2), np.tile(box[2:] - box[:2], 2) * (-1, -1, 1, 1)
        around = middle + 1.5 * sides
        turned = image.crop(tuple(around)).rotate(35 * (-1) ** number, Image.Resampling.BILINEAR)
        tilted.append(iou(face(turned).xyxy, box - np.tile(around[:2], 2)).max(initial=0) > 0.4)
        cut.append(len(face(image.crop(tuple(middle + 0.3 * sides)))) > 0)
    report("wider_dev's faces found at a tilt of 35°, without angles", np.mean(tilted), 0.9)
    report("wider_dev's faces found with 20% cut off each side", np.mean(cut), 0.9)


def turned_ap(face: hv.Detector, truth: list[dict[str, str]], images: dict[str, np.ndarray]) -> float:
    """A true box keeps its size, and moves with its centre."""
    rng, found, moved = np.random.default_rng(0), {}, []
    for name, grey in images.items():
        angle = rng.uniform(0, 2 * np.pi)
        turned = np.asarray(
            Image.fromarray(grey).rotate(np.degrees(angle), Image.Resampling.BILINEAR, True, fillcolor=128)
        )
        found[name] = ours(face, angles=range(0, 360, 30))(turned)
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        for row in (row for row in truth if row["source"] == name):
            box = np.array([[row["x1"], row["y1"]], [row["x2"], row["y2"]]], float)
            centre = turn @ (box.mean(axis=0) - np.divide(grey.shape[::-1], 2)) + np.divide(turned.shape[::-1], 2)
            moved.append(
                row | dict(zip(("x1", "y1", "x2", "y2"), (box - box.mean(axis=0) + centre).ravel(), strict=True))
            )
    return score(moved, found, 0.3)["ap"]


def calls(face: hv.Detector) -> None:
    photos = list(labelled("wider_dev")[1].values())
    frame = np.asarray(Image.fromarray(photos[0]).resize((1920, 1080)))
    (one, two), _ = race([partial(face, frame, min_size=SMALLEST, threads=threads) for threads in (1, 2)], 200)
    print(f"1080p: {1e3 * one:.2f} ms on one thread, {1e3 * two:.2f} ms on two")
    report("two threads on one 1080p picture, times one thread", one / two, 1.8)
    frames = [np.asarray(Image.fromarray(photo).resize((640, 480))) for photo in photos]
    print(f"640×480: {len(frames) / race([lambda: [face(one, threads=1) for one in frames]], 5)[0][0]:.0f} a second")
    crops = [photo[200:264, 300:364].copy() for photo in photos]
    faces = [
        np.asarray(Image.fromarray(crop).resize((64, 64))) for photo in photos for crop in face(photo).crops(photo)
    ]
    for label, small in (("cut from a photo", crops), ("filled by a face", faces[:150])):
        seconds = race([lambda small=small: [face(one) for one in small]], 20)[0][0]
        report(f"µs for a 64×64 picture {label}", 1e6 * seconds / len(small), most=50)


if __name__ == "__main__":
    parser = parser_of(__doc__, ("yunet", "accuracy", "peers", "calls"))
    parser.add_argument("--model", default="face")
    parser.add_argument("--yunet", type=Path, help="YuNet's network; without it, that part is left out")
    arguments = parser.parse_args()
    parts = {"yunet": partial(yunet, model=arguments.yunet)} if arguments.yunet else {}
    parts |= {one.__name__: one for one in (accuracy, peers, calls)}
    cv2.setNumThreads(1)
    _core.set_backend("avx2")
    for part in arguments.parts or parts:
        parts[part](hv.load(arguments.model))
