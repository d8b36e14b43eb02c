"""A progress bar on standard error."""

import sys
from time import monotonic
from typing import Any, Self

from haarvest.terminal import printable, tell

_FIRST_SECONDS, _REFRESH_SECONDS = 0.5, 0.2


class ProgressBar:
    """Shows the count, rate and time left on a terminal. Short work ends before Rich is even imported.

    `total` may be set later, from any thread, and `done` may start above zero.
    """

    def __init__(self, unit: str, total: int | None = None, wanted: bool = True) -> None:
        self.unit, self.total, self.done = unit, total, 0
        self.is_shown = wanted and sys.stderr.isatty()
        self._start = monotonic()
        self._refresh_at = self._start + _FIRST_SECONDS
        self._advanced = 0
        self._bar: Any = None

    def advance(self, steps: int = 1) -> None:
        self.done += steps
        self._advanced += steps
        if self.is_shown and monotonic() >= self._refresh_at:
            self._refresh()

    def tell(self, message: str) -> None:
        """Print above the bar."""
        if self._bar:
            self._bar.console.out(printable(message), highlight=False)
        else:
            tell(message)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._refresh()
            self._bar.stop()

    def _refresh(self) -> None:
        if self._bar is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress

            columns = BarColumn(), "{task.description}"
            self._bar = Progress(*columns, console=Console(stderr=True), auto_refresh=False, redirect_stdout=False)
            self._bar.add_task("", total=None)
            self._bar.start()
        rate = self._advanced / (monotonic() - self._start)
        total = self.total and max(self.total, self.done)
        text = f"{self.done:,}{f' of {total:,}' if total else ''} {self.unit}, {rate:,.1f}/s"
        if total and rate:
            minutes, seconds = divmod(round((total - self.done) / rate), 60)
            text += f", {minutes // 60}:{minutes % 60:02}:{seconds:02} left"
        self._bar.update(self._bar.task_ids[0], completed=self.done, total=total, description=text, refresh=True)
        self._refresh_at = monotonic() + _REFRESH_SECONDS
