"""The public recogniser."""

import os
import threading
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple, Self, Unpack

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest._detection.landmarks import as_xy, refine, shapes_in
from haarvest._detection.loading import detect
from haarvest._image.reading import ImageLike, read_image
from haarvest._util.files import FilePath, write_atomically
from haarvest._util.validation import number
from haarvest.errors import DataError, ModelError, SettingError, cause_of
from haarvest.recognition import _serialization
from haarvest.recognition._enrolment import enrolled, new_model
from haarvest.recognition._gallery import Patches
from haarvest.recognition._inputs import (
    Images,
    Name,
    checked_name,
    face_image,
    face_images,
    labelled_images,
    list_images,
)
from haarvest.recognition._location import TILTS
from haarvest.recognition._model import Model
from haarvest.recognition._report import RecognitionReport
from haarvest.recognition._settings import SettingArguments, settings_for


class Identity(NamedTuple):
    """Whose face it is.

    Attributes:
        name: The person's name, or None for a stranger.
        confidence: From 0 to 1, how sure it is that the face is the nearest person's.
    """

    name: Name | None
    confidence: float


class Verdict(NamedTuple):
    """Whether two faces are one person's. It is true if they are.

    Attributes:
        same: Whether the confidence reaches the threshold.
        confidence: From 0 to 1, how sure it is that they are. It is 0 if a picture shows nothing like a face.
    """

    same: bool
    confidence: float

    def __bool__(self) -> bool:
        return self.same


class Face(NamedTuple):
    """A face in a photo.

    Attributes:
        name: The person's name, or None for a stranger.
        confidence: From 0 to 1, how sure it is that the face is the nearest person's.
        xyxy: The box's left, top, right and bottom, in pixels.
        landmarks: The eyes, the tip of the nose and the corners of the mouth, in pixels, with the shape (5, 2).
    """

    name: Name | None
    confidence: float
    xyxy: NDArray[np.float32]
    landmarks: NDArray[np.float32]


