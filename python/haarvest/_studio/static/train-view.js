// The Train view: settings, and a run's progress.

import { plot } from "./chart.js";
import { $, counted, explain, fill, html, say, sentence, svg } from "./dom.js";
import { get, known, markOf, onNews, post, refresh } from "./server.js";

const MAIN = { generations: "Generations", population: "Population", tournament: "Tournament size", rounds: "Boosting rounds" };
const NAMES = { ...MAIN, min_size: "Minimum size, px", window: "Window size, px" };
const PAGE = 24;

let run = { number: 0, rounds: [] };
let chosen = null;
let isFetching = false;
let drawnAs = "";

const isJudging = (round) => !round.feature.length && !round.fitness.length;

async function showSettings() {
  const method = $("method").value;
  $("effort").hidden = method !== "evolve"; // The others are fixed recipes.
  say("method-text", known.folder.methods[method]);
  for (const id of ["settings", "more-settings"]) $(id).replaceChildren();
  const defaults = await get(`methods/${method}`);
  if (method !== $("method").value) return;
  const field = (name) =>
    html(
      "label",
      {},
      NAMES[name] ?? name[0].toUpperCase() + name.slice(1).replaceAll("_", " "),
      html("input", { name, type: "number", step: "any", placeholder: defaults[name] ?? "auto" }),
    );
  const others = Object.keys(defaults).filter((name) => !(name in MAIN));
  $("settings").replaceChildren(...Object.keys(MAIN).filter((name) => name in defaults).map(field));
  $("more-settings").replaceChildren(...others.map(field));
}

async function fetchRounds() {
  if (isFetching) return;
  isFetching = true;
  const own = run;
  try {
    for (const round of await get(`rounds/${own.number}/${own.rounds.length}`)) {
      own.rounds.push({ mean: own.rounds.at(-1)?.mean, ...round });
    }
  } finally {
    isFetching = false;
  }
  draw();
}

function featureOf({ mean, feature, number }) {
  const [width, height] = mean?.size ?? [1, 1];
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `The feature of round ${number}` },
    mean ? svg("image", { href: mean.url, width, height }) : "",
    ...feature.map(([sign, x, y, width, height]) => svg("rect", { class: sign > 0 ? "positive" : "negative", x, y, width, height })),
  );
}

function choose(index) {
  chosen = index;
  draw();
}

function drawRounds(isRunning, { evolves, showsAccuracy }) {
  // The network that judges the features' boxes is trained in rounds too, but these have no features of their own.
  const { rounds = [], judging = [] } = Object.groupBy(run.rounds, (one) => (evolves && isJudging(one) ? "judging" : "rounds"));
  const index = chosen ?? (isRunning ? rounds.length - 1 : 0);
  const key = `${run.number} ${run.rounds.length} ${index} ${isRunning} ${$("run").clientWidth}`;
  if (key === drawnAs || !$("inside").open) return;
  drawnAs = key;
  $("curves").hidden = !rounds.length;
  $("feature-card").hidden = !rounds.some((one) => one.feature.length);
  if (!rounds.length) return;

  const round = rounds[index];
  const byClass = [...Map.groupBy(rounds, (one) => one.class).values()];
  const curves = (value) => byClass.map((own) => own.map((one) => [one.done, value(one)]));
  const range = { from: rounds[0].done, to: isRunning && !judging.length ? rounds.at(-1).total : rounds.at(-1).done, mark: round.done };
  for (const figure of $("curves").children) figure.hidden = false;
  plot($("generation-chart"), [evolves ? [...round.fitness.entries()] : []], { from: 0, to: round.fitness.length - 1 });
  plot($("fitness-chart"), curves((one) => one.fitness.at(-1)), range);
  plot($("error-chart"), curves((one) => one.error), { ...range, isPercent: true });
  plot($("network-chart"), [judging.map((one, i) => [i + 1, one.error])], { from: 1, to: judging.length });
  const { error } = rounds.at(-1);
  const accuracy = showsAccuracy && error !== null ? ` The training accuracy is ${(100 * (1 - error)).toFixed(1)}%.` : "";
  const network = judging.length ? ` Then a small network learned, in ${counted(judging.length, "step")}, to judge each place that those pick.` : "";
  say("rounds-text", `${counted(rounds.length, "round")} of learning from the pictures.${accuracy}${network}`);
  say("generation-text", `round ${round.number}, by generation`);

  Object.assign($("round"), { max: rounds.length - 1, value: index });
  $("feature").replaceChildren(featureOf(round), html("figcaption", { class: "soft wrapped" }, `${round.class}, round ${round.number}`));
  const first = isRunning && chosen === null ? Math.max(index + 1 - PAGE, 0) : index - (index % PAGE);
  const page = rounds.slice(first, first + PAGE);
  fill($("features"), [run.number, first, page.length, index], () =>
    page.map((one, i) =>
      html("button", { "aria-pressed": one === round, tabindex: -1, onclick: () => choose(first + i) }, featureOf(one), one.number),
    ),
  );
}

