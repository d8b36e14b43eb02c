"""The public call `haarvest.train`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal, TypedDict, Unpack, cast

from PIL import Image

from haarvest._detection.detector import Detector
from haarvest._methods import method_named
from haarvest._refiner.driver import train_refined
from haarvest._training.driver import train_detector
from haarvest._training.partial.completion import complete_labels
from haarvest._training.run import Round, Run
from haarvest._training.template import is_template, template_scenes
from haarvest._util.files import FilePath
from haarvest._util.progress import ProgressBar
from haarvest._util.threads import thread_count
from haarvest._util.validation import whole_number
from haarvest.datasets import Dataset, read_backgrounds, read_dataset
from haarvest.errors import DataError, InterruptedWarning, SettingError, warn

_FEW_IMAGES = 2


class MethodSettings(TypedDict, total=False):
    """The settings of all methods, for editors to complete. A test keeps this in step with the methods' own lists."""

    window: float | None
    min_size: float | None
    mirror: bool | None
    box: Sequence[float] | None
    rounds: int | None
    population: int | None
    generations: int | None
    tournament: int | None
    colour: bool | None
    coarse: bool | None
    features: int | None
    positive_count: int | None
    negative_count: int | None
    random_negatives: int | None
    mining: bool | None
    stages: int | None
    hit_rate: float | None
    false_alarm_rate: float | None
    max_stumps: int | None
    shortlist: int | None
    cell_size: int | None
    signed: bool | None
    regularisation: float | None
    trees: int | None
    leaves: int | None


