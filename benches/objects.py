"""Training from a few pictures, with default settings: python benches/objects.py [PART...].

The parts are accuracy, five, labels, speed and memory. Figures are means over three seeds.
"""

import io
import resource
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import dlib
import numpy as np
from PIL import Image

import haarvest as hv
from haarvest.datasets import Dataset, read_dataset
from harness import DATA, above, parser_of, race, read_truth, report, score

OBJECTS, SEEDS = DATA / "objects", range(3)
SETS = {  # What to train on, and the targets for AP.
    "four_photos": ("training.xml", 0.99),
    "stop_signs": ("training.xml", 0.93),
    "cars": (".", 0.99),
    "blood": ("train", {"WBC": 0.97, "Platelets": 0.85, "RBC": 0.8}),
    "road_signs": ("data.yaml", 0.99),
}


@cache
def images_of(name: str) -> dict[str, np.ndarray]:
    """A set's test pictures."""
    sources = {row["source"] for row in read_truth(OBJECTS / name / "truth.csv")}
    paths = [path for path in sorted((OBJECTS / name).rglob("*")) if path.suffix in (".jpg", ".png")]
    chosen = [p for p in paths if {"test", "val"} & set(p.relative_to(OBJECTS).parts)] or [
        p for p in paths if p.name in sources
    ]
    return {path.name: np.asarray(Image.open(path).convert("RGB")) for path in chosen}


def tested(name: str, detector: hv.Detector) -> Iterator[tuple[str, float, float, int]]:
    """Each class's AP, how far its F1 at the default threshold is from the best, and its count there."""
    truth = read_truth(OBJECTS / name / "truth.csv")
    everything = {source: detector(pixels, threshold=0) for source, pixels in images_of(name).items()}
    for label in detector.classes:
        own = [row for row in truth if row["class_name"] == label] or truth
        found = {source: boxes[boxes.class_name == label] for source, boxes in everything.items()}

        def f1(threshold: float, own: list = own, found: dict = found) -> float:
            figures = score(own, above(found, threshold), 0.5)
            hits = figures["recall"] * figures["objects"]
            return 2 * hits / (hits + figures["false_positives"] + figures["objects"])

        best = max(map(f1, 1 / (1 + np.exp(np.linspace(-6, 6, 41)))))
        yield label, score(own, found, 0.5)["ap"], best - f1(0.5), sum(map(len, above(found, 0.5).values()))


@cache
def trained(name: str, seed: int) -> tuple[float, hv.Detector]:
    (seconds,), (detector,) = race([partial(hv.train, OBJECTS / name / SETS[name][0], seed=seed, progress=False)], 1)
    return seconds, detector


@cache
def figures_of(name: str) -> np.ndarray:
    return np.mean([[row[1:] for row in tested(name, trained(name, seed)[1])] for seed in SEEDS], axis=0)


def scan(detector: hv.Detector, photos: Iterable[np.ndarray], **options: float) -> None:
    for photo in photos:
        detector(photo, threads=1, **options)


def accuracy() -> None:
    for name, (_, target) in SETS.items():
        for label, (ap, *_) in zip(trained(name, 0)[1].classes, figures_of(name), strict=True):
            report(f"{name}, {label}: AP", ap, target[label] if isinstance(target, dict) else target)
        report(f"{name}: F1 below the best threshold's", figures_of(name)[:, 1].mean(), most=0.03)
        alone = hv.train(OBJECTS / name / SETS[name][0], refine=False, progress=False)
        photos, models = images_of(name).values(), [alone, *(trained(name, seed)[1] for seed in SEEDS)]
        seconds, _ = race([partial(scan, model, photos) for model in models], 3)
        report(f"{name}: time to detect, over that of cascades alone", np.mean(seconds[1:]) / seconds[0])
    report("median seconds to train", np.median([trained(n, s)[0] for n in SETS for s in SEEDS]), most=5)


def five_of(data: Dataset, class_id: int, seed: int) -> Dataset:
    own = [example for example in data.examples if class_id in example.class_id]
    chosen = [own[index] for index in np.random.default_rng(seed).permutation(len(own))[:5]]
    return replace(data, examples=(*chosen, *(one for one in data.examples if data.crops and not len(one.xyxy))))


