// The Label view: which picture is open, and what each action does to it.

import { overlap } from "./boxes.js";
import * as classes from "./classes.js";
import { $, answerTo, counted, explain, fill, html, say, sentence, show, toast } from "./dom.js";
import * as labels from "./labels.js";
import { Pictures } from "./pictures.js";
import * as proposals from "./proposals.js";
import { known, markOf, onNews } from "./server.js";
import { Stage } from "./stage.js";

let current = null;
let opening = null;
let selected = null;
/** A box that was just drawn is selected for the keys, but gets its handles only from a click. */
let isJustDrawn = false;
/** The place of a mistake, as { xyxy, seen }. `seen` is the model's box there, if it has one. */
let marked = null;
let listed = null;
let lastSize = null;

const pictures = new Pictures(open, workLeft);
const stage = new Stage($("stage"), { select, create, reshape });

const label = () => (stage.size ? labels.labelOf(current) : null);
const pending = () => (label() && !marked ? proposals.pending(current, label()) : []);
const nextProposal = () => pending().find((box) => box.id === selected) ?? pending()[0];
const unchecked = () => label()?.boxes.filter((box) => box.model_labelled) ?? [];
const sureness = ({ confidence }, unit) => (confidence < 0.1 ? "a guess" : Math.round(100 * confidence) + unit);

export const openPicture = () => current;
export const selectedBox = () => label()?.boxes.find((box) => box.id === selected);
export const newBox = ({ xyxy, name }) => ({ id: crypto.randomUUID().slice(0, 13), xyxy, name });

/** The box that lies on a place, if any does. */
export function boxAt(boxes, xyxy) {
  return boxes.filter((box) => overlap(box.xyxy, xyxy) >= 0.5).sort((a, b) => overlap(b.xyxy, xyxy) - overlap(a.xyxy, xyxy))[0];
}

function workLeft(number) {
  const isOpen = number === current && label();
  const { finished, modelLabelled } = isOpen ? { finished: label().finished, modelLabelled: unchecked().length } : markOf(number);
  return finished ? Number(Boolean(modelLabelled)) : 2;
}

function open(number) {
  if (number === undefined || number === current) return opening;
  [current, selected, marked] = [number, null, null];
  return (opening = load(number));
}

