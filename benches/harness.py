"""What the benchmarks share: the data, fair timing, the independent scorer and the verdicts."""

import argparse
import math
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import chdir
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

import haarvest as hv

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared/data"
_SCORER = runpy.run_path(str(DATA.parent / "score.py"))
read_truth: Callable[..., list[dict[str, str]]] = _SCORER["read"]
_judged: list[tuple[float, str]] = []
_IMPORT_ALL = """
import importlib, pkgutil, haarvest, PIL.Image, uvicorn.protocols.http.auto
PIL.Image.init()
for module in pkgutil.walk_packages(haarvest.__path__, "haarvest."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
"""


def script(name: str) -> dict[str, Any]:
    """The names that a file of scripts/ defines."""
    sys.path.append(str(ROOT / "scripts"))
    return runpy.run_path(str(ROOT / "scripts" / f"{name}.py"))


def race(jobs: Sequence[Callable[[], Any]], repeats: int) -> tuple[list[float], list[Any]]:
    """Each job's best time and its result. They take turns, so that a busy moment slows all alike."""
    best, results = [math.inf] * len(jobs), [None] * len(jobs)
    for _ in range(repeats):
        for index, job in enumerate(jobs):
            start = time.perf_counter()
            results[index] = job()
            best[index] = min(best[index], time.perf_counter() - start)
    return best, results


def seconds(job: Callable[..., Any], *arguments: Any, repeats: int = 3) -> float:
    return race([partial(job, *arguments)], repeats)[0][0]


def yolo(path: Path) -> Callable[[], Any]:
    """One pass of the bare network on one thread, with neither resizing nor NMS."""
    import onnxruntime  # Only the benchmarks beside neural networks need it.

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    return partial(session.run, None, {"images": np.random.default_rng(0).random((1, 3, 480, 640), np.float32)})


def folder_of(images: Sequence[Path], count: int) -> Path:
    """A new folder in the current one, in which the pictures take turns."""
    folder = Path(tempfile.mkdtemp(dir="."))
    paths = [folder / f"{number:06}{picture.suffix}" for number, picture in enumerate(islice(cycle(images), count))]
    for number, path in enumerate(paths):
        if number % 30_000 < len(images):  # A file may have only so many hard links.
            shutil.copyfile(images[number % len(images)], path)
        else:
            path.hardlink_to(paths[number - len(images)])
    return folder


def report(label: str, value: float, least: float = -math.inf, most: float = math.inf) -> None:
    target = f">= {least:.3g}" if least > -math.inf else f"<= {most:g}" if most < math.inf else ""
    line = f"{label:72}{value:9.3f}  {target:9}{target and ('met' if least <= value <= most else 'MISSED')}"
    if target:
        _judged.append((least / max(value, 1e-9) if least > -math.inf else value / (most or 1e-9), line))
    print(line, flush=True)


def score(truth: Iterable[Mapping[str, Any]], found: Mapping[str, hv.Detections], iou: float) -> dict[str, float]:
    """The figures of shared/score.py, for one class. `found` is by file name."""
    rows = [
        {"source": name, "confidence": one.confidence} | dict(zip(("x1", "y1", "x2", "y2"), one.xyxy, strict=True))
        for name, boxes in found.items()
        for one in boxes
    ]
    return _SCORER["score"](truth, rows, iou)


def above(found: Mapping[str, hv.Detections], threshold: float) -> dict[str, hv.Detections]:
    return {name: boxes[boxes.confidence >= threshold] for name, boxes in found.items()}


def print_worst(count: int = 20) -> None:
    print(f"\nThe worst {min(count, len(_judged))} of {len(_judged)} rows, by how much of its target each takes:")
    for share, line in sorted(_judged, reverse=True)[:count]:
        print(f"{share:5.0%}  {line}")


def python(*arguments: Any) -> str:
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def parser_of(about: str | None, parts: Collection[str]) -> argparse.ArgumentParser:
    """A command line that takes the names of some parts, and refuses any other."""

    def part(name: str) -> str:
        if name not in parts:
            raise argparse.ArgumentTypeError(f"there is no part called {name}; there are {', '.join(parts)}")
        return name

    parser = argparse.ArgumentParser(description=about, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", type=part, help=", ".join(parts))
    return parser


def run_parts(about: str | None, *parts: Callable[[float], None]) -> None:
    """Runs those that the command line names, or else all, in a scratch folder. Each takes a share of its input."""
    named = {part.__name__: part for part in parts}
    parser = parser_of(about, named)
    parser.add_argument("--scale", type=float, default=1, help="the share of the usual input, to try the script")
    given = parser.parse_args()
    # pip compiles what it installs. Without that, each command would be timed while it compiles its imports.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.setdefault("PYTHONPYCACHEPREFIX", str(ROOT / "target/pycache"))
    python("-c", _IMPORT_ALL)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name in given.parts or named:
            print(f"\n{name}", flush=True)
            named[name](given.scale)
    print_worst()
