"""Training speed and accuracy of `evolve-classic` and `viola-jones`, against their targets and opencv_traincascade.

    python benches/textbook.py                              the quick parts: ten, solve and stages
    python benches/textbook.py stages --traincascade PATH   with the peer, which takes minutes for each stage
    python benches/textbook.py mined cascade                whole detectors, scored on CMU+MIT; minutes each

It needs the data in ../shared. opencv_traincascade is in conda-forge's libopencv 3.4.
"""

import argparse
import struct
import subprocess
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from PIL import Image

import haarvest as hv
from haarvest.datasets import read_dataset
from harness import DATA, report

FACES, BACKGROUNDS = DATA / "faces/caltech_crops.zip", DATA / "backgrounds"
SIDE = 24


def timed(data: Any, options: argparse.Namespace, **arguments: Any) -> tuple[hv.Detector, float]:
    """The whole call counts: reading, mining, learning and calibration."""
    start = perf_counter()
    return hv.train(data, threads=options.threads, progress=False, **arguments), perf_counter() - start


def some_backgrounds(count: int) -> list[Path]:
    paths = sorted(BACKGROUNDS.glob("*.jpg"))
    return paths[:: len(paths) // count][:count]


def write_crops(folder: Path, faces: int, others: int) -> list[np.ndarray]:
    """Fill true/ and false/, and return the faces."""
    rng, written = np.random.default_rng(0), []
    (folder / "true").mkdir(parents=True)
    with zipfile.ZipFile(FACES) as archive:
        for number, name in enumerate(archive.namelist()[:faces]):
            face = Image.open(archive.open(name)).convert("L").resize((SIDE, SIDE), Image.Resampling.BILINEAR)
            face.save(folder / f"true/{number}.png")
            written.append(np.asarray(face))
    for number, path in enumerate(some_backgrounds(others // 30) if others else []):
        (folder / "false").mkdir(exist_ok=True)
        picture = Image.open(path).convert("L")
        for crop in range(30):
            side = rng.uniform(SIDE, min(picture.size) / 2 + SIDE)
            x, y = (rng.random(2) * (np.array(picture.size) - side)).tolist()
            picture.crop((x, y, x + side, y + side)).resize((SIDE, SIDE)).save(folder / f"false/{number}-{crop}.png")
    return written


def on_cmu_mit(detector: hv.Detector) -> hv.Report:
    test = read_dataset(DATA / "faces/cmu_mit/truth.csv")
    return hv.evaluate(detector, replace(test, classes=detector.classes), iou=0.3)


def ten(folder: Path, options: argparse.Namespace) -> None:
    write_crops(folder, round(1000 * options.scale), round(9000 * options.scale))
    _, seconds = timed(folder, options, method="evolve-classic", rounds=10)
    report("evolve-classic: seconds for ten detectors", seconds, most=2)


def solve(folder: Path, options: argparse.Namespace) -> None:
    write_crops(folder, round(1000 * options.scale), round(9000 * options.scale))
    detector, seconds = timed(folder, options, method="evolve-classic", mining=False)
    errors = detector.info["training"][detector.classes[0]]["error"]
    report(f"evolve-classic: training error after {len(errors)} rounds, {seconds:.0f} s", errors[-1], most=0)


def stages(folder: Path, options: argparse.Namespace) -> None:
    count, backgrounds = round(5000 * options.scale), some_backgrounds(100)
    # opencv_traincascade needs spare faces for its later stages.
    faces = write_crops(folder / "crops", round(1.1 * count), 0)
    sizes = {"stages": options.stages, "positive_count": count, "negative_count": count}
    _, ours = timed(folder / "crops", options, negatives=backgrounds, method="viola-jones", **sizes)
    print(f"viola-jones: {options.stages} stage(s) on {count} + {count} samples take {ours:.2f} s", flush=True)
    if not options.traincascade:
        return
    samples = b"".join(b"\0" + face.astype("<i2").tobytes() for face in faces)
    (folder / "faces.vec").write_bytes(struct.pack("<iihh", len(faces), SIDE * SIDE, 0, 0) + samples)
    (folder / "backgrounds.txt").write_text("".join(f"{path}\n" for path in backgrounds))
    arguments = (
        f"-data . -vec faces.vec -bg backgrounds.txt -numPos {count} -numNeg {count} -numStages {options.stages}"
    )
    start = perf_counter()
    subprocess.run(
        [options.traincascade.absolute(), *arguments.split(), "-numThreads", str(options.threads)],
        cwd=folder,
        check=True,
        capture_output=True,
    )
    theirs = perf_counter() - start
    report(f"viola-jones: times as fast as opencv_traincascade's {theirs:.0f} s", theirs / ours, 25)


def mined(_: Path, options: argparse.Namespace) -> None:
    detector, seconds = timed(FACES, options, negatives=BACKGROUNDS, method="evolve-classic")
    report(f"evolve-classic: AP with mining, trained in {seconds:.0f} s", on_cmu_mit(detector).ap, 0.3)


def cascade(_: Path, options: argparse.Namespace) -> None:
    detector, seconds = timed(FACES, options, negatives=BACKGROUNDS, method="viola-jones")
    report("viola-jones: minutes for the whole cascade", seconds / 60, most=15)
    curve = on_cmu_mit(detector).curve
    for false_alarms, target in ((10, 0.8), (50, 0.914)):
        report(f"viola-jones: recall at {false_alarms} false positives", curve.recall_at(false_alarms), target)


if __name__ == "__main__":
    known = {part.__name__: part for part in (ten, solve, stages, mined, cascade)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["ten", "solve", "stages"], help=", ".join(known))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--stages", type=int, default=1)
    parser.add_argument("--traincascade", type=Path, help="the program opencv_traincascade")
    parser.add_argument("--scale", type=float, default=1.0, help="a share of the crops, for a quick look")
    chosen = parser.parse_args()
    for name in chosen.parts:
        with tempfile.TemporaryDirectory() as scratch:
            known[name](Path(scratch), chosen)
