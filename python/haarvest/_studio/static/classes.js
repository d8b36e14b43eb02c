// The list of classes, and which of them new boxes get.

import { colourOf } from "./boxes.js";
import { $, confirmed, counted, fill, html } from "./dom.js";
import { known, markOf, post, refresh } from "./server.js";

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
  $("delete-class").disabled = !known.state.classes.length;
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
$("delete-class").onclick = async () => {
  const name = current();
  const counts = [...known.names.keys()].flatMap((number) => new Map(markOf(number).classes).get(name) ?? []);
  const boxes = counted(counts.reduce((sum, count) => sum + count, 0), "box");
  const text = `This removes its ${boxes} from ${counted(counts.length, "picture")}, and cannot be undone. A picture with no box left is no longer finished.`;
  if (!(await confirmed(`Delete the class ${name}?`, counts.length ? text : "It has no boxes.", "Delete"))) return;
  await post("classes/delete", { name });
  await refresh();
};
