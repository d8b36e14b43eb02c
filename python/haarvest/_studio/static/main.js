// Starts the page, and switches between its views.

import { $, say, toast } from "./dom.js";
import "./keys.js";
import "./label-view.js";
import "./model-labels.js";
import { Unreachable, keepRefreshing, known, onNews, readFolder, refresh } from "./server.js";
import "./test-view.js";
import "./tools.js";
import "./train-view.js";

const VIEWS = ["label", "train", "test"];

function showView() {
  const wanted = VIEWS.find((view) => location.hash === `#${view}`) ?? VIEWS[0];
  for (const view of VIEWS) {
    $(view).hidden = view !== wanted;
    $(`to-${view}`).ariaCurrent = view === wanted;
  }
  $("toasts").replaceChildren();
  if (known.folder) refresh();
}

$("theme").onclick = () => {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
};
$("show-keys").onclick = () => $("keys-dialog").showModal();
for (const button of document.querySelectorAll("[data-close]")) button.onclick = () => button.closest("dialog").close();
for (const button of document.querySelectorAll("[data-copy]")) {
  button.onclick = async () => {
    await navigator.clipboard.writeText($(button.dataset.copy).textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  };
}

// Any request that fails ends here.
addEventListener("unhandledrejection", (event) => {
  toast(event.reason.message, true);
  if (event.reason instanceof Unreachable) event.preventDefault(); // No fault of the page's.
});
addEventListener("hashchange", showView);
onNews(() => ($("offline").hidden = known.isOnline));

showView();
await readFolder();
say("folder-name", known.folder.name);
document.title = `${known.folder.name} · haarvest studio`;
keepRefreshing();
