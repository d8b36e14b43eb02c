// Requests, and the latest that the server has said.

export class Unreachable extends Error {}

export const known = {
  folder: null,
  /** Picture number to name, in order of name. */
  names: new Map(),
  /** Picture number to { finished, heldOut, modelLabelled, boxes, classes: [name, boxes][] }. */
  marks: new Map(),
  state: null,
  isOnline: true,
};

const listeners = [];
export const onNews = (listener) => listeners.push(listener);

async function request(path, options) {
  let response, answer;
  try {
    response = await fetch(`api/${path}`, options);
    answer = await response.json();
  } catch {
    throw new Unreachable("the studio does not answer; is it still running?");
  }
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

export const get = (path) => request(path);
export const post = (path, body = {}) => request(path, { method: "POST", body: JSON.stringify(body) });

export async function upload(path, kind, file) {
  const limit = known.folder.limits[kind];
  if (file.size > limit) throw new Error(`${file.name} is larger than a ${kind} may be (${limit / 2 ** 20} MB)`);
  return request(`upload/${path}?name=${encodeURIComponent(file.name)}`, { method: "POST", body: file });
}

let revision = 0;

export async function readFolder() {
  known.folder = await get("folder");
  known.names = new Map(known.folder.pictures);
  await refresh(true);
}

let latest = Promise.resolve();

/** One at a time, so that an older state never replaces a newer one. */
export const refresh = (whole = false) => (latest = latest.catch(() => {}).then(() => readState(whole)));

async function readState(whole) {
  try {
    known.state = await get(`state/${whole ? 0 : revision}`);
    known.isOnline = true;
    revision = known.state.revision;
    for (const [number, mark] of Object.entries(known.state.changed)) known.marks.set(Number(number), mark);
  } catch (error) {
    if (!(error instanceof Unreachable)) throw error;
    known.isOnline = false;
  }
  if (known.state) for (const listener of listeners) listener(known.state);
}

export async function keepRefreshing() {
  try {
    await refresh();
  } finally {
    const isBusy = known.state?.learner.learning || known.state?.training?.stage === "training";
    setTimeout(keepRefreshing, isBusy && known.isOnline ? 80 : 300);
  }
}

const UNLABELLED = { finished: false, boxes: 0, classes: [] };
export const markOf = (number) => known.marks.get(number) ?? UNLABELLED;
