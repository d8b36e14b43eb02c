"""The parts of scaling.py that go through the command line, `Detector.batch` and the studio, on all cores.

A floor is the bare work with Pillow or PyAV, shared perfectly among the cores. A command's also has the time to import
NumPy and Pillow.
"""

import io
import shutil
from collections.abc import Callable
from contextlib import closing
from functools import cache, partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import haarvest as hv
from batch import CORES, FACE, bare_image, bare_video, batch, detect, import_basics, small_face, write_pan
from harness import DATA, folder_of, python, race, report, seconds
from samples import crowd, odd_images, photo
from studio import SIGN, SIGNS, Page, Server, chromium, open_once, painted

_numbers = count()
_QUICK_SECONDS = 0.6


@cache
def start_up() -> float:
    return seconds(import_basics)


def beside(label: str, ours: float, floor: float, most: float) -> None:
    report(f"{label} ({ours:.2f} s)", ours / floor, most=most)


def best(job: Callable[..., Any], *arguments: Any) -> float:
    """Short work gets a second turn."""
    first = seconds(job, *arguments, repeats=1)
    return first if first > _QUICK_SECONDS else min(first, seconds(job, *arguments, repeats=1))


def saved(pixels: Any, suffix: str, **options: Any) -> Path:
    path = Path(f"{next(_numbers)}.{suffix}")
    Image.fromarray(np.asarray(pixels)).save(path, compress_level=1, method=0, **options)
    return path


def both(label: str, source: Any, floor: float, most: float = 1.5) -> tuple[float, float]:
    times = best(batch, source), best(detect, source)
    beside(f"batch, {label}", times[0], floor, most)
    beside(f"detect, {label}", times[1], floor + start_up(), most)
    return times


def files(scale: float) -> None:
    """Each kind of file, over decoding and scanning it."""
    colour, odd = photo(1000, 750), odd_images(1000)
    folders = {
        "colour JPEGs": (saved(colour, "jpg"), 200),
        "grey JPEGs": (saved(photo(1000, 750, "L"), "jpg"), 200),
        "colour PNGs": (saved(colour, "png"), 60),
        "16-bit grey PNGs": (saved(photo(1000, 750, "L") * np.uint16(257), "png"), 60),
        "WebPs": (saved(colour, "webp"), 80),
        "TIFFs": (saved(colour, "tif"), 200),
        "flat PNGs": (saved(odd["flat"], "png"), 200),
        "JPEGs of noise": (saved(odd["noise"], "jpg"), 150),
    }
    for name, (path, copies) in folders.items():
        copies = max(CORES, round(copies * scale))
        # Pillow would clip 16 bits to white, which is no work to scan.
        bare = (lambda path: FACE(np.asarray(Image.open(path)), threads=1)) if "16" in name else bare_image
        both(f"{copies} {name}", folder := folder_of([path], copies), floor := copies * seconds(bare, path) / CORES)
        if name == "colour JPEGs":
            both("a zip of them", shutil.make_archive("photos", "zip", folder), floor)

    side = 10_000 * scale**0.5
    for name, (sides, suffix, options) in {
        "JPEG": ((side, side), "jpg", {}),
        "TIFF": ((side / 2, side / 2), "tif", {}),
    }.items():
        path = saved(photo(*sides), suffix, **options)
        floor = best(bare_image, path, CORES) + start_up()
        beside(f"detect, a {name} of {np.prod(sides) / 1e6:.0f} megapixels", best(detect, path), floor, 1.5)


def many(scale: float) -> None:
    """Small pictures, where the Python around each is most of the work."""
    path, few = saved(small_face(), "jpg"), max(CORES, round(1500 * scale))
    each = seconds(lambda: [bare_image(path) for _ in range(100)]) / 100 / CORES
    tenth, whole = (both(f"{n:,} JPEGs of 64×64", folder_of([path], n), n * each, 3) for n in (few, 10 * few))
    beside("detect, ten times the pictures, over a tenth", whole[1], tenth[1], 12)
    arrays = [photo(640, 480)] * max(CORES, round(600 * scale))
    floor = len(arrays) * seconds(partial(FACE, threads=1), arrays[0]) / CORES
    beside(f"batch, {len(arrays)} arrays, over scanning them", best(batch, arrays), floor, 1.5)


