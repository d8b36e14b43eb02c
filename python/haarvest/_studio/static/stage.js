// The picture being labelled: zoom, pan, and turning drags into boxes. It knows nothing of saving.

import { area, drawn, fitted, gripOf, isCrowd, onScreen, place } from "./boxes.js";
import { clamp } from "./dom.js";

const REACH = 6; // Screen pixels within which a click selects a box,
const SLIP = 4; // and within which a drag is only a click.
const ALL_EDGES = [0, 1, 2, 3];
const CURSORS = { 0: "ew", 2: "ew", 1: "ns", 3: "ns", "01": "nwse", 23: "nwse", "03": "nesw", 12: "nesw" };

export class Stage {
  size = null;
  items = [];
  isLocked = false;
  #view = null;
  #drag = null;
  #shapes = new Map();
  #isFitted = true;
  #isSpaceDown = false;

  /** `on` has select(item or null), create(xyxy) and reshape(item, xyxy). */
  constructor(frame, on) {
    Object.assign(this, { frame, on, image: frame.querySelector("img"), layer: frame.querySelector("svg") });
    frame.onpointerdown = (event) => this.#press(event);
    frame.onpointermove = (event) => this.#move(event);
    frame.onpointerup = (event) => this.#release(event);
    frame.onpointercancel = () => this.cancel();
    frame.oncontextmenu = (event) => event.preventDefault();
    frame.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    for (const type of ["keydown", "keyup"]) {
      addEventListener(type, (event) => event.key === " " && (this.#isSpaceDown = type === "keydown"));
    }
    addEventListener("blur", () => (this.#isSpaceDown = false));
    new ResizeObserver(() => this.#isFitted && this.fit()).observe(frame);
  }

  open(size) {
    this.size = size;
    this.#drag = null;
    this.image.hidden = !size;
    this.fit();
  }

  fit() {
    this.#isFitted = true;
    this.#view = this.size && fitted(this.size, this.frame);
    this.draw();
  }

  zoom(factor, [x, y] = this.#middle()) {
    if (!this.size) return;
    const view = this.#view;
    const least = fitted(this.size, this.frame).scale;
    const scale = Math.min(view.scale * factor, 40);
    if (scale <= least) return this.fit();
    this.#look({ scale, x: x - ((x - view.x) * scale) / view.scale, y: y - ((y - view.y) * scale) / view.scale });
  }

  cancel() {
    this.#drag = null;
    this.draw();
  }

  /** A box of this size in the middle of what is shown. */
  middleBox([width, height]) {
    const [x, y] = this.#inPicture(this.#middle());
    return this.#clipped([x - width / 2, y - height / 2, x + width / 2, y + height / 2]);
  }

  /** Moves all of a box or some of its edges. It stays in the picture, unless it was labelled past the border. */
  shifted(xyxy, edges, by) {
    if (edges.length === 4) {
      const held = by.map((step, i) => clamp(step, Math.min(-xyxy[i], 0), Math.max(this.size[i] - xyxy[i + 2], 0)));
      return xyxy.map((edge, i) => edge + held[i % 2]);
    }
    const [x1, y1, x2, y2] = xyxy.map((edge, i) => (edges.includes(i) ? clamp(edge + by[i % 2], 0, this.size[i % 2]) : edge));
    return [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];
  }

  /** Pans so that a box moved or chosen by keyboard can be seen. */
  reveal(xyxy) {
    const [x1, y1, x2, y2] = onScreen(xyxy, this.#view);
    const [x, y] = this.#middle();
    if (this.#isFitted || (x1 >= 0 && y1 >= 0 && x2 <= 2 * x && y2 <= 2 * y)) return;
    this.#look({ ...this.#view, x: this.#view.x + x - (x1 + x2) / 2, y: this.#view.y + y - (y1 + y2) / 2 });
  }

  /** Zooms in on a box, and leaves room for what is around it. */
  focusOn([x1, y1, x2, y2]) {
    const [x, y] = this.#middle();
    const scale = Math.min(x / (x2 - x1) / 2, y / (y2 - y1) / 2, 8);
    if (scale <= fitted(this.size, this.frame).scale) return this.fit();
    this.#look({ scale, x: x - (scale * (x1 + x2)) / 2, y: y - (scale * (y1 + y2)) / 2 });
  }

  draw() {
    if (!this.size) return this.#show([]);
    place(this.image, this.size, this.#view);
    const drag = this.#drag?.xyxy ? this.#drag : null;
    const items = this.items.map((item) => (item.id === drag?.item?.id ? { ...item, xyxy: drag.xyxy } : item));
    if (drag && !drag.item) items.push({ xyxy: drag.xyxy, colour: "#fff" });
    this.#show(items.map((item) => [item, this.#view, isCrowd(items)]));
  }

  /** Touches only the boxes that have changed, so that dragging one among thousands stays smooth. */
  #show(wanted) {
    const before = this.#shapes;
    this.#shapes = new Map();
    for (const parts of wanted) {
      const key = JSON.stringify(parts);
      this.#shapes.set(key, before.get(key) ?? drawn(...parts));
    }
    for (const [key, shape] of before) if (!this.#shapes.has(key)) shape.remove();
    let next = this.layer.firstChild;
    for (const shape of this.#shapes.values()) {
      if (shape === next) next = next.nextSibling;
      else this.layer.insertBefore(shape, next);
    }
  }

  #look(view) {
    const [x, y] = this.#middle();
    const [width, height] = this.size.map((side) => side * view.scale);
    this.#view = { scale: view.scale, x: clamp(view.x, x / 4 - width, 1.75 * x), y: clamp(view.y, y / 4 - height, 1.75 * y) };
    this.#isFitted = false;
    this.draw();
  }

  #middle() {
    return [this.frame.clientWidth / 2, this.frame.clientHeight / 2];
  }

  #pointer(event) {
    const { left, top } = this.frame.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  #inPicture([x, y]) {
    return [(x - this.#view.x) / this.#view.scale, (y - this.#view.y) / this.#view.scale];
  }

  #clipped(xyxy) {
    return xyxy.map((edge, i) => clamp(edge, 0, this.size[i % 2]));
  }

  /** How far inside each edge of a box the point is, on the screen. */
  #depths(point, item) {
    return onScreen(item.xyxy, this.#view).map((edge, i) => (i < 2 ? point[i] - edge : edge - point[i - 2]));
  }

  /** The box that a click selects. One that holds the point wins over one that is near it, and small over large. */
  #clicked(point) {
    const near = this.items.map((item) => ({ item, depth: Math.min(...this.#depths(point, item)) })).filter(({ depth }) => depth >= -REACH);
    return near.sort((a, b) => (a.depth < 0) - (b.depth < 0) || area(a.item.xyxy) - area(b.item.xyxy))[0]?.item ?? null;
  }

  /**
   * The box and the edges that a drag would move. Only the box with handles can be held, and only from within its
   * outline: among touching objects, the next box often starts on the last one.
   */
  #held(point) {
    const item = this.items.find((one) => one.hasHandles);
    const depths = item && this.#depths(point, item);
    if (!item || Math.min(...depths) < -1) return null;
    const edges = ALL_EDGES.filter((i) => depths[i] < gripOf(onScreen(item.xyxy, this.#view)));
    return { item, edges: edges.length ? edges : ALL_EDGES };
  }

  #press(event) {
    if (!this.size || this.#drag) return;
    this.frame.setPointerCapture(event.pointerId);
    const from = this.#pointer(event);
    if (event.button || this.#isSpaceDown) this.#drag = { from, view: this.#view };
    else if (!this.isLocked) this.#drag = { from, start: this.#inPicture(from), ...(event.shiftKey ? {} : this.#held(from)) };
  }

  #move(event) {
    if (!this.size) return;
    const point = this.#pointer(event);
    const drag = this.#drag;
    if (!drag) {
      const held = event.shiftKey ? null : this.#held(point);
      const resizing = held && CURSORS[held.edges.join("")];
      this.frame.style.cursor = this.#isSpaceDown ? "grab" : resizing ? `${resizing}-resize` : held ? "move" : "";
      return;
    }
    const [across, down] = [point[0] - drag.from[0], point[1] - drag.from[1]];
    if (drag.view) return this.#look({ ...drag.view, x: drag.view.x + across, y: drag.view.y + down });
    if (!drag.xyxy && Math.hypot(across, down) < SLIP) return;
    const by = this.#inPicture(point).map((value, i) => value - drag.start[i]);
    drag.xyxy = drag.item
      ? this.shifted(drag.item.xyxy, drag.edges, by)
      : this.#clipped(this.shifted([...drag.start, ...drag.start], [2, 3], by));
    this.draw();
  }

  #release(event) {
    this.#move(event);
    const drag = this.#drag;
    this.cancel();
    if (!drag || drag.view) return;
    if (!drag.xyxy) return this.on.select(this.#clicked(drag.from));
    const [x1, y1, x2, y2] = drag.xyxy;
    if (Math.min(x2 - x1, y2 - y1) < Math.max(1, SLIP / this.#view.scale) && !drag.item) return;
    if (drag.item) this.on.reshape(drag.item, drag.xyxy);
    else this.on.create(drag.xyxy);
  }

  #wheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : event.ctrlKey ? 5 : 1); // A pinch comes with ctrlKey.
    this.zoom(Math.exp(-clamp(pixels, -200, 200) / 500), this.#pointer(event));
  }
}
