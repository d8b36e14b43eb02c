"""Training from a few boxes or one cut-out, and tilted parts: python benches/few.py [PART...] [--rank N].

The parts are boxes, one, cutouts, angles and notice. The first three use each task's most crowded training picture, or
with --rank the Nth after it. The cutouts part needs OpenCV, for `matchTemplate`.
"""

import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

import haarvest as hv
from haarvest._detection.boxes import nms
from harness import DATA, parser_of, read_truth, score

TUNED_ON, HELD_BACK, OTHERS = ("aerial-cars", "apples", "pills"), ("embryos", "rebar"), ("screws", "trees")
EDGES = ("x1", "y1", "x2", "y2")
PART_OUTLINES = {
    "bolt": [(0, 0), (26, 0), (26, 12), (19, 12), (19, 64), (7, 64), (7, 12), (0, 12)],
    "bracket": [(0, 0), (13, 0), (13, 36), (38, 36), (38, 50), (0, 50)],
    "key": [(4, 0), (24, 0), (28, 20), (18, 26), (18, 46), (25, 50), (25, 58), (10, 58), (10, 26), (0, 20)],
}


def crowded(task: str, rank: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A picture, its boxes, and the indexes of those at the quartiles of height."""
    boxes = defaultdict(list)
    for row in read_truth(DATA / "tasks" / task / "train.csv"):
        if row["x1"] and row["ignore"] != "1":
            boxes[row["source"]].append([float(row[edge]) for edge in EDGES])
    source = sorted(boxes, key=lambda name: -len(boxes[name]))[rank]
    xyxy = np.array(boxes[source], np.float32)
    order = np.argsort(xyxy[:, 3] - xyxy[:, 1], kind="stable")
    pixels = np.asarray(Image.open(DATA / "tasks" / task / source).convert("RGB"))
    return pixels, xyxy, order[np.arange(1, 4) * len(order) // 4]


def figures(found: hv.Detections, xyxy: np.ndarray, given: np.ndarray) -> dict[str, float]:
    """The independent scorer's figures on the objects that were not given."""
    truth = [
        {"source": "picture", "ignore": str(int(index in given))} | dict(zip(EDGES, map(str, box), strict=True))
        for index, box in enumerate(xyxy)
    ]
    return score(truth, {"picture": found}, 0.5)


def f1(found: hv.Detections, xyxy: np.ndarray, given: np.ndarray, threshold: float) -> float:
    own = figures(found[found.confidence >= threshold], xyxy, given)
    hits = own["recall"] * own["objects"]
    return 2 * hits / (hits + own["false_positives"] + own["objects"])


def from_boxes(task: str, rank: int, chosen: slice, effort: str) -> dict[str, float]:
    pixels, xyxy, quartiles = crowded(task, rank)
    start, given = time.perf_counter(), quartiles[chosen]
    found = hv.train([(pixels, xyxy[given])], partial=True, effort=effort)(pixels, threshold=0)
    seconds, count = time.perf_counter() - start, np.sum(found.confidence >= 0.5)
    ap = figures(found, xyxy, given)["ap"]
    return {"AP": ap, "objects": len(xyxy), "count": count, "count's error": abs(count / len(xyxy) - 1), "s": seconds}


def match_template(pixels: np.ndarray, template: np.ndarray, least: float) -> hv.Detections:
    """The peaks of the normalised correlation in colour, at seven scales from `least` to its inverse."""
    import cv2

    boxes, scores = [], []
    for scale in np.geomspace(least, 1 / least, 7):
        scaled = cv2.resize(template, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        response = cv2.matchTemplate(pixels, scaled, cv2.TM_CCOEFF_NORMED)
        y, x = np.nonzero((response == cv2.dilate(response, np.ones((5, 5)))) & (response > 0.1))
        boxes.append(np.c_[x, y, x + scaled.shape[1], y + scaled.shape[0]])
        scores.append(response[y, x].clip(max=1))
    xyxy, confidence = np.vstack(boxes), np.hstack(scores)
    kept = nms(xyxy, confidence, 0.3, 0.65)[:600]
    return hv.Detections(xyxy[kept], confidence[kept])


def from_cut_out(task: str, rank: int) -> dict[str, float]:
    pixels, xyxy, quartiles = crowded(task, rank)
    given = quartiles[1:2]
    x1, y1, x2, y2 = xyxy[given[0]].round().astype(int).clip(0)
    ours = hv.train(pixels[y1:y2, x1:x2])(pixels, threshold=0)
    # OpenCV gets the range of scales that suits it best, as well as its best threshold.
    theirs = [match_template(pixels, pixels[y1:y2, x1:x2], least) for least in (0.6, 0.75, 0.9)]

    def best(found: hv.Detections) -> float:
        return max(f1(found, xyxy, given, least) for least in found.confidence[: 2 * len(xyxy) : len(xyxy) // 50 + 1])

    return {
        "AP": figures(ours, xyxy, given)["ap"],
        "OpenCV's AP": max(figures(one, xyxy, given)["ap"] for one in theirs),
        "default F1": f1(ours, xyxy, given, 0.5),
        "best F1": best(ours),
        "OpenCV's best F1": max(map(best, theirs)),
    }


def tray(name: str, seed: int) -> tuple[Image.Image, Image.Image, np.ndarray, np.ndarray]:
    """A cut-out of a part, and a noisy picture of 75 at random angles, with their centres and angles."""
    rng, outline = np.random.default_rng(seed), 4 * np.array(PART_OUTLINES[name])
    part = Image.new("RGBA", tuple(outline.max(axis=0).tolist()))
    ImageDraw.Draw(part).polygon(outline.ravel().tolist(), (170, 165, 150, 255), (95, 90, 85, 255), 6)

    def photographed(size: tuple[int, int], centres: np.ndarray, angles: np.ndarray) -> Image.Image:
        image = Image.new("RGB", (4 * size[0], 4 * size[1]), (60, 75, 90))
        for centre, angle in zip(centres, angles, strict=True):
            turned = part.rotate(angle, Image.Resampling.BICUBIC, expand=True)
            image.paste(turned, tuple((4 * centre - np.divide(turned.size, 2)).astype(int).tolist()), turned)
        pixels = np.asarray(image.reduce(4).filter(ImageFilter.GaussianBlur(0.5)))
        light = np.linspace(1 - size[0] / 5000, 1 + size[0] / 5000, size[0])[:, None]
        return Image.fromarray((pixels * light + rng.normal(0, 4, pixels.shape)).clip(0, 255).astype(np.uint8))

    places = rng.permutation(np.dstack(np.meshgrid(range(11), range(8))).reshape(-1, 2))[:75]
    centres, angles = 45 + 68 * places + rng.uniform(-5, 5, (75, 2)), rng.uniform(0, 360, 75)
    size = part.width // 4 + 6, part.height // 4 + 6
    cut_out = photographed(size, np.divide([size], 2), np.zeros(1))
    return cut_out, photographed((770, 566), centres, angles), centres, angles


def at_angles(name: str, seed: int) -> dict[str, float]:
    cut_out, image, centres, angles = tray(name, seed)
    detector = hv.train(cut_out)
    found = detector(image, angles=range(0, 360, 15))
    nearest = np.linalg.norm(found.corners.mean(axis=1)[:, None] - centres, axis=2).argmin(axis=1)
    errors = np.abs((found.angle - angles[nearest] + 180) % 360 - 180)
    return {
        "count of 75": len(found),
        "parts found": len(set(nearest)),
        "median error °": np.median(errors),
        "over 10°": np.sum(errors > 10),
        "count at 30°": len(detector(image, angles=range(0, 360, 30))),
    }


def noticed(task: str, rank: int) -> dict[str, float]:
    """Whether training without `partial` advises it."""
    pixels, xyxy, quartiles = crowded(task, rank)

    def advises(boxes: np.ndarray) -> bool:
        with warnings.catch_warnings(record=True, action="always") as caught:
            hv.train([(pixels, boxes)], refine=False, rounds=8)
        return any("partial" in str(one.message) for one in caught)

    return {"with three boxes": advises(xyxy[quartiles]), "with all boxes": advises(xyxy)}


PARTS: dict[str, Callable[[str, int], dict[str, float]]] = {
    "boxes": partial(from_boxes, chosen=slice(3), effort="normal"),
    "one": partial(from_boxes, chosen=slice(1, 2), effort="quick"),
    "cutouts": from_cut_out,
    "angles": at_angles,
    "notice": noticed,
}


def rows_of(part: str, rank: int) -> Iterator[tuple[str, dict[str, Any]]]:
    rows = {}
    for name in PART_OUTLINES if part == "angles" else (*TUNED_ON, *HELD_BACK, *OTHERS):
        rows[name] = PARTS[part](name, rank)
        yield name, rows[name]
        if name == HELD_BACK[-1]:
            yield "mean of five", {key: np.mean([row[key] for row in rows.values()]) for key in rows[name]}


def main() -> None:
    parser = parser_of(__doc__, PARTS)
    parser.add_argument("--rank", type=int, default=0)
    given = parser.parse_args()
    warnings.simplefilter("ignore", hv.HaarvestWarning)
    for part in given.parts or PARTS:
        print(f"\n{part}")
        for name, row in rows_of(part, given.rank):
            print(f"{name:14}", *(f"{key} {value:<7.3g}" for key, value in row.items()), flush=True)


if __name__ == "__main__":
    main()
