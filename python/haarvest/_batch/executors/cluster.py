"""A Dask cluster as workers."""

import logging
import os
import pickle
import pkgutil
from concurrent.futures import CancelledError
from contextlib import suppress
from time import monotonic
from typing import Any

from haarvest._batch.executors import futures as executors
from haarvest._batch.executors.futures import Answers, ExecutorWorkers
from haarvest._batch.job import Job, Task
from haarvest._batch.sources.inputs import Input
from haarvest._core import __version__
from haarvest._util.extras import needing
from haarvest.errors import HaarvestError, cause_of, warn

with needing("cluster", "a Dask cluster"):
    import distributed

_CONNECT_SECONDS, _RECOUNT_SECONDS = 15, 5
# Chunks grow with the cluster, up to so many seconds of work, to keep the scheduler's load down.
_CHUNKS_PER_SECOND, LONGEST_CHUNK_SECONDS = 50, 2.0
_ADVICE = f"the scheduler and every worker need haarvest {__version__}"


def connect(address: str) -> Any:
    """Return a client of the scheduler at this address."""
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # It logs a traceback for what we report in a line.
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise HaarvestError(f"cannot reach a Dask scheduler at {address}: {cause_of(error)}") from error


class DaskWorkers(ExecutorWorkers):
    """The job goes straight to each worker. The scheduler keeps none of it, so a killed client leaves nothing there."""

    def __init__(self, job: Job, client: Any) -> None:
        super().__init__(job, client)
        self._recount_at, self._is_deserted = 0.0, False
        self._served: set[str] = set()
        self._recount()

    def window(self) -> int:
        if monotonic() > self._recount_at:
            self._recount()
        return super().window()

    def submit(self, chunk: list[Input]) -> Any:
        return self._send((self._key, self._folder, chunk))

    def collect(self, future: Any, chunk: list[Input]) -> Answers:
        try:
            return super().collect(future, chunk)
        except distributed.KilledWorker:
            if len(chunk) > 1:
                return [self.collect(self.submit([item]), [item])[0][0] for item in chunk], self.chunk_seconds
            return [[self._job.failed(Task(chunk[0].source, None), "every worker that tried it died")]], 0
        except HaarvestError:
            raise
        except Exception as error:  # It is whatever the scheduler or a worker raised.
            self._recount()
            raise HaarvestError(f"the cluster cannot run the job ({cause_of(error)}); {_ADVICE}") from error

    def close(self) -> None:
        if self._executor.status == "running":
            self._on_workers(set(self._ask(self._executor.nthreads)), executors.drop_job, self._key)

    def _send(self, work: tuple[Any, ...]) -> Any:
        # The work is pickled here, or Dask would search every item for futures and keys.
        key = f"haarvest-{os.urandom(16).hex()}"
        return self._ask(self._executor.submit, _scan_pickled, pickle.dumps(work), key=key)

    def _receive(self, future: Any) -> Answers | None:
        while not future.done():
            with suppress(TimeoutError, CancelledError):
                future.exception(_RECOUNT_SECONDS)
            self.window()
        answers: Answers | None = pickle.loads(self._ask(future.result))
        if answers is None:  # A worker has joined or restarted, and lacks the job.
            self._served.clear()
            self._recount()
        return answers

    def _recount(self) -> None:
        workers = self._ask(self._executor.nthreads)
        self._deliver(workers.keys() - self._served)
        threads = sum(workers.values())
        if not threads and not self._is_deserted:
            warn("the Dask scheduler has no workers; waiting for one")
        self._count, self._is_deserted = max(1, threads), not threads
        self.chunk_seconds = min(
            max(ExecutorWorkers.chunk_seconds, threads / _CHUNKS_PER_SECOND), LONGEST_CHUNK_SECONDS
        )
        self._recount_at = monotonic() + _RECOUNT_SECONDS

    def _deliver(self, workers: set[str]) -> None:
        # The question uses the standard library alone, so a worker without haarvest can answer it too.
        for worker, version in self._on_workers(workers, pkgutil.resolve_name, "haarvest:__version__").items():
            if version != __version__:
                found = f"has haarvest {version}" if isinstance(version, str) else f"says: {cause_of(version)}"
                raise HaarvestError(f"the Dask worker at {worker} {found}; {_ADVICE}")
        lacking = {worker for worker, has in self._on_workers(workers, executors.has_job, self._key).items() if not has}
        for worker, error in self._on_workers(lacking, executors.keep_job, self._key, self._pickled_job).items():
            if error:
                raise HaarvestError(f"cannot send the model to the Dask worker at {worker}: {cause_of(error)}")
        self._served |= workers

    def _on_workers(self, workers: set[str], call: Any, *arguments: Any) -> dict[str, Any]:
        """Return each worker's answer or error. Those that have died are left out."""
        if not workers:
            return {}
        answers = self._ask(self._executor.run, call, *arguments, workers=list(workers), on_error="return")
        return {worker: answer for worker, answer in answers.items() if not isinstance(answer, OSError)}

    def _ask(self, call: Any, *arguments: Any, **keywords: Any) -> Any:
        try:
            return call(*arguments, **keywords)
        except Exception as error:
            if isinstance(error, OSError | CancelledError) or self._executor.status != "running":
                raise HaarvestError(f"lost the Dask scheduler: {cause_of(error)}") from error
            raise


def _scan_pickled(work: bytes) -> bytes:
    return pickle.dumps(executors.scan_chunk(*pickle.loads(work)))
