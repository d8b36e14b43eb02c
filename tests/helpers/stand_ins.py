"""Stand-ins for the files that the docs' examples mention."""

import csv
import math
import shutil
import zipfile
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw

import haarvest as hv

ASTRONAUT = Path(__file__).parents[2] / "examples/astronaut.jpg"
FIXTURES = Path(__file__).parents[1] / "fixtures"
OPENCV_CASCADES = Path("/usr/share/opencv4/haarcascades")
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


def make_photos(folder, _):
    for name in ("photo", "team", "examples/astronaut", "photos/a", "photos/b", "photos/c"):
        shutil.copy(ASTRONAUT, _new(folder / f"{name}.jpg"))
    shutil.make_archive(folder / "photos", "zip", folder / "photos")


def make_video(folder, _):
    with av.open(folder / "video.mp4", "w") as video, Image.open(ASTRONAUT) as image:
        stream = video.add_stream("mpeg4", rate=6, width=256, height=256)
        for _ in range(6):
            video.mux(stream.encode(av.VideoFrame.from_image(image.resize((256, 256)))))
        video.mux(stream.encode())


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


def make_signs_model(folder, _):
    hv.train(folder / "signs", progress=False).save(folder / "signs.hv")


def make_crops(folder, _):
    random = np.random.default_rng(1)
    for number in range(260):
        crop = clutter(random, (96, 96)).crop((16, 16, 80, 80))
        if number < 60:
            draw_sign(crop, "stop", *random.integers((30, 30, 30), (35, 35, 35)).tolist())
        crop.convert("L").resize((24, 24)).save(_new(folder / f"crops/{str(number < 60).lower()}/{number}.png"))


def make_backgrounds(folder, _):
    for number in range(4):
        clutter(np.random.default_rng(10 + number)).save(_new(folder / f"backgrounds/{number}.jpg"))


def make_people(folder, shared):
    sources = {"face_a.png": (1, 7), "face_b.png": (1, 8), "stranger.png": (5, 1)}
    for person, name in enumerate(("people/ada", "people/grace", "people/alan", "new_person"), 1):
        sources |= {f"{name}/{n}.png": (person, n) for n in range(1, 5 if name == "new_person" else 7)}
    with zipfile.ZipFile(shared / "data/recognition/orl.zip") as archive:
        for name, (person, number) in sources.items():
            _new(folder / name).write_bytes(archive.read(f"s{person}/{number:02}.png"))


def make_cascades(folder, _):
    for name in ("default", "alt2"):
        shutil.copy(OPENCV_CASCADES / f"haarcascade_frontalface_{name}.xml", folder)
    shutil.copy(folder / "haarcascade_frontalface_alt2.xml", folder / "cascade.xml")


# A maker runs if a page's examples hold any of its words.
MAKERS = {
    make_photos: ("photo", "team.jpg", "astronaut"),
    make_video: ("video.mp4",),
    make_signs: ("signs", "labels.csv", "street.jpg"),
    make_crops: ("crops",),
    make_backgrounds: ("backgrounds",),
    make_people: ("people", "face_a", "face_b", "stranger", "new_person"),
    make_cascades: ("cascade",),
}


def prepare(folder, shared, examples):
    """Write what the text `examples` needs."""
    for make, words in MAKERS.items():
        if any(word in examples for word in words):
            make(folder, shared)
    before, named, _ = examples.partition("signs.hv")
    if named and not before.endswith(("--out ", 'save("')):
        make_signs_model(folder, shared)


def _new(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
