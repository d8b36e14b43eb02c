"""A progress bar on standard error."""

import sys
import threading
from time import monotonic
from typing import Any, Self

from haarvest._util.terminal import printable, tell

_FIRST_SECONDS, _REFRESH_SECONDS = 0.5, 0.2


class ProgressBar:
    """Shows the count, rate and time left on a terminal. Short work ends before Rich is even imported.

    A thread of its own draws it, so it also moves during a long step. `total` may be set later, from any thread, and
    `done` may start above zero.
    """

    def __init__(self, unit: str, total: int | None = None, wanted: bool = True) -> None:
        self.unit, self.total, self.done = unit, total, 0
        self.is_shown = wanted and sys.stderr is not None and sys.stderr.isatty()
        self._start = monotonic()
        self._advanced = 0
        self._bar: Any = None
        self._finished = threading.Event()
        self._painter = threading.Thread(target=self._paint)

    def advance(self, steps: int = 1) -> None:
        self.done += steps
        self._advanced += steps

    def restart_clock(self) -> None:
        """Leave the time so far, which went into preparing, out of the rate."""
        self._start = monotonic()

    def tell(self, message: str) -> None:
        """Print above the bar."""
        if self._bar:
            self._bar.console.out(printable(message), highlight=False)
        else:
            tell(message)

    def __enter__(self) -> Self:
        if self.is_shown:
            self._painter.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        if self.is_shown:
            self._painter.join()

    def _paint(self) -> None:
        if self._finished.wait(_FIRST_SECONDS):
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress

        console = Console(stderr=True, soft_wrap=True)  # File names in messages stay in one piece.
        bar = Progress(BarColumn(), "{task.description}", console=console, auto_refresh=False, redirect_stdout=False)
        task = bar.add_task(self._text(None), total=None)
        with bar:
            self._bar, is_last = bar, False
            while not is_last and threading.main_thread().is_alive():
                is_last = self._finished.wait(_REFRESH_SECONDS)
                total = self.total and max(self.total, self.done)
                bar.update(task, completed=self.done, total=total, description=self._text(total), refresh=True)

    def _text(self, total: int | None) -> str:
        if not self._advanced:
            return "preparing"
        rate = self._advanced / max(monotonic() - self._start, _REFRESH_SECONDS)
        text = f"{self.done:,}{f' of {total:,}' if total else ''} {self.unit}, {rate:,.1f}/s"
        if not total:
            return text
        minutes, seconds = divmod(round(max(total - self.done, 0) / rate), 60)
        return f"{text}, {minutes // 60}:{minutes % 60:02}:{seconds:02} left"
