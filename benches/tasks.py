"""Default training on the 14 real tasks, beside YOLO11n: python benches/tasks.py [PART...] [--yolo yolo11n.onnx].

The parts are normal, five, quick and high. Each prints a row for each task, and the means of the tasks on which the
recipe's constants were chosen, of the others, and of all.

YOLO11n's time needs onnxruntime and its network, without weights. In an environment of its own that has ultralytics,
`yolo export model=yolo11n.yaml format=onnx imgsz=480,640` writes the file.
"""

import os
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

os.environ.setdefault("HAARVEST_SIMD", "avx2")

import numpy as np
from PIL import Image

import haarvest as hv
from harness import DATA, parser_of, race, read_truth, score, yolo

TASKS = DATA / "tasks"
TUNED_ON = ("aerial-cars", "apples", "aquarium", "cards", "frc-pieces", "rebar", "screws")
PARTS = {
    "normal": ("train", "normal"),
    "five": ("five", "normal"),
    "quick": ("train", "quick"),
    "high": ("train", "high"),
}
COLUMNS = ("AP", "AP at .75", "F1 lost", "estimate's error", "ms", "beside YOLO", "training s", "MB")


def f1_lost(truth: list[dict[str, str]], found: dict[str, hv.Detections], threshold: float) -> float:
    """The best threshold's F1 less the default's."""

    def f1(least: float) -> float:
        figures = score(truth, {name: boxes[boxes.confidence >= least] for name, boxes in found.items()}, 0.5)
        hits = figures["recall"] * figures["objects"]
        return 2 * hits / (hits + figures["false_positives"] + figures["objects"])

    return max(map(f1, [threshold, *np.linspace(0.05, 0.95, 19)])) - f1(threshold)


def measured(task: Path, split: str, effort: str, seed: int, peer: Callable[[], Any] | None) -> list[float]:
    """One task's figures, in the order of COLUMNS."""
    (seconds,), (detector,) = race([partial(hv.train, task / f"{split}.csv", effort=effort, seed=seed)], 1)
    truth = read_truth(task / "test.csv")
    images = {row["source"]: np.asarray(Image.open(task / row["source"]).convert("RGB")) for row in truth}

    def scan() -> dict[str, hv.Detections]:
        return {name: detector(pixels, threshold=0, threads=1) for name, pixels in images.items()}

    (own_time, peer_time), (everything, _) = race([scan, peer or (lambda: None)], 3)
    figures = []
    for label in sorted({row["class_name"] for row in truth if row["x1"]}):
        own = [row for row in truth if row["class_name"] == label]
        found = {name: boxes[boxes.class_name == label] for name, boxes in everything.items()}
        figures.append([score(own, found, 0.5)["ap"], score(own, found, 0.75)["ap"], f1_lost(own, found, 0.5)])
    ap, strict_ap, lost = np.mean(figures, axis=0)
    estimates = [one["estimate"]["ap"] for one in detector.info["training"].values() if one["estimate"]]
    error, each = abs(np.mean(estimates) - ap) if estimates else np.nan, own_time / len(images)
    ratio = peer_time / each if peer else np.nan
    return [ap, strict_ap, lost, error, 1000 * each, ratio, seconds, len(detector.to_bytes()) / 1e6]


def print_row(name: str, values: Any) -> None:
    print(
        f"{name:16}",
        *(f"{value:{max(len(title), 7)}.3f}" for title, value in zip(COLUMNS, values, strict=True)),
        flush=True,
    )


def main() -> None:
    parser = parser_of(__doc__, PARTS)
    parser.add_argument("--yolo", type=Path, help="YOLO11n's network, as an ONNX file")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    peer = yolo(given.yolo) if given.yolo else None
    warnings.simplefilter("ignore", hv.HaarvestWarning)
    for part in given.parts or PARTS:
        print(f"\n{part:16}", *(f"{title:>7}" for title in COLUMNS))
        rows = {}
        for task in sorted(TASKS.iterdir()):
            rows[task.name] = measured(task, *PARTS[part], given.seed, peer)
            print_row(task.name, rows[task.name])
        table, is_tuned = np.array(list(rows.values())), np.isin(list(rows), TUNED_ON)
        for name, chosen in (("mean, tuned on", is_tuned), ("mean, others", ~is_tuned), ("mean", is_tuned | ~is_tuned)):
            print_row(name, table[chosen].mean(axis=0))
        print_row("median", np.median(table, axis=0))


if __name__ == "__main__":
    main()
