// The Test view: a model on any picture, its report, and saving it.

import { colourOf, drawn, fitted, isCrowd, place } from "./boxes.js";
import { $, busy, clamp, confirmed, counted, explain, fill, html, say, sentence, toast } from "./dom.js";
import { openPicture, visit } from "./label-view.js";
import { offer } from "./proposals.js";
import { known, onNews, post, readFolder, refresh, upload } from "./server.js";

/** A picture's number, or a File. */
let source = null;
let version = 0;
let trial = null;
let asked = 0;

/** The slider moves in hundredths, and a model's own threshold need not. */
function threshold() {
  const [own, slid] = [known.state?.model?.threshold, $("threshold").valueAsNumber];
  return Math.abs(slid - own) <= 0.005 ? own : slid;
}

const shownBoxes = () => trial?.boxes.filter((box) => box.confidence >= threshold()) ?? [];

async function tryOn(picture) {
  source = picture;
  if (!known.state.model) return;
  if (source === null) return explain("test-message", "Drop a picture here", "Or paste one, or press Choose a picture.");
  const mine = ++asked;
  const isFile = source instanceof File;
  const name = isFile ? source.name : known.names.get(source);
  say("found-text", "Looking…");
  const answer = await (isFile ? upload("test", "picture", source) : post(`pictures/${source}/test`)).catch((error) => error);
  if (mine !== asked) return;
  trial = answer instanceof Error ? null : { ...answer, source };
  say("test-name", name);
  explain("test-message", trial ? null : "This picture cannot be tested", trial ? null : `${sentence(answer.message)}.`);
  if (trial) [$("trial-picture").src, $("trial-heat").src] = [trial.picture, trial.heat];
  draw();
}

function draw() {
  say("threshold-text", known.state?.model ? threshold().toFixed(2) : "");
  $("send-to-label").disabled = !trial;
  $("trial-picture").hidden = !trial;
  $("trial-heat").hidden = $("heat-key").hidden = !trial || !$("heat").checked;
  const boxes = shownBoxes();
  say("found-text", !trial ? "" : boxes.length ? `${counted(boxes.length, "object")} found` : "Nothing found. Lower the threshold, or label more pictures like this one.");
  if (!trial) return $("found").replaceChildren();
  const view = fitted(trial.size, $("trial"));
  const { classes } = known.state.model;
  for (const id of ["trial-picture", "trial-heat"]) place($(id), trial.size, view);
  const items = boxes.map(({ xyxy, name, confidence }) => ({
    xyxy,
    colour: colourOf(classes.indexOf(name)),
    text: `${classes.length > 1 || boxes.length < 10 ? `${name} ` : ""}${confidence.toFixed(2)}`,
  }));
  $("found").replaceChildren(...items.reverse().map((item) => drawn(item, view, isCrowd(items))));
}

function turn(by) {
  const numbers = [...known.names.keys()];
  if (numbers.length) tryOn(numbers[clamp(numbers.indexOf(source) + by, 0, numbers.length - 1)]);
}

async function take(file) {
  if (!file) return;
  location.hash = "test";
  if (/\.(hv|xml)$/i.test(file.name)) return upload("model", "model", file).then(() => refresh());
  if (!known.state.model) toast("Train or open a model, and it will be tested on this picture.");
  await tryOn(file);
}

async function save(replace) {
  try {
    const saved = await post("save", { name: $("model-name").value, replace, threshold: threshold() });
    say("saved-title", `Saved ${saved.name}, with a threshold of ${saved.threshold.toFixed(2)}`);
    for (const id of ["python", "command"]) say(id, saved[id]);
    $("saved-dialog").showModal();
    await readFolder();
  } catch (error) {
    if (error.status !== 409) throw error;
    if (await confirmed(error.message, "Saving under this name replaces the model that is there.", "Replace")) await save(true);
  }
}

/** A picture from elsewhere is copied into the folder. The boxes that are shown become its proposals. */
async function sendToLabel() {
  const boxes = shownBoxes();
  const number = trial.source instanceof File ? (await upload("picture", "picture", trial.source)).number : trial.source;
  await readFolder();
  await visit(number);
  offer(number, boxes);
}

onNews(({ model }) => {
  if ($("test").hidden) return;
  fill($("saved-models"), known.folder.models, (names) => [
    html("option", { value: "" }, "Saved…"),
    ...names.map((name) => html("option", { value: name }, name)),
  ]);
  say("model-title", model?.title ?? "None yet");
  for (const id of ["with-model", "choose-picture", "test-previous", "test-next"]) $(id).disabled = !model;
  if (!model) return explain("test-message", "No model yet", "Go to Train and press Start, or open a saved model or an OpenCV cascade.");
  if (model.version === version) return;
  version = model.version;
  readFolder(); // A trained model has been saved there.
  $("threshold").value = model.threshold;
  $("facts").replaceChildren(...Object.entries(model.facts).flatMap(([name, fact]) => [html("dt", {}, name), html("dd", {}, fact)]));
  explain("test-message");
  tryOn(source ?? openPicture());
});

new ResizeObserver(draw).observe($("trial"));
$("threshold").oninput = $("heat").onchange = draw;
$("test-previous").onclick = () => turn(-1);
$("test-next").onclick = () => turn(1);
$("choose-picture").onclick = () => $("picture-file").click();
$("open-model").onclick = () => $("model-file").click();
for (const input of [$("picture-file"), $("model-file")]) {
  input.onchange = () => take(input.files[0]).finally(() => (input.value = ""));
}
$("saved-models").onchange = async () => {
  const name = $("saved-models").value;
  if (name) await post("model", { name }).then(() => refresh());
};
$("save-form").onsubmit = (event) => {
  event.preventDefault();
  save(false);
};
$("send-to-label").onclick = () => busy($("send-to-label"), "Sending…", sendToLabel);
$("evaluate").onclick = () =>
  busy($("evaluate"), "Measuring…", async () => {
    say("report-note", (await post("report", { threshold: threshold() })).note);
    $("report").src = "api/report";
    $("report-dialog").showModal();
  });

addEventListener("paste", (event) => take(event.clipboardData.files[0]));
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop") take(event.dataTransfer.files[0]);
  });
}
