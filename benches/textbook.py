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
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import haarvest as hv
from harness import DATA, race, report
from methods import train_on_faces, training_parser

FACES, BACKGROUNDS = DATA / "faces/caltech_crops.zip", DATA / "backgrounds"
SIDE = 24
train = partial(hv.train, progress=False)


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
        image = Image.open(path).convert("L")
        for crop in range(30):
            side = rng.uniform(SIDE, min(image.size) / 2 + SIDE)
            x, y = (rng.random(2) * (np.array(image.size) - side)).tolist()
            image.crop((x, y, x + side, y + side)).resize((SIDE, SIDE)).save(folder / f"false/{number}-{crop}.png")
    return written


def ten(folder: Path, options: argparse.Namespace) -> None:
    write_crops(folder, round(1000 * options.share), round(9000 * options.share))
    (seconds,), _ = race([partial(train, folder, method="evolve-classic", threads=options.threads, rounds=10)], 1)
    report("evolve-classic: seconds for ten detectors", seconds, most=2)


def solve(folder: Path, options: argparse.Namespace) -> None:
    write_crops(folder, round(1000 * options.share), round(9000 * options.share))
    detector = train(folder, method="evolve-classic", threads=options.threads, mining=False)
    errors = detector.info["training"][detector.classes[0]]["error"]
    report(f"evolve-classic: training error after {len(errors)} rounds", errors[-1], most=0)


def stages(folder: Path, options: argparse.Namespace) -> None:
    count, backgrounds = round(5000 * options.share), some_backgrounds(100)
    # opencv_traincascade needs spare faces for its later stages.
    faces = write_crops(folder / "crops", round(1.1 * count), 0)
    sizes = {"stages": options.stages, "positive_count": count, "negative_count": count, "threads": options.threads}
    (ours,), _ = race([partial(train, folder / "crops", negatives=backgrounds, method="viola-jones", **sizes)], 1)
    print(f"viola-jones: {options.stages} stage(s) on {count} + {count} samples take {ours:.2f} s", flush=True)
    if not options.traincascade:
        return
    samples = b"".join(b"\0" + face.astype("<i2").tobytes() for face in faces)
    (folder / "faces.vec").write_bytes(struct.pack("<iihh", len(faces), SIDE * SIDE, 0, 0) + samples)
    (folder / "backgrounds.txt").write_text("".join(f"{path}\n" for path in backgrounds))
    arguments = (
        f"-data . -vec faces.vec -bg backgrounds.txt -numPos {count} -numNeg {count} -numStages {options.stages}"
    )
    command = [options.traincascade.absolute(), *arguments.split(), "-numThreads", str(options.threads)]
    (theirs,), _ = race([partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)], 1)
    report(f"viola-jones: times as fast as opencv_traincascade's {theirs:.0f} s", theirs / ours, 25)


def mined(_: Path, options: argparse.Namespace) -> None:
    outcome = train_on_faces("evolve-classic", options.share, options.threads)
    report(f"evolve-classic: AP with mining, trained in {outcome.seconds:.0f} s", outcome.ap, 0.3)


def cascade(_: Path, options: argparse.Namespace) -> None:
    outcome = train_on_faces("viola-jones", options.share, options.threads)
    report("viola-jones: minutes for the whole cascade", outcome.seconds / 60, most=15)
    for false_alarms, recall, target in zip((10, 50), outcome.recalls, (0.8, 0.914), strict=True):
        report(f"viola-jones: recall at {false_alarms} false positives", recall, target)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (ten, solve, stages, mined, cascade)}
    parser = training_parser(__doc__, parts)
    parser.set_defaults(threads=1)
    parser.add_argument("--stages", type=int, default=1)
    parser.add_argument("--traincascade", type=Path, help="the program opencv_traincascade")
    chosen = parser.parse_args()
    for name in chosen.parts or ("ten", "solve", "stages"):
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch), chosen)
