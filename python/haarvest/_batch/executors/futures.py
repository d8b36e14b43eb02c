"""A caller's executor as workers. They get whole inputs, so videos are decoded there, and only results return."""

import os
import pickle
from time import perf_counter
from typing import Any

from haarvest._batch.executors.chunks import bytes_held
from haarvest._batch.job import Job, Outcome
from haarvest._batch.sources.inputs import Input
from haarvest._util.threads import thread_count

Answers = tuple[list[list[Outcome]], float]

JOBS: dict[str, Job] = {}
"""These are the jobs that this process has been sent, by key."""
_KEPT_JOBS = 8


def has_job(key: str) -> bool:
    return key in JOBS


def keep_job(key: str, pickled_job: bytes) -> None:
    for old in list(JOBS)[:-_KEPT_JOBS]:
        drop_job(old)
    JOBS[key] = pickle.loads(pickled_job)


def drop_job(key: str) -> None:
    JOBS.pop(key, None)


def scan_chunk(key: str, folder: str, chunk: list[Input], pickled_job: bytes | None = None) -> Answers | None:
    """Scan a chunk on a worker, or return None if that lacks the job. Relative paths start in `folder`."""
    if pickled_job and not has_job(key):
        keep_job(key, pickled_job)
    if (job := JOBS.get(key)) is None:
        return None
    start = perf_counter()
    if folder != os.getcwd():
        chunk = [i._replace(content=os.path.join(folder, i.content)) if type(i.content) is str else i for i in chunk]
    return [[job.scan(task) for task in job.tasks(item, 1)] for item in chunk], perf_counter() - start


class ExecutorWorkers:
    """An executor cannot address its workers, so the job goes with the first chunks, and again if one lacks it."""

    chunk_seconds = 0.25
    chunk_bytes = 4 << 20

    def __init__(self, job: Job, executor: Any) -> None:
        self._job, self._executor = job, executor
        self._key, self._folder = f"haarvest-{os.urandom(8).hex()}", os.getcwd()
        self._pickled_job = pickle.dumps(job)
        self._count: int = getattr(executor, "_max_workers", None) or thread_count(None)
        self._to_carry = self._count

    def window(self) -> int:
        return 3 * self._count

    def weight(self, item: Input) -> int:
        return bytes_held(item.content) + self.chunk_bytes * item.is_video

    def submit(self, chunk: list[Input]) -> Any:
        carried = self._pickled_job if self._to_carry > 0 else None
        self._to_carry -= 1
        return self._send((self._key, self._folder, chunk, carried))

    def collect(self, future: Any, chunk: list[Input]) -> Answers:
        answers = self._receive(future)
        if answers is None:
            self._to_carry = self._count
            return self.collect(self.submit(chunk), chunk)
        return answers

    def close(self) -> None:
        drop_job(self._key)

    def _send(self, work: tuple[Any, ...]) -> Any:
        return self._executor.submit(scan_chunk, *work)

    def _receive(self, future: Any) -> Answers | None:
        answers: Answers | None = future.result()
        return answers
