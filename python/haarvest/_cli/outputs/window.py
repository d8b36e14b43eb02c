"""The window of `--show`."""

import time
from collections.abc import Callable
from typing import Any

from PIL import Image

from haarvest._batch.job import Outcome
from haarvest._batch.sources.inputs import Input
from haarvest._cli.outputs.tally import Drawing
from haarvest._image.drawing import Pen
from haarvest._util.terminal import printable
from haarvest.errors import HaarvestError, cause_of

_SCREEN_SHARE = 0.85
_POLL_SECONDS, _LONGEST_FRAME_SECONDS = 0.01, 1.0
_QUIT_KEYS = ("q", "Escape")


class Window:
    """Closing it, Q and Escape call `on_close`."""

    def __init__(self, on_close: Callable[[], None]) -> None:
        try:
            import tkinter

            from PIL import ImageTk
        except ImportError as error:
            advice = "install your Python's Tk package, such as python3-tk, or use --draw"
            raise HaarvestError(f"--show needs tkinter; {advice}") from error
        try:
            self._root = tkinter.Tk(className="haarvest")
        except tkinter.TclError as error:
            raise HaarvestError(f"--show cannot open a window ({cause_of(error)}); --draw writes files") from error
        self._on_close, self._make_photo = on_close, ImageTk.PhotoImage
        self._label, self._photo = tkinter.Label(self._root, borderwidth=0), None
        self._label.pack(expand=True)
        self._root.protocol("WM_DELETE_WINDOW", lambda: self._keys.append("Escape"))
        self._root.bind("<Key>", lambda event: self._keys.append(event.keysym))
        self._keys: list[str] = []
        self._shown_at, self._time = 0.0, 0.0

    def show(self, item: Input, outcome: Outcome, drawing: Drawing) -> None:
        """A video is shown no faster than it plays, and a picture until a key is pressed, unless it is tracked."""
        if outcome.image is None:
            return
        drawing(Pen(image := outcome.image.convert("RGB")))
        room = self._root.winfo_screenwidth() / image.width, self._root.winfo_screenheight() / image.height
        scale = min(1, _SCREEN_SHARE * min(room))
        size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
        photo: Any = self._make_photo(image.resize(size, Image.Resampling.BILINEAR), master=self._root)
        if outcome.result.time is not None and not item.is_live:
            due = self._shown_at + min(outcome.result.time - self._time, _LONGEST_FRAME_SECONDS)
            time.sleep(max(0, due - time.monotonic()))
            self._shown_at, self._time = time.monotonic(), outcome.result.time
        self._label.configure(image=photo)
        self._photo = photo  # Tk keeps no reference of its own.
        waits = not item.is_video and not outcome.clip
        self._root.title(printable(str(item.source)) + " (any key goes on)" * waits)
        while not self.attend() and waits:
            time.sleep(_POLL_SECONDS)

    def attend(self) -> bool:
        """Handle the window's events, and return whether a key was pressed."""
        self._root.update()
        keys, self._keys = self._keys, []
        if any(key in _QUIT_KEYS for key in keys):
            self._on_close()
        return bool(keys)

    def close(self) -> None:
        self._photo = None
        self._root.destroy()
