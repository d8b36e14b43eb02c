"""Small drawn sets that train quickly, and the paths of the files that tests share."""

import csv
import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

ASTRONAUT = Path(__file__).parents[2] / "examples/astronaut.jpg"
FIXTURES = Path(__file__).parents[1] / "fixtures"
SIGNS = {"stop": (8, math.pi / 8, "#c81e1e", "white"), "yield": (3, math.pi / 2, "white", "#c81e1e")}


def clutter(random, size=(320, 240)):
    """A picture of random shapes."""
    image = Image.fromarray(random.integers(60, 200, (4, 5, 3), np.uint8)).resize(size)
    pen = ImageDraw.Draw(image)
    for _ in range(25):
        (x, y), (width, height) = random.integers(size).tolist(), random.integers(4, 60, 2).tolist()
        shape = (pen.rectangle, pen.ellipse, pen.line)[random.integers(3)]
        shape((x, y, x + width, y + height), tuple(random.integers(256, size=3).tolist()))
    return image


def draw_sign(image, name, x, y, radius):
    """Returns the sign's box."""
    sides, start, fill, rim = SIGNS[name]
    turns = start + np.arange(sides) * 2 * math.pi / sides
    corners = np.rint(np.c_[x + radius * np.cos(turns), y + radius * np.sin(turns)]).astype(int)
    pen = ImageDraw.Draw(image)
    pen.polygon(corners.ravel().tolist(), fill, rim, radius // 6)
    if name == "stop":
        pen.text((x, y), "STOP", "white", font_size=radius * 0.55, anchor="mm")
    return [*corners.min(axis=0).tolist(), *corners.max(axis=0).tolist()]


def street(random):
    """A picture with one sign of each class, and their boxes."""
    image, boxes = clutter(random), {}
    for name, left in zip(SIGNS, random.permutation([45, 200]), strict=True):
        boxes[name] = draw_sign(image, name, *random.integers((left, 45, 24), (left + 70, 195, 40)).tolist())
    return image, boxes


def make_signs(folder, _):
    random, rows = np.random.default_rng(0), [("source", "x1", "y1", "x2", "y2", "class_name")]
    for part, count in (("train", 16), ("test", 8)):
        for number in range(count):
            image, boxes = street(random)
            image.save(path := _new(folder / f"signs/{part}/{number:02}.jpg"), quality=90)
            objects = "".join(
                f"<object><name>{name}</name><bndbox><xmin>{x1 + 1}</xmin><ymin>{y1 + 1}</ymin>"
                f"<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>"
                for name, (x1, y1, x2, y2) in boxes.items()
            )
            path.with_suffix(".xml").write_text(f"<annotation><filename>{path.name}</filename>{objects}</annotation>")
            rows += [(f"signs/train/{path.name}", *box, name) for name, box in boxes.items() if part == "train"]
    with (folder / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    street(random)[0].save(folder / "street.jpg", quality=90)


def make_crops(folder, _):
    random = np.random.default_rng(1)
    for number in range(260):
        crop = clutter(random, (96, 96)).crop((16, 16, 80, 80))
        if number < 60:
            draw_sign(crop, "stop", *random.integers((30, 30, 30), (35, 35, 35)).tolist())
        crop.convert("L").resize((24, 24)).save(_new(folder / f"crops/{str(number < 60).lower()}/{number}.png"))


def _new(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
