"""The bundled face model beside OpenCV 4.14's cascades and dlib: python benches/faces.py [PART...] [--model FILE].

The parts are peers, photos, accuracy, calls and training; the last needs PyTorch, and runs only when named.
Pictures are decoded and grey, faces go down to 24 px, and one thread works unless a row says otherwise.
"""

import resource
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory

import cv2
import dlib
import numpy as np
from PIL import Image

import haarvest as hv
from haarvest import _core
from harness import DATA, ROOT, above, parser_of, race, read_truth, report, score, script

SMALLEST = 24
CASCADES = {
    "OpenCV alt2": "haarcascades/haarcascade_frontalface_alt2.xml",
    "OpenCV default": "haarcascades/haarcascade_frontalface_default.xml",
    "OpenCV LBP": "lbpcascades/lbpcascade_frontalface.xml",
}
Find = Callable[[np.ndarray], hv.Detections]


def labelled(name: str) -> tuple[list[dict[str, str]], dict[str, np.ndarray]]:
    paths = sorted((DATA / "faces" / name / "images").iterdir())
    return read_truth(DATA / "faces" / name / "truth.csv"), {
        p.name: np.asarray(Image.open(p).convert("L")) for p in paths
    }


def ours(face: hv.Detector, backend: str | None = None, **options: object) -> Find:
    def find(grey: np.ndarray) -> hv.Detections:
        _core.set_backend(backend or _core.backends()[0])
        return face(grey, **{"threshold": 0, "min_size": SMALLEST, "threads": 1} | options)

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
    own = {f"haarvest, {name}": ours(face, name) for name in _core.backends()[:-1]}
    others = {name: cascade(file) for name, file in CASCADES.items()} | {"dlib HOG": dlib_hog()}
    jobs = {name: partial(scan, find, images) for name, find in (own | others).items()}
    seconds, found = (dict(zip(jobs, results, strict=True)) for results in race(list(jobs.values()), 2))
    megapixels = sum(grey.size for grey in images.values()) / 1e6
    print(f"{'cmu_mit':20}{'ms/megapixel':>14}{'beside alt2':>13}{'AP':>7}{'recall at 10 FP':>17}")
    for name, time in seconds.items():
        figures, ratio = score(truth, found[name], 0.3), seconds["OpenCV alt2"] / time
        ap, recall = figures["ap"], figures["recall_at_10_fp"]
        print(f"{name:20}{1e3 * time / megapixels:14.2f}{ratio:12.1f}x{ap:7.3f}{recall:17.3f}")
    for name, target in (("haarvest, avx512", 150), ("haarvest, avx2", 50)):
        if name in seconds:
            report(f"{name}: times as fast as alt2", seconds["OpenCV alt2"] / seconds[name], target)


def photos(face: hv.Detector) -> None:
    """Colour photos have more texture and more faces than CMU+MIT's scans. A fifth of them is enough."""
    images = dict(list(labelled("wider_dev")[1].items())[::5])
    (own, theirs), _ = race([partial(scan, find, images) for find in (ours(face), cascade(CASCADES["OpenCV alt2"]))], 2)
    report("wider_dev: times as fast as alt2", theirs / own)


def accuracy(face: hv.Detector) -> None:
    truth, images = labelled("cmu_mit")
    found = {name: ours(face)(grey) for name, grey in images.items()}
    figures, at_default = score(truth, found, 0.3), score(truth, above(found, face.threshold), 0.3)
    report("cmu_mit AP", figures["ap"], 0.965)
    report("cmu_mit recall at 10 false positives", figures["recall_at_10_fp"], 0.94)
    report("cmu_mit recall at the default threshold", at_default["recall"], 0.9)
    report("cmu_mit false positives at the default threshold", at_default["false_positives"], most=15)
    report("cmu_mit AP, turned at random, with angles every 30°", turned_ap(face, truth, images), 0.85)
    truth, images = labelled("wider_dev")
    report("wider_dev AP", score(truth, {name: ours(face)(grey) for name, grey in images.items()}, 0.5)["ap"], 0.92)

    frontal = [one for one in script("train_face")["fairface"]("val").examples if one.group]
    groups = np.array([one.group for one in frontal])
    is_found = face.classify([one.image for one in frontal]).is_object
    recalls = {str(group): is_found[groups == group].mean() for group in np.unique(groups)}
    print(f"FairFace recall: all {is_found.mean():.3f},", ", ".join(f"{g} {r:.3f}" for g, r in recalls.items()))
    report("FairFace, points from the worst group to all", 100 * (is_found.mean() - min(recalls.values())), most=3)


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


def training(_: hv.Detector) -> None:
    with TemporaryDirectory() as folder:
        command = [sys.executable, ROOT / "scripts/train_face.py", f"{folder}/face.hv"]
        (seconds,), _ = race([partial(subprocess.run, command, check=True)], 1)
    report("minutes to train, on every core", seconds / 60, most=5)
    report("GB at the peak", resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9, most=3)


if __name__ == "__main__":
    parts = {one.__name__: one for one in (peers, photos, accuracy, calls, training)}
    parser = parser_of(__doc__, parts)
    parser.add_argument("--model", default="face")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    for part in arguments.parts or ("peers", "photos", "accuracy", "calls"):
        parts[part](hv.load(arguments.model))
