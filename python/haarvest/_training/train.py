"""`haarvest.train`."""

from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from typing import Any

from haarvest._detection.detector import Detector
from haarvest._training.run import Round, Run
from haarvest._util.settings import checked, whole
from haarvest._util.threads import thread_count
from haarvest.datasets import Dataset, read_backgrounds, read_dataset
from haarvest.errors import DataError, InterruptedWarning, SettingError, warn
from haarvest.files import FilePath
from haarvest.progress import ProgressBar

# Each method is a module with a `Settings` dataclass and `train(run, settings)`.
METHODS = {
    "evolve": "haarvest._methods.evolve.method",
    "evolve-classic": "haarvest._methods.haar.trainer",
    "viola-jones": "haarvest._methods.viola_jones.trainer",
    "hog": "haarvest._methods.hog.method",
    "tree": "haarvest._methods.trees.tree",
    "bagging": "haarvest._methods.trees.bagging",
    "forest": "haarvest._methods.trees.forest",
}


def train(
    data: FilePath | Dataset | Iterable[Any],
    images: FilePath | None = None,
    classes: Sequence[str] | str | None = None,
    negatives: Any = None,
    method: str = "evolve",
    seed: int = 0,
    threads: int | None = None,
    progress: Callable[[Round], object] | bool | None = None,
    order: str = "rgb",
    **settings: Any,
) -> Detector:
    """Train a detector. The same data and seed give the same model, on any number of threads.

    Args:
        data: a folder, zip or label file in any supported format, or `(image, boxes)` pairs.
        images: where the pictures are, when they are not beside the labels.
        classes: the names to train; all by default.
        negatives: more pictures without the object: a folder, a list file, or pictures.
        method: the kind of detector.
        seed: for every random choice.
        threads: `None` uses HAARVEST_THREADS, or else every core.
        progress: a bar on a terminal by default, `False` for none, or a function of each `Round`.
            If that returns `True`, or on Ctrl-C, training stops and the model so far is returned.
        order: "bgr" when the pictures are OpenCV's arrays.
        settings: the method's own, such as `rounds` or `population`.
    """
    if not isinstance(method, str) or method not in METHODS:
        raise SettingError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    if not (progress is None or isinstance(progress, bool) or callable(progress)):
        raise SettingError(f"progress must be None, False or a function, not {progress!r}")
    module = import_module(METHODS[method])
    own_settings = checked(module.Settings, settings, method)
    seed, threads = whole(0, 2**63)("seed", seed), thread_count(threads)

    with ProgressBar("rounds", wanted=progress is None or progress is True) as bar:
        dataset = read_dataset(data, images, classes, order=order)
        if dataset.problems:
            warn("problems in the labels:\n  " + "\n  ".join(dataset.problems))
        if not any((~example.ignore).any() for example in dataset.examples):
            raise DataError("the data has no objects to learn from: no picture has a box that counts")
        backgrounds = () if negatives is None else read_backgrounds(negatives, order)

        def show(one: Round) -> None:
            if not bar.done:
                bar.restart_clock()
            bar.total = one.total
            bar.advance(one.done - bar.done)

        run = Run(method, dataset, backgrounds, seed, threads, progress if callable(progress) else show)
        detector: Detector = module.train(run, own_settings)
    if run.is_interrupted:
        warn("training was interrupted, so this is the model so far", InterruptedWarning)
    return detector
