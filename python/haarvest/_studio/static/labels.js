// The labels as the user sees them: what the server has, with the edits on their way there. Also undo.

import { toast } from "./dom.js";
import { Unreachable, get, post, refresh } from "./server.js";

const saved = new Map();
const unsent = [];
const history = { undo: [], redo: [] };
const DISK_TROUBLE = 507;
let editsSaved = 0;
let isStuck = false;
let notify;

export const onChange = (listener) => (notify = listener);
export const isSaving = () => unsent.length > 0;
export const isWaiting = () => isStuck;
export const depth = () => history.undo.length;
export const can = (direction) => history[direction].length > 0;

/** As `Store.edit` does on the server. */
function applied(label, { put = [], remove = [], finished }) {
  const boxes = new Map([...label.boxes, ...put].map((box) => [box.id, box]));
  for (const id of remove) boxes.delete(id);
  finished ??= label.finished && (boxes.size > 0 || label.boxes.length === 0);
  return { ...label, boxes: [...boxes.values()], finished };
}

export function labelOf(number) {
  const own = unsent.filter((one) => one.number === number);
  return saved.has(number) ? own.reduce((label, one) => applied(label, one.change), saved.get(number)) : null;
}

export async function load(number) {
  const before = editsSaved;
  const label = await get(`pictures/${number}/label`);
  if (editsSaved === before || !saved.has(number)) saved.set(number, label);
  notify();
}

export function edit(number, change) {
  history.undo.push(send(number, change));
  history.redo = [];
  notify();
}

/** Undo or redo, and give the picture that it touched. */
export function step(direction) {
  const last = history[direction].pop();
  if (last) history[direction === "undo" ? "redo" : "undo"].push(send(last.number, last.change));
  notify();
  return last?.number;
}

/** Gives the edit that reverses this one. It names only the same boxes, so it spares another tab's. */
function send(number, change) {
  const before = labelOf(number);
  const touched = new Set([...(change.put ?? []).map((box) => box.id), ...(change.remove ?? [])]);
  const put = before.boxes.filter((box) => touched.delete(box.id));
  const finished = applied(before, change).finished === before.finished ? undefined : before.finished;
  if (unsent.push({ number, change }) === 1) flush();
  return { number, change: { put, remove: [...touched], finished } };
}

async function flush() {
  while (unsent.length) {
    const { number, change } = unsent[0];
    try {
      saved.set(number, await post(`pictures/${number}/label`, change));
      editsSaved += 1;
    } catch (error) {
      const isDisk = error.status === DISK_TROUBLE;
      if (isDisk && !isStuck) toast(`Not saved: ${error.message}. Keep this page open: it saves your work once it can.`, true);
      if (isDisk || error instanceof Unreachable) {
        isStuck = true;
        await refresh();
        await new Promise((resume) => setTimeout(resume, 500));
        continue;
      }
      toast(`Not saved: ${error.message}`, true);
    }
    isStuck = false;
    unsent.shift();
    notify();
    refresh();
  }
}

addEventListener("beforeunload", (event) => isSaving() && event.preventDefault());
