// A trained model's mistakes: thumbnails in Train, and a round of them in Label, where one key fixes each.

import { overlap } from "./boxes.js";
import { $, fill, html, say, show, toast } from "./dom.js";
import * as view from "./label-view.js";
import * as labels from "./labels.js";
import { get, known, onNews } from "./server.js";

const SAME_BOX = 0.5;
const KINDS = {
  unlabelled: {
    title: "Perhaps unlabelled",
    text: ({ name }) => `This looks like ${name}, but has no box.`,
    fix: "Add the box",
    keep: "Not an object",
  },
  "false alarm": {
    title: "False alarms",
    text: ({ name }) => `The model sees ${name} here, where there is no box.`,
    fix: "Add the box",
    keep: "Not an object",
  },
  miss: { title: "Missed", text: ({ name }) => `The model misses this ${name}.`, fix: "Delete the box", keep: "The box is right" },
  "wrong class": {
    title: "Taken for another class",
    text: ({ name, instead }) => `This is labelled ${name}, but the model sees ${instead.name}.`,
    fix: "Change the class",
    keep: "The class is right",
  },
  misplaced: {
    title: "Boxed differently",
    text: ({ name }) => `The model would box this ${name} along the dashes.`,
    fix: "Use its box",
    keep: "My box is right",
  },
};

let run = { number: 0, mistakes: [] };
let current = null;
let isShown = false;
/** Each mistake that was fixed, with the number of edits that could then be undone. */
let fixes = [];

async function visit(mistake) {
  [current, isShown] = [mistake, false];
  drawBar();
  say("mending-place", "");
  const seen = mistake.instead ?? (mistake.kind === "miss" ? null : mistake);
  await view.visit(mistake.picture, { xyxy: mistake.xyxy, seen });
  isShown = current === mistake || isShown;
  drawBar();
}

function leave() {
  current = null;
  view.unmark();
  drawBar();
}

/** The edit that makes the labels agree with the model, unless they do already. */
function fixOf({ kind, xyxy, name, instead }, { boxes }) {
  const own = view.boxAt(boxes, xyxy);
  if (kind === "miss") return own && { remove: [own.id] };
  const parts = { "wrong class": { name: instead?.name }, misplaced: { xyxy: instead?.xyxy } }[kind];
  if (parts) return own && { put: [{ ...own, ...parts, model_labelled: false }] };
  const isBoxed = boxes.some((box) => box.name === name && overlap(box.xyxy, xyxy) >= SAME_BOX);
  return isBoxed ? null : { put: [view.newBox({ xyxy, name })] };
}

function answer(changeOf) {
  const label = labels.labelOf(current.picture);
  if (!known.isOnline || !isShown) return;
  const change = label && changeOf?.(label);
  if (change) {
    labels.edit(current.picture, { ...change, finished: label.finished });
    fixes.push({ mistake: current, depth: labels.depth() });
  }
  current.answer = change ? "fixed" : (current.answer ?? "kept");
  const place = run.mistakes.indexOf(current);
  const next = [...run.mistakes.slice(place), ...run.mistakes].find((one) => !one.answer);
  if (next) return visit(next);
  leave();
  show("train").then(() => toast("You have been through them all."));
}

function undo() {
  if (fixes.at(-1)?.depth !== labels.depth() || !known.isOnline) return view.actions.undo();
  const { mistake } = fixes.pop();
  labels.step("undo");
  mistake.answer = undefined;
  visit(mistake);
}

const turn = (by) => visit(run.mistakes.at((run.mistakes.indexOf(current) + by) % run.mistakes.length));
const fix = () => answer((label) => fixOf(current, label));
const keep = () => answer(null);

function ignore() {
  answer(({ boxes }) => ({ put: [{ ...(view.boxAt(boxes, current.xyxy) ?? view.newBox(current)), ignore: true }] }));
}

/** While a mistake is shown, these take the place of the Label view's own actions. */
export function actions() {
  drawBar();
  if (!current) return {};
  const own = { reject: keep, finish: keep, undo, deselect: leave, previous: () => turn(-1), next: () => turn(1) };
  // Del and I act on another box if the user has selected one.
  const isOther = view.selectedBox() && overlap(view.selectedBox().xyxy, current.xyxy) < SAME_BOX;
  return { ...own, ...(isOther ? {} : { ignore }), ...(current.kind !== "miss" ? { accept: fix } : isOther ? {} : { delete: fix }) };
}

function drawBar() {
  if (current && isShown && view.openPicture() !== current.picture) current = null;
  $("mending").hidden = !current;
  $("answers").hidden = Boolean(current);
  $("mending").classList.toggle("loading", !isShown);
  if (!current || !isShown) return; // No key answers a mistake before it can be seen.
  const kind = KINDS[current.kind];
  say("mending-place", `${run.mistakes.indexOf(current) + 1} of ${run.mistakes.length}`);
  say("mending-text", kind.text(current));
  say("mend-text", kind.fix);
  say("mend-key", current.kind === "miss" ? "Del" : "A");
  say("keep-text", kind.keep);
}

function drawThumbnails() {
  $("mistakes-card").hidden = !run.mistakes.length;
  fill($("mistakes"), [run.number, run.mistakes.map((one) => one.answer)], () =>
    [...Map.groupBy(run.mistakes, (one) => one.kind)].map(([kind, own]) =>
      html("section", { "data-kind": kind }, html("h3", {}, KINDS[kind].title), html("div", {}, ...own.map(thumbnailOf))),
    ),
  );
}

function thumbnailOf(mistake) {
  const title = `${KINDS[mistake.kind].text(mistake)} In ${known.names.get(mistake.picture)}`;
  return html(
    "button",
    { class: `mistake ${mistake.answer ?? ""}`, title, onclick: () => visit(mistake) },
    html("img", { src: mistake.thumbnail, alt: title }),
    html("span", { class: "clipped" }, mistake.answer ? `✓ ${mistake.answer}` : mistake.name),
  );
}

onNews(async ({ training }) => {
  const number = training?.result ? training.number : 0;
  if (number !== run.number) {
    if (current) leave();
    const own = (run = { number, mistakes: [] });
    const order = Object.keys(KINDS);
    fixes = [];
    if (number) own.mistakes = (await get(`mistakes/${number}`)).sort((a, b) => order.indexOf(a.kind) - order.indexOf(b.kind));
  }
  drawThumbnails();
  drawBar();
});

$("mend").onclick = fix;
$("keep").onclick = keep;
$("mend-ignore").onclick = ignore;
$("stop-mending").onclick = leave;
$("undo").onclick = () => (actions().undo ?? view.actions.undo)();
