// The Label view's keyboard.

import * as classes from "./classes.js";
import { $ } from "./dom.js";
import * as view from "./label-view.js";
import * as mending from "./mending.js";

const ACTIONS = {
  enter: "finish", n: "nothing", u: "reopen", a: "accept", f: "fix", r: "reject", b: "add-box", i: "ignore", m: "more-like",
  delete: "delete", backspace: "delete", escape: "deselect", "[": "previous-box", "]": "next-box",
  ",": "previous", ".": "next", pageup: "previous", pagedown: "next", "+": "zoom-in", "=": "zoom-in", "-": "zoom-out", 0: "zoom-fit",
};
const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };
const ONCE = new Set(["finish", "nothing"]); // A held key must not mark a run of pictures unseen.
const SHIFTED = { a: "accept-all", r: "reject-all" };

function actionFor(event, key) {
  const actions = { ...view.actions, ...mending.actions() };
  if ((event.ctrlKey || event.metaKey) && !event.altKey) {
    return actions[{ z: event.shiftKey ? "redo" : "undo", y: "redo" }[key]];
  }
  if (key in ARROWS) return () => view.nudge(...ARROWS[key], { isResizing: event.shiftKey, isFine: event.altKey });
  if (/^[1-9]$/.test(key)) return () => classes.choose(classes.all()[key - 1]);
  if (event.repeat && (ONCE.has(ACTIONS[key]) || ACTIONS[key] in mending.actions())) return null;
  if (key === "/") return () => $("search").select();
  return actions[(event.shiftKey && SHIFTED[key]) || ACTIONS[key]];
}

$("pending-dialog").onkeydown = (event) => {
  const answer = { a: "accept", r: "reject" }[event.key.toLowerCase()];
  if (event.repeat) event.preventDefault(); // The Enter that opened it must not close it too.
  if (!answer || event.ctrlKey || event.metaKey) return;
  event.stopPropagation();
  $("pending-dialog").close(answer);
};

addEventListener("keydown", (event) => {
  if (document.querySelector("dialog[open]") || event.target.matches("input, select")) return;
  if (event.key === "?") return $("keys-dialog").showModal();
  const key = event.key.toLowerCase();
  if ($("label").hidden || (key === "enter" && event.target.matches("button, a, summary"))) return;
  const action = actionFor(event, key);
  if (!action) return;
  event.preventDefault();
  action();
});

// After a click, Enter should finish the picture, not press the same button again.
function backToPicture() {
  if (!$("label").hidden && !document.querySelector("dialog[open]")) $("stage").focus({ preventScroll: true });
}
addEventListener("click", (event) => event.detail && event.target.closest("button") && backToPicture());
$("least").onpointerup = backToPicture;
$("order").onpointerdown = () => ($("order").oninput = backToPicture);
$("order").onkeydown = () => ($("order").oninput = null); // Typing a choice must not spill into shortcuts.
addEventListener("close", backToPicture, true);
addEventListener("hashchange", () => setTimeout(backToPicture));
