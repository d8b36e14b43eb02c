"""From a path to the entries of one part, in whichever format is there."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from haarvest.datasets._entries import Entry, problem_for_each
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats import NotLabelsError, opencv
from haarvest.datasets._formats.crops import read_crops
from haarvest.datasets._formats.documents import read_csv, read_json, read_xml
from haarvest.datasets._formats.yolo import YAML, YoloReader
from haarvest.datasets._sizes import upright_size
from haarvest.datasets._storage import folder_of, is_image_file, stem_of, suffix_of
from haarvest.errors import DataError, PictureError

Part = str | None
Format = Callable[[Part], list[Entry]]
"""Gives the entries of one part; `None` stands for those that belong to no part."""

_PREFERRED: dict[str, tuple[Part, ...]] = {
    "train": ("train", None, "val", "test"),
    "val": ("val", "test", None, "train"),
    "test": ("test", "val", None, "train"),
}
SPLITS = tuple(_PREFERRED)
_FEWEST_BARE_CROPS, _LARGEST_BARE_CROP = 20, 160
_CAUSES_SHOWN = 5
_SPREADSHEETS = (".xlsx", ".xls", ".ods", ".numbers")
_OTHER_ARCHIVES = (".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar")
_STUDIO_LABELS = "haarvest-train.json"  # It holds the older train labels too, so it comes before them.


def discover(layout: DatasetFiles, split: str, unlabelled_is_background: bool = False) -> tuple[list[Entry], Part]:
    """The entries of the part that suits `split` best, and that part. The first format that has the part gives it."""
    passed_over: dict[str, str] = {}
    formats = [cache(read) for read in _formats(layout, passed_over)]
    failures: list[Entry] = []
    for part in _PREFERRED[split]:
        for read in formats:
            entries = read(part)
            if not any(entry.picture for entry in entries):
                failures += entries
                continue
            notes = _unlabelled(layout, entries, read, unlabelled_is_background)
            notes += _in_other_formats(layout, entries, part, formats[formats.index(read) + 1 :])
            if split == "train" and part is None:
                held = {e.picture for other in formats for p in ("val", "test") for e in other(p)}
                entries = [entry for entry in entries if entry.image is None or entry.picture not in held]
            elif split == "train":
                notes += _unassigned(read(None))
                if part != "train" and not layout.is_one_file:
                    notes.append(Entry(problems=[f"{layout.path}: it has no train part, so its {part} part is used"]))
            return [*entries, *notes, Entry(problems=layout.problems)], part
        # A part whose labels are broken is never replaced by another.
        if any(entry.part == part for entry in failures) and (part or split == "train"):
            break
        if split == part and any(file.endswith(".csv") and layout.split_of_file(file) == part for file in passed_over):
            break
    if not failures and (crops := _bare_crops(layout)):
        return crops, None
    causes = [problem for entry in failures for problem in entry.problems] or list(passed_over.values())
    raise DataError(_why_no_labels(layout, list(dict.fromkeys(layout.problems + causes))))


def locate(layout: DatasetFiles, entry: Entry) -> Entry:
    """Find the entry's picture, or else note why not."""
    if entry.picture and entry.image is None:
        try:
            entry.picture = layout.find(entry.picture, entry.file)
            entry.image = layout.storage.image(entry.picture)
        except DataError as error:
            entry.problems.append(f"{entry.where}: {error}, so it is skipped")
    return entry


def _formats(layout: DatasetFiles, passed_over: dict[str, str]) -> Iterator[Format]:
    def attempt(read: Callable[[str], list[Entry]], file: str, part: Part) -> list[Entry]:
        try:
            return read(file)
        except NotLabelsError as error:
            passed_over[file] = str(error)
            return []
        except DataError as error:
            return [Entry(file=file, part=part, problems=[str(error)])]

    def of_files(paths: Callable[[], list[str]], read: Callable[[str], list[Entry]]) -> Format:
        @cache
        def entries_of(file: str) -> list[Entry]:
            entries = [locate(layout, entry) for entry in attempt(read, file, None)]
            for entry in entries:
                entry.part = entry.part or layout.split_of_folder(file)
                if entry.image is not None:
                    entry.part = entry.part or layout.split_of_folder(entry.picture)
                elif not entry.picture and not layout.has_image(file):
                    entry.part = layout.split_of_file(file)
            if len(parts := {entry.part for entry in entries if entry.image is not None}) == 1:
                for entry in entries:
                    entry.part = entry.part or (None if entry.image is not None else next(iter(parts)))
            return entries

        listed = cache(paths)
        return lambda part: [
            entry
            for file in listed()
            if layout.split_of_folder(file) in (part, None) or (part and layout.split_of_file(file) == part)
            for entry in entries_of(file)
            if entry.part == part
        ]

    def by_suffix(read: Callable[[str], list[Entry]], *suffixes: str) -> Format:
        return of_files(partial(layout.with_suffix, *suffixes), read)

    yield of_files(
        lambda: [file for file in layout.with_suffix(".json") if file == f"{layout.root}/{_STUDIO_LABELS}"],
        partial(read_json, layout),
    )
    yolo = YoloReader(layout)
    yield lambda part: [
        entry for file in layout.with_suffix(*YAML) for entry in attempt(partial(yolo.read_yaml, part=part), file, part)
    ]
    yield by_suffix(partial(read_xml, layout), ".xml")
    yield by_suffix(partial(read_json, layout), ".json")
    yield of_files(yolo.label_files, yolo.read_labels)
    yield by_suffix(partial(read_csv, layout), ".csv", ".tsv", *([".txt"] if layout.is_one_file else []))
    yield of_files(
        lambda: [
            file for file in layout.with_suffix(*opencv.LISTS) if layout.is_one_file or not layout.has_image(file)
        ],
        partial(opencv.read_info, layout),
    )
    yield by_suffix(partial(opencv.read_vec, layout), ".vec")
    crops = cache(partial(read_crops, layout))
    yield lambda part: [entry for entry in crops() if entry.part == part]


