"""A Dask cluster as workers."""

import os
import pickle
from concurrent.futures import CancelledError
from time import monotonic
from typing import Any

from haarvest.batch import executors
from haarvest.batch.executors import Answers, ExecutorWorkers
from haarvest.batch.inputs import Input
from haarvest.batch.job import Job
from haarvest.errors import HaarvestError, cause_of
from haarvest.extras import needing

with needing("cluster", "a Dask cluster"):
    import distributed

_RECOUNT_SECONDS = 5


def connect(address: str) -> Any:
    try:
        return distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise HaarvestError(f"cannot reach a Dask scheduler at {address}: {cause_of(error)}") from error


class _Delivery(distributed.WorkerPlugin):
    """The scheduler gives a plugin to each worker once, also to those that join or restart later."""

    def __init__(self, key: str, pickled_job: bytes) -> None:
        self.name, self.pickled_job = key, pickled_job

    def setup(self, worker: Any) -> None:
        executors.JOBS[self.name] = pickle.loads(self.pickled_job)

    def teardown(self, worker: Any) -> None:
        executors.JOBS.pop(self.name, None)


class DaskWorkers(ExecutorWorkers):
    def __init__(self, job: Job, client: Any) -> None:
        super().__init__(job, client)
        self._to_carry, self._recount_at = 0, 0.0
        try:
            client.register_plugin(_Delivery(self._key, self._pickled_job), name=self._key)
        except Exception as error:  # Whatever the scheduler or a worker raised.
            raise HaarvestError(
                f"cannot send the model to the cluster ({cause_of(error)}); "
                "the scheduler and every worker need this version of haarvest"
            ) from error

    def window(self) -> int:
        if monotonic() > self._recount_at:
            self._count = max(1, sum(self._ask(self._executor.nthreads).values()))
            self._recount_at = monotonic() + _RECOUNT_SECONDS
        return super().window()

    def submit(self, chunk: list[Input]) -> Any:
        # Pickled here, or Dask would search every item for futures and keys.
        carried = self._pickled_job if self._to_carry > 0 else None
        self._to_carry -= 1
        work = pickle.dumps((self._key, self._folder, chunk, carried))
        return self._ask(self._executor.submit, _scan_pickled, work, key=f"haarvest-{os.urandom(16).hex()}")

    def collect(self, future: Any, chunk: list[Input]) -> Answers:
        try:
            answers: Answers | None = pickle.loads(self._ask(future.result))
        except distributed.KilledWorker:
            if len(chunk) == 1:
                return self._failed(chunk[0], "every worker that tried it died")
            return [self.collect(self.submit([item]), [item])[0][0] for item in chunk], self.chunk_seconds
        if answers is None:
            self._to_carry = 1
            return self.collect(self.submit(chunk), chunk)
        return answers

    def close(self) -> None:
        if self._executor.status == "running":
            self._ask(self._executor.unregister_worker_plugin, self._key)

    def _ask(self, call: Any, *arguments: Any, **keywords: Any) -> Any:
        try:
            return call(*arguments, **keywords)
        except Exception as error:
            if isinstance(error, OSError | CancelledError) or self._executor.status != "running":
                raise HaarvestError(f"lost the Dask scheduler: {cause_of(error)}") from error
            raise


def _scan_pickled(work: bytes) -> bytes:
    return pickle.dumps(executors.scan_chunk(*pickle.loads(work)))
