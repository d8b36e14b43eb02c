"""This machine's cores as workers: one picture on each thread, which releases the GIL to decode and to scan."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from threading import Lock
from time import perf_counter, thread_time

import numpy as np

from haarvest.batch.chunks import bytes_held
from haarvest.batch.inputs import Input
from haarvest.batch.job import Job, Outcome, Task

_LARGE_BLOCK = 30 << 20
# Such quick pictures are mostly Python's work. Threads then take turns, or they would hand the GIL to and fro.
_TINY_SECONDS, _MANY_TINY = 200e-6, 32
_Chunk = list[tuple[Input, Task]]


class Threads:
    chunk_seconds = 0.02
    chunk_bytes = 1 << 18

    def __init__(self, job: Job, count: int) -> None:
        self._job, self._count = job, count
        # Once it has freed so large a block, glibc keeps freed memory, and each picture's buffers cost no page faults.
        np.empty(_LARGE_BLOCK, np.uint8)
        self._turn, self._are_tiny = Lock(), False
        self._pool = ThreadPoolExecutor(count, "haarvest-batch")

    def window(self) -> int:
        return 4 * self._count

    def weight(self, item: tuple[Input, Task]) -> int:
        # Arrays may come from a camera, so few should wait. A video's frames can go in larger chunks.
        return bytes_held(item[1].content) // (1 if item[1].time is None else 4)

    def submit(self, chunk: _Chunk) -> Future[tuple[list[Outcome], float]]:
        return self._pool.submit(self._scan, chunk)

    def collect(self, future: Future[tuple[list[Outcome], float]], chunk: _Chunk) -> tuple[list[Outcome], float]:
        return future.result()

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _scan(self, chunk: _Chunk) -> tuple[list[Outcome], float]:
        with self._turn if self._are_tiny else nullcontext():
            start, own_start = perf_counter(), thread_time()
            outcomes = [self._job.scan(task) for _, task in chunk]
            self._are_tiny = thread_time() - own_start < _TINY_SECONDS * len(chunk) and len(chunk) >= _MANY_TINY
            return outcomes, perf_counter() - start
