"""The finished pictures and their labels, as a dataset that other tools read."""

import json
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import yaml

from haarvest import Detections
from haarvest._detection.yolo import yolo_text
from haarvest._image.encoding import encoded
from haarvest._image.reading import UPRIGHT, stored_orientation, to_pillow
from haarvest._studio.label import Box, Label
from haarvest._studio.label_file import as_coco
from haarvest._studio.notices import unread_note
from haarvest._studio.store import Store
from haarvest._util.validation import choice
from haarvest._util.words import counted
from haarvest.datasets._storage import is_image_file, stem_of, suffix_of
from haarvest.errors import DataError, PictureError

type Splits = Mapping[str, Mapping[str, Label]]
"""For "train" and "val", the label of each image by its exported name."""
type Files = Iterator[tuple[str, str]]
"""The path and the text of each file."""

_ANY_CLASS = "ignore"  # An ignored box may have no class, but the formats need a name.
_LONGEST_STEM = 230  # These bytes leave room for a number and a suffix within a file system's 255.
_UNSAFE = '\\:*?"<>|#'  # Windows refuses these in a name, and # starts a comment in a list of names.


class _Format(NamedTuple):
    image_folder: str
    files: Callable[[Sequence[str], Splits], Files]


def export_labels(store: Store, kind: str) -> str:
    """Write copies of the finished pictures and their labels into a new folder. Say how it went."""
    layout = _FORMATS[choice("the format", kind, _FORMATS)]
    store.is_open.wait()
    classes, labels = store.classes, sorted((store.finished() | store.finished(held_out=True)).items())
    if not labels:
        raise DataError("there is nothing to export yet: box the objects in a picture and finish it")
    splits: dict[str, dict[str, Label]] = {}
    stems, skipped = _Stems(), []
    with store.folder.new_export(kind) as (draft, top):
        for name, label in labels:
            split = "val" if label.held_out else "train"
            (folder := draft / layout.image_folder.format(split)).mkdir(parents=True, exist_ok=True)
            try:
                copy = _copy_upright(store.folder.path(name), folder, stems.new(name))
            except PictureError:
                skipped.append(name)
                continue
            boxes = tuple(box._replace(name=box.name or _ANY_CLASS) for box in label.boxes)
            splits.setdefault(split, {})[copy] = label._replace(boxes=boxes)
        for path, text in layout.files(classes, splits):
            (draft / path).parent.mkdir(parents=True, exist_ok=True)
            (draft / path).write_bytes(text.encode())
    exported = [label for own in splits.values() for label in own.values()]
    message = f"Exported {counted(len(exported), 'picture')} into {top}/."
    if by_model := sum(label.is_model_labelled for label in exported):
        message += f" Model-labelled pictures are marked as such ({by_model})."
    if kind == "yolo" and (ignored := sum(box.ignore for label in exported for box in label.boxes)):
        message += f" YOLO has no ignored boxes, so they are left out ({ignored})."
    return message + unread_note(skipped)


class _Stems:
    """YOLO and VOC pair a label with its image by the stem, so no two images may share one, in any letter case."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._numbers: dict[str, Iterator[int]] = {}

    def new(self, name: str) -> str:
        plain = "".join(c if c.isprintable() and c not in _UNSAFE else "_" for c in stem_of(name))
        plain = plain.encode()[:_LONGEST_STEM].decode(errors="ignore").strip() or "_"
        plain = plain.replace(".", "_") if is_image_file(plain) else plain  # a.jpg.txt would be taken for a.jpg's.
        stems = (plain + f"-{number}" * (number > 1) for number in self._numbers.setdefault(plain, count(1)))
        stem = next(stem for stem in stems if stem.casefold() not in self._taken)
        self._taken.add(stem.casefold())
        return stem


def _copy_upright(source: Path, folder: Path, stem: str) -> str:
    """Many readers ignore EXIF, so a photo that it turns is saved as it is shown. Return the copy's name."""
    suffix = suffix_of(source.name)
    if stored_orientation(source) == UPRIGHT:
        return shutil.copyfile(source, folder / f"{stem}{suffix}").name
    name, kind = (f"{stem}{suffix}", "jpeg") if suffix in (".jpg", ".jpeg") else (f"{stem}.png", "png")
    (folder / name).write_bytes(encoded(to_pillow(source), kind))
    return name


def _yolo_files(classes: Sequence[str], splits: Splits) -> Files:
    numbers, by_model = {name: number for number, name in enumerate(classes)}, []
    for split, labels in splits.items():
        for name, label in labels.items():
            boxes = [box for box in label.boxes if not box.ignore]
            found = Detections([box.xyxy for box in boxes], None, [numbers[box.name] for box in boxes], classes)
            yield f"labels/{split}/{stem_of(name)}.txt", yolo_text(found, *label.size)
            by_model += [f"images/{split}/{name}"] * label.is_model_labelled
    # Ultralytics insists on both parts.
    config = {split: f"images/{split if split in splits else next(iter(splits), split)}" for split in ("train", "val")}
    comment = "# Both parts are the same pictures, so figures on val will be too high.\n" * (len(splits) < 2)
    rest = {"names": dict(enumerate(classes))} | ({"model_labelled": by_model} if by_model else {})
    yield "data.yaml", comment + yaml.safe_dump(config | rest, allow_unicode=True, sort_keys=False)


def _voc_files(_: Sequence[str], splits: Splits) -> Files:
    for split, labels in splits.items():
        yield f"ImageSets/Main/{split}.txt", "".join(f"{stem_of(name)}\n" for name in labels)
        for name, label in labels.items():
            size = {"width": label.size[0], "height": label.size[1], "depth": 3}
            root = _element("annotation", {"filename": name, "size": size})
            root.extend(map(_voc_object, label.boxes))
            ElementTree.indent(root)
            yield f"Annotations/{stem_of(name)}.xml", ElementTree.tostring(root, "unicode") + "\n"


def _voc_object(box: Box) -> ElementTree.Element:
    # VOC counts pixels from 1 and includes the last. Readers take an edge at 0 or less as it stands, and two equal
    # edges as an empty box.
    x1, y1 = (round(edge + (edge > -1), 2) for edge in box.xyxy[:2])
    x2, y2 = (far + 0.001 * (far == near) for near, far in zip((x1, y1), box.xyxy[2:], strict=True))
    edges = {tag: f"{edge:.10g}" for tag, edge in {"xmin": x1, "ymin": y1, "xmax": x2, "ymax": y2}.items()}
    fields = {"name": box.name, "pose": "Unspecified", "truncated": 0, "difficult": int(box.ignore), "bndbox": edges}
    return _element("object", fields | ({"model_labelled": 1} if box.model_labelled else {}))


def _element(tag: str, content: object) -> ElementTree.Element:
    element = ElementTree.Element(tag)
    if isinstance(content, dict):
        element.extend(_element(*item) for item in content.items())
    else:
        element.text = str(content)
    return element


def _coco_files(classes: Sequence[str], splits: Splits) -> Files:
    for split, labels in splits.items():
        yield f"annotations/instances_{split}.json", json.dumps(as_coco(classes, labels))


_FORMATS = {
    "yolo": _Format("images/{}", _yolo_files),
    "voc": _Format("JPEGImages", _voc_files),
    "coco": _Format("{}", _coco_files),
}
