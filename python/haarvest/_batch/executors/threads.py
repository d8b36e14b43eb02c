"""This machine's cores as workers: one picture on each thread, which releases the GIL to decode and to scan."""

from concurrent.futures import Future, ThreadPoolExecutor
from time import perf_counter

from haarvest._batch.executors.chunks import bytes_held
from haarvest._batch.job import Job, Outcome, Task
from haarvest._batch.sources.inputs import Input

_Chunk = list[tuple[Input, Task]]


class ThreadWorkers:
    chunk_seconds = 0.02
    chunk_bytes = 1 << 18

    def __init__(self, job: Job, count: int) -> None:
        self._job, self._count = job, count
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
        start = perf_counter()
        return [self._job.scan(task) for _, task in chunk], perf_counter() - start
