"""The labels that were in the folder before the studio came. They are only ever read."""

from haarvest.datasets import DatasetFiles, assemble, discover, read_crops, suffix_of
from haarvest.errors import DataError
from haarvest.studio import label_file
from haarvest.studio.folder import Folder
from haarvest.studio.label import Box, Label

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
        inside = [one for one in entries if (one.file or one.picture) and folder.holds(one.file or one.picture)]
        listed = [one for one in inside if one.image is None or one.picture.removeprefix(top) in folder.present]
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
