"""Running a job over inputs, wherever the workers are."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from typing import Any

import numpy as np

from haarvest._batch.executors.chunks import in_order
from haarvest._batch.job import Job, Outcome, Result
from haarvest._batch.protocol import DetectorLike
from haarvest._batch.sources.discovery import inputs_of
from haarvest._batch.sources.inputs import Input
from haarvest._util.threads import thread_count
from haarvest._util.validation import whole_number
from haarvest.errors import SettingError

Outcomes = Generator[tuple[Input, Outcome]]


def detect_all(
    detector: DetectorLike,
    sources: Any,
    executor: Any = None,
    every: int = 1,
    threads: int | None = None,
    **options: Any,
) -> Iterator[Result]:
    """Implement `Detector.batch`. Wrong options are refused at once, and the work starts with the first result."""
    if executor is not None and not hasattr(executor, "submit"):
        raise SettingError(f"executor must be a concurrent.futures executor or a Dask client, not {executor!r}")
    job = Job((detector,), checked_options(detector, options, every), int(every))
    return (outcome.result for _, outcome in run(job, inputs_of(sources), thread_count(threads), executor))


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


def run(job: Job, inputs: Iterable[Input], threads: int, executor: Any = None) -> Outcomes:
    """Yield each image's outcome, in order, with the input that it came from."""
    return _run_here(job, inputs, threads) if executor is None else _run_on(executor, job, inputs)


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
