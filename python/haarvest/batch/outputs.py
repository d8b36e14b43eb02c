"""Writing outcomes to all of the command's outputs, with checkpoints from which a run resumes."""

import os
import sys
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from time import monotonic
from typing import IO, TYPE_CHECKING, Any

from haarvest.batch import formats
from haarvest.batch.destinations import Destinations, is_stream
from haarvest.batch.inputs import Input
from haarvest.batch.job import Outcome
from haarvest.errors import HaarvestWarning, OutputError, SettingError, cause_of

if TYPE_CHECKING:
    from haarvest.batch.galleries import Galleries
    from haarvest.batch.journal import Journal

CHECKPOINT_SECONDS = 0.25


class _Table:
    """One text output: a file, or else standard output."""

    def __init__(self, path: Path | None, form: formats.Format) -> None:
        self.path, self.form, self.size = path, form, 0
        self._head = form.head.encode(errors="backslashreplace")
        self._file: IO[bytes] = sys.stdout.buffer

    def open(self, size: int | None) -> None:
        """Start afresh, or else cut the file back to `size` and go on from there."""
        if self.path:
            self._try(self.path.parent.mkdir, 0o777, True, True)
            self._file = self._try(self.path.open, "ab" if size is not None or is_stream(self.path) else "wb")
        if size is None:
            self.size = self._try(self._file.write, self._head)
        else:
            self.size = self._try(self._file.truncate, size)

    def add(self, outcome: Outcome, number: int) -> None:
        if text := self.form.text(outcome.result, number, self.size == len(self._head)):
            self.write(text)

    def write(self, text: str) -> None:
        self.size += self._try(self._file.write, text.encode(errors="surrogateescape"))

    def flush(self) -> None:
        self._try(self._file.flush)

    def close(self) -> None:
        if self.path and self._file is not sys.stdout.buffer:
            with suppress(OSError):  # A run that got this far has flushed, or has failed already.
                self._file.close()

    def _try(self, action: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return action(*arguments)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise OutputError(f"cannot write {self.path or 'the results'}: {cause_of(error)}") from error


class Outputs(ExitStack):
    """A checkpoint commits the tables' sizes with the inputs that they cover. Resuming cuts off what came after."""

    def __init__(self, places: Destinations, classes: tuple[str, ...], coco_ids: Path | None) -> None:
        super().__init__()
        self._places, self._classes = places, classes
        self._tables = []
        if places.format == "coco":
            self._tables.append(_Table(places.out, formats.Coco(classes, coco_ids)))
        elif places.format != "yolo":
            form = formats.Csv(classes) if places.format == "csv" else formats.JsonLines()
            self._tables.append(_Table(places.out, form))
        if places.counts:
            self._tables.append(_Table(places.counts, formats.Counts(classes)))
        self._journal: Journal | None = None
        self._galleries: Galleries | None = None
        self._settings: dict[str, Any] = {}
        self._item: Input | None = None
        self._frames, self._error, self._is_recorded = 0, "", False
        self._checkpoint_at = 0.0
        self.pictures = 0
        """How many results have been written, an earlier run's included."""

    def open(
        self, settings: dict[str, Any], resume: bool, root: str, read: Collection[tuple[int, int]], threads: int
    ) -> None:
        """`read` identifies files that must not be replaced, and `root` is the folder that galleries mirror."""
        places, path, state = self._places, self._places.journal, None
        if resume and (path is None or any(map(is_stream, places.files))):
            raise SettingError("--resume needs the results in files; add --out")
        self._settings = settings
        if path or places.has_folders:
            from haarvest.batch.journal import Journal

            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
                if not resume and path.is_symlink():
                    path.unlink()
            self._journal = self.enter_context(closing(Journal(path)))
            state = self._earlier_state(self._journal) if resume else None
            if state:
                self._journal.resume()
                self.pictures, root = state["pictures"], state["root"]
            else:
                self._journal.clear()
                self._journal.commit({"settings": settings})  # Before the old tables are emptied.
        self._root = root
        if self._journal and places.has_folders:
            from haarvest.batch.galleries import Galleries

            self._galleries = self.enter_context(closing(Galleries(places, root, self._journal, read, threads)))
            if not state:
                self._galleries.write_classes(self._classes)
        for number, table in enumerate(self._tables):
            self.enter_context(closing(table)).open(state["sizes"][number] if state else None)

    def remaining(self, inputs: Iterable[Input], report: Callable[[str], None]) -> Iterator[Input]:
        """What an earlier run did not finish. Its failures are reported again."""
        for item in inputs:
            frames, is_finished, error = self._journal.take(str(item.source)) if self._journal else (0, False, None)
            if not is_finished:
                yield item._replace(start=frames) if frames else item
            elif error:
                report(f"{error} (in the earlier run)")

    def add(self, item: Input, outcome: Outcome) -> None:
        if item is not self._item:
            self._end_input()
            self._checkpoint_if_due()
            self._item, self._frames, self._error, self._is_recorded = item, item.start, "", item.start > 0
        self.pictures += 1
        self._frames += 1
        for table in self._tables:
            table.add(outcome, self.pictures)
        if self._galleries:
            self._galleries.add(item, outcome)
        if outcome.result.error:
            self._error = str(outcome.result.error)
        if outcome.result.frame is None:  # A lone picture, or the failure that ends a video.
            self._end_input()
        self._checkpoint_if_due()

    def finish(self) -> None:
        self._end_input()
        self._checkpoint()
        for table in self._tables:
            table.write(table.form.tail)
            table.flush()

    def _earlier_state(self, journal: "Journal") -> dict[str, Any] | None:
        state = journal.state(self._settings)
        if state is None:
            if any(path.exists() and path.stat().st_size for path in self._places.files):
                raise SettingError(
                    f"cannot resume: {self._places.journal} is missing; leave out --resume to start again"
                )
            return None
        if "sizes" not in state:
            return None
        for table, size in zip(self._tables, state["sizes"], strict=True):
            if table.path and (os.path.getsize(table.path) if table.path.exists() else -1) < size:
                warnings.warn(f"{table.path} has lost rows, so the run starts again", HaarvestWarning, stacklevel=1)
                return None
        return state

    def _end_input(self) -> None:
        if self._item is not None:
            if self._galleries:
                self._galleries.end_input()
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
        for table in self._tables:
            table.flush()
        if self._journal:
            if self._item is not None:
                self._record(self._item, is_finished=False)
            sizes = [table.size for table in self._tables]
            self._journal.commit(
                {"settings": self._settings, "sizes": sizes, "pictures": self.pictures, "root": self._root}
            )
        self._checkpoint_at = monotonic() + CHECKPOINT_SECONDS
