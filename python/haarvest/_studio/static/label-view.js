// The Label view: which picture is open, and what each action does to it.

import * as classes from "./classes.js";
import { $, clamp, counted, explain, fill, html, say, sentence, toast } from "./dom.js";
import * as labels from "./labels.js";
import * as proposals from "./proposals.js";
import { isFinished, known, onNews } from "./server.js";
import { Stage } from "./stage.js";
import { Strip } from "./strip.js";

let current = null;
let selected = null;
let listed = null;
let lastSize = null;

const strip = new Strip(open);
const stage = new Stage($("stage"), { select, create: (xyxy) => add([{ xyxy, name: classes.current() }], true), reshape });

const label = () => (stage.size ? labels.labelOf(current) : null);
const pending = () => (label() ? proposals.pending(current, label()) : []);
const selectedBox = () => label()?.boxes.find((box) => box.id === selected);
const nextProposal = () => pending().find((box) => box.id === selected) ?? pending()[0];
const isDone = (number) => (number === current && label() ? label().finished : isFinished(number));
const sureness = ({ confidence }, unit) => (confidence < 0.1 ? "a guess" : Math.round(100 * confidence) + unit);

export const openPicture = () => current;

function sort() {
  const numbers = [...known.names.keys()];
  if ($("order").value === "doubt") {
    const ranks = new Map(known.state.learner.leastSure.map((number, rank) => [number, rank]));
    const rankOf = (number) => (isDone(number) ? 2e9 : (ranks.get(number) ?? 1e9));
    numbers.sort((a, b) => rankOf(a) - rankOf(b));
  }
  strip.order = numbers;
  strip.point(current);
}

async function open(number) {
  if (number === undefined || number === current) return;
  [current, selected] = [number, null];
  stage.open(null);
  strip.point(number);
  explain("stage-message");
  draw();
  $("picture").src = `api/pictures/${number}/view`;
  try {
    await Promise.all([labels.load(number), $("picture").decode()]);
    if (number === current) stage.open(labels.labelOf(number).size);
  } catch {
    const answer = await fetch(`api/pictures/${number}/thumbnail`).then((response) => response.json()).catch(() => ({}));
    const cause = sentence(answer.error ?? "the browser could not show it");
    if (number === current) explain("stage-message", "This picture cannot be shown", `${cause}. Press → for the next.`);
  }
  draw();
}

function turn(by) {
  open(strip.order[clamp(strip.order.indexOf(current) + by, 0, strip.order.length - 1)]);
}

function edit(change) {
  if (label() && known.isOnline) labels.edit(current, change);
}

function select(item) {
  selected = item?.id ?? null;
  draw();
}

function add(boxes, isSelected) {
  const put = boxes.filter(Boolean).map(({ xyxy, name }) => ({ id: crypto.randomUUID().slice(0, 13), xyxy, name }));
  if (!put.length) return;
  const [x1, y1, x2, y2] = put[0].xyxy;
  lastSize = [x2 - x1, y2 - y1];
  selected = isSelected ? put[0].id : null;
  edit({ put });
}

function reshape(item, xyxy) {
  if (Math.min(xyxy[2] - xyxy[0], xyxy[3] - xyxy[1]) < 1) return;
  selected = item.id;
  change({ xyxy });
}

function change(parts) {
  if (selectedBox()) edit({ put: [{ ...selectedBox(), ...parts }] });
}

function finish(remove = []) {
  if (!label() || !known.isOnline) return;
  const place = strip.order.indexOf(current);
  if (remove.length || !label().finished) edit({ remove, finished: true });
  sort();
  const from = $("order").value === "doubt" ? 0 : place;
  const next = [...strip.order.slice(from), ...strip.order].find((number) => !isDone(number));
  if (next === undefined) toast("Every picture is finished. Go on to Train.");
  open(next);
}

function cycle(by) {
  const items = stage.items;
  const place = items.findIndex((item) => item.id === selected);
  const item = items.at(place < 0 ? Math.min(by, 0) : (place + by) % items.length);
  select(item);
  if (item) stage.reveal(item.xyxy);
}

export function nudge(across, down, { isResizing, isFine }) {
  const box = selectedBox();
  if (!box) return turn(across + 2 * down);
  const step = isFine ? 1 : Math.max(1, Math.round(Math.min(...stage.size) / 100));
  reshape(box, stage.shifted(box.xyxy, isResizing ? [2, 3] : [0, 1, 2, 3], [across * step, down * step]));
  stage.reveal(selectedBox().xyxy);
}

/** By the id of the button, for those that have one. */
export const actions = {
  previous: () => turn(-1),
  next: () => turn(1),
  undo: () => known.isOnline && open(labels.step("undo")),
  redo: () => known.isOnline && open(labels.step("redo")),
  "zoom-in": () => stage.zoom(1.4),
  "zoom-out": () => stage.zoom(1 / 1.4),
  "zoom-fit": () => stage.fit(),
  finish() {
    if (label()?.boxes.length || label()?.finished) finish();
    else if (label()) toast(`${pending().length ? "Accept a proposal with A, draw" : "Draw"} a box, or press N if there are no objects.`);
  },
  nothing: () => finish(label()?.boxes.map((box) => box.id)),
  reopen: () => label()?.finished && edit({ finished: false }),
  accept: () => add([nextProposal()], false),
  "accept-all": () => add(pending(), false),
  fix: () => add([nextProposal()], true),
  reject() {
    if (nextProposal()) proposals.reject(current, nextProposal());
    draw();
  },
  delete: () => (selectedBox() ? edit({ remove: [selected] }) : selected?.startsWith("proposal") && actions.reject()),
  ignore: () => change({ ignore: !selectedBox()?.ignore, name: selectedBox()?.name || classes.current() }),
  "add-box"() {
    const xyxy = label() && stage.middleBox(lastSize ?? Array(2).fill(Math.max(Math.min(...stage.size) / 4, 2)));
    if (xyxy) add([{ xyxy, name: classes.current() }], true);
  },
  "previous-box": () => cycle(-1),
  "next-box": () => cycle(1),
  deselect() {
    stage.cancel();
    select(null);
  },
};

