"""All the labels of a folder. An edit is on disk before it is answered."""

import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext

from haarvest._image.reading import image_size
from haarvest._studio import label_file
from haarvest._studio.existing import read_existing
from haarvest._studio.folder import Folder
from haarvest._studio.label import Box, Label, Outline
from haarvest._util.files import locked, write_atomically
from haarvest.datasets import Dataset, _entries
from haarvest.datasets._checking import assemble
from haarvest.datasets._entries import Entry


class Store:
    """`labels` is replaced and never changed, so that readers need no lock."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.classes: list[str] = []
        self.labels: dict[str, Label] = {}
        self.problems: list[str] = []
        self.conflicts: list[str] = []
        """Each sentence names an image that was changed both here and in its own label file."""
        self.revision = 0
        self.is_open = threading.Event()
        self._existing: dict[str, Label] = {}
        self._changed_at: dict[str, int] = {}
        self._stamp: object = None
        self._lock = threading.Lock()
        self._reread()

    def open_existing(self) -> None:
        """Read the folder's own labels. That can be slow, so the page opens meanwhile and only edits wait."""
        try:
            self._existing, self.problems = read_existing(self.folder)
            with self._lock:
                self._adopt(self.classes, self.labels)
        finally:
            self.is_open.set()

    def label(self, name: str) -> Label:
        with self._current():
            return self._label(name)

    def edit(self, name: str, put: Sequence[Box], remove: Collection[str], finished: bool | None) -> Label:
        """Add or replace some boxes and remove others. Those that are not named stay, whoever drew them."""
        with self._current(to_write=True):
            old = self._label(name)
            boxes = {box.id: box for box in (*old.boxes, *put) if box.id not in remove}
            if finished is None:  # Deleting the last box does not say that the picture has no objects.
                finished = old.finished and bool(boxes or not old.boxes)
            new = Label(old.size, tuple(boxes.values()), finished, old.held_out, original=self._original(name))
            self._write(self.classes, {**self.labels, name: new})
            return new

    def name_class(self, new: str, old: str | None) -> None:
        """Add a class, or rename one in every picture."""
        with self._current(to_write=True):
            labels = self._with_each_box(lambda box: box._replace(name=new) if box.name == old else box)
            self._write([*(new if name == old else name for name in self.classes), new], labels)

    def delete_class(self, old: str) -> None:
        with self._current(to_write=True):
            labels = self._with_each_box(lambda box: None if box.name == old else box)
            self._write([name for name in self.classes if name != old], labels)

    def is_untouched(self, name: str) -> bool:
        label = self.labels.get(name)
        return label is None or not (label.finished or label.boxes or label.held_out)

    def add_model_labels(self, labels: Mapping[str, Label]) -> int:
        """Label those of these pictures that the user has not begun meanwhile, and return how many they are."""
        with self._current(to_write=True):
            new = {n: one._replace(original=self._original(n)) for n, one in labels.items() if self.is_untouched(n)}
            if new:
                self._write(self.classes, self.labels | new)
            return len(new)

    def remove_model_labels(self) -> None:
        """Remove the boxes that the user has neither checked nor changed. Their pictures are then not finished."""
        with self._current(to_write=True):
            labels = self._with_each_box(lambda box: None if box.model_labelled else box)
            for name, label in self.labels.items():
                if label.is_model_labelled:
                    labels[name] = labels[name]._replace(finished=False)
            self._write(self.classes, labels)

    def changed_since(self, revision: int) -> list[str]:
        if revision == self.revision:
            return []
        return [name for name, changed in self._changed_at.copy().items() if changed > revision]

    def latest_first(self, names: Collection[str]) -> list[str]:
        return sorted(names, key=lambda name: -self._changed_at.get(name, 0))

    def finished(self, *, held_out: bool = False) -> dict[str, Label]:
        present = self.folder.present
        return {
            name: label
            for name, label in self.labels.items()
            if label.finished and label.held_out == held_out and name in present
        }

    def dataset(self, labels: Mapping[str, Label]) -> Dataset:
        """Return the labels, checked and ordered as `haarvest train` would have them from the label file."""
        are_crops = all(label.crop for label in labels.values() if label.boxes)
        return assemble(
            [
                Entry(
                    name,
                    where=name,
                    boxes=[_entries.Box(box.xyxy, box.name, name, box.ignore, box.crowd) for box in label.boxes],
                    image=str(self.folder.path(name)),
                    labelled_size=label.size,
                    crop=are_crops and label.crop,
                    class_order=self.classes,
                )
                for name, label in sorted(labels.items())
            ]
        )

    @contextmanager
    def _current(self, to_write: bool = False) -> Iterator[None]:
        """Studios on one folder take turns to read, change and write its label file."""
        self.is_open.wait()
        with self._lock, locked(self.folder.path(label_file.NAME)) if to_write else nullcontext():
            self._reread()
            yield

    def _with_each_box(self, change: Callable[[Box], Box | None]) -> dict[str, Label]:
        """Return the labels with each box changed or dropped. A picture that loses its last box is not finished."""
        labels = dict(self.labels)
        for name, label in self.labels.items():
            boxes = tuple(filter(None, map(change, label.boxes)))
            if boxes != label.boxes:
                original, finished = label.outlines if label.copied else label.original, label.finished and bool(boxes)
                labels[name] = label._replace(boxes=boxes, finished=finished, copied=False, original=original)
        return labels

    def _label(self, name: str) -> Label:
        return self.labels.get(name) or Label(image_size(self.folder.path(name)))

    def _original(self, name: str) -> tuple[Outline, ...]:
        return self._existing[name].outlines if name in self._existing else ()

    def _file_stamp(self) -> object:
        path = self.folder.path(label_file.NAME)
        return path.exists() and ((status := path.stat()).st_ino, status.st_mtime_ns, status.st_size)

    def _reread(self) -> None:
        """Take in what another studio on the same folder has written."""
        if (stamp := self._file_stamp()) and stamp != self._stamp:
            path = self.folder.path(label_file.NAME)
            self._adopt(*label_file.unpack(path.read_bytes(), str(path)))
            self._stamp = stamp

    def _write(self, classes: Sequence[str], labels: dict[str, Label]) -> None:
        stored = {name: label for name, label in labels.items() if label.trains or not label.copied}
        write_atomically(self.folder.path(label_file.NAME), label_file.pack(classes, stored))
        self._stamp = self._file_stamp()
        self._adopt(classes, labels)

    def _adopt(self, classes: Sequence[str], labels: dict[str, Label]) -> None:
        # A copy follows its original, and outlives it.
        own = {name: label for name, label in labels.items() if not label.copied}
        before, labels = self.labels, labels | self._existing | own
        used = (box.name for label in labels.values() for box in label.boxes if box.name)
        self.classes, self.labels = list(dict.fromkeys([*classes, *used])), labels
        self.conflicts = [
            f"{name} was edited here, and its own label file has changed since. The studio's version is used"
            for name in sorted(own.keys() & self._existing.keys())
            if own[name].original is not None and self._original(name) not in (own[name].original, own[name].outlines)
        ]
        for name in before.keys() | labels.keys():
            if before.get(name) != labels.get(name):
                self._changed_at[name] = self.revision + 1
        self.revision += 1
