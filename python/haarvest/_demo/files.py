"""The demo's files, by the names that the docs' examples use."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

from numpy.random import Generator, default_rng
from PIL import Image, ImageOps

from haarvest._demo import people
from haarvest._demo.canvas import Box
from haarvest._demo.streets import CLASSES, HEIGHT, WIDTH, street
from haarvest._demo.tray import tray

type Files = Iterator[tuple[str, bytes]]

SPLITS = {"train": 24, "test": 12}
_PHOTO = Path(__file__).with_name("astronaut.jpg")
_FRAMES, _PAN = 90, 8  # The camera moves this many pixels a frame.


def demo_files() -> dict[str, bytes]:
    """Return the content of each file by its path. There is no video unless PyAV is installed."""
    makers = (_signs, _streets, _tray, _photos, _video, _people)
    return {name: content for seed, make in enumerate(makers) for name, content in make(default_rng(seed))}


def _signs(rng: Generator) -> Files:
    for split, count in SPLITS.items():
        labels = []
        for number in range(count):
            # The classes take turns, so that each has as many boxes.
            names = [CLASSES[(number + place) % len(CLASSES)] for place in range(2 + number % 2)]
            slots = rng.permutation(names + ["other"] * (rng.random() < 0.4)).tolist()
            image, boxes = street(rng, slots)
            name = f"{split}-{number + 1:02}.jpg"
            labels.append(_image_labels(name, image, [one for one in slots if one in CLASSES], boxes))
            yield f"signs/{split}/{name}", _jpeg(image)
        yield f"signs/{split}/annotations.xml", _cvat(labels)
    for number in range(3):  # These leave something to do in the studio.
        yield f"signs/new/new-{number + 1}.jpg", _jpeg(street(rng, rng.permutation(CLASSES).tolist())[0])


def _streets(rng: Generator) -> Files:
    yield "street.jpg", _jpeg(street(rng, ["stop", "other", "yield"])[0])
    for number in range(2):
        yield f"backgrounds/{number}.jpg", _jpeg(street(rng, ["other"] * number)[0])


def _tray(rng: Generator) -> Files:
    image, nuts, bolts = tray(rng)
    yield "tray.jpg", _jpeg(image)
    yield "tray.xml", _cvat([_image_labels("tray.jpg", image, ["nut"] * 3, nuts[:3])])
    for name, box in (("nut", nuts[0]), ("bolt", bolts[0])):
        image.crop(box).save(content := io.BytesIO(), "PNG")
        yield f"{name}.png", content.getvalue()


def _photos(_: Generator) -> Files:
    yield "photo.jpg", _PHOTO.read_bytes()
    with Image.open(_PHOTO) as photo:
        views = photo.reduce(2), ImageOps.mirror(photo.crop((110, 10, 340, 240))), photo.reduce(3).convert("L")
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, view in zip("abc", map(_jpeg, views), strict=True):
            archive.writestr(zipfile.ZipInfo(f"{name}.jpg"), view)
            yield f"photos/{name}.jpg", view
    yield "photos.zip", content.getvalue()


def _video(rng: Generator) -> Files:
    if not find_spec("av"):
        return
    import av

    with Image.open(_PHOTO) as photo:
        poster = photo.crop((110, 10, 340, 240))
    scene, _ = street(
        rng, ["other", "", "stop", "billboard", "limit", "yield", "", "other"], WIDTH + _FRAMES * _PAN, poster
    )
    with av.open(content := io.BytesIO(), "w", "mp4") as video:
        stream = video.add_stream("h264", 15, {"crf": "27", "threads": "1"}, width=WIDTH, height=HEIGHT)
        for left in range(0, _FRAMES * _PAN, _PAN):
            video.mux(stream.encode(av.VideoFrame.from_image(scene.crop((left, 0, left + WIDTH, HEIGHT)))))
        video.mux(stream.encode())
    yield "video.mp4", content.getvalue()


def _people(rng: Generator) -> Files:
    names = {f"people/{name}/{number}": name for name in ("ada", "grace", "alan") for number in range(1, 5)}
    names |= {"new_person/1": "edsger", "new_person/2": "edsger", "face_a": "ada", "face_b": "ada"}
    for stem, name in (names | {"stranger": "stranger"}).items():
        yield f"{stem}.jpg", _jpeg(people.portrait(rng, people.PEOPLE[name]))
    team = Image.new("RGB", (3 * people.WIDTH, people.HEIGHT))
    for place, name in enumerate(("grace", "ada", "alan")):
        team.paste(people.portrait(rng, people.PEOPLE[name]), (place * people.WIDTH, 0))
    yield "team.jpg", _jpeg(team)


def _image_labels(name: str, image: Image.Image, class_names: Sequence[str], boxes: Sequence[Box]) -> str:
    lines = "".join(
        f'    <box label="{label}" xtl="{x1}" ytl="{y1}" xbr="{x2}" ybr="{y2}"/>\n'
        for label, (x1, y1, x2, y2) in zip(class_names, boxes, strict=True)
    )
    return f'  <image name="{name}" width="{image.width}" height="{image.height}">\n{lines}  </image>\n'


def _cvat(images: Sequence[str]) -> bytes:
    """Join the labels of images in CVAT's XML. It is one file for a folder, and can hold a checksum in a comment."""
    return f"<annotations>\n  <version>1.1</version>\n{''.join(images)}</annotations>\n".encode()


def _jpeg(image: Image.Image) -> bytes:
    image.save(content := io.BytesIO(), "JPEG", quality=72, optimize=True)
    return content.getvalue()