def five() -> None:
    losses = []
    for name, (path, _) in SETS.items():
        data = read_dataset(OBJECTS / name / path)
        models = [hv.train(five_of(data, i, s), classes=c, seed=s) for i, c in enumerate(data.classes) for s in SEEDS]
        ap = np.mean([next(tested(name, model))[1] for model in models])
        print(f"{name}: AP {ap:.3f} from five pictures, {figures_of(name)[:, 0].mean():.3f} from all", flush=True)
        losses.append(figures_of(name)[:, 0].mean() - ap)
    report("mean AP lost with five pictures", np.mean(losses), most=0.05)


def labels() -> None:
    data, rows = read_dataset(OBJECTS / "blood/train", classes=["RBC"]), []
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        kept = [(one, rng.random(len(one.xyxy)) < 0.5) for one in data.examples]
        half = [replace(one, xyxy=one.xyxy[k], class_id=one.class_id[k], ignore=one.ignore[k]) for one, k in kept]
        rows.append(
            [next(tested("blood", hv.train(one, seed=seed)))[1:] for one in (data, replace(data, examples=tuple(half)))]
        )
    whole, half = np.mean(rows, axis=0)
    report("red cells, half unlabelled: AP lost", whole[0] - half[0], most=0.03)
    report("red cells, half unlabelled: share of the count lost", 1 - half[2] / whole[2], most=0.1)


def speed() -> None:
    signs, photos = trained("stop_signs", 0)[1], list(images_of("stop_signs").values())
    options = dlib.simple_object_detector_training_options()
    options.C = 5
    with tempfile.NamedTemporaryFile() as file:
        dlib.train_simple_object_detector(str(OBJECTS / "stop_signs/training.xml"), file.name, options)
        peer = dlib.simple_object_detector(file.name)
    for doublings in (0, 1):
        smallest = min(peer.detection_window_width, peer.detection_window_height) / 2**doublings
        jobs = partial(peer, upsample_num_times=doublings), partial(signs, min_size=smallest, threads=1)
        (theirs, own), _ = race([lambda job=job: list(map(job, photos)) for job in jobs], 3)
        report(f"signs from {smallest:g} px: times as fast as dlib", theirs / own, 10)
    ten, photos = trained("road_signs", 0)[1], list(images_of("road_signs").values())
    models = [ten, *(hv.train(OBJECTS / "road_signs/data.yaml", classes=label) for label in ten.classes)]
    seconds, _ = race([partial(scan, model, photos, min_size=24) for model in models], 5)
    report("ten classes, times the mean single class", seconds[0] / np.mean(seconds[1:]), most=2)


def memory() -> None:
    """Photos are enlarged to 12 megapixels, and each is linked under many names."""
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), ["source,x1,y1,x2,y2,class_name"]
        examples = read_dataset(OBJECTS / "stop_signs/training.xml").examples[:20]
        for number in range(1000):
            example, path = examples[number % 20], folder / f"{number}.jpg"
            if number < 20:
                source = io.BytesIO(example.image) if isinstance(example.image, bytes) else example.image
                Image.open(source).convert("RGB").resize((4000, 3000)).save(path)
            else:
                path.hardlink_to(folder / f"{number % 20}.jpg")
            box = example.xyxy[0] * np.tile(np.divide((4000, 3000), example.size), 2)
            rows.append(",".join([path.name, *map(str, box), "sign"]))
        (folder / "labels.csv").write_text("\n".join(rows))
        command = [sys.executable, "-m", "haarvest", "train", folder / "labels.csv", "--out", folder / "signs.hv"]
        print(f"1,000 photos of 12 megapixels: {race([partial(subprocess.run, command, check=True)], 1)[0][0]:.0f} s")
    report("GB at the peak", resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9, most=2)


if __name__ == "__main__":
    parts = {one.__name__: one for one in (accuracy, five, labels, speed, memory)}
    warnings.simplefilter("ignore", hv.HaarvestWarning)
    for part in parser_of(__doc__, parts).parse_args().parts or parts:
        parts[part]()
