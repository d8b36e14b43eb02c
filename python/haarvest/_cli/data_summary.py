"""Describe labelled data in a few lines of text."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from haarvest._util.terminal import printable
from haarvest.datasets import Dataset, read_dataset
from haarvest.errors import DataError

NO_SPLIT = "unsplit"
_PROBLEMS_SHOWN = 200


def read_splits(data: str, images: Path | None) -> tuple[dict[str, Dataset], list[str]]:
    """Return each split as training and evaluation would get it, and the problems of all."""
    splits: dict[str, Dataset] = {}
    errors = []
    for split in ("train", "val", "test"):
        try:
            dataset = read_dataset(data, images, split=split)
        except DataError as error:
            errors.append(error)
        else:
            splits.setdefault(dataset.split or NO_SPLIT, dataset)
    if not splits:
        raise errors[0]
    problems = [*map(str, errors), *(problem for dataset in splits.values() for problem in dataset.problems)]
    return splits, list(dict.fromkeys(problems))


def summarise(data: str, splits: Mapping[str, Dataset], problems: Sequence[str]) -> str:
    """Return a table with a column for each split, and then the problems. The text is safe to print."""
    datasets = splits.values()
    counts = [
        Counter(one.classes[number] for example in one.examples for number in example.class_id[~example.ignore])
        for one in datasets
    ]
    classes = dict.fromkeys(name for one in datasets for name in one.classes)
    rows: list[list[object]] = [
        ["split", *splits],
        ["pictures", *(len(one.examples) for one in datasets)],
        ["  with no boxes", *(sum(not len(example.xyxy) for example in one.examples) for one in datasets)],
        ["missing or unreadable", *(one.unread for one in datasets)],
        ["objects", *(count.total() for count in counts)],
        *([f"  {name}", *(count[name] for count in counts)] for name in classes),
        ["ignored boxes", *(sum(int(example.ignore.sum()) for example in one.examples) for one in datasets)],
    ]
    cells = [[_one_line(f"{cell:,}" if isinstance(cell, int) else str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    table = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=False)]) for row in cells]
    examples = [example for one in datasets for example in one.examples]
    boxes = np.vstack([example.xyxy[~example.ignore] for example in examples])
    facts = {
        "format": ", ".join(dict.fromkeys(name for one in datasets for name in one.formats)),
        "classes": str(len(classes)),
        "picture sizes": _sizes(example.size for example in examples if example.size),
        "box sizes": _sizes((boxes[:, 2:] - boxes[:, :2]).tolist()),
    }
    path = Path(os.path.abspath(os.path.expanduser(data)))  # noqa: PTH100, PTH111
    top = (path.parent if path.is_file() and path.suffix.lower() != ".zip" else path).as_posix().rstrip("/")
    listed = [
        f"  {_one_line(problem.replace(f'{top}/', '') if top else problem)}" for problem in problems[:_PROBLEMS_SHOWN]
    ]
    if len(problems) > len(listed):
        listed.append(f"  and {len(problems) - len(listed):,} more, which read_dataset(...).problems lists")
    head = [f"{name:<{widths[0]}}  {fact}" for name, fact in facts.items()]
    return "\n".join([*head, "", *table, "", f"{'problems':<{widths[0]}}  {len(problems) or 'none'}", *listed])


def _sizes(sizes: Iterable[Sequence[float]]) -> str:
    """Describe widths and heights by the smallest, the median and the largest area."""
    by_area = sorted(sizes, key=lambda size: size[0] * size[1])
    if not by_area:
        return "none"
    least, median, most = ("{:.0f}×{:.0f}".format(*by_area[n]) for n in (0, len(by_area) // 2, -1))
    return least if least == most == median else f"{least} to {most}, median {median}"


def _one_line(text: str) -> str:
    """A line break in a name could pass for a line of the summary."""
    return printable(text).replace("\n", "\\n")
