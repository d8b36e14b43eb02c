// Drawing boxes over a picture. A view is { scale, x, y }, from the picture's pixels to the screen's.

import { svg } from "./dom.js";

const COLOURS = ["#3ddc97", "#ffc53d", "#5ab8ff", "#ff8ac2", "#b79cff", "#ff9552", "#4fe0e6", "#c3e35a", "#e6b8a2", "#ff7b7b"];
const MARGIN = 16;
const CROWD = 30; // Among more boxes than this,
const TAGGED_WIDTH = 48; // tags would hide those that are narrower than this on the screen.
const ruler = Object.assign(document.createElement("canvas").getContext("2d"), {
  font: `600 12px ${getComputedStyle(document.body).fontFamily}`,
});

export const colourOf = (index) => COLOURS[Math.max(index, 0) % COLOURS.length];

export function fitted([width, height], frame) {
  const room = [frame.clientWidth, frame.clientHeight].map((side) => Math.max(side - 2 * MARGIN, 1));
  const scale = Math.min(room[0] / width, room[1] / height, 8);
  return { scale, x: (frame.clientWidth - width * scale) / 2, y: (frame.clientHeight - height * scale) / 2 };
}

export function place(image, [width, height], { scale, x, y }) {
  Object.assign(image.style, { left: `${x}px`, top: `${y}px`, width: `${width * scale}px`, height: `${height * scale}px` });
}

export const onScreen = (xyxy, view) => xyxy.map((edge, i) => edge * view.scale + (i % 2 ? view.y : view.x));
export const area = ([x1, y1, x2, y2]) => Math.max(x2 - x1, 0) * Math.max(y2 - y1, 0);

export function overlap(a, b) {
  if (a[0] >= b[2] || b[0] >= a[2] || a[1] >= b[3] || b[1] >= a[3]) return 0; // The usual case, and crowds have many.
  const shared = area(a.map((edge, i) => (i < 2 ? Math.max : Math.min)(edge, b[i])));
  return shared / (area(a) + area(b) - shared);
}

/** How far inside a box on the screen its edges can be held. The handles show it. */
export const gripOf = ([x1, y1, x2, y2]) => Math.min(9, (x2 - x1) / 3, (y2 - y1) / 3);

export const isCrowd = (items) => items.length > CROWD;

export function drawn({ xyxy, colour, text, kind = "", hasHandles, isChosen = hasHandles }, view, isInCrowd) {
  const [x1, y1, x2, y2] = onScreen(xyxy, view);
  const edges = { x: x1, y: y1, width: x2 - x1, height: y2 - y1 };
  const group = svg("g", { class: `box ${kind}`, style: { color: colour } });
  group.append(svg("rect", { ...edges, class: "shadow" }), svg("rect", { ...edges, class: "outline" }));
  if (text && (!isInCrowd || isChosen || edges.width >= TAGGED_WIDTH)) {
    const y = y1 < 20 ? y1 : y1 - 18;
    group.append(svg("rect", { class: "tag", x: x1, y, width: ruler.measureText(text).width + 10, height: 17, rx: 2 }));
    group.append(svg("text", { x: x1 + 5, y: y + 13 }, text));
  }
  const side = gripOf([x1, y1, x2, y2]);
  for (const x of hasHandles ? [x1, x2 - side] : []) {
    for (const y of [y1, y2 - side]) group.append(svg("rect", { class: "handle", x, y, width: side, height: side, rx: 1 }));
  }
  return group;
}
