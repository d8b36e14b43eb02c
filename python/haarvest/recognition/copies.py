"""Shifted and mirrored copies of gallery faces, which stand in for the poses that the gallery lacks."""

import numpy as np

from haarvest.recognition.gallery import HEIGHT, WIDTH, Floats, Indexes

MIRROR = np.arange(HEIGHT * WIDTH).reshape(HEIGHT, WIDTH)[:, ::-1].ravel()
"""Where each pixel of a flattened patch lies in its mirror image."""
SHIFTS = ((1, 0), (-1, 0), (2, 0), (-2, 0), (0, 1), (0, -1))
"""Pixels across and down, in opposite pairs."""

_REACH = 2


def shifted(images: Floats) -> list[Floats]:
    """A view of the images for each shift."""
    padded = np.pad(images, ((0, 0), (_REACH, _REACH), (_REACH, _REACH)), "edge")
    return [padded[:, _REACH + down :, _REACH + across :][:, :HEIGHT, :WIDTH] for across, down in SHIFTS]


def copies(images: Floats) -> Floats:
    """Shape (faces, copies, rows, columns). The least shifted ones are also mirrored."""
    plain = [images, *shifted(images)]
    return np.stack(plain + [one[..., ::-1] for one in plain[:3]], axis=1)


def flattened(each_copy: Floats, person: Indexes) -> tuple[Floats, Indexes]:
    """From shape (faces, copies, ...) to one row for each copy, and its person."""
    return each_copy.reshape(-1, *each_copy.shape[2:]), person.repeat(each_copy.shape[1])
