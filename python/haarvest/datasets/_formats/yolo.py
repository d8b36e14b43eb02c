"""Find the text labels of YOLO, Darknet and KITTI, with their class names and the splits that a config gives."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from haarvest.datasets._entries import Entry, Rank, failure
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats import NotLabelsError
from haarvest.datasets._formats.yolo_config import CONFIGS, Config, is_name_list, read_config, read_names
from haarvest.datasets._formats.yolo_rows import has_keypoint_rows, has_label_rows, read_rows
from haarvest.datasets._storage import folder_of, is_image_file, name_of_file, stem_of, suffix_of
from haarvest.errors import DataError

_LEVELS_TO_NAMES = 4
_FILES_SAMPLED = 20


class YoloReader:
    """The text labels of a dataset.

    Attributes:
        problems: The problems of configs and name lists.
        unrecognised: The reason for each file that was passed over as not being a config.
        used: The files that were understood, or will be read with a split.
        splits: The split of each image that a config covers.
    """

    def __init__(self, files: DatasetFiles) -> None:
        self._files, self._storage = files, files.storage
        self.problems: list[str] = []
        self.unrecognised: dict[str, str] = {}
        self.used: set[str] = set()
        self.splits: dict[str, str] = {}
        self._keypoint_folders: dict[str, bool] = {}
        self._near: dict[str, Config] = {}
        self._labelled: dict[str, tuple[Config, str | None]] = {}
        self._failures: list[Entry] = []
        chosen: dict[str, str] = {}
        for file in sorted(files.with_suffix(*CONFIGS), key=_config_precedence):
            if (config := self._config(file)) is None or not config.places:
                continue
            if first := chosen.get(folder_of(file)):
                self.problems.append(f"{file}: it is not used, since {first} is; give its own path to use it")
            elif self._adopt(config):
                chosen[folder_of(file)] = file
        if chosen:  # Another config stands in for those that failed, so they do not break the train split.
            self.problems += [problem for entry in self._failures for problem in entry.problems]
            self._failures = []

    @cached_property
    def has_train_split(self) -> bool:
        return "train" in self.splits.values()

    def read_split(self, split: str | None) -> list[Entry]:
        """Return the entries of the images that the configs put in one split."""
        entries = [entry for entry in self._failures if entry.split == split]
        for image, (config, labels) in self._labelled.items():
            if self.splits[image] == split:
                entry = self._entry(image, labels, config) if labels else Entry(image, config.file, implied=True)
                entry.split, entry.rank, entry.image = split, Rank.YOLO_CONFIG, self._storage.image(image)
                entry.format = config.format if entry.format in ("", "YOLO") else entry.format
                entries.append(entry)
        return entries

    def loose_label_files(self) -> list[str]:
        """Return the text files that belong to an image each, and that no config covers."""
        files, paths = self._files, self._files.files
        if files.is_one_file and not self.splits and (is_name_list(files.path) or self._config(files.path)):
            paths = self._storage.walk(files.root, 3)
        by_folder: dict[str, list[str]] = {}
        for path in paths:
            if suffix_of(path) == ".txt" and path not in self.used and path not in files.split_lists:
                by_folder.setdefault(folder_of(path), []).append(path)
        found = []
        for folder, texts in by_folder.items():
            paired = [path for path in texts if files.has_image(path)]
            # Captions and KITTI's calibrations are named after images too.
            if paired and self._are_labels(paired) and "/ImageSets" not in folder:
                own = set(paired)
                found += [path for path in texts if path in own or self._is_orphan(path)]
            elif not paired and "label" in folder[len(folder_of(files.root)) :].lower():
                found += filter(self._is_orphan, texts)
        return [path for path in found if not is_name_list(path) or files.has_image(path)]

    def read_labels(self, file: str) -> list[Entry]:
        """Read one label file with the class names that lie nearest to it."""
        return [self._entry(stem_of(file), file, self._config_near(folder_of(file), _LEVELS_TO_NAMES))]

    def _entry(self, image: str, file: str, config: Config) -> Entry:
        entry = Entry(image, file, file, normalised=True, class_order=config.names, format="YOLO")
        try:
            lines = self._storage.lines(file)
            may_have_keypoints = not config.has_keypoints and any(text.count(" ") >= 8 for _, text in lines)
            if may_have_keypoints and self._has_keypoints(folder_of(file)):
                config = config._replace(has_keypoints=True)
            read_rows(entry, lines, config)
        except DataError as error:
            entry.problems, entry.incomplete = [str(error)], True
        return entry

    def _has_keypoints(self, folder: str) -> bool:
        """Judge from a sample of a folder's rows whether they have keypoints, where no config says so."""
        if folder not in self._keypoint_folders:
            names = sorted(name for name in self._storage.listing(folder) if suffix_of(name) == ".txt")
            lines = []
            for name in names[:: max(1, len(names) // _FILES_SAMPLED)]:
                with suppress(DataError):  # Reading it as labels reports the cause.
                    lines += self._storage.lines(f"{folder}/{name}")[:_FILES_SAMPLED]
            self._keypoint_folders[folder] = has_keypoint_rows(lines)
            if self._keypoint_folders[folder]:
                cause = "its rows are taken as boxes with keypoints, not polygons; kpt_shape in data.yaml would say so"
                self.problems.append(f"{folder}: {cause}")
        return self._keypoint_folders[folder]

    def _are_labels(self, paths: list[str]) -> bool:
        """Text beside images is taken as labels unless none of a sample has a row of labels, or is empty."""
        for path in paths[:: max(1, len(paths) // _FILES_SAMPLED)]:
            try:
                if not (lines := self._storage.lines(path)) or has_label_rows(lines):
                    return True
            except DataError:
                return True  # Reading it reports the cause.
        return False

    def _is_orphan(self, path: str) -> bool:
        """Return whether a file holds rows of labels, though it has no image."""
        try:
            return has_label_rows(self._storage.lines(path))
        except DataError:
            return False

    def _config(self, file: str) -> Config | None:
        if suffix_of(file) not in CONFIGS:
            return None
        try:
            return read_config(self._storage, file, self._resolve, self.problems)
        except NotLabelsError as error:
            self.unrecognised[file] = str(error)
        except DataError as error:
            self._fail(file, str(error))
        return None

    def _fail(self, file: str, problem: str) -> None:
        self._failures.append(entry := failure(file, problem))
        entry.split = "train"

    def _adopt(self, config: Config) -> bool:
        """Take a config's splits. No image is in train and in another. A split that only repeats train is none."""
        splits = {name: dict.fromkeys(self._images(config, name)) for name in ("train", "val", "test")}
        labels = {image: self._labels_of(image) for images in splits.values() for image in images}
        if config.places.get("train") and not splits["train"]:
            self._fail(
                config.file, f"{config.file}: no pictures were found at its train path, {config.places['train'][0]}"
            )
            return False
        if not config.names:
            config = config._replace(names=self._config_near(folder_of(config.file), 1).names)
        train = splits["train"].keys()
        for name, images in splits.items():
            repeats_train = name != "train" and train and train <= images.keys()
            is_labelled = any(labels[image] for image in images)
            if name == "train" and images and not is_labelled and not self._files.with_suffix(".xml", ".json", ".csv"):
                self._fail(
                    config.file, f"{config.file}: none of its train pictures has a label file, such as {min(images)}"
                )
                return False
            for image in images:
                if not (repeats_train and image in train):
                    self.splits[image] = name
                    if is_labelled:
                        self._labelled.setdefault(image, (config, labels[image]))
        self.used.update(filter(None, labels.values()))
        self._near[folder_of(config.file)] = config
        return True

    def _images(self, config: Config, split: str) -> Iterator[str]:
        for place in config.places.get(split, ()):
            found = self._resolve(folder_of(config.file), place, config.root)
            if found and self._storage.is_folder(found):
                yield from filter(is_image_file, self._storage.walk(found))
            elif found:
                self.used.add(found)
                yield from [found] if is_image_file(found) else self._files.read_image_list(found)
            elif len(config.places[split]) > 1 or split == "val":  # Exports often name a test split that they lack.
                self.problems.append(f"{config.file}: its {split} path, {place}, was not found")

    def _resolve(self, home: str, place: str, root: str = "") -> str | None:
        """Find a path of a config. It is usually stale, so ever shorter ends of it are tried beside the config."""
        place, root = place.replace("\\", "/"), root.replace("\\", "/")
        exact = posixpath.join(home, root, place)
        steps = [step for step in f"{root}/{place}".split("/") if step not in ("", ".", "..")]

        def ends(base: str | None) -> list[str]:
            return [posixpath.join(base, *steps[n:]) for n in range(len(steps))] if base else []

        # Roboflow writes ../train/images for train/images, and a copy of a dataset must use its own images.
        beside = ends(home)
        before = 0 if root else max(len(beside) - 1, 1) if place.startswith("/") else 1
        tries = [*ends(self._files.images), *beside[:before], exact, *beside[before:]]
        if home != self._files.root or self._files.is_one_file:  # A config may lie in cfg/, beside the data.
            tries += ends(folder_of(home))[: None if home != self._files.root else 1]
        paths = map(posixpath.normpath, tries)
        return next((path for path in paths if self._storage.is_folder(path) or self._storage.is_file(path)), None)

    def _labels_of(self, image: str) -> str | None:
        folder, name = folder_of(image), stem_of(image)
        before, found, after = f"{folder}/".rpartition("/images/")
        folders = [f"{before}/labels/{after}".rstrip("/")] if found else []
        folders += [folder, f"{folder_of(folder)}/labels"]
        if (images := self._files.images) and image.startswith(images + "/"):
            inner = f"{folder[len(images) :]}/"
            ends = f"/labels{inner}", inner.replace("/images/", "/labels/"), f"{inner}labels", inner
            folders += [f"{self._files.root}{end}".rstrip("/") for end in ends]
        for home in folders:
            for file in (f"{name}.txt", f"{name}.TXT", f"{name_of_file(image)}.txt"):
                if file in self._storage.listing(home):
                    return f"{home}/{file}"
        return None

    def _config_near(self, folder: str, levels: int) -> Config:
        if folder not in self._near:
            config = self._config_in(folder)
            self._near[folder] = config or (
                self._config_near(folder_of(folder), levels - 1) if levels > 1 else Config()
            )
        return self._near[folder]

    def _config_in(self, folder: str) -> Config | None:
        paths = [f"{folder}/{name}" for name, is_folder in self._storage.listing(folder).items() if not is_folder]
        for path in sorted(filter(is_name_list, paths), key=lambda path: ("classes" not in name_of_file(path), path)):
            if not self._files.has_image(path) and (names := read_names(self._storage, path, self.problems)):
                self.used.add(path)
                return Config(path, names=names)
        # Above the user's path, only a config with a usual name is likely to belong to the dataset.
        is_inside = f"{folder}/".startswith(f"{self._files.root}/")
        for path in sorted((path for path in paths if suffix_of(path) in CONFIGS), key=_config_precedence):
            if (is_inside or not _config_precedence(path)[0]) and (config := self._config(path)) and config.names:
                return config
        return None


def _config_precedence(file: str) -> tuple[bool, bool, int, str]:
    """data.yaml comes first, and copies have longer names."""
    return stem_of(file).lower() not in ("data", "dataset", "obj"), suffix_of(file) == ".data", len(file), file
