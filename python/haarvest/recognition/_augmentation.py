"""Shifted and mirrored copies of gallery faces, which stand in for the poses that the gallery lacks."""

import numpy as np

from haarvest.recognition._gallery import HEIGHT, WIDTH, Floats, Indexes

MIRROR = np.arange(HEIGHT * WIDTH).reshape(HEIGHT, WIDTH)[:, ::-1].ravel()
"""This says where each pixel of a flattened patch lies in its mirror image."""
SHIFTS = ((1, 0), (-1, 0), (2, 0), (-2, 0), (0, 1), (0, -1))
"""The shifts are in pixels across and down, and come in opposite pairs. More forgive more, and cost time."""

_REACH = 2


def shifted(images: Floats) -> list[Floats]:
    """Return a view of the images for each shift."""
    padded = np.pad(images, ((0, 0), (_REACH, _REACH), (_REACH, _REACH)), "edge")
    return [padded[:, _REACH + down :, _REACH + across :][:, :HEIGHT, :WIDTH] for across, down in SHIFTS]


def augmented(images: Floats) -> Floats:
    """Return copies in the shape (faces, copies, rows, columns). The least shifted ones are also mirrored."""
    plain = [images, *shifted(images)]
    return np.stack(plain + [one[..., ::-1] for one in plain[:3]], axis=1)


def flattened(each_copy: Floats, person: Indexes) -> tuple[Floats, Indexes]:
    """Turn the shape (faces, copies, ...) into one row for each copy, and return each row's person too."""
    return each_copy.reshape(-1, *each_copy.shape[2:]), person.repeat(each_copy.shape[1])
