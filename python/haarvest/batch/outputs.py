"""Writing outcomes to all of the command's outputs, with checkpoints from which a run resumes."""

import os
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

from haarvest.batch import formats
from haarvest.batch.destinations import Destinations, is_stream
from haarvest.batch.inputs import Input
from haarvest.batch.job import Outcome
from haarvest.batch.tables import Table
from haarvest.errors import HaarvestWarning, SettingError

if TYPE_CHECKING:
    from haarvest.batch.galleries import Galleries
    from haarvest.batch.journal import Checkpoint, Journal

CHECKPOINT_SECONDS = 0.25
# Checkpoints that take longer than this, on a slow disk, are that much rarer, up to a limit.
_QUICK_SECONDS, _MOST_SLOWING = 0.0025, 40


class Outputs(ExitStack):
    """A checkpoint commits the tables' sizes with the inputs that they cover. Resuming cuts off what came after."""

    def __init__(
        self, places: Destinations, classes: tuple[str, ...], coco_ids: Path | None, report: Callable[[str], None]
    ) -> None:
        """`report` hears of each failure."""
        super().__init__()
        self._places, self._classes, self._report = places, classes, report
        self._tables = []
        if places.format == "coco":
            self._tables.append(Table(places.out, formats.Coco(classes, coco_ids)))
        elif places.format != "yolo":
            form = formats.Csv(classes) if places.format == "csv" else formats.JsonLines()
            self._tables.append(Table(places.out, form))
        if places.counts:
            self._tables.append(Table(places.counts, formats.Counts(classes)))
        self._journal: Journal | None = None
        self._galleries: Galleries | None = None
        self._item: Input | None = None
        self._frames, self._error, self._is_recorded = 0, "", False
        self._checkpoint_at = 0.0
        self._can_resume = places.journal is not None and not any(map(is_stream, places.files))
        self.pictures = 0
        """How many results have been written, an earlier run's included."""

    def open(
        self, settings: dict[str, Any], resume: bool, root: str, read: Collection[tuple[int, int]], threads: int
    ) -> None:
        """`read` identifies files that must not be replaced, and `root` is the folder that galleries mirror."""
        places, earlier = self._places, None
        if resume and not self._can_resume:
            raise SettingError("--resume needs the results in files; add --out")
        if places.journal or places.has_folders:
            from haarvest.batch.journal import Journal

            self._journal = self.enter_context(closing(Journal(places.journal, settings, resume)))
            if resume and (earlier := self._earlier_checkpoint(self._journal)):
                self._journal.resume()
                self.pictures, root = earlier.pictures, earlier.root
            elif resume:
                self._journal.restart()  # Before the old tables are emptied.
            self._checkpoint_at = monotonic() + CHECKPOINT_SECONDS
        self._root = root
        if self._journal and places.has_folders:
            from haarvest.batch.galleries import Galleries

            self._galleries = self.enter_context(closing(Galleries(places, root, self._journal, read, threads)))
            if not earlier:
                self._galleries.write_classes(self._classes)
        for number, table in enumerate(self._tables):
            self.enter_context(closing(table)).open(earlier.sizes[number] if earlier else None)

    def remaining(self, inputs: Iterable[Input]) -> Iterator[Input]:
        """What an earlier run did not finish. Its failures are reported again."""
        for item in inputs:
            frames, is_finished, error = self._journal.take(str(item.source)) if self._journal else (0, False, None)
            if not is_finished:
                yield item._replace(start=frames) if frames else item
            elif error:
                self._report(f"{error} (in the earlier run)")

    def add(self, item: Input, outcome: Outcome) -> None:
        if item is not self._item:
            self._end_input()
            self._checkpoint_if_due()
            self._item, self._frames, self._error, self._is_recorded = item, item.start, "", item.start > 0
        self.pictures += 1
        self._frames += 1
        for table in self._tables:
            table.add(outcome.result, self.pictures)
        if self._galleries:
            self._galleries.add(item, outcome)
        if outcome.result.error:
            self._fail(str(outcome.result.error))
        if outcome.result.frame is None:  # A lone picture, or the failure that ends a video.
            self._end_input()
        self._checkpoint_if_due()

    def finish(self) -> None:
        self._end_input()
        self._checkpoint()
        for table in self._tables:
            table.finish()

    def _earlier_checkpoint(self, journal: "Journal") -> "Checkpoint | None":
        if not journal.has_run():
            if any(path.exists() and path.stat().st_size for path in self._places.files):
                raise SettingError(
                    f"cannot resume: {self._places.journal} is missing; leave out --resume to start again"
                )
            return None
        if not (earlier := journal.checkpoint(len(self._tables))):
            return None
        for table, size in zip(self._tables, earlier.sizes, strict=True):
            if table.path and (os.path.getsize(table.path) if table.path.exists() else -1) < size:
                warnings.warn(f"{table.path} has lost rows, so the run starts again", HaarvestWarning, stacklevel=1)
                return None
        return earlier

    def _fail(self, message: str) -> None:
        self._error = message
        self._report(message)

    def _end_input(self) -> None:
        if self._item is not None:
            if self._galleries and (cause := self._galleries.end_input()):
                self._fail(f"cannot draw {self._item.source}: {cause}")
            self._record(self._item, is_finished=True)
            self._item = None

    def _record(self, item: Input, is_finished: bool) -> None:
        if self._journal:
            if self._is_recorded:
                self._journal.forget_unfinished(str(item.source))
            self._journal.record(str(item.source), self._frames, is_finished, self._error)
            self._is_recorded = True

    def _checkpoint_if_due(self) -> None:
        # A half-written video cannot be continued, so it is drawn again from its start.
        if monotonic() >= self._checkpoint_at and not (self._galleries and self._galleries.is_drawing_video):
            self._checkpoint()

    def _checkpoint(self) -> None:
        start = monotonic()
        for table in self._tables:
            table.flush(to_disk=self._can_resume)
        if self._journal:
            if self._item is not None:
                self._record(self._item, is_finished=False)
            self._journal.commit([table.size for table in self._tables], self.pictures, self._root)
        slowing = min(max((monotonic() - start) / _QUICK_SECONDS, 1), _MOST_SLOWING)
        self._checkpoint_at = monotonic() + CHECKPOINT_SECONDS * slowing
