"""The outputs that are one file for each image: YOLO labels, crops and drawn copies."""

import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import count
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from haarvest._batch.job import Outcome, crops_of, encoded_like, output_suffix
from haarvest._batch.sources.inputs import Input
from haarvest._cli.outputs.destinations import Destinations, writing
from haarvest._cli.outputs.journal import Journal
from haarvest._cli.outputs.tally import Drawing
from haarvest._detection.yolo import yolo_text
from haarvest._image.drawing import Pen
from haarvest._util.files import has_content, is_hidden, is_signed, plain_name, refusal, sign_file, signed
from haarvest.errors import warn

if TYPE_CHECKING:
    from haarvest._cli.outputs.drawn_video import DrawnVideo

_MAX_STEM_BYTES = 130  # This leaves room for a class name and numbers within a file system's 255.
_REMEMBERED = 4096
_DRAWN, _LABEL = "drawn copy", "label file"
_VERSION_1_MARK = b"written by haarvest detect"


class ImageWriters:
    """Each folder mirrors the inputs' paths below `root`.

    Images and videos carry their own checksum. YOLO files cannot, so the journal gets each one before the disk does.
    """

    def __init__(self, places: Destinations, root: str, journal: Journal, force: bool, threads: int) -> None:
        self._places, self._root, self._journal, self._force, self._threads = places, root, journal, force, threads
        self._video: tuple[DrawnVideo, Path] | None = None
        self._number, self._problem = 0, ""
        self._enter = lru_cache(_REMEMBERED)(self._make_and_list)
        # Many URLs may end in one name, and each must not try all the numbers before its own.
        self._counters = lru_cache(_REMEMBERED)(lambda *_: count(1))
        # The journal knows a file by a prefix and its path in the folder, so the folder may move.
        real = {folder: os.path.realpath(folder) for folder in places.folders}
        self._real, self._prefix = real, {f: f"{[*real.values()].index(real[f])}:" for f in real}

    def check_labels(self) -> None:
        """Refuse to start again in a YOLO folder that holds anybody's own labels or corrections."""
        if folder := self._places.labels:
            self.flush()
            for path in folder.rglob("*.txt"):
                name = path.relative_to(folder)
                if not any(map(is_hidden, name.parts)) and not self._is_own_label(str(name)):
                    raise refusal(path, _LABEL)

    def add_classes(self, classes: Sequence[str]) -> None:
        if folder := self._places.labels:
            lines = "".join(" ".join(name.splitlines()) + "\n" for name in classes)
            self._journal.claim(self._prefix[folder] + "classes.txt", 0, "the list of classes")
            self._journal.queue_label("classes.txt", lines.encode(errors="replace"))

    def add(self, item: Input, number: int, outcome: Outcome, drawing: Drawing) -> None:
        """`number` is the input's own in the journal. What the workers did not crop or draw is done here."""
        result, places, self._number = outcome.result, self._places, number
        if result.error:
            return
        whole = _shortened(uncut := self._stem(item))
        stem = whole if result.frame is None else f"{whole}_{result.frame:06}"
        suffix = output_suffix(item.suffix)
        if places.labels and outcome.size:
            is_paired = result.frame is None and not item.alias
            content = yolo_text(result.detections, *outcome.size).encode()
            self._add_label(places.labels, uncut if is_paired else stem, item if is_paired else None, content)
        if places.crops:
            crops = crops_of(result.detections, outcome.image, item.suffix) if outcome.image else outcome.crops
            for index, crop in enumerate(crops):
                label = plain_name(result.detections.classes[result.detections.class_id[index]])[:24]
                self._write(places.crops, f"{stem}_{label}_{index}", suffix, crop, _crop_kind(whole))
        if places.draw and outcome.drawn:
            self._write(places.draw, stem, suffix, outcome.drawn, _DRAWN)
        elif places.draw and outcome.image and not item.is_video:
            drawing(Pen(canvas := outcome.image.convert("RGB")))
            self._write(places.draw, stem, suffix, encoded_like(item.suffix, canvas), _DRAWN)
        elif places.draw and result.frame is not None:
            self._video = self._video or self._start_video(item, places.draw, whole)
            if self._video:
                with writing(self._video[1]):
                    self._video[0].add(result.frame, drawing, outcome.frame)

    def end_input(self, item: Input, has_results: bool) -> str:
        """Return why one of the input's files was not written, or nothing."""
        if self._video:
            self._finish_video(item, *self._video)
        if has_results and (folder := self._places.crops):
            self._remove_old_crops(folder, _shortened(self._stem(item)), output_suffix(item.suffix))
        problem, self._problem = self._problem, ""
        return problem

    def flush(self) -> None:
        """Write the labels that the journal has queued."""
        for name, content in self._journal.take_labels() if (folder := self._places.labels) else ():
            if folder and self._is_own_label(name, content):
                _replace(folder / name, content, (folder / name).with_name(".haarvest.partial"))
                self._journal.record_label(name, zlib.crc32(content))

    def finish(self) -> None:
        """Name a file that could be mistaken for one of the job's results."""
        for folder, suffixes in ((self._places.labels, ".txt"), (self._places.crops, (".jpg", ".jpeg", ".png"))):
            others = self._unclaimed(folder, "", suffixes) if folder else ()
            if other := next(filter(self._journal.is_after_version_1, others), None):
                warn(f"{folder} also holds files that are not from this run, such as {other}")

    def close(self) -> None:
        if self._video:
            (video, path), self._video = self._video, None
            video.close()  # Windows cannot delete an open file.
            _draft_of(path).unlink(missing_ok=True)

    def _add_label(self, folder: Path, stem: str, paired: Input | None, content: bytes) -> None:
        """YOLO pairs a label with an image by name, so the label of a local image can have no other."""
        self._enter(folder, os.path.dirname(stem))
        name = f"{stem}.txt" if paired else self._free_name(folder, stem, ".txt")
        if paired:
            own = stem + os.path.splitext(paired.content)[1]
            owner = self._journal.claim(self._prefix[folder] + name, self._number, own)
            if owner not in (None, "", own) and not self._differ_in_case(folder, stem, owner):
                self._problem = f"cannot write a label for {paired.source}: {folder / name} is taken by {owner}"
                return
        if self._is_own_label(name, content):
            self._journal.queue_label(name, content)
        else:
            self._problem = str(refusal(folder / name, _LABEL))

    def _differ_in_case(self, folder: Path, stem: str, owner: str) -> bool:
        """Return whether the two names differ in letter case, on a file system that tells them apart.

        The journal is in this folder, so it shows which kind of file system this is.
        """
        other = os.path.splitext(owner)[0]
        return other != stem and other.casefold() == stem.casefold() and not (folder / ".HAARVEST.RESUME").exists()

    def _is_own_label(self, name: str, new: bytes | None = None) -> bool:
        """Return whether nothing is lost if the file is replaced. An emptied label file is a correction too."""
        assert self._places.labels
        path = self._places.labels / name
        if self._force or not os.path.lexists(path):
            return True
        if not path.is_file():
            return False
        content = path.read_bytes()
        return content == new or zlib.crc32(content) == self._journal.label_checksum(name)

    def _write(self, folder: Path, stem: str, suffix: str, content: bytes, kind: str) -> None:
        if path := self._target(folder, stem, suffix, kind):
            _replace(path, signed(content, kind), _draft_of(path))

    def _target(self, folder: Path, stem: str, suffix: str, kind: str) -> Path | None:
        """Return the file to write, unless another that must be kept is in its place."""
        self._enter(folder, os.path.dirname(stem))
        path = folder / self._free_name(folder, stem, suffix)
        with writing(path):
            if self._force or not has_content(path) or is_signed(path, kind) or self._is_of_version_1(path):
                return path
        self._problem = str(refusal(path, "crop" if folder == self._places.crops else kind))
        return None

    def _is_of_version_1(self, path: Path) -> bool:
        """Return whether the run that is being resumed wrote the file, before files had checksums."""
        return not self._journal.is_after_version_1(path) and _VERSION_1_MARK in path.read_bytes()

    def _free_name(self, folder: Path, stem: str, suffix: str) -> str:
        """Claim the first of name, name-2, name-3 … that the job has not used. Version 1 recorded whole paths."""
        names = (f"{stem}{'' if n == 1 else f'-{n}'}{suffix}" for n in self._counters(folder, stem, suffix))
        free = (name for name in names if self._journal.owner_of(os.path.join(self._real[folder], name)) is None)
        return next(name for name in free if self._journal.claim(self._prefix[folder] + name, self._number) is None)

    def _start_video(self, item: Input, folder: Path, stem: str) -> tuple[DrawnVideo, Path] | None:
        from haarvest._cli.outputs.drawn_video import DrawnVideo

        if self._problem or not (path := self._target(folder, stem, ".mp4", _DRAWN)):
            return None
        with writing(path):
            _draft_of(path).unlink(missing_ok=True)
            return DrawnVideo(item, str(_draft_of(path)), "drawn by haarvest", self._threads), path

    def _finish_video(self, item: Input, video: DrawnVideo, path: Path) -> None:
        with writing(path):
            video.finish()
            if video.failure:
                self._problem = f"cannot draw {item.source}: {video.failure}"
            else:
                sign_file(_draft_of(path), _DRAWN)
                _draft_of(path).replace(path)
        self.close()

    def _remove_old_crops(self, folder: Path, stem: str, suffix: str) -> None:
        """An earlier run may have found more boxes in the same image."""
        self._enter(folder, os.path.dirname(stem), False)
        for path in self._unclaimed(folder, f"{stem}_", suffix):
            with writing(path):
                if is_signed(path, _crop_kind(stem)):
                    path.unlink()

    def _unclaimed(self, folder: Path, start: str, suffixes: str | tuple[str, ...]) -> Iterator[Path]:
        names = (key.partition(":")[2] for key in self._journal.unclaimed_files(self._prefix[folder] + start))
        return (folder / name for name in names if name.endswith(suffixes) and (folder / name).exists())

    def _make_and_list(self, folder: Path, inner: str, make: bool = True) -> None:
        with writing(folder / inner):
            if make:
                (folder / inner).mkdir(parents=True, exist_ok=True)
            if folder == (self._places.labels if make else self._places.crops):
                with suppress(FileNotFoundError), os.scandir(folder / inner) as entries:
                    prefix = self._prefix[folder]
                    self._journal.remember_files(prefix + os.path.join(inner, entry.name) for entry in entries)

    def _stem(self, item: Input) -> str:
        if item.alias:
            parts = [plain_name(part) for part in item.alias.split("/")]
        else:
            path = PurePath(os.path.abspath(item.content))
            parts = list(path.relative_to(self._root if path.is_relative_to(self._root) else path.anchor).parts)
        return os.path.join(*parts[:-1], os.path.splitext(parts[-1])[0])


def _replace(path: Path, content: bytes, draft: Path) -> None:
    """The file is never seen half written, and a link is never written through."""
    with writing(path):
        try:
            draft.unlink(missing_ok=True)
            draft.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(content)
            draft.replace(path)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


def _crop_kind(stem: str) -> str:
    """A crop's checksum covers its image's name, because `a_b_c_0` could be a crop of `a` or of `a_b`."""
    return f"crop of {os.path.basename(stem)}"


def _shortened(stem: str) -> str:
    folder, name = os.path.split(stem)
    if len(raw := os.fsencode(name)) > _MAX_STEM_BYTES:
        name = raw[:_MAX_STEM_BYTES].decode(errors="ignore")
    return os.path.join(folder, name)