function hint(shown) {
  if (!shown) return "";
  if (shown.heldOut) return "This picture is in the folder's test part, so it is never trained on.";
  if (shown.finished) return "The detector learns from this picture. You can still change it.";
  if (pending().length) return "Dashed boxes are proposals. Only those that you accept are kept.";
  return shown.boxes.length ? "Box every object, then finish the picture." : "Drag a box around each object.";
}

function drawLearner() {
  const { learning, ready, pictures, error, version } = known.state.learner;
  const isAnswered = label() && !label().finished && proposals.versionFor(current) === version;
  let text = "Finish a picture, and the detector starts to propose boxes on the next.";
  if (ready) text = `Learned from ${counted(pictures, "picture")}.${isAnswered && !pending().length ? " No more proposals here." : ""}`;
  if (error) text = `Could not learn: ${error}`;
  say("learner", learning ? "Learning from your labels…" : text);
  $("learner").className = learning ? "soft busy" : error ? "bad wrapped" : "soft";
  $("learner").dataset.proposedFrom = isAnswered && !learning ? pictures : "";
  const proposal = nextProposal();
  const more = pending().length > 1 ? `, and ${pending().length - 1} more` : "";
  $("proposal").hidden = !proposal;
  say("proposal-text", proposal ? `${proposal.name}, ${sureness(proposal, "% sure")}${more}` : "");
}

function drawBoxes(shown) {
  const first = nextProposal();
  const own = (shown?.boxes ?? []).map((box) => ({
    ...box,
    colour: box.ignore ? "#b8bfcc" : classes.colour(box.name),
    text: box.ignore ? "ignored" : (classes.all().length > 1 || box.id === selected) && box.name,
    hasHandles: box.id === selected,
  }));
  const proposed = pending().map((box) => ({
    ...box,
    isFixed: true, // It may appear just as the user starts to draw the same box.
    isChosen: box === first,
    colour: box === first ? "#fff" : classes.colour(box.name),
    text: `${box === first ? `${box.name}? ` : ""}${sureness(box, "%")}`,
    kind: box === first ? "proposed dashed" : "proposed dashed waiting",
  }));
  stage.items = [...own, ...proposed];
  stage.isLocked = !known.isOnline;
  stage.draw();
}

function draw() {
  const shown = label();
  const box = selectedBox();
  drawBoxes(shown);
  drawLearner();
  classes.draw();
  say("picture-name", known.names.get(current) ?? "");
  say("picture-state", shown?.boxes.length ? "Finished" : "No objects");
  say("hint", hint(shown));
  say("saved", labels.isSaving() ? (labels.isWaiting() ? "Not saved" : "Saving…") : labels.can("undo") ? "Labels saved" : "");
  $("picture-state").hidden = $("reopen").hidden = !shown?.finished;
  $("finish").disabled = $("nothing").disabled = !shown || !known.isOnline;
  for (const id of ["undo", "redo"]) $(id).disabled = !labels.can(id);
  $("selection").hidden = !box;
  $("ignore").ariaPressed = Boolean(box?.ignore);
  const [x1, y1, x2, y2] = box?.xyxy.map(Math.round) ?? [];
  say("selection-text", box ? `${x2 - x1} × ${y2 - y1} px at ${x1}, ${y1}` : "");
  if (shown && !shown.finished) proposals.update(current, draw);
}

function drawFolder({ problems }) {
  const done = [...known.names.keys()].filter(isFinished).length;
  say("count", `${done.toLocaleString("en")} of ${known.names.size.toLocaleString("en")} finished`);
  Object.assign($("labelled"), { max: known.names.size || 1, value: done });
  $("problems").hidden = !problems.length;
  $("problems").firstChild.textContent = `${counted(problems.length, "note")} on this folder`;
  fill($("problems").lastChild, problems, () => problems.map((problem) => html("li", {}, problem)));
  strip.draw();
}

onNews((state) => {
  if (listed?.names !== known.names || listed.isOpen !== state.open) {
    listed = { names: known.names, isOpen: state.open };
    sort();
    const advice = "Copy some pictures into it and reload this page, or grab frames from a video.";
    if (!known.names.size) explain("stage-message", "This folder has no pictures yet", advice);
    else if (!state.open) explain("stage-message", "Reading the folder's labels…");
    else if (current === null) open(strip.order[0]);
  } else if (known.isOnline && current in state.changed) {
    labels.load(current);
  }
  drawFolder(state);
  draw();
});

labels.onChange(draw);
classes.onChoose((name) => (selectedBox() ? change({ name }) : draw()));
$("order").onchange = sort;
for (const [id, action] of Object.entries(actions)) if ($(id)) $(id).onclick = action;