function statusOf({ stage, stopping, error, evolves, result }) {
  const last = run.rounds.at(-1);
  if (error) return "Training failed";
  if (result) return result.verdict;
  if (stopping) return "Stopping…";
  if (stage !== "training") return "Trained. Now measuring it on pictures that it has not seen…";
  if (!last) return "Preparing the pictures…";
  const work = !evolves ? "Learning" : isJudging(last) ? "Teaching a small network to judge each likely place" : "Evolving features that spot likely places";
  return `${work}: step ${last.done} of ${last.total}`;
}

function drawData() {
  const used = [...known.names.keys()].map(markOf).filter((mark) => mark.finished && !mark.heldOut);
  const boxes = used.reduce((sum, mark) => sum + mark.boxes, 0);
  const unchecked = used.filter((mark) => mark.modelLabelled).length;
  const note = unchecked ? ` Of these pictures, ${unchecked.toLocaleString("en")} ${unchecked === 1 ? "is" : "are"} model-labelled.` : "";
  say("training-data", `Learns from ${counted(used.length, "finished picture")} with ${counted(boxes, "box")}.${note}`);
  return boxes;
}

function draw() {
  if ($("train").hidden) return;
  const { training } = known.state;
  const boxes = drawData();
  $("start").disabled = !boxes || training?.stage === "training";
  $("stop").disabled = !training || training.stage === "done" || training.stopping;
  $("run").hidden = !training;
  if (training) explain("train-empty");
  else if (boxes) return explain("train-empty", "Ready to train", "Press Start. You will see how well it finds objects in pictures that it has not seen.");
  else return explain("train-empty", "Nothing to learn from yet", "Go to Label, drag a box around each object, and finish the picture. Five pictures are a good start.");

  const { stage, result, error, outdated } = training;
  const isRunning = stage === "training";
  const last = run.rounds.at(-1);
  say("status", statusOf(training));
  Object.assign($("progress"), { value: isRunning ? (last ? last.done / last.total : 0) : training.measured, hidden: stage === "done" });
  $("go-test").hidden = isRunning || Boolean(error);
  $("outdated").hidden = stage !== "done" || !outdated;
  fill($("advice"), result?.advice ?? [], (texts) => texts.map((text) => html("li", {}, sentence(text))));
  say("measured-on", result ? `${training.stopped ? "Training was stopped early. " : ""}${result.note}` : "");
  fill($("train-notices"), [error, ...training.notices], (texts) =>
    texts.map((text, i) => text && html("p", { class: i ? "notice" : "notice bad" }, sentence(text))),
  );
  $("inside").hidden = !run.rounds.length;
  drawRounds(isRunning || run.rounds.length < training.rounds, training);
}

onNews(({ training }) => {
  if ($("train").hidden) return;
  if (!$("method").length) {
    $("method").append(...Object.keys(known.folder.methods).map((name) => html("option", {}, name)));
    showSettings();
  }
  if (training && training.number !== run.number) [run, chosen] = [{ number: training.number, rounds: [] }, null];
  if (known.isOnline && training?.rounds > run.rounds.length) fetchRounds();
  draw();
});

$("method").onchange = showSettings;
$("inside").ontoggle = draw;
$("round").oninput = () => choose($("round").valueAsNumber);
$("stop").onclick = () => post("stop").then(() => refresh());
$("train-form").onsubmit = async (event) => {
  event.preventDefault();
  const { effort, ...typed } = Object.fromEntries(new FormData($("train-form")));
  const settings = Object.fromEntries(Object.entries(typed).flatMap(([name, text]) => (text === "" ? [] : [[name, Number(text)]])));
  await post("train", { method: $("method").value, effort: $("effort").hidden ? "normal" : effort, settings });
  await refresh();
};
