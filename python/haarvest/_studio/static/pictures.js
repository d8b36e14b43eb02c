// The list of pictures: its order, its search, and which picture comes before or after the open one.

import { $, clamp, counted, fill, html, say } from "./dom.js";
import { known, markOf } from "./server.js";
import { Strip } from "./strip.js";

const STATES = {
  finished: (mark) => mark.finished,
  "not finished": (mark) => !mark.finished,
  "no objects": (mark) => mark.finished && !mark.boxes,
  "model-labelled": (mark) => mark.modelLabelled,
};
const folded = (text) => text.normalize("NFKC").toLowerCase();

function matches(number, query) {
  const mark = markOf(number);
  if (Object.hasOwn(STATES, query)) return STATES[query](mark);
  return folded(known.names.get(number)).includes(query) || mark.classes.some(([name]) => folded(name).startsWith(query));
}

export class Pictures {
  #current = null;
  // Finishing a picture sorts the list anew, so the way back is remembered, and so is the way forward again.
  #behind = [];
  #ahead = [];

  /** `workLeft(number)` is 2 for a picture to label, 1 for one to check, and 0 for one that is done. */
  constructor(open, workLeft) {
    Object.assign(this, { open, workLeft, strip: new Strip((number) => this.jump(number)) });
    $("order").onchange = $("search").oninput = () => this.#search();
    $("search").onkeydown = (event) => {
      if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
      event.preventDefault();
      if (event.key === "Enter") this.jump(this.strip.order[0]);
      else this.#search("");
      $("stage").focus();
    };
  }

  #search(query) {
    if (query !== undefined) $("search").value = query;
    [this.#behind, this.#ahead] = [[], []];
    this.sort();
  }

  sort() {
    const query = folded($("search").value.trim());
    const numbers = [...known.names.keys()].filter((number) => !query || matches(number, query));
    if ($("order").value === "doubt") {
      const ranks = new Map(known.state.learner.leastSure.map((number, rank) => [number, rank]));
      numbers.sort((a, b) => this.workLeft(b) - this.workLeft(a) || (ranks.get(a) ?? 1e9) - (ranks.get(b) ?? 1e9));
    }
    this.strip.order = numbers;
    this.strip.point(this.#current);
    $("matches").hidden = !query;
    say("matches", numbers.length ? `${counted(numbers.length, "picture")} found` : "No picture has this name or class.");
  }

  point(number) {
    this.strip.point((this.#current = number));
  }

  jump(number) {
    if (number !== undefined && number !== this.#current) [this.#behind, this.#ahead] = [[], []];
    return this.open(number);
  }

  turn(by) {
    const [from, to] = by < 0 ? [this.#behind, this.#ahead] : [this.#ahead, this.#behind];
    const { order } = this.strip;
    const isRetraced = Math.abs(by) === 1 && from.length > 0;
    const number = isRetraced ? from.pop() : order[clamp(order.indexOf(this.#current) + by, 0, order.length - 1)];
    if (Math.abs(by) > 1) return this.jump(number);
    if (number !== undefined && number !== this.#current && (isRetraced || to.length)) to.push(this.#current);
    this.open(number);
  }

  /** Opens the next picture that needs work, and tells whether there is one. */
  advance() {
    const place = $("order").value === "doubt" ? 0 : Math.max(this.strip.order.indexOf(this.#current), 0);
    this.sort();
    const { order } = this.strip;
    const next = [...order.slice(place), ...order].find((number) => this.workLeft(number));
    if (next === undefined) return false;
    this.#behind.push(this.#current);
    this.#ahead = [];
    this.open(next);
    return true;
  }

  draw() {
    const done = [...known.names.keys()].filter((number) => markOf(number).finished).length;
    say("count", `${done.toLocaleString("en")} of ${known.names.size.toLocaleString("en")} finished`);
    Object.assign($("labelled"), { max: known.names.size || 1, value: done });
    const suggested = [...Object.keys(STATES), ...known.state.classes];
    fill($("suggestions"), suggested, () => suggested.map((value) => html("option", { value })));
    this.strip.draw();
  }
}
