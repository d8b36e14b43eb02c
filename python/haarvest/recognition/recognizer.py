"""The public recogniser."""

import os
import threading
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest._detection.landmarks import as_xy, refine, shapes_in
from haarvest._detection.loading import detect
from haarvest._util.validation import number
from haarvest.errors import DataError, ModelError, SettingError, cause_of
from haarvest.files import FilePath, write_atomically
from haarvest.images import ImageLike, read_picture
from haarvest.recognition import people, storing
from haarvest.recognition.enrolling import enrolled, new_model
from haarvest.recognition.gallery import Patches
from haarvest.recognition.model import Model
from haarvest.recognition.people import Name
from haarvest.recognition.settings import checked
from haarvest.recognition.sighting import TILTS

if TYPE_CHECKING:
    from haarvest.recognition.report import RecognitionReport

DEFAULT_THRESHOLD = 0.5


class Identity(NamedTuple):
    name: Name | None
    """`None` for a stranger."""
    confidence: float
    """That the face is the nearest person's."""


class Verdict(NamedTuple):
    same: bool
    confidence: float

    def __bool__(self) -> bool:
        return self.same


class Face(NamedTuple):
    """A face in a photo."""

    name: Name | None
    confidence: float
    xyxy: NDArray[np.float32]
    landmarks: NDArray[np.float32]


