// The thumbnails. Only those in sight exist, so a folder of any size opens at once.

import { $, html } from "./dom.js";
import { known, markOf } from "./server.js";

const ROW = 84;
const COLUMNS = 2;

export class Strip {
  order = [];
  #current = null;
  #tiles = new Map();
  #loading = 0;

  constructor(onChoose) {
    this.onChoose = onChoose;
    $("strip").onscroll = () => this.draw();
    new ResizeObserver(() => this.draw()).observe($("strip"));
  }

  point(number) {
    this.#current = number;
    const strip = $("strip");
    const top = Math.floor(this.order.indexOf(number) / COLUMNS) * ROW;
    this.draw();
    strip.scrollTop = Math.min(top, Math.max(strip.scrollTop, top + ROW - strip.clientHeight));
  }

  draw() {
    const { scrollTop, clientHeight } = $("strip");
    $("thumbnails").style.height = `${Math.ceil(this.order.length / COLUMNS) * ROW}px`;
    const first = Math.floor(scrollTop / ROW) * COLUMNS;
    const inSight = this.order.slice(first, first + (Math.ceil(clientHeight / ROW) + 1) * COLUMNS);
    for (const [number, tile] of this.#tiles) {
      if (inSight.includes(number)) continue;
      tile.remove();
      this.#tiles.delete(number);
    }
    inSight.forEach((number, i) => this.#show(number, first + i));
    this.#loadMore();
  }

  #show(number, place) {
    const name = known.names.get(number);
    if (!this.#tiles.has(number)) {
      const attributes = { class: "thumbnail", title: name, tabindex: -1, onclick: () => this.onChoose(number) };
      this.#tiles.set(number, $("thumbnails").appendChild(html("button", attributes, html("img"), html("span"))));
    }
    const tile = this.#tiles.get(number);
    const { finished, boxes, heldOut, modelLabelled } = markOf(number);
    Object.assign(tile.style, { top: `${Math.floor(place / COLUMNS) * ROW}px`, left: `${((place % COLUMNS) * 100) / COLUMNS}%` });
    tile.ariaCurrent = number === this.#current;
    tile.ariaLabel = finished ? `${name}, ${modelLabelled ? "model-labelled" : "finished"}` : name;
    tile.classList.toggle("finished", finished);
    tile.classList.toggle("unchecked", Boolean(modelLabelled));
    tile.lastChild.hidden = !finished && !boxes;
    tile.lastChild.textContent = `${heldOut ? "test " : ""}${modelLabelled ? "model " : finished ? "✓ " : ""}${boxes || "none"}`;
  }

  /** A browser has six connections to a server. Thumbnails get two, so that saving never queues behind them. */
  #loadMore() {
    for (const [number, tile] of this.#tiles) {
      const image = tile.firstChild;
      if (this.#loading >= 2) return;
      if (image.src) continue;
      this.#loading += 1;
      image.onload = image.onerror = (event) => {
        image.alt = event.type === "error" ? "Unreadable" : "";
        this.#loading -= 1;
        this.#loadMore();
      };
      image.src = `api/pictures/${number}/thumbnail`;
    }
  }
}
