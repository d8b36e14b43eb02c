"""Users' faces and names, in all the forms that they come in."""

import os
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from haarvest._image.arrays import Pixels, is_one_image
from haarvest._image.reading import ImageLike, name_of, read_image
from haarvest.errors import DataError, PictureError, SettingError, warn
from haarvest.recognition._gallery import BATCH

Name = str | int
Images = ImageLike | Iterable[ImageLike]

_PIXELS_AT_ONCE = 20_000_000  # This bounds the memory that decoded photos take.


class FaceImage(NamedTuple):
    """A picture of one person."""

    pixels: Pixels
    name: str
    """Messages call the picture by this name."""


def checked_name(name: Any) -> Name:
    if isinstance(name, Integral):
        return int(name)
    if not isinstance(name, str) or not name.strip():
        raise SettingError(f"a name is some text or a whole number, not {name!r}")
    return unicodedata.normalize("NFC", str(name))  # macOS spells accents in folders' names differently.


def list_images(faces: Any) -> list[ImageLike]:
    """List the images that `Recognizer.enroll` and `Recognizer.predict` would read.

    Args:
        faces: One image, a folder or zip of them, or several images.

    Returns:
        The images, not yet decoded.

    Raises:
        DataError: The folder or zip holds no images.

    Example:
        >>> names = [who.identify(image).name for image in list_images("visitors")]
    """
    if isinstance(faces, str | os.PathLike) and (os.path.isdir(faces) or os.fspath(faces).lower().endswith(".zip")):  # noqa: PTH112
        return [image for _, image in _images_below(faces)]
    if isinstance(faces, np.ndarray):
        is_one = faces.dtype != object and is_one_image(faces)
    else:
        is_one = isinstance(faces, str | bytes | bytearray | memoryview) or hasattr(faces, "read")
    return [faces] if is_one or not isinstance(faces, Iterable) else list(faces)


def labelled_images(faces: Any, names: Iterable[Any] | None) -> tuple[list[ImageLike], list[Name]]:
    """Return images and a name for each, from two lists or from a folder that has a folder for each person."""
    if names is None:
        if not isinstance(faces, str | os.PathLike):
            raise SettingError("pass faces and their names, or a folder that has a folder of pictures for each person")
        return _by_folder(faces)
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise SettingError(f"names is a list with one name for each face, not {names!r}")
    images, checked = list_images(faces), [checked_name(name) for name in names]
    if len(images) != len(checked):
        raise DataError(f"there are {len(images)} faces but {len(checked)} names; each face needs one")
    if not images:
        raise DataError("there are no faces; pass at least one")
    return images, checked


def face_image(image: ImageLike, order: str, place: int | None = None) -> FaceImage:
    name = name_of(image)
    is_nameless = name == name_of(None) and place is not None
    try:
        return FaceImage(read_image(image, order, grey=True).pixels, f"picture {place}" if is_nameless else name)
    except PictureError as error:
        if is_nameless:
            raise PictureError(f"picture {place}: {error}") from error
        raise


def face_images(images: Sequence[ImageLike], order: str) -> Iterator[list[FaceImage]]:
    """Decode the images a few at a time."""
    waiting = (face_image(image, order, place) for place, image in enumerate(images))
    while True:
        some, pixels = [], 0
        for one in islice(waiting, BATCH):
            some.append(one)
            if (pixels := pixels + one.pixels.size) > _PIXELS_AT_ONCE:
                break
        if not some:
            return
        yield some


def _images_below(folder: Any) -> list[tuple[list[str], ImageLike]]:
    """List each image after the folders that lead to it."""
    from haarvest.datasets._storage import Storage, is_image_file

    storage = Storage()
    root = storage.enter(folder)
    paths = [path for path in storage.walk(root) if is_image_file(path)]
    if not paths:
        cause = "holds no pictures" if storage.is_folder(root) else "is not a folder or a zip"
        raise DataError(f"{os.fspath(folder)} {cause}")
    found = [(path[len(root) + 1 :].split("/")[:-1], storage.image(path)) for path in paths]
    used = {folders[0] for folders, _ in found if folders}
    for name, is_folder in sorted(storage.listing(root).items()):
        if is_folder and name not in used:
            warn(f"{root}/{name} holds no pictures, so it is left out")
    return found


def _by_folder(folder: Any) -> tuple[list[ImageLike], list[Name]]:
    below = _images_below(folder)
    found = [(folders, image) for folders, image in below if folders]
    if not found:
        raise DataError(f"{os.fspath(folder)} has no folders; put each person's pictures in a folder of their name")
    if loose := [name_of(image) for folders, image in below if not folders]:
        warn(f"{len(loose)} of the pictures, such as {loose[0]}, are in no person's folder, so they are left out")
    # Zipping a folder usually wraps the people's folders in one more.
    is_wrapped = os.fspath(folder).lower().endswith(".zip") and all(
        len(folders) > 1 and folders[0] == found[0][0][0] for folders, _ in found
    )
    return [image for _, image in found], [checked_name(folders[is_wrapped]) for folders, _ in found]
