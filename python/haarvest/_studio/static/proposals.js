// The learner's boxes on the open picture.

import { overlap } from "./boxes.js";
import { get, known } from "./server.js";

const SAME_OBJECT = 0.3;
const rejected = new Map();
let latest = { key: null, number: null, boxes: [] };

/** Fetches them if the picture or the learner is new. Until then, the last learner's stay. */
export async function update(number, notify) {
  const { version, ready } = known.state.learner;
  const key = `${number} ${version}`;
  if (key === latest.key) return;
  latest = { key, number, boxes: number === latest.number && ready ? latest.boxes : [] };
  if (!ready) return;
  // A picture that cannot be read says so in its own place.
  const boxes = await get(`pictures/${number}/proposals`).catch(() => []);
  if (key !== latest.key) return;
  latest.boxes = boxes.map((box, i) => ({ ...box, id: `proposal ${key} ${i}` }));
  latest.version = version;
  notify();
}

/** Which learner has looked at the picture. */
export const versionFor = (number) => (number === latest.number ? latest.version : undefined);

/** Those that the user has not yet answered, best first. */
export function pending(number, label) {
  if (number !== latest.number || label.finished) return [];
  const answered = [...label.boxes, ...(rejected.get(number) ?? [])];
  return latest.boxes.filter(({ xyxy }) => answered.every((box) => overlap(box.xyxy, xyxy) < SAME_OBJECT));
}

export function reject(number, box) {
  rejected.set(number, [...(rejected.get(number) ?? []), box]);
}
