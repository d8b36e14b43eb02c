"""Accepting a detector's boxes in every picture that the user has not begun."""

import haarvest as hv
from haarvest._image.reading import image_size
from haarvest._studio.label import Box, Label
from haarvest._studio.models import listed
from haarvest._studio.notices import message_of, unread_note
from haarvest._studio.store import Store
from haarvest._util.words import counted
from haarvest.errors import DataError, PictureError

_FEWEST_TO_SAVE = 20


class ModelLabelling:
    def __init__(self, number: int, store: Store, detector: hv.Detector) -> None:
        store.is_open.wait()
        self.number, self._store, self._detector = number, store, detector
        self.names = list(filter(store.is_untouched, store.folder.present))
        self.done, self.message, self.error = 0, "", ""
        self.is_running, self.is_stopped = True, False

    def run(self) -> None:
        try:
            self.message = self._label_all()
        except Exception as error:
            self.error = message_of(error)
        finally:
            self.is_running = False

    def _label_all(self) -> str:
        waiting: dict[str, Label] = {}
        labelled, empty, skipped = 0, 0, []
        for name in self.names:
            if self.is_stopped:
                break
            try:
                if (label := self._label(name)).boxes:
                    waiting[name] = label
                else:  # Finishing it would teach every missed object as background.
                    empty += 1
            except PictureError, DataError:
                skipped.append(name)
            self.done += 1
            # Each save writes the whole file, so saves grow rarer as it grows.
            if len(waiting) >= max(_FEWEST_TO_SAVE, labelled // 2):
                labelled, waiting = labelled + self._store.add_model_labels(waiting), {}
        labelled += self._store.add_model_labels(waiting)
        left = f" It found nothing in {counted(empty, 'picture')}, left for you." if empty else ""
        return f"The model labelled {counted(labelled, 'picture')}.{left}{unread_note(skipped)}"

    def _label(self, name: str) -> Label:
        path = self._store.folder.path(name)
        boxes = tuple(
            Box(f"model {place}", tuple(round(edge, 2) for edge in one["xyxy"]), one["name"], model_labelled=True)
            for place, one in enumerate(listed(self._detector(path)))
        )
        return Label(image_size(path), boxes, finished=True)