class Recognizer:
    """Says whose face it is. It suits controlled pictures, and is not for authentication.

    Every face may be a crop or a portrait with background, in any form that a detector takes. A threshold is a
    confidence; at the default of 0.5, about one stranger in a hundred is given a name.

    Args:
        method: "auto", "eigen", "fisher" or "ftc".
        settings: the method's own, such as `lighting`, `components` or `distance`.
    """

    def __init__(self, method: str = "auto", **settings: Any) -> None:
        self._settings = checked(method, settings)
        self._method = method
        self._model: Model | None = None
        self._changing = threading.Lock()  # Asking needs none, since a model never changes.

    @property
    def method(self) -> str:
        return self._method

    @property
    def names(self) -> tuple[Name, ...]:
        """The people in the gallery."""
        return self._model.names if self._model else ()

    def fit(self, faces: Any, names: Iterable[Name] | None = None, *, order: str = "rgb") -> Self:
        """Replace the gallery with faces and their names, or with a folder or zip that has a folder for each person."""
        model = new_model(self._method, self._settings, *people.labelled(faces, names), order)
        model.learned()
        with self._changing:
            self._model = model
        return self

    def enroll(self, name: Name, faces: Any, *, order: str = "rgb") -> Self:
        """Add one picture, several, or a folder of them, for a new or a known person."""
        name, pictures = people.checked_name(name), people.listed(faces)
        if not pictures:
            raise DataError(f"there are no pictures of {name}; pass at least one")
        with self._changing:
            if self._model is None:
                self._model = new_model(self._method, self._settings, pictures, [name] * len(pictures), order)
            else:
                self._model = enrolled(self._model, name, pictures, order)
        return self

    def forget(self, name: Name) -> Self:
        """Remove a person's pictures, and all that was learned from them."""
        name = people.checked_name(name)
        with self._changing:
            if self._model is None or name not in self.names:
                close = get_close_matches(str(name), [known for known in self.names if isinstance(known, str)], 1)
                hint = f"; did you mean {close[0]!r}?" if close else ""
                raise SettingError(f"there is nobody called {name!r} in the gallery{hint}")
            self._model = self._model.without(name) if len(self.names) > 1 else None
        return self

    def predict(self, faces: Any, *, order: str = "rgb") -> list[Name]:
        """The nearest name for each face, be it a stranger's or not."""
        model, pictures = self._fitted(), people.listed(faces)
        scores = (model.scores(model.framing.probes(some)) for some in people.portrayals(pictures, order))
        return [model.names[person] for some in scores for person in some.argmax(axis=1)]

    def identify(self, face: ImageLike, threshold: float | None = None, *, order: str = "rgb") -> Identity:
        """Whose face it is."""
        model = self._fitted()
        return _identities(model, model.framing.probes([people.portrayal(face, order)]), _threshold(threshold))[0]

    def verify(
        self, face_a: ImageLike, face_b: ImageLike, threshold: float | None = None, *, order: str = "rgb"
    ) -> Verdict:
        """Whether two faces are one person's. That person need not be in the gallery."""
        model = self._fitted()
        confidence = model.sameness(model.framing.probes([people.portrayal(face, order) for face in (face_a, face_b)]))
        return Verdict(confidence >= _threshold(threshold), confidence)

    def recognize(
        self, photo: ImageLike, threshold: float | None = None, *, min_size: float | None = None, order: str = "rgb"
    ) -> list[Face]:
        """Detect, align and name every face in a photo, the surest detection first."""
        model, threshold, picture = self._fitted(), _threshold(threshold), read_picture(photo, order, grey=True)
        boxes = detect(picture.pixels, min_size=min_size, angles=TILTS).xyxy
        if not len(boxes):
            return []
        pictures = [_core.Pyramid(picture.pixels, False)] * len(boxes)
        patches = model.framing.aligned(pictures, model.framing.refined(pictures, shapes_in(boxes)))
        identities, points = _identities(model, patches, threshold), as_xy(refine(pictures, shapes_in(boxes)), picture)
        boxes = picture.own_orientation.undo(boxes, picture.width, picture.height)
        return [Face(*who, *where) for who, *where in zip(identities, boxes, points, strict=True)]

    def evaluate(
        self, faces: Any, names: Iterable[Name] | None = None, threshold: float | None = None, *, order: str = "rgb"
    ) -> "RecognitionReport":
        """Measure on other pictures, given as for `fit`. People who are not in the gallery count as strangers."""
        from haarvest.recognition.report import measure

        model, threshold, (pictures, truth) = self._fitted(), _threshold(threshold), people.labelled(faces, names)
        patches = np.concatenate([model.framing.probes(some) for some in people.portrayals(pictures, order)])
        return measure(model, patches, truth, threshold)

    def save(self, path: FilePath) -> None:
        """Write the gallery, which holds a small copy of each face. If that fails, an older file stays whole."""
        with self._changing:  # Or a slow save could replace a later one.
            write_atomically(path, storing.to_bytes(self._method, self._settings, self._model))

    @classmethod
    def load(cls, path: FilePath) -> Self:
        if not isinstance(path, str | os.PathLike):
            raise ModelError(f"a gallery is loaded from a path, not from {type(path).__name__}")
        try:
            content = Path(path).read_bytes()
        except (OSError, ValueError) as error:
            raise ModelError(f"cannot load {path}: {cause_of(error)}") from error
        return cls._from_bytes(content, os.fsdecode(path))

    @classmethod
    def _from_bytes(cls, content: bytes, name: str) -> Self:
        loaded = cls()
        loaded._method, loaded._settings, loaded._model = storing.from_bytes(content, name)
        return loaded

    def __reduce__(self) -> tuple[Any, ...]:
        """As it is stored, so that a pool's workers do not each set the threshold again."""
        return self._from_bytes, (storing.to_bytes(self._method, self._settings, self._model), "a pickled gallery")

    def __repr__(self) -> str:
        pictures = self._model.gallery.pictures if self._model else 0
        return f"<Recognizer ({self._method}): people {len(self.names)}, pictures {pictures}>"

    def _fitted(self) -> Model:
        if self._model is None:
            raise DataError("the gallery is empty; fit it, or enroll someone, first")
        return self._model


def _threshold(given: float | None) -> float:
    return DEFAULT_THRESHOLD if given is None else number("threshold", given, 0, 1)


def _identities(model: Model, patches: Patches, threshold: float) -> list[Identity]:
    persons, confidences = model.nearest(patches)
    return [
        Identity(model.names[person] if confidence >= threshold else None, confidence)
        for person, confidence in zip(persons.tolist(), confidences.tolist(), strict=True)
    ]
