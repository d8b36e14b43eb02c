"""Boxes that are tilted: their corners, and the choice of one among the many that scans at several angles give."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from haarvest._image.reading import Orientation

_UNIT_CORNERS = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])
_POINTS = np.add.outer(*np.outer([1, 1j], np.linspace(-5 / 6, 5 / 6, 6))).ravel()  # Overlaps are measured on these.
# Boxes are of one object above this IoU, or above this share of the smaller one, or if their centres are this near,
# in shares of the better one's half sides. The last is for a thin object that is also found crosswise.
_IOU, _OF_SMALLER, _SAME_CENTRE = 0.3, 0.5, 0.4
# A box is made of its neighbours' pieces if this share of it lies in boxes that score this many times as high.
_BORROWED, _MUCH_SURER = 0.3, 5
_VOTING_IOU, _VOTING_DEGREES = 0.3, 35  # Such boxes vote on an object's angle. Others are its symmetric poses.
_VOTING_POWER = 0.4  # A vote counts as the box score to this power. Higher draws the angle to the nearest scanned one.


class TiltedBoxes(NamedTuple):
    """Points are complex numbers x + iy, with y downwards.

    Attributes:
        halves: Each is half the width, plus i times half the height.
        angle: The tilt in degrees anticlockwise.
    """

    centre: NDArray[np.complex128]
    halves: NDArray[np.complex128]
    angle: NDArray[np.float64]

    def at(self, chosen: NDArray[np.intp] | list[int]) -> TiltedBoxes:
        return TiltedBoxes(self.centre[chosen], self.halves[chosen], self.angle[chosen])

    def corners(self) -> NDArray[np.float32]:
        """Return the x and y of each box's corners, clockwise from its own top left."""
        points = self._placed(_UNIT_CORNERS)
        return np.dstack([points.real, points.imag]).astype(np.float32)

    def distinct(self, box_score: NDArray[np.float32], class_id: NDArray[np.integer], count: int) -> dict[int, float]:
        """Run NMS on the first `count` boxes, which come best first. Return the angle of each kept one by its index.

        An angle is the mean of those at which the object was found, so it lies between the scanned ones.
        """
        by_x, reach, area = np.argsort(self.centre.real), np.abs(self.halves), self.halves.real * self.halves.imag
        sorted_x, is_free, kept = self.centre.real[by_x], np.ones(len(reach), np.bool_), {}
        longest, borrowed = reach.max(initial=0), np.zeros(len(reach))
        for index in range(count):
            if not is_free[index]:
                continue
            centre, own = self.centre[index], self.at([index])
            near = by_x[slice(*np.searchsorted(sorted_x, centre.real + np.array([-1, 1]) * (reach[index] + longest)))]
            near = near[is_free[near] & (class_id[near] == class_id[index])]
            near = near[np.abs(self.centre[near] - centre) <= reach[near] + reach[index]]
            others, is_smaller = self.at(near), area[near] < area[index]
            inside = np.where(
                is_smaller[:, None], own._depth(others._placed(_POINTS)) < 1, others._depth(own._placed(_POINTS)) < 1
            ).mean(axis=1)
            both = inside * np.minimum(area[near], area[index])
            iou = both / (area[near] + area[index] - both)
            is_central = own._depth(others.centre[:, None])[:, 0] < _SAME_CENTRE
            borrowed[near] += both / area[near] * (box_score[near] * _MUCH_SURER < box_score[index])
            is_free[near[(iou > _IOU) | (inside > _OF_SMALLER) | is_central | (borrowed[near] > _BORROWED)]] = False
            turns = signed_degrees(others.angle - own.angle)
            is_voter = (iou > _VOTING_IOU) & (np.abs(turns) < _VOTING_DEGREES)
            votes = box_score[near].clip(1e-20).astype(np.float64) ** _VOTING_POWER * is_voter
            kept[index] = self.angle[index] + votes @ turns / votes.sum() if is_voter.any() else self.angle[index]
        return kept

    def _placed(self, unit: NDArray[np.complexfloating]) -> NDArray[np.complex128]:
        """Map points of the square from -1 to 1 into each box."""
        upright = self.halves.real[:, None] * unit.real + 1j * self.halves.imag[:, None] * unit.imag
        points: NDArray[np.complex128] = self.centre[:, None] + upright * np.exp(-1j * np.radians(self.angle))[:, None]
        return points

    def _depth(self, points: NDArray[np.complex128]) -> NDArray[np.float64]:
        """Return how far out the points lie in each box: 0 at its centre, and 1 on its edge."""
        upright = (points - self.centre[:, None]) * np.exp(1j * np.radians(self.angle))[:, None]
        across, down = upright.real / self.halves.real[:, None], upright.imag / self.halves.imag[:, None]
        depth: NDArray[np.float64] = np.maximum(np.abs(across), np.abs(down))
        return depth


def signed_degrees(angle: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the same angles above -180 and up to 180."""
    return 180 - (180 - angle) % 360


def in_stored_pixels(
    corners: NDArray[np.float32], orientation: Orientation, width: int, height: int
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Map tilts from the upright image, which has this size, back to stored pixels."""
    corners = orientation.undo(np.tile(corners.reshape(-1, 2), 2), width, height)[:, :2].reshape(-1, 4, 2)
    if sum(orientation) % 2:  # A mirror image keeps its top, and swaps its left and right.
        corners = corners[:, [1, 0, 3, 2]]
    across, down = (corners[:, 1] - corners[:, 0]).T
    return signed_degrees(np.degrees(np.arctan2(-down, across))).astype(np.float32), corners
