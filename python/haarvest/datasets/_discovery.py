"""Choose the split that suits a request, and account for every image and label file that it leaves out."""

import re

from haarvest.datasets._entries import Entry, note, problem_for_each
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats.opencv import crop_entry
from haarvest.datasets._formats.yolo_config import CONFIGS
from haarvest.datasets._sizes import upright_size
from haarvest.datasets._sources import LabelSources
from haarvest.datasets._splits import is_plain_split_name, split_named
from haarvest.datasets._storage import folder_of, is_image_file, name_of_file, stem_of, suffix_of
from haarvest.errors import DataError, PictureError

_FALLBACKS: dict[str, tuple[str | None, ...]] = {
    "train": ("train", None, "val", "test"),
    "val": ("val", "test", None, "train"),
    "test": ("test", "val", None, "train"),
}
SPLITS = tuple(_FALLBACKS)
_FEWEST_BARE_CROPS, _LARGEST_BARE_CROP = 20, 160
_CAUSES_SHOWN = 5
_UNREADABLE = {
    "is a workbook; save it as CSV UTF-8": (".xlsx", ".xls", ".ods", ".numbers"),
    "is not a zip; unpack it first": (".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar"),
    "is in a format that haarvest does not read": (".mat", ".tfrecord", ".record", ".parquet", ".pkl", ".h5", ".npy"),
}
_NAME_OF_LABELS = re.compile(r"label|annot|box|truth", re.IGNORECASE)


def discover(files: DatasetFiles, split: str, unlabelled_is_background: bool = False) -> tuple[list[Entry], str | None]:
    """Return the entries of the split that suits `split` best, and that split's name."""
    sources = LabelSources(files)
    failures: list[Entry] = []
    for chosen in _FALLBACKS[split]:
        entries = sources.entries(chosen)
        if any(entry.image is not None for entry in entries):
            # A broken file of no split may belong to any.
            unplaced = [entry for entry in sources.entries(None) if entry.image is None] if chosen else []
            notes = [note(*entry.problems) if entry.image_name else entry for entry in failures + unplaced]
            notes += _unlabelled(sources, entries, chosen)
            if split == "train":
                entries = _for_training(sources, entries, chosen)
            entries = _with_backgrounds_checked(sources, entries + notes, unlabelled_is_background)
            return [*entries, note(*files.problems, *sources.yolo.problems)], chosen
        failures += entries
        # A split whose labels are broken is never replaced by another. Training may still use images of no split.
        broken = [
            entry for entry in failures if entry.image_name or (entry.incomplete and not _is_stray(sources, entry))
        ]
        if any(entry.split for entry in broken) and not (split == chosen == "train"):
            break
        if split == "train" and chosen is None and any(entry.image_name for entry in broken):
            break
    if not failures and (crops := _bare_crops(sources)):
        return crops, None
    if any(entry.image_name for entry in failures):
        return failures, chosen  # The caller explains that their images are missing.
    raise DataError(_why_no_labels(sources, [problem for entry in failures for problem in entry.problems]))


def _is_stray(sources: LabelSources, failed: Entry) -> bool:
    """Return whether a broken file, such as test_log.json, only happens to be named like a split."""
    stem = stem_of(failed.file)
    is_named = split_named(stem) and not is_plain_split_name(stem) and suffix_of(failed.file) not in CONFIGS
    return bool(is_named) and failed.problems[0] not in sources.unread_labels.values()


def _for_training(sources: LabelSources, entries: list[Entry], split: str | None) -> list[Entry]:
    """Leave out the images that are held out, and note what training does not get."""
    files, notes = sources.files, []
    if split in ("val", "test"):
        cause = f"{files.path}: it has no train part, so its {split} part is used"
        return entries if files.is_one_file else [*entries, note(cause)]
    images = dict.fromkeys(entry.image_name for entry in entries if entry.image is not None)
    unassigned = [entry for entry in sources.entries(None) if entry.image_name not in images] if split else []
    # Reading the other splits takes time, and images in a train folder cannot be in them.
    if unassigned or any(files.split_of_folder(image) != "train" for image in images):
        held = {e.image_name: e for name in ("val", "test") for e in sources.entries(name) if e.image is not None}
        shared = [image for image in images if image in held]
        if split and len(shared) == len(images):
            notes.append(f"{held[shared[0]].file}: it repeats the train part, so its figures will be too high")
        else:
            entries = [entry for entry in entries if entry.image_name not in held]
            notes += problem_for_each(shared if split else [], "it is in the val or test part too, so it is held out")
        for file in dict.fromkeys(entry.file for entry in held.values()) if split is None else ():
            if split_named(stem := stem_of(file)) and not is_plain_split_name(stem) and not files.has_image(file):
                notes.append(f"{file}: it is named like a {split_named(stem)} part, so its pictures are held out")
        left_out = dict.fromkeys(e.image_name for e in unassigned if e.image is not None and e.image_name not in held)
        notes += problem_for_each(
            list(left_out), "it is in none of the train, val and test parts, so it is left out", 1
        )
    return [*entries, note(*notes)]


