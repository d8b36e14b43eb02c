// Accepting a model's boxes in the rest of the folder, and taking them back.

import { $, confirmed, counted, html, say, toast } from "./dom.js";
import { leastConfidence } from "./proposals.js";
import { known, markOf, onNews, post, refresh } from "./server.js";

let reported = null;

const marks = () => [...known.names.keys()].map(markOf);
const untouched = () => marks().filter((mark) => !mark.finished && !mark.boxes && !mark.heldOut).length;
const unchecked = () => marks().filter((mark) => mark.modelLabelled).length;

function suggestThreshold() {
  const isTested = $("labeller").value === "tested";
  $("labeller-least").value = Math.round(100 * (isTested ? known.state.model.threshold : leastConfidence()));
}

$("accept-folder").onclick = () => {
  const { learner, model } = known.state;
  $("labeller").replaceChildren(
    learner.ready ? html("option", { value: "learner" }, `The proposals, learned from ${counted(learner.pictures, "picture")}`) : "",
    model ? html("option", { value: "tested" }, `The model in Test: ${model.title}`) : "",
  );
  say("folder-title", `Let a model label ${counted(untouched(), "picture")}?`);
  suggestThreshold();
  $("folder-dialog").showModal();
};

$("labeller").onchange = suggestThreshold;
$("folder-dialog").onsubmit = async () => {
  await post("model-labels", { tested: $("labeller").value === "tested", threshold: $("labeller-least").value / 100 });
  await refresh();
};
$("stop-labelling").onclick = () => post("model-labels/stop");
$("remove-model-labels").onclick = async () => {
  const text = "The boxes that you have checked, changed or drawn stay. These pictures are then no longer finished.";
  if (!(await confirmed(`Remove the model's boxes from ${counted(unchecked(), "picture")}?`, text, "Remove"))) return;
  await post("model-labels/remove");
  await refresh();
};

onNews(({ labelling, learner, model }) => {
  const [isRunning, count] = [Boolean(labelling?.running), unchecked()];
  $("accept-folder").hidden = isRunning || !(learner.ready || model) || !untouched();
  $("labelling").hidden = !isRunning;
  $("unchecked").hidden = isRunning || !count;
  say("unchecked-text", `${counted(count, "model-labelled picture")} to check.`);
  if (isRunning) say("labelling-text", `Labelling ${labelling.done.toLocaleString("en")} of ${counted(labelling.total, "picture")}…`);
  const ended = (labelling?.number ?? 0) - isRunning;
  if (reported !== null && ended > reported && !isRunning) toast(labelling.error || labelling.message, Boolean(labelling.error));
  reported = ended;
});