def outputs(scale: float) -> None:
    """Each output, over decoding and scanning, and encoding and writing the pictures that it asks for."""

    def bare_copies(path: Path, crops: bool) -> None:
        found = bare_image(path)
        with Image.open(path) as whole:
            for part in map(whole.crop, found.xyxy.tolist()) if crops else [whole.convert("RGB")]:
                part.save(f"{next(_numbers)}{path.suffix}", quality=92, compress_level=1)

    packed = saved(crowd(max(400, round(4000 * scale**0.5))), "jpg")
    boxes = f"crowds of {len(bare_image(packed)):,}"
    floor = 6 * seconds(bare_image, packed) / CORES + start_up()
    for name, out in {"CSV": "o.csv", "JSON Lines": "o.jsonl", "COCO": "o.json", "YOLO": "labels"}.items():
        command = partial(detect, folder_of([packed], 6), "--counts", "c.csv", out=out)
        beside(f"detect, 6 {boxes} as {name}", best(command), floor, 1.5)
    colour = photo(1000, 750)
    for name, path, copies in (
        ("JPEGs", saved(colour, "jpg"), max(CORES, round(100 * scale))),
        ("PNGs", saved(colour, "png"), max(CORES, round(30 * scale))),
        (boxes, packed, CORES),
    ):
        for option in ("--draw", "--crops"):
            floor = copies * best(bare_copies, path, option == "--crops") / CORES + start_up()
            ours = best(detect, folder_of([path], copies), option, f"out-{next(_numbers)}")
            beside(f"detect {option}, {copies} {name}", ours, floor, 2)


def videos(scale: float) -> None:
    for width, height, times in ((320, 240, 100), (1920, 1080, 6)):
        write_pan(name := f"{height}.h264", width, height, frames := max(2, round(25 * scale)), times)
        both(f"{frames * times:,} frames of {height}p", name, best(bare_video, name) / CORES)
    encoding = seconds(write_pan, "720.h264", 1280, 720, frames := max(2, round(60 * scale)), 1, repeats=1)
    floor = encoding + best(bare_video, "720.h264") / CORES + start_up()
    beside(f"detect --draw, {frames} frames of 720p", best(detect, "720.h264", "--draw", "drawn"), floor, 2)


def commands(scale: float) -> None:
    """The other commands, over the same call in a process that is running already."""
    data, people = SIGNS / "training.xml", Path("people")
    for number, face in enumerate(sorted((DATA / "faces/wider_dev/images").iterdir())[:8]):
        (people / str(number // 4)).mkdir(parents=True, exist_ok=True)
        FACE(face, threshold=0)[:1].crops(face)[0].save(people / f"{number // 4}/{number}.png")
    calls = {
        ("train", data, "--out", "signs.hv"): lambda: hv.train(data, progress=False),
        ("evaluate", "signs.hv", data): lambda: hv.evaluate(hv.load("signs.hv"), data),
        ("inspect", "signs.hv"): lambda: hv.load("signs.hv").facts(),
        ("recognize", "fit", people, "--out", "people.hv"): lambda: hv.Recognizer().fit(people),
    }
    for arguments, call in calls.items():
        ours = best(python, "-m", "haarvest", *arguments)
        beside(f"{arguments[0]}, over the call and importing NumPy and Pillow", ours, best(call) + start_up(), 2.5)


def studio(scale: float) -> None:
    """In Chromium."""
    large = saved(photo(8660 * scale**0.5, 5774 * scale**0.5), "jpg")
    folders = [folder_of([SIGN], 100), folder_of([SIGN], count := round(10_000 * scale)), folder_of([large], 1)]
    with chromium() as driver:
        page = Page(driver)
        serving = partial(python, "-c", "import numpy, PIL.Image, starlette.applications, uvicorn")
        (floor, few, lots, heavy), _ = race([serving, *(partial(open_once, page, one) for one in folders)], 2)
        beside("studio, opening 100 pictures, over importing its libraries", few, floor, 4)
        beside(f"studio, opening {count:,} pictures, over 100", lots, few, 1.5)
        recoding = best(lambda: Image.open(large).save(io.BytesIO(), "JPEG", quality=92))
        beside(f"studio, opening {50 * scale:.0f} megapixels, over that and recoding them", heavy, few + recoding, 2.5)

        def drag_there_and_back() -> None:
            for ends in ((40, 40, 60, 60), (60, 60, 40, 40)):
                page.drag(*ends)
                painted(page)

        times, grid = [], [[x, y, x + 12, y + 12] for y in range(100, 740, 16) for x in range(100, 900, 16)]
        for others in ([], grid[: round(2000 * scale)]):
            with closing(Server(folder_of([saved(photo(1000, 750), "jpg")], 1))) as server:
                server.label(0, [10, 10, 70, 70], *others, finished=False)
                times.append(race([lambda: (page.open(server), painted(page)), drag_there_and_back], 2)[0])
        for action, alone, crowded in zip(("showing", "moving one of"), *times, strict=True):
            beside(f"studio, {action} {len(others):,} boxes, over a lone box", crowded, alone, 3)
