"""Writing outcomes to all of the command's outputs, with checkpoints from which a run resumes."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from time import monotonic
from typing import Any

from haarvest._batch.job import Outcome
from haarvest._batch.sources.discovery import leads_nowhere
from haarvest._batch.sources.inputs import Input, stamp_of
from haarvest._batch.sources.urls import without_secrets
from haarvest._cli.outputs.destinations import Destinations, writing
from haarvest._cli.outputs.image_writers import ImageWriters
from haarvest._cli.outputs.journal import Checkpoint, Journal, Record
from haarvest._cli.outputs.tally import Drawing
from haarvest._cli.outputs.text_writer import TextWriter
from haarvest._util.files import has_content, locked, refusal
from haarvest.errors import SettingError, warn

CHECKPOINT_SECONDS = 0.25
# Checkpoints that take longer than this, on a slow disk, are that much rarer, up to a limit.
_QUICK_SECONDS, _MOST_SLOWING = 0.0025, 40
_MOST_PENDING_BYTES = 256 << 10


class FileOutputs(ExitStack):
    """The outputs of a run that writes files.

    A checkpoint commits new rows and labels to the journal, with the inputs that they cover, and only then writes
    them. So the journal can always tell what haarvest wrote from what somebody else did, also after a kill.
    """

    def __init__(
        self, places: Destinations, tables: list[TextWriter], report: Callable[[str], None], is_tracking: bool
    ) -> None:
        """`report` is told of each failure."""
        super().__init__()
        self._places, self._tables, self._report = places, tables, report
        self._is_tracking = is_tracking
        self._files = {table.path: table for table in tables if table.path}
        self._first_bytes = [table.head_size for table in self._files.values()]
        self._images: ImageWriters | None = None
        self._queued: deque[tuple[Input, str | None, Record | None]] = deque()
        self._item: Input | None = None
        self._record, self._sizes, self._has_results = Record(0, "", ""), [0] * len(tables), False
        self._checkpoint_at = 0.0
        self.results = 0
        """How many results have been written, an earlier run's included."""

    def open(
        self, classes: tuple[str, ...], settings: dict[str, Any], root: str, resume: bool, force: bool, threads: int
    ) -> None:
        """Lock and check the outputs. `root` is the folder of inputs that output folders mirror."""
        places, self._force = self._places, force
        self._lock()
        self._journal = journal = self.enter_context(closing(Journal(places.journal, settings, resume)))
        earlier = journal.checkpoint([(path, table.kind) for path, table in self._files.items()]) if resume else None
        states = dict(zip(self._files, earlier.tables, strict=True)) if earlier else {}
        for path, table in self._files.items():
            self.enter_context(closing(table))
            known = next(filter(table.matches, journal.known_tables(path)), None)
            if not known and not force and has_content(path):
                raise refusal(path, f"{table.kind} table")
            if known and earlier and (known.size, known.checksum) == (states[path].size, states[path].checksum):
                continue
            if earlier:
                warn(f"{path} is not as the earlier run left it, so the run starts again")
            earlier = None
        if earlier:
            journal.resume()
            for path, table in self._files.items():
                table.resume(states[path])
            self._first_bytes, self.results, root = earlier.first_bytes, earlier.results, earlier.root or root
        elif resume:
            journal.restart()
        self._root, self._is_resuming = root, earlier is not None
        # Earlier results stay until there is a new one.
        self._may_write = self._is_resuming or not (journal.has_run or any(map(has_content, self._files)))
        if places.folders:
            self._images = self.enter_context(closing(ImageWriters(places, root, journal, force, threads)))
            if earlier:
                self._images.flush()
            else:
                self._images.check_labels()
                self._images.add_classes(classes)

    def check_sources(self, sources: Iterable[str]) -> None:
        """Refuse to replace earlier results by those of only some of the sources."""
        if self._may_write or self._force:
            return
        for source in sources:
            if leads_nowhere(source, self._places.image_folders):
                raise SettingError(
                    f"no picture or video was found at {without_secrets(source)}, so the earlier results are kept; "
                    "correct it, or add --force to replace them without it"
                )

    def remaining(self, inputs: Iterable[Input]) -> Iterator[Input]:
        """Yield the inputs that are new, unfinished, changed or failed."""
        for item in inputs:
            stamp: str | None = stamp_of(item)
            earlier = self._journal.take(str(item.source), stamp or "") if self._is_resuming else None
            if earlier and self._is_up_to_date(item, stamp, earlier):
                if earlier.is_finished:
                    if earlier.error:
                        self._report(f"{earlier.error} (in the earlier run)")
                    continue
                item, stamp = item._replace(start=earlier.frames), earlier.stamp
            self._queued.append((item, stamp, earlier))
            yield item

    def add(self, item: Input, outcome: Outcome, drawing: Drawing) -> None:
        result = outcome.result
        error = str(result.error or "")
        if error:
            self._report(error)
        if item is not self._item:
            self._end_input()
            self._checkpoint_if_due()
            if not self._start_input(item, error):
                return
        self.results += 1
        self._record = self._record._replace(frames=self._record.frames + 1, error=error or self._record.error)
        self._sizes = [size + t.add(result, self.results) for size, t in zip(self._sizes, self._tables, strict=True)]
        if not error:
            self._may_write = self._has_results = True
        if self._images:
            self._images.add(item, self._record.number, outcome, drawing)
        if result.frame is None:  # It is a lone image, or the failure that ends a video.
            self._end_input()
        self._checkpoint_if_due()

    def finish(self) -> None:
        self._end_input()
        self._checkpoint()
        if self._may_write and self._journal.has_outdated():
            self._drop_outdated_rows()
        self._checkpoint()  # With nothing pending, the journal also notices the loss of the last rows.
        for table in self._tables:
            if self._may_write or not table.path:
                table.finish()
        if not self._may_write:
            warn("nothing was scanned, so the earlier results are kept")
        elif self._images:
            self._images.finish()

    def _lock(self) -> None:
        """A second run on the same table or labels is refused. One that only shares a folder of images waits."""
        places = self._places
        exclusive = {os.path.realpath(path) for path in (*self._files, places.labels) if path}
        for folder in (*places.folders, *(path.parent for path in self._files)):
            with writing(folder):
                folder.mkdir(parents=True, exist_ok=True)
        for path in sorted(exclusive | set(places.image_folders)):
            self.enter_context(locked(path, "another run" if path in exclusive else None))

    def _is_up_to_date(self, item: Input, stamp: str | None, earlier: Record) -> bool:
        if self._is_tracking and not (item.is_video and earlier.is_finished):  # Tracks are not in the journal.
            return False
        if earlier.stamp is None:
            if stamp and isinstance(item.content, str) and self._journal.is_after_version_1(item.content):
                warn(f"{item.source} may have changed since an older haarvest scanned it; to scan it, start again")
            return True
        if earlier.error and (earlier.frames == 1 or self._force):
            return False
        if not stamp:  # The file has gone, so its results are all that is left.
            return earlier.is_finished or not self._places.draw
        has_moved = earlier.source != item.source and not os.path.lexists(earlier.source)
        # A half-written video cannot be continued, so it is drawn again from its start.
        is_half_drawn = item.is_video and self._places.draw and not earlier.is_finished
        return stamp == earlier.stamp and not has_moved and not is_half_drawn

    def _start_input(self, item: Input, error: str) -> bool:
        """Return False if the input only fails as it did before, which the outputs already say."""
        while (queued := self._queued.popleft())[0] is not item:
            pass
        _, stamp, earlier = queued
        if earlier and not item.start:
            if error and (error, 1) == (earlier.error, earlier.frames):
                return False
            self._journal.outdate(earlier.number)
        number = earlier.number if earlier and item.start else self.results + 1
        self._item, self._has_results = item, item.start > 0
        self._record = Record(number, str(item.source), stamp, item.start)
        return True

    def _end_input(self) -> None:
        if self._item is not None:
            problem = self._images.end_input(self._item, self._has_results) if self._images else ""
            if problem:
                self._report(problem)
            self._record = self._record._replace(is_finished=True, error=problem or self._record.error)
            self._record_input()
            self._item = None

    def _record_input(self) -> None:
        self._journal.record(self._record, [size for size, t in zip(self._sizes, self._tables, strict=True) if t.path])
        self._sizes = [0] * len(self._tables)

    def _checkpoint_if_due(self) -> None:
        is_full = self._may_write and any(len(table.pending) > _MOST_PENDING_BYTES for table in self._tables)
        if is_full or monotonic() >= self._checkpoint_at:
            self._checkpoint()

    def _checkpoint(self) -> None:
        start = monotonic()
        if self._may_write:
            if self._item is not None:
                self._record_input()
            for table in self._tables:
                table.sync()
            self._commit()
        seconds = monotonic() - start
        for table in self._tables:
            if self._may_write or not table.path:
                table.flush()
        if self._may_write and self._images:
            self._images.flush()
        self._checkpoint_at = monotonic() + CHECKPOINT_SECONDS * min(max(seconds / _QUICK_SECONDS, 1), _MOST_SLOWING)

    def _commit(self) -> None:
        states = [table.state for table in self._files.values()]
        self._journal.commit(Checkpoint(states, self._first_bytes, self.results, self._root))

    def _drop_outdated_rows(self) -> None:
        for number, table in enumerate(self._files.values()):
            table.copy_without(self._first_bytes[number], self._journal.spans(number))
        self._journal.drop_outdated()
        self._commit()
        for table in self._files.values():
            table.take_copy()
