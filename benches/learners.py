"""HOG and the trees, beside dlib, OpenCV's people detector and scikit-learn. Scans are timed on one thread.

    python benches/learners.py                      every target
    python benches/learners.py hog people           only these parts
    python benches/learners.py --share 0.02         a quick check that it runs

It needs the data in ../shared.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import cv2
import dlib
import numpy as np
from PIL import Image
from sklearn.ensemble import RandomForestClassifier

import haarvest as hv
from haarvest import _core
from haarvest._image.reading import read_image
from haarvest._methods.hog.model import HogDetector
from haarvest._training.mining import MiningImage
from haarvest.datasets import read_dataset
from harness import DATA, race, report
from methods import SMALLEST_FACE, apart, backgrounds, ms_per_megapixel, photos, some, train_on_faces, training_parser

TIMED_SHARE = 0.25  # Of the photos, for races with slow peers.


def hog(share: float, threads: int | None, cell_size: int = 6) -> None:
    outcome, name = apart(train_on_faces, "hog", share, threads, cell_size=cell_size), f"hog, cells of {cell_size} px"
    report(f"{name}: AP", outcome.ap, {6: 0.88, 3: 0.93}[cell_size])
    report(f"{name}: seconds of training", outcome.seconds, most=60)
    report(f"{name}: gigabytes", outcome.gigabytes, most=2)
    # dlib's window is 80 px, and it doubles the picture once.
    images, peer = photos(share * TIMED_SHARE), dlib.get_frontal_face_detector()
    ours = ms_per_megapixel(lambda photo: outcome.detector(photo, min_size=40, threads=1), images)
    report(f"{name}: ms per megapixel, faces from 40 px", ours)
    theirs = ms_per_megapixel(lambda photo: peer(photo, 1), images)
    report(f"{name}: times as fast as dlib", theirs / ours, 4)


def fine_hog(share: float, threads: int | None) -> None:
    hog(share, threads, 3)


def missed_by(peer: cv2.HOGDescriptor, crops: Sequence[np.ndarray], scenery: Sequence[Path]) -> float:
    """At 1e-4 false alarms per window, over six levels per octave."""

    def scores(image: np.ndarray) -> np.ndarray:
        return np.ravel(peer.detect(image, -100, (8, 8))[1])

    empty = []
    for image in (np.asarray(Image.open(path).convert("L")) for path in scenery):
        octaves = np.log2(min(image.shape[0] / 128, image.shape[1] / 64))
        empty += [scores(cv2.resize(image, None, fx=f, fy=f)) for f in 0.5 ** np.arange(0, octaves, 1 / 6)]
    return float(np.mean(np.hstack([scores(crop) for crop in crops]) <= np.quantile(np.hstack(empty), 1 - 1e-4)))


def people(share: float, threads: int | None) -> None:
    """A fifth of the people and of the backgrounds is held out. A photo's crops, mirrors included, stay together."""
    data, scenery = read_dataset(DATA / "people/inria_crops.zip"), backgrounds(share)
    examples = some(data.examples, share)
    photo_of = {one.name: re.sub(r"[a-z]*\.jpg$", "", one.name) for one in examples if len(one.xyxy)}
    held = set(sorted(set(photo_of.values()))[::5])
    learned = replace(data, examples=tuple(one for one in examples if photo_of.get(one.name) not in held))
    negatives = [path for number, path in enumerate(scenery) if number % 5]
    detector = hv.train(learned, negatives=negatives, method="hog", threads=threads, progress=False)

    header = detector.info
    header["templates"][0]["floor"] = -1e6
    every_window = HogDetector(header, detector._arrays)._windows

    def inside(path: Path) -> np.ndarray:
        """As in the paper, windows that hang over the border do not count. They are easy, and half of all."""
        image = Image.open(path).convert("L")
        rows = every_window(np.asarray(image), 64, None, 1)
        near, far = np.hsplit(rows["xyxy"], 2)
        return rows["confidence"][((near > -0.5) & (far < np.add(image.size, 0.5))).all(axis=1)]

    empty = [inside(path) for path in scenery[::5]]
    threshold = np.quantile(np.concatenate(empty), 1 - 1e-4)
    crops = [read_image(one.image, "rgb", grey=True).pixels for one in examples if photo_of.get(one.name) in held]
    windows = np.vstack([every_window(crop, 64, 64, 1) for crop in crops])
    whole = windows[np.abs(windows[:, :4] - (0, 0, 64, 128)).max(axis=1) < 1, 4]
    assert len(whole) == len(crops)
    label = f"hog, {len(crops)} people: missed at 1e-4 false alarms per window, of {sum(map(len, empty))}"
    report(label, np.mean(whole <= threshold), most=0.1)

    peer = cv2.HOGDescriptor()
    peer.setSVMDetector(cv2.HOGDescriptor_getDefaultPeopleDetector())
    cv2.setNumThreads(1)
    report("    OpenCV, which was trained on these very people", missed_by(peer, crops, scenery[::20]))
    images = [photo for photo in photos(share * TIMED_SHARE) if min(photo.shape) >= 128]
    ours = ms_per_megapixel(lambda photo: detector(photo, threads=1), images)
    report("hog, people: ms per megapixel", ours)
    report("hog, people: times as fast as OpenCV", ms_per_megapixel(peer.detectMultiScale, images) / ours, 4)
    step = 2 ** (1 / header["levels_per_octave"])
    theirs = ms_per_megapixel(lambda photo: peer.detectMultiScale(photo, scale=step), images)
    report("    when it scans as few levels", theirs / ours)


