// Small helpers for the page. Nothing here parses HTML, so names and labels always stay text.

export const $ = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (name === "style") Object.assign(element.style, value);
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : noun.endsWith("x") ? "es" : "s"}`;
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const sentence = (text) => text.replace(/^[a-z]+(?= )/, (word) => word[0].toUpperCase() + word.slice(1));

/** Leaves unchanged text alone, so that screen readers do not repeat it. */
export function say(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

const shown = new WeakMap();

/** Rebuilds an element only when `data` has changed, which keeps focus, selections and clicks in progress. */
export function fill(element, data, build) {
  const key = JSON.stringify(data);
  if (shown.get(element) === key) return;
  shown.set(element, key);
  const focused = [...element.children].indexOf(document.activeElement);
  element.replaceChildren(...build(data));
  element.children[focused]?.focus();
}

/** An empty state: what is the matter, and what to do next. No title hides it. */
export function explain(id, title, advice) {
  $(id).hidden = !title;
  $(id).children[0].textContent = title ?? "";
  $(id).children[1].textContent = advice ?? "";
}

/** An error stays until it is dismissed. */
export function toast(text, isError = false) {
  const close = () => note.remove();
  const note = html("div", { class: `toast card row spread ${isError ? "bad" : ""}` }, html("span", {}, sentence(text)));
  note.append(html("button", { class: "quiet", "aria-label": "Dismiss", onclick: close }, "×"));
  const others = [...$("toasts").children].filter((other) => other.textContent !== note.textContent);
  $("toasts").replaceChildren(...others.slice(-2), note);
  if (!isError) setTimeout(close, 7000);
}

/** Shows on a button that its work is under way. */
export async function busy(button, text, work) {
  const before = button.textContent;
  Object.assign(button, { textContent: text, disabled: true });
  try {
    await work();
  } finally {
    Object.assign(button, { textContent: before, disabled: false });
  }
}

/** Resolves once the view is on the screen. */
export async function show(view) {
  if (!$(view).hidden) return;
  location.hash = view;
  await new Promise((resume) => addEventListener("hashchange", resume, { once: true }));
}

/** Gives the value of the button that closed the dialog, or "" if it was cancelled. */
export function answerTo(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resume) => dialog.addEventListener("close", () => resume(dialog.returnValue), { once: true }));
}

/** Asks before something that cannot be undone. */
export async function confirmed(title, text, action) {
  say("confirm-title", title);
  say("confirm-text", text);
  say("confirm", action);
  return Boolean(await answerTo($("confirm-dialog")));
}
