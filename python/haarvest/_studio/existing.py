"""The labels that were in the folder before the studio came. They are only ever read."""

from haarvest._studio import label_file
from haarvest._studio.folder import Folder
from haarvest._studio.label import Box, Label
from haarvest.datasets._checking import assemble
from haarvest.datasets._discovery import discover
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats.crops import read_crops
from haarvest.datasets._storage import suffix_of
from haarvest.errors import DataError

_LABEL_SUFFIXES = (".xml", ".json", ".yaml", ".yml", ".csv", ".tsv", ".dat", ".vec")


def read_existing(folder: Folder) -> tuple[dict[str, Label], list[str]]:
    """Return the label of each image that has one, and the problems met."""
    if all(name == label_file.NAME or (name in folder.present and "/" not in name) for name in folder.files):
        return {}, []
    top = folder.root.as_posix().rstrip("/") + "/"
    layout = DatasetFiles(folder.root)
    layout.files = [top + name for name in folder.files if name.rpartition("/")[2] != label_file.NAME]
    labels: dict[str, Label] = {}
    problems: list[str] = []
    parts = set()
    for split in ("train", "val", "test"):
        try:
            entries, part = discover(layout, split)
        except DataError as error:
            if any(suffix_of(file) in _LABEL_SUFFIXES for file in layout.files):
                problems.append(str(error))
            break
        if all(one.crop for one in entries) and not read_crops(layout):
            break  # Small pictures with no labels pass for crops in training. Here they wait to be labelled.
        if part in parts:
            continue
        parts.add(part)
        # A label file may point anywhere. Entries of no file and no picture only say that pictures lack labels.
        inside = [one for one in entries if (one.file or one.image_name) and folder.holds(one.file or one.image_name)]
        listed = [one for one in inside if one.image is None or one.image_name.removeprefix(top) in folder.present]
        if lost := len(inside) - len(listed):
            problems.append(f"{lost} labelled pictures are not picture files in this folder, so they are left out")
        dataset = assemble(listed, cut=False)
        problems += dataset.problems
        names = [*dataset.classes, ""]
        for example in dataset.examples:
            crowds = example.crowds.tolist()
            rows = zip(example.xyxy.tolist(), example.class_id.tolist(), example.ignore.tolist(), strict=True)
            boxes = tuple(
                Box(str(place), tuple(round(edge, 2) for edge in xyxy), names[number], ignore, place in crowds)
                for place, (xyxy, number, ignore) in enumerate(rows)
            )
            assert example.size
            label = Label(example.size, boxes, True, held_out=split != "train", copied=True, crop=dataset.crops)
            labels.setdefault(example.name.removeprefix(top), label)
    return labels, [problem.replace(top, "") for problem in dict.fromkeys(problems)]