async function load(number) {
  stage.open(null);
  pictures.point(number);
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

/** Opens a picture from another view, perhaps zoomed in on the place of a mistake. */
export async function visit(number, place = null) {
  await show("label");
  await pictures.jump(number);
  if (number !== current || !label()) return;
  marked = place;
  if (place) stage.focusOn(place.xyxy);
  select(place && boxAt(label().boxes, place.xyxy));
}

export function unmark() {
  marked = null;
  draw();
}

function edit(change) {
  if (label() && known.isOnline) labels.edit(current, change);
}

function select(item) {
  [selected, isJustDrawn] = [item?.id ?? null, false];
  draw();
}

function add(boxes, isSelected) {
  const put = boxes.filter(Boolean).map(newBox);
  if (!put.length) return;
  const [x1, y1, x2, y2] = put[0].xyxy;
  lastSize = [x2 - x1, y2 - y1];
  [selected, isJustDrawn] = [isSelected ? put[0].id : null, false];
  edit({ put });
}

function create(xyxy, isByMouse = true) {
  add([{ xyxy, name: classes.current() }], true);
  isJustDrawn = isByMouse;
  proposeRest(classes.current());
  draw();
}

/** A box that the user had to draw or change shows what else to look for. */
function proposeRest(name) {
  if (!label().finished && known.isOnline && proposals.lacks(current, name)) proposals.seekLookAlikes(current);
}

function reshape(item, xyxy) {
  if (Math.min(xyxy[2] - xyxy[0], xyxy[3] - xyxy[1]) < 1) return;
  selected = item.id;
  change({ xyxy });
}

function change(parts) {
  if (!selectedBox()) return;
  edit({ put: [{ ...selectedBox(), ...parts, model_labelled: false }] });
  if (isJustDrawn || label().boxes.length === 1) proposeRest(selectedBox().name);
}

function finish({ put = [], remove = [] } = {}) {
  if (!label() || !known.isOnline) return;
  put = [...unchecked().map((box) => ({ ...box, model_labelled: false })), ...put];
  if (put.length || remove.length || !label().finished) edit({ put, remove, finished: true });
  proposals.offer(current, []);
  if (pictures.advance()) return;
  toast($("search").value ? "Every picture of this search is finished." : "Every picture is finished. Go on to Train.");
}

/** Whatever is left unboxed is learned as background, so the user says what becomes of open proposals. */
async function finishWith(open) {
  const number = current;
  say("pending-title", `${counted(open.length, "proposal")} ${open.length === 1 ? "is" : "are"} still open`);
  const answer = await answerTo($("pending-dialog"));
  if (answer && number === current) finish({ put: answer === "accept" ? open.map(newBox) : [] });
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
  if (!box) return pictures.turn(across + 2 * down);
  const step = isFine ? 1 : Math.max(1, Math.round(Math.min(...stage.size) / 100));
  reshape(box, stage.shifted(box.xyxy, isResizing ? [2, 3] : [0, 1, 2, 3], [across * step, down * step]));
  stage.reveal(selectedBox().xyxy);
}

/** By the id of the button, for those that have one. */
export const actions = {
  previous: () => pictures.turn(-1),
  next: () => pictures.turn(1),
  undo: () => known.isOnline && open(labels.step("undo")),
  redo: () => known.isOnline && open(labels.step("redo")),
  "zoom-in": () => stage.zoom(1.4),
  "zoom-out": () => stage.zoom(1 / 1.4),
  "zoom-fit": () => stage.fit(),
  finish() {
    if (pending().length) finishWith(pending());
    else if (label()?.boxes.length || label()?.finished) finish();
    else if (label()) toast("Draw a box, or press N if there are no objects.");
  },
  nothing: () => finish({ remove: label()?.boxes.map((box) => box.id) }),
  reopen: () => label()?.finished && edit({ finished: false }),
  accept: () => add([nextProposal()], false),
  "accept-all": () => add(pending(), false),
  fix: () => add([nextProposal()], true),
  reject: () => nextProposal() && proposals.reject(current, [nextProposal()]),
  "reject-all": () => proposals.reject(current, pending()),
  "more-like": () => label()?.boxes.length && !label().finished && proposals.seekLookAlikes(current),
  delete() {
    const box = selectedBox();
    if (!box) return selected?.startsWith("proposal") && actions.reject();
    edit({ remove: [selected] });
    if (proposals.statusOf(current).search && (isJustDrawn || !label().boxes.length)) proposeRest(box.name);
  },
  ignore: () => change({ ignore: !selectedBox()?.ignore, name: selectedBox()?.name || classes.current() }),
  "add-box"() {
    const xyxy = label() && stage.middleBox(lastSize ?? Array(2).fill(Math.max(Math.min(...stage.size) / 4, 2)));
    if (xyxy) create(xyxy, false);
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
  if (unchecked().length) return "Check the model's dotted boxes, then finish.";
  if (shown.finished && !pending().length) return "The detector learns from this picture. You can still change it.";
  if (pending().length) return "Dashed boxes are proposals. Only those that you accept are kept.";
  return shown.boxes.length ? "Box every object, then finish. Click a box to adjust it." : "Drag a box around an object.";
}

function drawProposals(shown) {
  const { learning, ready, pictures: learned, error, version } = known.state.learner;
  const { search, isSeeking, error: failure, version: answeredBy } = proposals.statusOf(current);
  const isOpen = Boolean(shown && !shown.finished);
  const isAnswered = isOpen && answeredBy === version;
  let text = "Draw one box, and others like it are proposed.";
  if (ready) text = `Learned from ${counted(learned, "picture")}.`;
  if (search && isOpen) text = ready ? `Learned from ${counted(learned, "picture")} and this one.` : "Learned from your boxes here.";
  if (isAnswered && (ready || search) && !pending().length) text += " No more proposals.";
  if (error || failure) text = `Could not learn: ${failure || error}`;
  const busy = isSeeking && isOpen ? "Looking for more like it…" : learning && "Learning from your labels…";
  say("learner", busy || text);
  $("learner").className = busy ? "soft busy" : error || failure ? "bad wrapped" : "soft";
  $("learner").dataset.proposedFrom = isAnswered && !busy ? learned : "";
  const proposal = nextProposal();
  const more = pending().length > 1 ? `, and ${pending().length - 1} more` : "";
  $("proposal").hidden = !proposal;
  $("least-row").hidden = !isOpen || !(ready || search);
  $("more-like").hidden = !isOpen || !shown.boxes.length;
  say("least-text", `${Math.round(100 * proposals.leastConfidence())}% sure`);
  say("proposal-text", proposal ? `${proposal.name}, ${sureness(proposal, "% sure")}${more}` : "");
}

function drawBoxes(shown) {
  const first = nextProposal();
  const own = (shown?.boxes ?? []).map((box) => ({
    ...box,
    colour: box.ignore ? "#b8bfcc" : classes.colour(box.name),
    text: box.ignore ? "ignored" : (classes.all().length > 1 || box.id === selected) && box.name,
    kind: box.model_labelled ? "dotted" : "",
    isChosen: box.id === selected,
    hasHandles: box.id === selected && !isJustDrawn,
  }));
  const proposed = pending().map((box) => ({
    ...box,
    isChosen: box === first,
    colour: box === first ? "#fff" : classes.colour(box.name),
    text: `${box === first ? `${box.name}? ` : classes.all().length > 1 ? `${box.name} ` : ""}${sureness(box, "%")}`,
    kind: box === first ? "proposed dashed" : "proposed dashed waiting",
  }));
  const seen = marked?.seen && { ...marked.seen, id: "seen", colour: "#fff", text: `${marked.seen.name}?`, kind: "seen dashed", isChosen: true };
  stage.items = [...own, ...proposed, ...(shown && seen ? [seen] : [])];
  stage.isLocked = !known.isOnline;
  stage.draw();
}

function draw() {
  const shown = label();
  const box = selectedBox();
  drawBoxes(shown);
  drawProposals(shown);
  classes.draw();
  say("picture-name", known.names.get(current) ?? "");
  say("picture-state", unchecked().length ? "Model-labelled" : shown?.boxes.length ? "Finished" : "No objects");
  $("picture-state").classList.toggle("unchecked", unchecked().length > 0);
  say("hint", hint(shown));
  say("saved", labels.isSaving() ? (labels.isWaiting() ? "Not saved" : "Saving…") : labels.can("undo") || labels.can("redo") ? "Labels saved" : "");
  $("picture-state").hidden = $("reopen").hidden = !shown?.finished;
  $("finish").disabled = $("nothing").disabled = !shown || !known.isOnline;
  for (const id of ["undo", "redo"]) $(id).disabled = !labels.can(id);
  $("selection").hidden = !box;
  $("ignore").ariaPressed = Boolean(box?.ignore);
  const [x1, y1, x2, y2] = box?.xyxy.map(Math.round) ?? [];
  say("selection-text", box ? `${x2 - x1} × ${y2 - y1} px at ${x1}, ${y1}` : "");
  if (shown && !shown.finished) proposals.update(current);
}

function drawFolder({ problems }) {
  $("problems").hidden = !problems.length;
  $("problems").firstChild.textContent = `${counted(problems.length, "note")} on this folder`;
  fill($("problems").lastChild, problems, () => problems.map((problem) => html("li", {}, problem)));
  pictures.draw();
}

onNews((state) => {
  if (listed?.names !== known.names || listed.isOpen !== state.open) {
    listed = { names: known.names, isOpen: state.open };
    pictures.sort();
    const advice = "Copy some pictures into it and reload this page, or grab frames from a video.";
    if (!known.names.size) explain("stage-message", "This folder has no pictures yet", advice);
    else if (!state.open) explain("stage-message", "Reading the folder's labels…");
    else if (current === null) open(pictures.strip.order[0]);
  } else if (known.isOnline && current in state.changed) {
    labels.load(current);
  }
  drawFolder(state);
  draw();
});

labels.onChange(draw);
proposals.onChange(draw);
classes.onChoose((name) => (selectedBox() ? change({ name }) : draw()));
for (const [id, action] of Object.entries(actions)) if ($(id)) $(id).onclick = action;
