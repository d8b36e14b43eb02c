"""The finished pictures as crops, in true/ and false/ folders."""

import numpy as np

from haarvest import Detections
from haarvest._image.encoding import encoded
from haarvest._image.reading import to_pillow
from haarvest._studio.notices import unread_note
from haarvest._studio.store import Store
from haarvest.errors import DataError, PictureError

_FALSE_PER_IMAGE, _TRIES = 10, 200


def export_crops(store: Store, class_name: str) -> str:
    """Save one class's boxes, and patches of the same sizes that touch no box, in a new folder. Say how it went."""
    store.is_open.wait()
    labels, folder = sorted(store.finished().items()), store.folder
    own = {name: [b.xyxy for b in label.boxes if b.name == class_name and not b.ignore] for name, label in labels}
    every = np.array([xyxy for boxes in own.values() for xyxy in boxes], np.float64)
    if not len(every):
        raise DataError(f"no finished picture has a box of the class {class_name}")
    every_size = every[:, 2:] - every[:, :2]
    rng, counts, skipped = np.random.default_rng(0), {"true": 0, "false": 0}, []
    with folder.new_export("crops") as (draft, top):
        for name, label in labels:
            try:
                image = to_pillow(folder.path(name))
            except PictureError:
                skipped.append(name)
                continue
            sizes = rng.choice(every_size, _TRIES)
            sizes = sizes[(sizes <= image.size).all(axis=1)]
            corners = rng.random(sizes.shape) * (image.size - sizes)
            patches = np.hstack([corners, corners + sizes])
            for box in label.boxes:
                patches = patches[((patches[:, 2:] <= box.xyxy[:2]) | (patches[:, :2] >= box.xyxy[2:])).any(axis=1)]
            for side, boxes in (("true", own[name]), ("false", patches[:_FALSE_PER_IMAGE])):
                for crop in Detections(boxes).crops(image):
                    counts[side] += 1
                    (draft / side).mkdir(exist_ok=True)
                    (draft / side / f"{counts[side]:06}.png").write_bytes(encoded(crop, "png"))
    return f"Exported {counts['true']} true and {counts['false']} false crops into {top}/.{unread_note(skipped)}"
