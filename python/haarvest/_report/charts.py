"""Line charts as inline SVG, styled by the page."""

import math
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

PALETTE = ("#2f7ed8", "#e8710a", "#1e9e6a", "#d6336c", "#8a5cf5", "#0ca5b0", "#b8930b", "#8d6e63", "#74a810", "#78849a")
_WIDTH, _HEIGHT = 480, 300
_LEFT, _RIGHT, _TOP, _BOTTOM = 54, 464, 12, 256


class Axis(NamedTuple):
    title: str
    high: float = 1
    counts: bool = False
    """Whether it is a logarithmic axis of counts that starts at 0."""
    labels: Sequence[str] = ()
    """If given, the values are indexes into these."""

    def share(self, values: ArrayLike) -> NDArray[np.float64]:
        """Return how far along the axis each value is."""
        if self.labels:
            return (np.asarray(values, np.float64) + 0.5) / len(self.labels)
        scale = np.arcsinh if self.counts else np.asarray
        along: NDArray[np.float64] = scale(np.asarray(values, np.float64)) / scale(self.ticks()[-1])
        return along.clip(0, 1)

    def ticks(self) -> list[float]:
        if self.labels:
            return list(range(len(self.labels)))
        if self.counts:
            return [0, *(10**power for power in range(math.ceil(math.log10(max(self.high, 10))) + 1))]
        high = self.high if self.high > 0 else 1
        unit = 10.0 ** math.floor(math.log10(high / 5))
        step = next(unit * n for n in (1, 2, 5, 10) if unit * n * 5 >= high * 0.999)
        return [step * n for n in range(math.ceil(high / step - 1e-6) + 1)]


class Line(NamedTuple):
    name: str
    x: ArrayLike
    y: ArrayLike
    colour: str
    dots: Sequence[tuple[float, float]] = ()
    filled: bool = False


def chart(lines: Sequence[Line], x: Axis, y: Axis, rule: float | None = None) -> str:
    """Draw the lines, with a legend if there are several, and a dashed rule at x = `rule`."""

    def across(values: ArrayLike) -> NDArray[np.float64]:
        return _LEFT + x.share(values) * (_RIGHT - _LEFT)

    def up(values: ArrayLike) -> NDArray[np.float64]:
        return _BOTTOM - y.share(values) * (_BOTTOM - _TOP)

    shapes = []
    for tick in x.ticks():
        at, text = f"{across(tick):.1f}", escape(x.labels[int(tick)]) if x.labels else f"{tick:g}"
        shapes.append(f'<path class="grid" d="M{at} {_TOP}V{_BOTTOM}"/>')
        shapes.append(f'<text x="{at}" y="{_BOTTOM + 17}">{text}</text>')
    for tick in y.ticks():
        shapes.append(f'<path class="grid" d="M{_LEFT} {up(tick):.1f}H{_RIGHT}"/>')
        shapes.append(f'<text class="end" x="{_LEFT - 7}" y="{up(tick) + 4:.1f}">{tick:g}</text>')
    shapes.append(f'<text x="{(_LEFT + _RIGHT) // 2}" y="{_HEIGHT - 6}">{escape(x.title)}</text>')
    shapes.append(f'<text transform="translate(12 {(_TOP + _BOTTOM) // 2}) rotate(-90)">{escape(y.title)}</text>')
    for line in lines:
        points = np.stack([across(line.x), up(line.y)], axis=1)
        points = points[np.isfinite(points).all(axis=1)]
        # Points within half a pixel of the last add nothing, so a curve's size does not grow with the data.
        moved = np.diff(np.rint(points * 2), axis=0, prepend=-1).any(axis=1)
        path = " ".join(f"{a:.1f},{b:.1f}" for a, b in points[moved].tolist())
        paint = f'stroke="{line.colour}" fill="{line.colour if line.filled else "none"}"'
        shapes.append(f'<polyline {paint} points="{path}"><title>{escape(line.name)}</title></polyline>')
        shapes += [
            f'<circle cx="{across(a):.1f}" cy="{up(b):.1f}" r="4.5" fill="{line.colour}"/>'
            for a, b in line.dots
            if math.isfinite(a + b)
        ]
    if rule is not None:
        shapes.append(f'<path class="rule" d="M{across(rule):.1f} {_TOP}V{_BOTTOM}"/>')
    keys = "".join(f'<span><i style="background:{line.colour}"></i>{escape(line.name)}</span>' for line in lines)
    label = escape(f"{y.title} against {x.title}")
    svg = f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{label}">{"".join(shapes)}</svg>'
    return svg + (f'<p class="legend">{keys}</p>' if len(lines) > 1 else "")