def forest(share: float, threads: int | None) -> None:
    with patch.object(RandomForestClassifier, "fit", autospec=True, side_effect=RandomForestClassifier.fit) as fit:
        outcome = train_on_faces("forest", share, threads)
    report("forest: AP", outcome.ap, 0.85)
    peer, (trees,) = fit.call_args.args[0].set_params(n_jobs=1), outcome.detector._forests
    levels, photo = outcome.detector.info["levels_per_octave"], photos(share)[0][:400, :400].copy()
    unsparing = replace(trees, reject_thresholds=np.zeros_like(trees.reject_thresholds))
    features = np.empty((photo.size, len(trees.features)), np.uint16)
    image = MiningImage(_core.Pyramid(photo, False), SMALLEST_FACE)
    windows = _core.forest_scanner([unsparing], levels).mine([image], features, budget=1 << 60)[0]
    samples = features[windows["row"]].astype(np.float32)
    (seconds,), (scores,) = race([lambda: peer.predict_proba(samples)[:, 1]], 1)
    theirs = 1e9 * seconds / photo.size
    difference = 1e6 * np.abs(scores - windows["score"]).max()
    report(f"forest: largest difference from predict_proba in {len(scores)}, in millionths", difference, most=2)

    def speed_up(scanner: _core.Scanner) -> float:
        return theirs / ms_per_megapixel(lambda one: scanner.detect(one, SMALLEST_FACE, None, 1), [photo] * 5)

    report("forest: times as fast, pixels to boxes", speed_up(_core.forest_scanner([trees], levels)), 20)
    unsparing.reject_thresholds[-1] = trees.reject_thresholds[-1]
    report("    with every tree run on every window", speed_up(_core.forest_scanner([unsparing], levels)))


def ranking(share: float, threads: int | None) -> None:
    below = -np.inf
    for method in ("tree", "bagging", "forest"):
        ap = train_on_faces(method, share, threads).ap
        report(f"{method}: AP", ap, below)
        below = ap


if __name__ == "__main__":
    parts = {part.__name__: part for part in (hog, fine_hog, people, forest, ranking)}
    options = training_parser(__doc__, parts).parse_args()
    for name in options.parts or parts:
        parts[name](options.share, options.threads)