def train(
    data: FilePath | Dataset | Iterable[Any] | Image.Image,
    *,
    images: FilePath | None = None,
    classes: Sequence[str] | str | None = None,
    negatives: Any = None,
    method: str = "evolve",
    seed: int = 0,
    threads: int | None = None,
    progress: Callable[[Round], object] | bool | None = None,
    order: str = "rgb",
    refine: bool | Literal["auto"] = "auto",
    effort: Literal["quick", "normal", "high"] = "normal",
    partial: bool = False,
    **settings: Unpack[MethodSettings],
) -> Detector:
    """Train a detector from labelled images.

    The default method, `"evolve"`, boosts rectangle features into a cascade [1]. The features lie on intensity,
    gradient and colour channels [2], every weak learner has a reject threshold [3], and a genetic algorithm searches
    for the features [4]. It departs from those papers in these ways:

    - A weak learner is a table over the joint bins of two or three features, fitted by Real AdaBoost. It is neither a
      stump, as in [1] and [4], nor a decision tree, as in [2].
    - The channels are normalised by local contrast, so no window is normalised by its variance, as it is in [1].
    - Each reject threshold is set as its learner is added, and the learners are never reordered, as they are in [3].
    - The genetic algorithm breeds whole weak learners, not single features as in [4], on a weighted draw of samples.
    - Hard negatives are drawn in proportion to their boosting weight, and those that seem to be unlabelled objects are
      left out. Boxes are corrected by regression, and confidences are calibrated on held-out images.

    Args:
        data: A folder, zip or label file in any supported format, a `Dataset`, or `(image, boxes)` pairs, where
            `boxes` is an xyxy array or a `Detections`. It may also be one image that is a cut-out of the object: a
            path, a Pillow image or an array.
        images: The folder of the images, if they are not beside the labels.
        classes: The names of the classes to train. The default is all of them. For a cut-out, this names its
            class, which is otherwise named after its file.
        negatives: More images without the object: a folder, a list file, or a list of images.
        method: One of `"evolve"`, `"evolve-classic"`, `"viola-jones"`, `"hog"`, `"tree"`, `"bagging"` and `"forest"`.
        seed: The same data and seed give the same model, on any number of threads.
        threads: How many threads to use. The default is `HAARVEST_THREADS`, or else every core.
        progress: By default a terminal shows a bar, and `False` hides it. A function is called with each `Round`. If
            that returns `True`, or on Ctrl-C, training stops and returns the model so far.
        order: The channel order of arrays: `"rgb"`, or `"bgr"` for OpenCV's.
        refine: Whether a small network decides on the boxes that the method proposes. `"auto"` refines the method
            `"evolve"`, unless the data is crops or the cascade alone finds every held-out object.
        effort: `"quick"`, `"normal"` or `"high"`. More work gives a more accurate detector. It is an amount of work,
            and not of time, so the seed still fixes the model.
        partial: Whether only some of the objects in each image are boxed. Training then first finds the others, by
            their likeness to those. One box is enough.
        **settings: Every method has `window`, `min_size`, `mirror` and `box`. The default one adds `rounds`,
            `population`, `generations`, `tournament`, `colour` and `coarse`. docs/methods.md explains them all.

    Returns:
        The detector. Its `facts()` has the AP on held-out images, if a class has at least eight images.

    Raises:
        DataError: The data cannot be read, or has no objects or no background to learn from.
        SettingError: A setting is unknown, belongs to another method, or cannot work.

    Warns:
        HaarvestWarning: Labels are damaged or seem to be missing, or the objects vary too much or are too small.

    Example:
        >>> detector = hv.train("signs/train", classes="stop")
        >>> detector.save("stop.hv")

    References:
        [1] Viola and Jones, "Robust real-time face detection", 2004.
        [2] Dollár, Tu, Perona and Belongie, "Integral channel features", 2009.
        [3] Bourdev and Brandt, "Robust object detection via soft cascade", 2005.
        [4] Treptow and Zell, "Combining Adaboost learning and evolutionary search to select features for real-time
            object detection", 2004.
    """
    chosen = method_named(method)
    if not (progress is None or isinstance(progress, bool) or callable(progress)):
        raise SettingError(f"progress must be None, False or a function, not {progress!r}")
    own_settings = chosen.checked_settings(
        {**settings, "refine": refine, "effort": None if effort == "normal" else effort, "partial": partial or None}
    )
    if own_settings.refine and not chosen.can_propose:
        raise SettingError(f"the method {method} cannot be refined, since OpenCV's own scan runs its cascade")
    seed, threads = whole_number("seed", seed, 0, 2**63), thread_count(threads)

    with ProgressBar("rounds", wanted=progress is None or progress is True) as bar:
        if from_template := is_template(data):
            dataset = template_scenes(data, _template_name(classes, own_settings.partial), order, seed)
            own_settings = replace(own_settings, mirror=bool(own_settings.mirror))
        else:
            dataset = read_dataset(cast(Any, data), images, classes, order=order)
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

        callback = progress if callable(progress) else show
        is_few_shot = from_template or bool(own_settings.partial and len(dataset.examples) <= _FEW_IMAGES)
        run = Run(method, dataset, backgrounds, seed, threads, callback, from_template, is_few_shot)
        if own_settings.partial:
            if dataset.crops:
                raise SettingError("partial is for pictures with a few boxes; a crop shows no other objects to find")
            complete_labels(run, effort)
        recipe = chosen.recipe(run, own_settings)
        # Crops show nothing around an object, so there is no telling whether a refiner helps in real scenes.
        is_refined = (
            bool(recipe.proposing and not dataset.crops) if own_settings.refine is None else own_settings.refine
        )
        detector = (train_refined if is_refined else train_detector)(run, own_settings, recipe)
    if run.is_interrupted:
        warn("training was interrupted, so this is the model so far", InterruptedWarning)
    return detector


def _template_name(classes: Sequence[str] | str | None, partial: bool | None) -> str | None:
    if partial:
        raise SettingError(
            "partial needs a few boxes, but the data is a picture alone: "
            "give its label file, or leave partial out if it is a cut-out"
        )
    match classes:
        case None | str():
            return classes
        case [str(name)]:
            return name
    raise SettingError(f"a cut-out shows one class, so classes can only be one name, not {classes!r}")
