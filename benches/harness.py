"""What the benchmarks share: the data, fair timing, the independent scorer and the verdicts."""

import math
import runpy
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import haarvest as hv

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared/data"
_SCORER = runpy.run_path(str(DATA.parent / "score.py"))
read_truth: Callable[..., list[dict[str, str]]] = _SCORER["read"]


def script(name: str) -> dict[str, Any]:
    """The names that a file of scripts/ defines."""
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


def report(label: str, value: float, least: float = -math.inf, most: float = math.inf) -> None:
    target = f">= {least:.3g}" if least > -math.inf else f"<= {most:g}" if most < math.inf else ""
    print(f"{label:72}{value:9.3f}  {target:9}{target and ('met' if least <= value <= most else 'MISSED')}", flush=True)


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
