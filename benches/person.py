"""The bundled person model beside OpenCV's HOG people detector: python benches/person.py [MODEL].

Both are scored on crops and backgrounds that training held out. OpenCV's was trained on all of those people.
"""

import sys
from functools import partial

import cv2
import numpy as np
from PIL import Image

import haarvest as hv
from haarvest._detection.boxes import iou
from harness import race, report, score, script

RECIPE = script("train_person")
CROP, BOX = np.array(RECIPE["CROP"]), np.array(RECIPE["PERSON_IN_CROP"])
SMALLEST = CROP[0] * (BOX[2] - BOX[0])  # The width of a person in OpenCV's window.
SCENE = (800, 600)


def held_out_people() -> list[np.ndarray]:
    people = [one.image for one in RECIPE["inria"](held_out=True).examples if len(one.xyxy)]
    return [*people, *(person[:, ::-1] for person in people)]


def streets() -> tuple[list[dict[str, object]], dict[str, np.ndarray]]:
    """Each held-out person, 100 to 400 px tall, pasted with a soft edge onto a held-out background."""
    rng, truth, images = np.random.default_rng(0), [], {}
    people = held_out_people()
    edge = np.minimum(*np.meshgrid(*(np.minimum(np.arange(side), np.arange(side)[::-1]) for side in CROP)))
    mask = Image.fromarray((edge * 40).clip(0, 255).astype(np.uint8))
    for number, path in enumerate(RECIPE["backgrounds"](held_out=True)[: len(people) // 2]):
        scene = Image.open(path).convert("L").resize(SCENE)
        for side, person in enumerate(people[number :: len(people) // 2][:2]):
            size = np.rint(CROP * 100 * 4 ** rng.random() / (CROP[1] * (BOX[3] - BOX[1]))).astype(int)
            corner = rng.integers(np.divide(SCENE, (2, 1)) - size) + np.array([side * SCENE[0] // 2, 0])
            scene.paste(Image.fromarray(person).resize(tuple(size)), tuple(corner), mask.resize(tuple(size)))
            box = dict(zip(("x1", "y1", "x2", "y2"), np.tile(corner, 2) + BOX * np.tile(size, 2), strict=True))
            truth.append({"source": str(number), "ignore": 0} | box)
        images[str(number)] = np.asarray(scene)
    return truth, images


def opencv_people(hog: cv2.HOGDescriptor, grey: np.ndarray) -> hv.Detections:
    xywh, weights = hog.detectMultiScale(grey, hitThreshold=-0.3, winStride=(8, 8), scale=1.05)
    xywh = np.reshape(xywh, (-1, 4))
    return hv.Detections(np.tile(xywh[:, :2], 2) + BOX * np.tile(xywh[:, 2:], 2), np.ravel(weights))


def missed_per_window(person: hv.Detector) -> float:
    """The share of held-out people whose best fitting window scores no more than one background window in 10,000."""
    backgrounds = [np.asarray(Image.open(path).convert("L")) for path in RECIPE["backgrounds"](held_out=True)]
    # Four levels to an octave, and a window every other pixel of each. Those on the border go uncounted.
    scales = SMALLEST / person.min_size * 2 ** (np.arange(40)[:, None] / 4)
    windows = sum(
        ((one.shape[::-1] / scales - person.object_sizes[0]).clip(0) / 2).prod(axis=1).sum() for one in backgrounds
    )
    scores = np.sort(np.hstack([person._windows(one, SMALLEST, None, 1)["confidence"] for one in backgrounds]))[::-1]
    bar = scores[round(windows * 1e-4) :].max(initial=0)
    found = [person._windows(crop, SMALLEST, SMALLEST, 1) for crop in held_out_people()]
    return float(
        np.mean(
            [
                rows["confidence"][iou(rows["xyxy"], BOX * np.tile(CROP, 2))[:, 0] > 0.6].max(initial=0) <= bar
                for rows in found
            ]
        )
    )


if __name__ == "__main__":
    person, hog = hv.load(sys.argv[1] if sys.argv[1:] else "person"), cv2.HOGDescriptor()
    hog.setSVMDetector(cv2.HOGDescriptor.getDefaultPeopleDetector())
    cv2.setNumThreads(1)
    truth, pictures = streets()
    finders = {
        "haarvest": partial(person, threshold=0, min_size=SMALLEST, threads=1),
        "OpenCV": partial(opencv_people, hog),
    }
    seconds, found = race([lambda find=find: {n: find(p) for n, p in pictures.items()} for find in finders.values()], 1)
    for name, time, boxes in zip(finders, seconds, found, strict=True):
        print(f"{name:10}{1e3 * time / len(pictures):8.2f} ms a picture, AP {score(truth, boxes, 0.5)['ap']:.3f}")
    report("times as fast as OpenCV", seconds[1] / seconds[0], 20)
    report("missed at 1e-4 false positives per window, %", 100 * missed_per_window(person), most=4)
