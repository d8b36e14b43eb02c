// The boxes that are proposed on the open picture. They come from the learner, from a search for look-alikes of the
// picture's own boxes, or from Test.

import { overlap } from "./boxes.js";
import { $ } from "./dom.js";
import * as labels from "./labels.js";
import { get, known, post } from "./server.js";

const SAME_OBJECT = 0.3;
const PAUSE = 200; // A box that is being nudged starts no search until it has rested for so many ms.
const rejected = new Map();
let open = { number: null };
let count = 0;
let notify;

export const onChange = (listener) => (notify = listener);
export const leastConfidence = () => $("least").valueAsNumber;

function stateOf(number) {
  if (open.number !== number) open = { number, sources: { tested: [], learned: [], alike: [] }, all: [], search: 0 };
  return open;
}

const isApart = (boxes) => (one) => boxes.every((box) => overlap(box.xyxy, one.xyxy) < SAME_OBJECT);

/** Where two sources propose one object, the earlier in `sources` wins. */
function take(state, source, boxes) {
  state.sources[source] = boxes.map((box) => ({ ...box, source, id: `proposal ${++count}` }));
  state.all = [];
  for (const own of Object.values(state.sources)) state.all.push(...own.filter((box) => !state.all.some((other) => hides(other, box))));
  state.all.sort((a, b) => b.confidence - a.confidence);
  notify();
}

const isShown = (box) => box.source === "tested" || box.confidence >= leastConfidence();
const hides = (box, other) => overlap(box.xyxy, other.xyxy) >= SAME_OBJECT && (isShown(box) || !isShown(other));

/** Fetches the learner's boxes if the picture or the learner is new. Until then, the last learner's stay. */
export async function update(number) {
  const { version, ready } = known.state.learner;
  const state = stateOf(number);
  if (state.asked === version) return;
  state.asked = version;
  // A picture that cannot be read says so in its own place.
  const boxes = await (ready ? get(`pictures/${number}/proposals`).catch(() => []) : []);
  if (state.asked !== version) return;
  state.version = version;
  take(state, "learned", boxes);
}

export const offer = (number, boxes) => take(stateOf(number), "tested", boxes);

/** Learns from this picture's boxes alone, and proposes what looks like them. */
export async function seekLookAlikes(number) {
  const state = stateOf(number);
  const search = ++state.search;
  Object.assign(state, { isSeeking: true, error: "" });
  notify();
  do await new Promise((resume) => setTimeout(resume, PAUSE));
  while (labels.isSaving());
  if (search !== state.search || state !== open) return;
  const answer = await post(`pictures/${number}/look-alikes`, { rejected: rejected.get(number) ?? [] }).catch((error) => error);
  if (search !== state.search) return;
  Object.assign(state, { isSeeking: false, error: answer.message ?? "" });
  take(state, "alike", state.error ? [] : answer);
}

/** Whether a box of this class, drawn by hand, should start a search. */
export function lacks(number, name) {
  const { search, sources } = stateOf(number);
  if (search) return true;
  if ([...sources.learned, ...sources.tested].some((box) => box.name === name && isShown(box))) return false;
  // Objects that have always come one to a picture are not looked for again.
  const counts = [...known.marks.values()].flatMap((mark) => (mark?.finished && new Map(mark.classes).get(name)) || []);
  return counts.length < 3 || counts.some((boxes) => boxes > 1);
}

/** `version` says which learner has looked at the picture, and `search` counts the searches for look-alikes. */
export const statusOf = (number) => (number === open.number ? open : {});

/** Those that the user has not yet answered, best first. */
export function pending(number, label) {
  if (number !== open.number) return [];
  const key = [label, open.all, rejected.get(number), leastConfidence(), known.state.revision];
  if (!open.key?.every((part, i) => part === key[i])) {
    const guess = label.boxes.length ? null : open.all[0];
    const isClass = (box) => box.source === "tested" || known.state.classes.includes(box.name);
    const wanted = open.all.filter((box) => (label.finished ? box.source === "tested" : isShown(box) || box === guess));
    open.pending = wanted.filter(isClass).filter(isApart([...label.boxes, ...(rejected.get(number) ?? [])]));
    open.key = key;
  }
  return open.pending;
}

export function reject(number, boxes) {
  rejected.set(number, [...(rejected.get(number) ?? []), ...boxes]);
  notify();
}

$("least").oninput = () => (open.sources ? take(open, "tested", open.sources.tested) : notify());
