// The list of classes, and which of them new boxes get.

import { colourOf } from "./boxes.js";
import { $, fill, html } from "./dom.js";
import { known, post, refresh } from "./server.js";

let chosen = null;
let notify;

export const all = () => (known.state.classes.length ? known.state.classes : ["object"]);
export const current = () => (all().includes(chosen) ? chosen : all()[0]);
export const colour = (name) => colourOf(all().indexOf(name));

/** The listener hears of each class that the user picks. */
export const onChoose = (listener) => (notify = listener);

export function choose(name) {
  if (name === undefined) return;
  chosen = name;
  notify(name);
}

export function draw() {
  fill($("classes"), [all(), current()], ([names, active]) =>
    names.map((name, i) =>
      html(
        "button",
        { class: "quiet", "aria-pressed": name === active, title: name, onclick: () => choose(name) },
        html("i", { class: "swatch", style: { color: colourOf(i) } }),
        html("span", { class: "clipped grow" }, name),
        i < 9 ? html("kbd", {}, i + 1) : "",
      ),
    ),
  );
}

function ask(title, old) {
  $("class-title").textContent = title;
  $("class-name").value = old;
  $("class-dialog").onsubmit = async () => {
    chosen = (await post("classes", { name: $("class-name").value, old })).name;
    await refresh();
  };
  $("class-dialog").showModal();
  $("class-name").select();
}

$("add-class").onclick = () => ask("Add a class", "");
$("rename-class").onclick = () => ask("Rename this class in every picture", current());
