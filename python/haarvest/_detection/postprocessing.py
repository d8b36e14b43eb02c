"""The steps that turn one class's windows into detections. The extension reads their fields by name."""

from collections.abc import Mapping
from typing import NamedTuple, Self


class BoxVoting(NamedTuple):
    """Averages the many windows on one object into one box, whose score is the sum of their margins.

    Attributes:
        base_score: A window's margin is its score above this.
        iou: Windows that overlap by more than this vote for one box.
        support: An object's box score is usually this many times the margin of its best window.
    """

    base_score: float = 0.0
    iou: float = 0.45
    support: float = 8.0


class Nms(NamedTuple):
    """Non-maximum suppression drops or weakens the boxes that overlap a better one.

    Attributes:
        iou: A box is dropped if it overlaps a better one by more than this.
        of_smaller: A box is also dropped if the two share more than this of the smaller one's area.
        soft_penalty: A higher value weakens the remaining overlaps more.
    """

    iou: float = 0.3
    of_smaller: float = 0.65
    soft_penalty: float = 2.0


class Calibration(NamedTuple):
    """The confidence is `1 / (1 + (midpoint / box_score) ** slope)`."""

    midpoint: float = 64.0
    slope: float = 1.0


class BoxAdjustment(NamedTuple):
    """A box's mean side is multiplied by `zoom`, and then gains `pad` pixels."""

    zoom: float = 1.0
    pad: float = 0.0


class Postprocessing(NamedTuple):
    """One class's steps, in their order."""

    voting: BoxVoting = BoxVoting()
    nms: Nms = Nms()
    calibration: Calibration = Calibration()
    adjustment: BoxAdjustment = BoxAdjustment()

    def with_base_score(self, base_score: float) -> Self:
        return self._replace(voting=self.voting._replace(base_score=base_score))

    def for_crowding(self, overlap: float) -> Self:
        """Loosen box voting and NMS for objects whose own boxes overlap this much."""
        voting, nms = self.voting, self.nms
        room = min(max(overlap + 0.15 - nms.iou, 0), 0.25)
        return self._replace(
            voting=voting._replace(iou=voting.iou + 0.7 * room),
            nms=Nms(nms.iou + room, nms.of_smaller + room, nms.soft_penalty * (1 - 4 * room)),
        )

    def stored(self) -> dict[str, float]:
        return {key: getattr(getattr(self, step), name) for key, (step, name) in _KEYS.items()}

    @classmethod
    def restored(cls, stored: Mapping[str, float]) -> Self:
        steps = cls()._asdict()
        for key, value in stored.items():
            step, name = _KEYS[key]
            steps[step] = steps[step]._replace(**{name: value})
        return cls(**steps)


_KEYS = {
    "base": ("voting", "base_score"),
    "merge_iou": ("voting", "iou"),
    "iou": ("nms", "iou"),
    "of_smaller": ("nms", "of_smaller"),
    "midpoint": ("calibration", "midpoint"),
    "slope": ("calibration", "slope"),
    "support": ("voting", "support"),
    "shade": ("nms", "soft_penalty"),
    "zoom": ("adjustment", "zoom"),
    "pad": ("adjustment", "pad"),
}
