"""The command's lines and zones: their counts in the table, on the pictures and in the closing summary."""

from collections import Counter
from collections.abc import Callable, Sequence

from haarvest._batch.job import Clip, Outcome
from haarvest._detection.detections import Detections
from haarvest._detection.marks import count_text, draw_detections
from haarvest._image.drawing import WHITE, Pen
from haarvest._tracking.counting import Line, Zone
from haarvest._util.terminal import in_columns
from haarvest.errors import SettingError, warn

Drawing = Callable[[Pen], None]


class Tally:
    """Crossings add up from the start of each clip. A zone's count is of the latest picture."""

    def __init__(self, lines: Sequence[str], zones: Sequence[str], tell: Callable[[str], None]) -> None:
        """`lines` and `zones` are as the user typed them, and `tell` gets each clip's summary."""
        self._ends = [_coordinates("--line", line) for line in lines]
        if wrong := [line for line, ends in zip(lines, self._ends, strict=True) if len(ends) != 4]:
            raise SettingError(f"--line takes X1,Y1,X2,Y2, such as 320,0,320,480, not {wrong[0]!r}")
        self._lines = [Line(*ends) for ends in self._ends]
        self._zones = [Zone(_coordinates("--zone", zone)) for zone in zones]
        self._inside = [Counter[str]() for _ in zones]
        self._tell, self._clip, self._is_checked = tell, Clip(0, ""), False

    def __bool__(self) -> bool:
        return bool(self._lines or self._zones)

    @property
    def counts(self) -> dict[str, Counter[str]]:
        """The counts by class, under names such as "line 1 left" and "zone 1"."""
        return self._crossings() | {f"zone {number}": inside for number, inside in enumerate(self._inside, 1)}

    def add(self, outcome: Outcome) -> None:
        if outcome.result.error or not self:
            return
        if outcome.clip and outcome.clip != self._clip:
            self.finish()
            self._clip, self._lines = outcome.clip, [Line(*ends) for ends in self._ends]
        if outcome.size and not self._is_checked:
            self._check(str(outcome.result.source), *outcome.size)
        found = outcome.result.detections
        for line in self._lines:
            line.update(found)
        self._inside = [Counter(found.class_name[zone.contains(found)].tolist()) for zone in self._zones]

    def finish(self) -> None:
        if self._lines and self._clip.number:
            rows = {f"  {name}": count_text(counts) for name, counts in self._crossings().items()}
            self._tell(f"crossings in {self._clip.name}:\n{in_columns(rows)}")

    def drawing(self, found: Detections, count: bool) -> Drawing:
        """Return what draws these boxes with the counts as they are now. With `count`, the picture shows its total."""
        captions = [
            (line.points, ", ".join(f"{way} {count_text(counts)}" for way, counts in line.crossings.items()))
            for line in self._lines
        ]
        captions += [(zone.points, count_text(inside)) for zone, inside in zip(self._zones, self._inside, strict=True)]

        def draw(pen: Pen) -> None:
            for points, _ in captions:
                pen.polygon(points.tolist(), WHITE, pen.thick)
            draw_detections(pen, found, count=count or None)
            for points, text in captions:
                x, y = points[points[:, 1].argmax()].tolist()
                pen.caption(x, y, text)

        return draw

    def _crossings(self) -> dict[str, Counter[str]]:
        lines = enumerate(self._lines, 1)
        return {f"line {number} {way}": counts for number, line in lines for way, counts in line.crossings.items()}

    def _check(self, source: str, width: int, height: int) -> None:
        """Shares of the picture, or the pixels of a larger one, would count nothing without a word."""
        self._is_checked = True
        for kind, shapes in (("line", [one.points for one in self._lines]), ("zone", [z.points for z in self._zones])):
            for number, points in enumerate(shapes, 1):
                if (points.min(axis=0) >= (width, height)).any() or points.max() <= 1:
                    warn(f"{kind} {number} can count nothing: it is in pixels, and {source} is {width}×{height}")


def _coordinates(option: str, text: str) -> list[float]:
    try:
        return [float(part) for part in text.translate(str.maketrans(",;()[]", " " * 6)).split()]
    except ValueError:
        raise SettingError(f"{option} takes pixels with commas between, such as 320,0,400,480, not {text!r}") from None
