"""The outputs that are one file for each picture: drawn copies, crops and YOLO labels."""

import os
import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import count
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from haarvest.batch.destinations import Destinations, identities, writing
from haarvest.batch.formats import yolo_text
from haarvest.batch.inputs import Input
from haarvest.batch.job import SIGNATURE, Outcome, output_suffix
from haarvest.batch.journal import Journal

if TYPE_CHECKING:
    from haarvest.batch.drawn_video import DrawnVideo

_MAX_STEM_BYTES = 130  # Leaves room for a class name and numbers within a file system's 255.
_SIGNATURE_REACH = 4096
_REMEMBERED = 4096


class Galleries:
    """Each folder mirrors the inputs' paths below `root`."""

    def __init__(
        self, places: Destinations, root: str, journal: Journal, read: Collection[tuple[int, int]], threads: int
    ) -> None:
        self._places, self._root, self._journal, self._read, self._threads = places, root, journal, read, threads
        self._video: tuple[DrawnVideo, Path, Path] | None = None
        self._made = lru_cache(_REMEMBERED)(_made)
        # Many URLs may end in one name, and each must not try all the numbers before its own.
        self._numbers = lru_cache(_REMEMBERED)(lambda *_: count(1))
        for folder in filter(None, (places.labels, places.draw, places.crops)):
            with writing(folder):
                _made(str(folder))

    @property
    def is_drawing_video(self) -> bool:
        return self._video is not None

    def write_classes(self, classes: Sequence[str]) -> None:
        if folder := self._places.labels:
            lines = "".join(" ".join(name.splitlines()) + "\n" for name in classes)
            self._write(folder / "classes", ".txt", lines.encode(errors="replace"))

    def add(self, item: Input, outcome: Outcome) -> None:
        result, places = outcome.result, self._places
        if result.error:
            return
        whole = self._stem(item)
        stem = whole if result.frame is None else f"{whole}_{result.frame:06}"
        suffix = output_suffix(item.suffix)
        if places.labels and outcome.size:
            self._write(places.labels / stem, ".txt", yolo_text(result.detections, *outcome.size).encode())
        if places.crops:
            for number, crop in enumerate(outcome.crops):
                label = _plain(result.detections.classes[result.detections.class_id[number]])[:24]
                self._write(places.crops / f"{stem}_{label}_{number}", suffix, crop)
        if places.draw and outcome.drawn:
            self._write(places.draw / stem, suffix, outcome.drawn)
        elif places.draw and result.frame is not None:
            video, draft, _ = self._video = self._video or self._start_video(item, places.draw / whole)
            with writing(draft):
                video.add(result.frame, result.detections)

    def end_input(self) -> str | None:
        """Gives the cause if the input is a video that could not be drawn."""
        if not self._video:
            return None
        video, draft, path = self._video
        with writing(path):
            video.finish()
            if not video.failure:
                draft.replace(path)
        self.close()
        return video.failure

    def close(self) -> None:
        if self._video:
            self._video[1].unlink(missing_ok=True)
            self._video = None

    def _start_video(self, item: Input, stem: Path) -> tuple["DrawnVideo", Path, Path]:
        from haarvest.batch.drawn_video import DrawnVideo

        with writing(stem):
            path = self._free_path(stem, ".mp4")
            draft = path.with_name(f".{path.name}.partial")
            draft.unlink(missing_ok=True)
            return DrawnVideo(item, str(draft), SIGNATURE, self._threads), draft, path

    def _stem(self, item: Input) -> str:
        if item.alias:
            parts = [_plain(part) for part in item.alias.split("/")]
        else:
            path = PurePath(os.path.abspath(item.content))
            parts = list(path.relative_to(self._root if path.is_relative_to(self._root) else path.anchor).parts)
        name = os.fsencode(os.path.splitext(parts[-1])[0])
        if len(name) > _MAX_STEM_BYTES:
            name = name[:_MAX_STEM_BYTES].decode(errors="ignore").encode()
        return os.path.join(*parts[:-1], os.fsdecode(name))

    def _write(self, stem: Path, suffix: str, content: bytes) -> None:
        with writing(f"{stem}{suffix}"):
            path = self._free_path(stem, suffix)
            path.unlink(missing_ok=True)  # Never write through a link.
            try:
                path.write_bytes(content)
            except OSError:  # A part of a file may lack the signature, and would never be replaced.
                path.unlink(missing_ok=True)
                raise

    def _free_path(self, stem: Path, suffix: str) -> Path:
        """The first of name, name-2, name-3 … that this run has not used and that may be replaced."""
        folder, name = os.path.split(stem)
        real = os.path.join(self._made(folder), name)
        names = (f"{real}{'' if number == 1 else f'-{number}'}{suffix}" for number in self._numbers(real, suffix))
        return next(Path(name) for name in names if self._journal.claim(name) and self._is_replaceable(name))

    def _is_replaceable(self, name: str) -> bool:
        if not os.path.lexists(name):
            return True
        if not os.path.isfile(name) or next(identities([name]), None) in self._read:
            return False
        if name.endswith(".txt"):
            return True
        with open(name, "rb") as file:
            start = file.read(_SIGNATURE_REACH)
            file.seek(-len(start), os.SEEK_END)
            return not start or SIGNATURE.encode() in start + file.read()


def _made(folder: str) -> str:
    """Its real path."""
    os.makedirs(folder or ".", exist_ok=True)
    return os.path.realpath(folder)


def _plain(name: str) -> str:
    """An untrusted name as one harmless part of a path."""
    return re.sub(r"[^\w.-]|^\.|\.$", "_", name) or "_"
