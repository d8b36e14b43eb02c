// A line chart of a few series.

import { svg } from "./dom.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [44, 6, 8, 18];

/** About three round values that cover the range. */
function ticks(low, high) {
  const rough = (high - low || Math.abs(high) || 1) / 3;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
  const first = Math.floor(low / step);
  const count = Math.max(Math.ceil(high / step) - first, 1);
  return Array.from({ length: count + 1 }, (_, i) => (first + i) * step);
}

/** Each series is a list of [x, y]. `mark` is the x to point out. */
export function plot(chart, series, { from, to, mark, isPercent }) {
  const lines = series.map((line) => line.filter(([, y]) => Number.isFinite(y)));
  const points = lines.flat();
  chart.parentElement.hidden = !points.length;
  if (!points.length) return;
  const { width, height } = chart.getBoundingClientRect();
  const extreme = (pick) => points.reduce((best, [, y]) => pick(best, y), points[0][1]);
  const levels = ticks(isPercent ? 0 : extreme(Math.min), extreme(Math.max));
  const across = (x) => LEFT + ((x - from) / (to - from || 1)) * (width - LEFT - RIGHT);
  const down = (y) => TOP + ((levels.at(-1) - y) / (levels.at(-1) - levels[0])) * (height - TOP - BOTTOM);
  const written = (y) => (isPercent ? `${Number((100 * y).toPrecision(3))}%` : Number(y.toPrecision(4)));
  const dots = points.filter(([x]) => x === mark || points.length === 1);
  chart.replaceChildren(
    ...levels.flatMap((y) => [
      svg("line", { x1: LEFT, x2: width - RIGHT, y1: down(y), y2: down(y) }),
      svg("text", { x: LEFT - 7, y: down(y) + 4, "text-anchor": "end" }, written(y)),
    ]),
    svg("text", { x: LEFT, y: height - 2 }, from),
    svg("text", { x: width - RIGHT, y: height - 2, "text-anchor": "end" }, to),
    ...lines.map((line) => svg("polyline", { points: line.map(([x, y]) => `${across(x)},${down(y)}`).join(" ") })),
    ...dots.map(([x, y]) => svg("circle", { cx: across(x), cy: down(y), r: 5 })),
  );
}
