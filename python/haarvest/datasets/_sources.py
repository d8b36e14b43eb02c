"""Read every label file of a dataset, in every format, and give each entry its image and its split."""

import re
from collections.abc import Callable
from functools import cached_property

from haarvest.datasets._entries import Entry, Rank, failure
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats import NotLabelsError, opencv
from haarvest.datasets._formats.coco import STUDIO_LABELS
from haarvest.datasets._formats.crops import read_crops
from haarvest.datasets._formats.documents import read_csv, read_json, read_text_table, read_xml
from haarvest.datasets._formats.yolo import YoloReader
from haarvest.datasets._splits import is_plain_split_name
from haarvest.datasets._storage import folder_of, name_of_file, stem_of, suffix_of
from haarvest.errors import DataError

_Reader = Callable[[DatasetFiles, str], list[Entry]]
_TEXT_LABELS = (".txt", ".xml", ".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".labels", ".manifest", ".odgt", ".pts")
_WORD = re.compile(rb"[^\s\"',;:<>/\\|=]+")
_LINE_START = re.compile(rb"^\S+", re.MULTILINE)
_DETECTIONS = re.compile(rb"\b(confidence|score)\b")


class LabelSources:
    """The label files of a dataset. Each is read once, and only when a split that it may hold is asked for."""

    def __init__(self, files: DatasetFiles) -> None:
        self.files, self.yolo = files, YoloReader(files)
        self.unrecognised = self.yolo.unrecognised
        """The reason for each file that was passed over as not being labels."""
        self._by_file: dict[tuple[str, Rank], list[Entry]] = {}
        self._by_split: dict[str | None, list[Entry]] = {}
        self._studio_file = f"{files.root}/{STUDIO_LABELS}"
        # Label Studio's storage names its files by a number alone.
        documents = files.with_suffix(".json", ".labels") + [f for f in files.files if name_of_file(f).isdigit()]
        lists = [f for f in files.with_suffix(*opencv.LISTS) if f not in self.yolo.used and f not in files.split_lists]
        lists = [file for file in lists if files.is_one_file or not files.has_image(file)]
        self._readers: dict[Rank, tuple[_Reader, list[str]]] = {
            Rank.XML: (read_xml, files.with_suffix(".xml")),
            Rank.JSON: (read_json, [file for file in documents if file != self._studio_file]),
            Rank.YOLO_TEXT: (lambda _, file: self.yolo.read_labels(file), self.yolo.loose_label_files()),
            Rank.TABLE: (read_csv, files.with_suffix(".csv", ".tsv")),
            Rank.TEXT_TABLE: (read_text_table, lists),
            Rank.OPENCV_LIST: (opencv.read_info, lists),
        }

    def entries(self, split: str | None) -> list[Entry]:
        """Return the entries of one split. `None` stands for those that belong to no split."""
        if split not in self._by_split:
            entries = self.yolo.read_split(split)
            for rank, (read, paths) in self._readers.items():
                entries += self._read_split(read, paths, rank, split)
            if split == "train" and self._studio_file in self.files.files:
                # The studio's file is no split of the user's own, so unsplit labels are trained on beside it.
                others = entries if any(entry.image is not None for entry in entries) else entries + self._unsplit()
                entries = self._read(read_json, self._studio_file, Rank.JSON) + others
            # Whole images pass for objects only where nothing gives boxes.
            if not _has_objects(entries):
                entries += self._read_split(opencv.read_vec, self.files.with_suffix(".vec"), Rank.CROP, split)
            if not _has_objects(entries):
                entries += [entry for entry in self._crops if entry.split == split]
            self._by_split[split] = self._with_copies_joined(entries)
        return self._by_split[split]

    @cached_property
    def unread_labels(self) -> dict[str, str]:
        """For each image that a file which was not understood is named after or mentions, that file and the cause."""
        for split in ("train", "val", "test", None):
            self.entries(split)
        files, found = self.files, dict[str, str]()
        used = {file for (file, _), entries in self._by_file.items() if any(entry.image_name for entry in entries)}
        used |= self.yolo.used | files.split_lists.keys()
        broken = {
            file: entries[0].problems[0] for (file, _), entries in self._by_file.items() if entries and file not in used
        }
        by_name: dict[bytes, list[str]] = {}
        for image in files.image_files:
            by_name.setdefault(name_of_file(image).split()[-1].encode(errors="replace"), []).append(image)
        for file in files.with_suffix(*_TEXT_LABELS):
            if file in used:
                continue
            images = files.images_named(stem_of(file))
            try:
                content = b"" if images else files.storage.read(file)
            except DataError:
                continue
            words = _WORD.findall(content)
            # Text files of labels start their lines with the image, and a README does not.
            starts = _WORD.findall(b" ".join(_LINE_START.findall(content))) if suffix_of(file) == ".txt" else words
            mentioned = [image for word in by_name.keys() & starts for image in by_name[word]]
            # A plain list of images holds no labels, and neither do a detector's results.
            numbers = sum(word.rstrip(b")]}")[-1:].isdigit() for word in words)
            if mentioned and (file in broken or (numbers >= 4 and not _DETECTIONS.search(content))):
                images = sorted(mentioned)
            found |= dict.fromkeys(
                images, broken.get(file) or self.unrecognised.get(file, f"{file}: its format is not known")
            )
        return found

    @cached_property
    def _crops(self) -> list[Entry]:
        return read_crops(self.files)

    def _unsplit(self) -> list[Entry]:
        entries = [entry for entry in self.entries(None) if not entry.crop]
        held = {entry.image_name for split in ("val", "test") for entry in self.entries(split) if entry.image_name}
        return [entry for entry in entries if entry.image_name not in held]

    def _read_split(self, read: _Reader, paths: list[str], rank: Rank, split: str | None) -> list[Entry]:
        files = self.files
        if not files.listed_splits and not self.yolo.splits:
            paths = [
                path
                for path in paths
                if files.split_of_folder(path) in (split, None) or (split and files.split_of_file(path) == split)
            ]
        return [entry for path in paths for entry in self._read(read, path, rank) if entry.split == split]

    def _read(self, read: _Reader, file: str, rank: Rank) -> list[Entry]:
        if (file, rank) not in self._by_file:
            try:
                entries = locate_images(self.files, read(self.files, file))
            except NotLabelsError as error:
                self.unrecognised.setdefault(file, str(error))
                # A table called train.csv or test_labels.csv is meant as a split, even if its header is unknown.
                is_split = suffix_of(file) == ".csv" and is_plain_split_name(stem_of(file))
                entries = [failure(file, str(error))] if is_split and "detections" not in str(error) else []
            except DataError as error:
                entries = [failure(file, str(error))]
            for entry in entries:
                entry.rank = rank if entry.rank is Rank.UNSET else entry.rank
                entry.split = self._split_of(entry, file)
            if len(splits := {entry.split for entry in entries if entry.image is not None}) == 1:
                for entry in entries:  # Problems belong with the rest of their file.
                    entry.split = entry.split or (None if entry.image is not None else next(iter(splits)))
            self._by_file[file, rank] = entries
        return self._by_file[file, rank]

    def _split_of(self, entry: Entry, file: str) -> str | None:
        """A config or list that names the image comes first, then the label file's own word, then the folders."""
        files, image = self.files, entry.image_name
        if file == self._studio_file:
            return "train"
        if not image:
            return files.split_of_file(file)
        if listed := self.yolo.splits.get(image) or files.listed_splits.get(image):
            return listed
        split = entry.split or files.split_of_folder(file) or files.split_of_folder(image)
        is_left_out = split == "train" and entry.rank is Rank.YOLO_TEXT and self.yolo.has_train_split
        return None if is_left_out else split

    def _with_copies_joined(self, entries: list[Entry]) -> list[Entry]:
        """Point the entries of two exports of one dataset, each with its own copy of an image, at one copy."""
        if len({entry.format for entry in entries if entry.image is not None}) < 2:
            return entries
        firsts: dict[str, Entry] = {}
        for entry in entries:
            if entry.image is not None and not entry.crop:
                first = firsts.setdefault(name_of_file(entry.image_name), entry)
                is_other = first.format != entry.format and first.image_name != entry.image_name
                if is_other and self.files.storage.is_same(first.image_name, entry.image_name):
                    entry.image_name, entry.image = first.image_name, first.image
        return entries


def locate_images(files: DatasetFiles, entries: list[Entry]) -> list[Entry]:
    """Find the image of each entry of one label file, or else note why not."""
    claims: dict[str, list[tuple[Entry, str]]] = {}
    for entry in entries:
        if (named := entry.image_name) and entry.image is None:
            try:
                entry.image_name = files.find(named, entry.file)
            except DataError as error:
                entry.problems.append(f"{entry.where}: {error}, so it is skipped")
            else:
                entry.image = files.storage.image(entry.image_name)
                claims.setdefault(entry.image_name, []).append((entry, named.replace("\\", "/")))
    # If day1/a.jpg is missing, its boxes must not land on day2/a.jpg.
    for image, claimants in claims.items():
        if len(claimants) > 1 and len({_parent(named) for _, named in claimants} - {"", "."}) > 1:
            for entry, named in claimants:
                if _parent(named) != _parent(image):
                    entry.image_name, entry.image = named, None
                    entry.problems.append(f"{entry.where}: its picture {named} was not found, so it is skipped")
    return entries


def _parent(path: str) -> str:
    return name_of_file(folder_of(path)).lower()


def _has_objects(entries: list[Entry]) -> bool:
    return any(entry.image is not None and (entry.boxes or entry.incomplete) for entry in entries)