def _unlabelled(sources: LabelSources, entries: list[Entry], split: str | None) -> list[Entry]:
    """Return an entry, with no image yet, for each image of the split that no label file mentions."""
    files, known = sources.files, {entry.image_name for entry in entries}
    folders = set(map(folder_of, known))
    images = [image for image in files.image_files if image not in known]
    if any(folder_of(image) in folders for image in images):
        known = {entry.image_name for other in (*SPLITS, None) for entry in sources.entries(other)}
    unlabelled = [image for image in images if image not in known and files.listed_splits.get(image, split) == split]
    # Other folders often hold masks or drawn copies, so their images matter only if a label file may be lost.
    elsewhere = [i for i in unlabelled if folder_of(i) not in folders and files.split_of_folder(i) in (split, None)]
    lost = [sources.unread_labels[image] for image in elsewhere if image in sources.unread_labels]
    return [
        *(Entry(image, implied=True) for image in unlabelled if folder_of(image) in folders),
        note(*list(dict.fromkeys(lost))[:_CAUSES_SHOWN]),
    ]


def _with_backgrounds_checked(
    sources: LabelSources, entries: list[Entry], unlabelled_is_background: bool
) -> list[Entry]:
    """Let an image be background only if no file that was not understood may hold its boxes."""
    files = sources.files
    failed = [entry for entry in entries if entry.incomplete and not entry.image_name]
    failed_stems = {stem_of(entry.file) for entry in failed}
    unplaced = next((entry.file for entry in failed if not files.has_image(entry.file)), None)
    labelled = {entry.image_name for entry in entries if entry.boxes or entry.incomplete}
    kept, causes = [], {}
    for entry in entries:
        image = entry.image_name
        if not image or entry.boxes or entry.incomplete or not (entry.implied or stem_of(image) in failed_stems):
            kept.append(entry)
        elif image in labelled or stem_of(image) in failed_stems:
            continue  # Its label file is reported already.
        elif files.is_one_file and not entry.file and not unlabelled_is_background:
            continue  # One label file need not cover every image near it.
        elif image in sources.unread_labels:
            causes[image] = f"it is left out, as its labels may be in {sources.unread_labels[image]}"
        elif entry.file:
            kept.append(entry)
            causes[image] = "it has no label file, which in YOLO means background"
        elif not unlabelled_is_background:
            causes[image] = "it has no labels, so it is left out"
        elif unplaced:
            causes[image] = f"it is left out, as its labels may be among those of {unplaced} that were not read"
        else:
            kept.append(Entry(image, image=files.storage.image(image)))
    images_by_cause: dict[str, list[str]] = {}
    for image, cause in causes.items():
        images_by_cause.setdefault(cause, []).append(image)
    return [*kept, *(note(*problem_for_each(images, cause)) for cause, images in images_by_cause.items())]


def _why_no_labels(sources: LabelSources, failures: list[str]) -> str:
    files = sources.files
    causes = [*files.problems, *sources.yolo.problems, *failures]
    causes += [] if failures else [*sources.unread_labels.values(), *sources.unrecognised.values()]
    if files.is_one_file and causes:
        return f"cannot read {causes[0]}"
    causes = list(dict.fromkeys(causes))[:_CAUSES_SHOWN]
    causes += [f"{file} {hint}" for hint, suffixes in _UNREADABLE.items() for file in files.with_suffix(*suffixes)[:1]]
    if not files.image_files and files.with_suffix(".txt"):
        causes.append("It has no pictures; if they are elsewhere, give their folder as images (--images)")
    return (
        f"found no labels in {files.path}. {''.join(f'{cause}. ' for cause in causes)}"
        "haarvest reads Pascal VOC, COCO, YOLO, Darknet, KITTI, Open Images, CVAT, Label Studio, LabelMe, VIA, "
        "Create ML, Edge Impulse, imglab, CSV, OpenCV's info.dat and .vec, and crops in folders called true and "
        "false. `haarvest studio` labels pictures."
    )


def _bare_crops(sources: LabelSources) -> list[Entry]:
    """Take a folder of small images of one size, with nothing that may be labels, as crops of the object."""
    files = sources.files
    images = list(filter(is_image_file, files.files))
    if files.is_one_file or len(images) < _FEWEST_BARE_CROPS or len(set(map(folder_of, images))) > 1:
        return []
    if sources.unread_labels or any(files.with_suffix(*suffixes) for suffixes in _UNREADABLE.values()):
        return []
    if any(_NAME_OF_LABELS.search(name_of_file(file)) for file in files.files if not is_image_file(file)):
        return []
    try:
        sizes = {upright_size(files.storage.image(image)) for image in images[:: len(images) // _FEWEST_BARE_CROPS]}
    except PictureError:
        return []
    if len(sizes) > 1 or max(sizes.pop()) > _LARGEST_BARE_CROP:
        return []
    entries = [crop_entry(image, None) for image in images]
    for entry in entries:
        entry.image = files.storage.image(entry.image_name)
    entries[0].problems.append(f"{files.path}: it has no labels, so each picture is taken as a crop of the object")
    return entries
