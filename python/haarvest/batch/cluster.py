"""A Dask cluster as workers."""

import ctypes
import logging
import os
import pickle
import platform
import warnings
from concurrent.futures import CancelledError
from contextlib import suppress
from time import monotonic
from typing import Any

from haarvest.batch import executors
from haarvest.batch.executors import Answers, ExecutorWorkers
from haarvest.batch.inputs import Input
from haarvest.batch.job import Job, Task
from haarvest.errors import HaarvestError, HaarvestWarning, cause_of
from haarvest.extras import needing

with needing("cluster", "a Dask cluster"):
    import distributed

_CONNECT_SECONDS, _RECOUNT_SECONDS = 15, 5
# Chunks grow with the cluster, up to so many seconds of work, to keep the scheduler's load down.
_CHUNKS_PER_SECOND, LONGEST_CHUNK_SECONDS = 50, 2.0
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # From malloc.h.
_KEPT_BYTES, _USUAL_MMAP_BYTES = 32 << 20, 128 << 10


def connect(address: str) -> Any:
    """The command's client."""
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # It logs a traceback for what we report in a line.
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise HaarvestError(f"cannot reach a Dask scheduler at {address}: {cause_of(error)}") from error


class _Delivery(distributed.WorkerPlugin):  # type: ignore[misc]
    """The scheduler gives a plugin to each worker once, also to those that join or restart later."""

    def __init__(self, key: str, pickled_job: bytes) -> None:
        self.name, self.pickled_job = key, pickled_job

    def setup(self, worker: Any) -> None:
        executors.JOBS[self.name] = pickle.loads(self.pickled_job)
        _keep_freed_memory(True)

    def teardown(self, worker: Any) -> None:
        executors.JOBS.pop(self.name, None)
        _keep_freed_memory(bool(executors.JOBS))


def _keep_freed_memory(is_wanted: bool) -> None:
    """Dask has glibc return freed memory at once, so a worker would fault in every picture's buffers page by page."""
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if trim.isdecimal() and platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TRIM_THRESHOLD, 2 * _KEPT_BYTES if is_wanted else int(trim))
        mallopt(_M_MMAP_THRESHOLD, _KEPT_BYTES if is_wanted else _USUAL_MMAP_BYTES)


class DaskWorkers(ExecutorWorkers):
    def __init__(self, job: Job, client: Any) -> None:
        super().__init__(job, client)
        self._to_carry, self._recount_at, self._is_deserted = 0, 0.0, False
        try:
            client.register_plugin(_Delivery(self._key, self._pickled_job), name=self._key)
        except Exception as error:  # Whatever the scheduler or a worker raised.
            raise HaarvestError(
                f"cannot send the model to the cluster ({cause_of(error)}); "
                "the scheduler and every worker need this version of haarvest"
            ) from error

    def window(self) -> int:
        if monotonic() > self._recount_at:
            self._recount()
        return super().window()

    def collect(self, future: Any, chunk: list[Input]) -> Answers:
        try:
            return super().collect(future, chunk)
        except distributed.KilledWorker:
            if len(chunk) > 1:
                return [self.collect(self.submit([item]), [item])[0][0] for item in chunk], self.chunk_seconds
            return [[self._job.failed(Task(chunk[0].source, None), "every worker that tried it died")]], 0

    def close(self) -> None:
        if self._executor.status == "running":
            self._ask(self._executor.unregister_worker_plugin, self._key)

    def _send(self, work: tuple[Any, ...]) -> Any:
        # Pickled here, or Dask would search every item for futures and keys.
        key = f"haarvest-{os.urandom(16).hex()}"
        return self._ask(self._executor.submit, _scan_pickled, pickle.dumps(work), key=key)

    def _receive(self, future: Any) -> Answers | None:
        while not future.done():
            with suppress(TimeoutError, CancelledError):
                future.exception(_RECOUNT_SECONDS)
            self.window()
        answers: Answers | None = pickle.loads(self._ask(future.result))
        return answers

    def _recount(self) -> None:
        threads = sum(self._ask(self._executor.nthreads).values())
        if not threads and not self._is_deserted:
            warnings.warn("the Dask scheduler has no workers; waiting for one", HaarvestWarning, stacklevel=1)
        self._count, self._is_deserted = max(1, threads), not threads
        self.chunk_seconds = min(
            max(ExecutorWorkers.chunk_seconds, threads / _CHUNKS_PER_SECOND), LONGEST_CHUNK_SECONDS
        )
        self._recount_at = monotonic() + _RECOUNT_SECONDS

    def _ask(self, call: Any, *arguments: Any, **keywords: Any) -> Any:
        try:
            return call(*arguments, **keywords)
        except Exception as error:
            if isinstance(error, OSError | CancelledError) or self._executor.status != "running":
                raise HaarvestError(f"lost the Dask scheduler: {cause_of(error)}") from error
            raise


def _scan_pickled(work: bytes) -> bytes:
    return pickle.dumps(executors.scan_chunk(*pickle.loads(work)))