class Recognizer:
    """Says whose face it is. It suits controlled pictures, and is not for authentication.

    Every face may be a crop or a portrait with background, in any form that a detector takes. A threshold is a
    confidence; at the default of 0.5, about one stranger in a hundred passes. Threads may share a recogniser.

    Args:
        method: "auto" (gradient features), "eigen" (Eigenfaces), "fisher" (Fisherfaces) or "ftc" (Facial Trait Code).
        **settings: "auto" has none. The others take `lighting`. "eigen" and "fisher" take `components`, `distance`
            and `match`, and "fisher" also `shrinkage`. "ftc" takes `patches`, `classifier`, `code` and `seed`.

    Raises:
        SettingError: The method or a setting is unknown, or a value cannot work.

    Example:
        >>> who = Recognizer().fit("people")
        >>> name, confidence = who.identify("visitor.png")
    """

    def __init__(self, method: str = "auto", **settings: Unpack[SettingArguments]) -> None:
        self._settings = settings_for(method, settings)
        self._method = method
        self._model: Model | None = None
        self._lock = threading.Lock()  # Only changes take it, since a model is never altered.

    @property
    def method(self) -> str:
        """The name of the method."""
        return self._method

    @property
    def names(self) -> tuple[Name, ...]:
        """The people in the gallery."""
        return self._model.names if self._model else ()

    def fit(self, faces: Images, names: Iterable[Name] | None = None, *, order: str = "rgb") -> Self:
        """Replace the gallery. If that fails, the gallery stays as it was.

        Args:
            faces: The images, or a folder or zip that has a folder of them for each person.
            names: Some text or a whole number for each image. Leave it out if the folders give the names.
            order: The arrays' order of colours, "rgb" or OpenCV's "bgr".

        Returns:
            This recogniser.

        Raises:
            DataError: There are no images or too many, or the names do not match them.
            PictureError: An image cannot be read, or none of a person's portraits shows a face.

        Example:
            >>> who = Recognizer().fit(["ada.png", "grace.png"], ["Ada", "Grace"])
        """
        model = new_model(self._method, self._settings, *labelled_images(faces, names), order)
        model.learned()
        with self._lock:
            self._model = model
        return self

    def enroll(self, name: Name, faces: Images, *, order: str = "rgb") -> Self:
        """Add images of a new or a known person.

        Args:
            name: Some text or a whole number.
            faces: One image, several, or a folder or zip of them.
            order: The arrays' order of colours, "rgb" or OpenCV's "bgr".

        Returns:
            This recogniser.

        Raises:
            DataError: There are no images, or the gallery would hold too many.
            PictureError: An image cannot be read, or none of the portraits shows a face.

        Example:
            >>> who.enroll("Edsger", "new_person")
        """
        name, images = checked_name(name), list_images(faces)
        if not images:
            raise DataError(f"there are no pictures of {name}; pass at least one")
        with self._lock:
            if self._model is None:
                self._model = new_model(self._method, self._settings, images, [name] * len(images), order)
            else:
                self._model = enrolled(self._model, name, images, order)
        return self

    def forget(self, name: Name) -> Self:
        """Remove a person's images, and all that was learned from them.

        Args:
            name: One of `names`.

        Returns:
            This recogniser.

        Raises:
            SettingError: Nobody in the gallery has that name.

        Example:
            >>> who.forget("alan").save("staff.hv")
        """
        name = checked_name(name)
        with self._lock:
            if self._model is None or name not in self.names:
                close = get_close_matches(str(name), [known for known in self.names if isinstance(known, str)], 1)
                hint = f"; did you mean {close[0]!r}?" if close else ""
                raise SettingError(f"there is nobody called {name!r} in the gallery{hint}")
            self._model = self._model.without(name) if len(self.names) > 1 else None
        return self

    def predict(self, faces: Images, *, order: str = "rgb") -> list[Name]:
        """Give each face the nearest name, even if it is a stranger's.

        Args:
            faces: One image, several, or a folder or zip of them.
            order: The arrays' order of colours, "rgb" or OpenCV's "bgr".

        Returns:
            One name for each image.

        Raises:
            DataError: The gallery is empty.
            PictureError: An image cannot be read.

        Example:
            >>> names = who.predict(["face_a.png", "face_b.png"])
        """
        model, images = self._fitted(), list_images(faces)
        scores = (model.scores(model.alignment.probes(some)) for some in face_images(images, order))
        return [model.names[person] for some in scores for person in some.argmax(axis=1)]

    def identify(self, face: ImageLike, *, threshold: float | None = None, order: str = "rgb") -> Identity:
        """Say whose face it is, or that it is a stranger's.

        Args:
            face: A crop or a portrait.
            threshold: The confidence that a name needs, from 0 to 1. The default is 0.5, and 0 names everyone.
            order: An array's order of colours, "rgb" or OpenCV's "bgr".

        Returns:
            The name, which is None for a stranger, and the confidence.

        Raises:
            DataError: The gallery is empty.
            PictureError: The image cannot be read.

        Example:
            >>> name, confidence = who.identify("visitor.png")
        """
        model = self._fitted()
        return _identities(model, model.alignment.probes([face_image(face, order)]), _threshold(threshold))[0]

    def verify(
        self, face_a: ImageLike, face_b: ImageLike, *, threshold: float | None = None, order: str = "rgb"
    ) -> Verdict:
        """Say whether two faces are one person's. That person need not be in the gallery.

        Args:
            face_a: A crop or a portrait.
            face_b: Another one.
            threshold: The confidence that a match needs, from 0 to 1. The default is 0.5.
            order: The arrays' order of colours, "rgb" or OpenCV's "bgr".

        Returns:
            Whether they are, and the confidence.

        Raises:
            DataError: The gallery, which shows what the camera's pictures are like, is empty.
            PictureError: An image cannot be read.

        Example:
            >>> same, confidence = who.verify("face_a.png", "face_b.png")
        """
        model = self._fitted()
        confidence = model.verify(model.alignment.probes([face_image(face, order) for face in (face_a, face_b)]))
        return Verdict(confidence >= _threshold(threshold), confidence)

    def recognize(
        self, photo: ImageLike, *, threshold: float | None = None, min_size: float | None = None, order: str = "rgb"
    ) -> list[Face]:
        """Detect, align and name every face in a photo.

        Args:
            photo: An image with any number of faces.
            threshold: The confidence that a name needs, from 0 to 1. The default is 0.5.
            min_size: The smallest face to look for, in pixels.
            order: An array's order of colours, "rgb" or OpenCV's "bgr".

        Returns:
            The faces, with the surest detection first.

        Raises:
            DataError: The gallery is empty.
            PictureError: The image cannot be read.

        Example:
            >>> names = [face.name for face in who.recognize("team.jpg")]
        """
        model, threshold, image = self._fitted(), _threshold(threshold), read_image(photo, order, grey=True)
        boxes = detect(image.pixels, min_size=min_size, angles=TILTS).xyxy
        if not len(boxes):
            return []
        images = [_core.Pyramid(image.pixels, False)] * len(boxes)
        patches = model.alignment.aligned(images, model.alignment.refined(images, shapes_in(boxes)))
        identities, points = _identities(model, patches, threshold), as_xy(refine(images, shapes_in(boxes)), image)
        boxes = image.own_orientation.undo(boxes, image.width, image.height)
        return [Face(*who, *where) for who, *where in zip(identities, boxes, points, strict=True)]

    def evaluate(
        self, faces: Images, names: Iterable[Name] | None = None, *, threshold: float | None = None, order: str = "rgb"
    ) -> RecognitionReport:
        """Measure the recogniser on other images. People who are not in the gallery count as strangers.

        Args:
            faces: The images, or a folder or zip that has a folder of them for each person.
            names: The true name for each image. Leave it out if the folders give the names.
            threshold: The confidence that a name needs, from 0 to 1. The default is 0.5.
            order: The arrays' order of colours, "rgb" or OpenCV's "bgr".

        Returns:
            The figures, which `save` writes as an HTML page.

        Raises:
            DataError: The gallery is empty, or has none of these people.
            PictureError: An image cannot be read.

        Example:
            >>> who.evaluate("other_pictures").save("report.html")
        """
        model, threshold, (images, truth) = self._fitted(), _threshold(threshold), labelled_images(faces, names)
        patches = np.concatenate([model.alignment.probes(some) for some in face_images(images, order)])
        return RecognitionReport.measure(model, patches, truth, threshold)

    def to_bytes(self) -> bytes:
        """Return what `save` would write, which `Recognizer.load` also takes."""
        return _serialization.to_bytes(self._method, self._settings, self._model)

    def save(self, path: FilePath) -> None:
        """Write the gallery. It holds names and a small copy of each face, but no file's name or path.

        Args:
            path: The file to write or replace.

        Raises:
            OutputError: The file cannot be written. An older one then stays whole.

        Example:
            >>> who.save("staff.hv")
        """
        with self._lock:  # Otherwise a slow save could replace a later one.
            write_atomically(path, self.to_bytes())

    @classmethod
    def load(cls, path: FilePath | bytes) -> Self:
        """Open a saved gallery.

        Args:
            path: The file that `save` wrote, or its bytes.

        Returns:
            A recogniser with the gallery's method, settings and people.

        Raises:
            ModelError: The file is missing, damaged or not a gallery.

        Example:
            >>> who = Recognizer.load("staff.hv")
        """
        if not isinstance(path, str | os.PathLike | bytes):
            raise ModelError(f"a gallery is loaded from a path or from bytes, not from {type(path).__name__}")
        try:
            content, name = (path, "the bytes") if isinstance(path, bytes) else (Path(path).read_bytes(), str(path))
        except (OSError, ValueError) as error:
            raise ModelError(f"cannot load {path!s}: {cause_of(error)}") from error
        loaded = cls()
        loaded._method, loaded._settings, loaded._model = _serialization.from_bytes(content, name)
        return loaded

    def __reduce__(self) -> tuple[Any, ...]:
        return self.load, (self.to_bytes(),)

    def __repr__(self) -> str:
        images = self._model.gallery.images if self._model else 0
        return f"<Recognizer ({self._method}): people {len(self.names)}, pictures {images}>"

    def _fitted(self) -> Model:
        if self._model is None:
            raise DataError("the gallery is empty; fit it, or enroll someone, first")
        return self._model


def _threshold(given: float | None) -> float:
    return 0.5 if given is None else number("threshold", given, 0, 1)


def _identities(model: Model, patches: Patches, threshold: float) -> list[Identity]:
    persons, confidences = model.nearest(patches)
    return [
        Identity(model.names[person] if confidence >= threshold else None, confidence)
        for person, confidence in zip(persons.tolist(), confidences.tolist(), strict=True)
    ]