def _why_no_labels(layout: DatasetFiles, causes: list[str]) -> str:
    if layout.is_one_file and causes:
        return f"cannot read {causes[0]}"
    causes = causes[:_CAUSES_SHOWN]
    causes += [f"{file} is a workbook; save it as CSV UTF-8" for file in layout.with_suffix(*_SPREADSHEETS)[:1]]
    causes += [f"{file} is not a zip; unpack it first" for file in layout.with_suffix(*_OTHER_ARCHIVES)[:1]]
    if not layout.pictures and ".txt" in map(suffix_of, layout.files):
        causes.append("It has no pictures; if they are elsewhere, give their folder as images (--images)")
    return (
        f"found no labels in {layout.path}. {''.join(f'{cause}. ' for cause in causes)}"
        "haarvest reads Pascal VOC, COCO, YOLO, CVAT, Label Studio, LabelMe, VIA, Create ML, imglab, CSV, "
        "OpenCV's info.dat and .vec, and crops in folders called true and false. `haarvest studio` labels pictures."
    )


def _in_other_formats(layout: DatasetFiles, entries: list[Entry], part: Part, others: Sequence[Format]) -> list[Entry]:
    """A note of labels that are passed over, though they are of other folders of pictures."""
    if layout.is_one_file:
        return []
    unused = set(map(folder_of, layout.pictures)) - {folder_of(entry.picture) for entry in entries}
    unused = {folder for folder in unused if layout.split_of_folder(f"{folder}/") in (part, None)}
    for read in others if unused else ():
        for entry in read(part):
            if entry.file and entry.image is not None and folder_of(entry.picture) in unused:
                cause = f"it is in another format than {entries[0].file}, so it and its like are left out"
                return [Entry(problems=[f"{entry.file}: {cause}"])]
    return []


def _unassigned(entries: list[Entry]) -> list[Entry]:
    pictures = [entry.picture for entry in entries if entry.image is not None]
    if not pictures:
        return []
    subject = "it is" if len(pictures) == 1 else f"it and {len(pictures) - 1} more pictures are"
    return [Entry(problems=[f"{pictures[0]}: {subject} in none of the train, val and test parts, and left out"])]


def _unlabelled(layout: DatasetFiles, entries: list[Entry], read: Format, is_background: bool) -> list[Entry]:
    """The pictures that lie among the labelled ones with no labels in any part."""
    if layout.is_one_file and not is_background:
        return []
    known = {entry.picture for entry in entries}
    folders = set(map(folder_of, known))
    pictures = [picture for picture in layout.pictures if picture not in known and folder_of(picture) in folders]
    if pictures:
        labelled = [entry for part in (*SPLITS, None) for entry in read(part)]
        known = {entry.picture for entry in labelled}
        broken = {stem_of(entry.file) for entry in labelled if not entry.picture}
        pictures = [picture for picture in pictures if picture not in known and stem_of(picture) not in broken]
    if is_background:
        return [Entry(picture, image=layout.storage.image(picture)) for picture in pictures]
    return [Entry(problems=problem_for_each(pictures, "it has no labels, so it is left out"))]


def _bare_crops(layout: DatasetFiles) -> list[Entry]:
    """A folder of nothing but small pictures of one size can only be crops of the object."""
    pictures = list(filter(is_image_file, layout.files))
    if layout.is_one_file or len(pictures) < _FEWEST_BARE_CROPS or len(set(map(folder_of, pictures))) > 1:
        return []
    try:
        sizes = {
            upright_size(layout.storage.image(picture)) for picture in pictures[:: len(pictures) // _FEWEST_BARE_CROPS]
        }
    except PictureError:
        return []
    if len(sizes) > 1 or max(sizes.pop()) > _LARGEST_BARE_CROP:
        return []
    entries = [opencv.crop_entry(picture, None) for picture in pictures]
    for entry in entries:
        entry.image = layout.storage.image(entry.picture)
    entries[0].problems.append(f"{layout.path}: it has no labels, so each picture is taken as a crop of the object")
    return entries
