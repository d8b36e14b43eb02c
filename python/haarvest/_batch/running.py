"""Running a job over inputs, wherever the workers are."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice
from typing import Any, cast

import numpy as np

from haarvest._batch.executors.chunks import in_order
from haarvest._batch.following import tracked
from haarvest._batch.job import Job, Outcome, Result
from haarvest._batch.protocol import DetectorLike
from haarvest._batch.sources.discovery import inputs_of
from haarvest._batch.sources.inputs import Input
from haarvest._batch.sources.live import live_input
from haarvest._tracking.tracker import WEAK
from haarvest._util.threads import thread_count
from haarvest._util.validation import flag, whole_number
from haarvest.errors import SettingError

Outcomes = Generator[tuple[Input, Outcome]]


def detect_all(
    detector: DetectorLike,
    sources: Any,
    executor: Any = None,
    every: int = 1,
    threads: int | None = None,
    track: bool = False,
    keep_images: bool = False,
    **options: Any,
) -> Iterator[Result]:
    """Implement `Detector.batch`. Wrong options are refused at once, and the work starts with the first result."""
    if executor is not None and not hasattr(executor, "submit"):
        raise SettingError(f"executor must be a concurrent.futures executor or a Dask client, not {executor!r}")
    if flag("keep_images", keep_images) and executor is not None:
        raise SettingError("keep_images cannot be used with an executor, whose workers send back only boxes")
    options = checked_options(detector, options, every)
    job = Job((detector,), options, int(every), wants_images=keep_images, wants_images_of_frames=keep_images)
    job = with_tracking(job) if flag("track", track) else job
    return _results(job, sources, inputs_of(sources), thread_count(threads), executor)


def _results(job: Job, sources: Any, inputs: Iterable[Input], threads: int, executor: Any) -> Iterator[Result]:
    live = live_input(sources)
    with closing(run(job, live or inputs, threads, executor)) as outcomes:
        for _, outcome in outcomes:
            if outcome.image:
                outcome.result.image = np.array(outcome.image.convert("RGB"))
            yield outcome.result


def with_tracking(job: Job) -> Job:
    """Return the job with a threshold so low that the weak detections, which keep tracks alive, come through."""
    given, detectors = job.options.get("threshold"), cast("tuple[Any, ...]", job.detectors)
    thresholds = {name: one.threshold if given is None else given for one in detectors for name in one.classes}
    return replace(job, options=job.options | {"threshold": WEAK * min(thresholds.values())}, thresholds=thresholds)


def checked_options(detector: DetectorLike, options: dict[str, Any], every: int) -> dict[str, Any]:
    """A wrong option is one error now, not one for every picture."""
    whole_number("every", every, 1)
    # An iterator is read once. An endless one is cut far beyond any option's limit, which then refuses it.
    options = {
        name: tuple(islice(value, 10_000)) if isinstance(value, Iterator) else value for name, value in options.items()
    }
    if options:
        detector(np.zeros((1, 1), np.uint8), threads=1, **options)
    return options


def run(job: Job, inputs: Iterable[Input] | Input, threads: int, executor: Any = None) -> Outcomes:
    """Yield each image's outcome, in order, with the input that it came from. A lone `Input` is a live one."""
    if isinstance(inputs, Input):
        outcomes = _run_live(job, inputs, threads)
    else:
        outcomes = _run_here(job, inputs, threads) if executor is None else _run_on(executor, job, inputs)
    with closing(outcomes):
        yield from tracked(job, outcomes) if job.thresholds else outcomes


def _run_live(job: Job, item: Input, threads: int) -> Outcomes:
    """Nothing is read ahead, and each frame gets every core, so that its result comes soonest."""
    for task in job.tasks(item, threads):
        yield item, job.scan(task, threads)


def _run_here(job: Job, inputs: Iterable[Input], threads: int) -> Outcomes:
    tasks = ((item, task) for item in inputs for task in job.tasks(item, threads))
    first = list(islice(tasks, 0 if threads == 1 else 2))
    if len(first) < 2:  # A lone picture gets every core.
        for item, task in chain(first, tasks):
            yield item, job.scan(task, threads)
        return
    from haarvest._batch.executors.threads import ThreadWorkers

    with closing(ThreadWorkers(job, threads)) as workers:
        for (item, _), outcome in in_order(chain(first, tasks), workers):
            yield item, outcome


def _run_on(executor: Any, job: Job, inputs: Iterable[Input]) -> Outcomes:
    from haarvest._batch.executors.futures import ExecutorWorkers

    kind: type[ExecutorWorkers] = ExecutorWorkers
    if hasattr(executor, "register_plugin"):
        from haarvest._batch.executors.cluster import DaskWorkers

        kind = DaskWorkers
    with closing(kind(job, executor)) as workers:
        for item, outcomes in in_order(inputs, workers):
            for outcome in outcomes:
                yield item, outcome
