// The Train view: settings, and a run's progress.

import { plot } from "./chart.js";
import { $, counted, explain, fill, html, say, sentence, svg } from "./dom.js";
import { get, known, onNews, post, refresh } from "./server.js";

const MAIN = { generations: "Generations", population: "Population", tournament: "Tournament size", rounds: "Boosting rounds" };
const PAGE = 24;

let run = { number: 0, rounds: [] };
let chosen = null;
let isFetching = false;
let drawnAs = "";

async function showSettings() {
  const method = $("method").value;
  say("method-text", known.folder.methods[method]);
  for (const id of ["settings", "more-settings"]) $(id).replaceChildren();
  const defaults = await get(`methods/${method}`);
  if (method !== $("method").value) return;
  const field = (name) =>
    html(
      "label",
      {},
      MAIN[name] ?? name[0].toUpperCase() + name.slice(1).replaceAll("_", " "),
      html("input", { name, type: "number", step: "any", placeholder: defaults[name] ?? "auto" }),
    );
  const others = Object.keys(defaults).filter((name) => !(name in MAIN));
  $("settings").replaceChildren(...Object.keys(MAIN).filter((name) => name in defaults).map(field));
  $("more-settings").replaceChildren(...others.map(field));
  $("more").hidden = !others.length;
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

function drawRounds(isRunning, evolves) {
  const { rounds } = run;
  const index = chosen ?? (isRunning ? rounds.length - 1 : 0);
  const key = `${run.number} ${rounds.length} ${index} ${$("run").clientWidth}`;
  if (key === drawnAs) return;
  drawnAs = key;
  $("curves").hidden = !rounds.length;
  $("feature-card").hidden = !rounds.some((one) => one.feature.length);
  if (!rounds.length) return;

  const round = rounds[index];
  const byClass = [...Map.groupBy(rounds, (one) => one.class).values()];
  const curves = (value) => byClass.map((own) => own.map((one) => [one.done, value(one)]));
  const range = { from: rounds[0].done, to: isRunning ? rounds.at(-1).total : rounds.at(-1).done, mark: round.done };
  for (const figure of $("curves").children) figure.hidden = false;
  plot($("generation-chart"), [evolves ? [...round.fitness.entries()] : []], { from: 0, to: round.fitness.length - 1 });
  plot($("fitness-chart"), curves((one) => one.fitness.at(-1)), range);
  plot($("error-chart"), curves((one) => one.error), { ...range, isPercent: true });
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

function statusOf({ running, stopped, error }) {
  const last = run.rounds.at(-1);
  if (error) return "Training failed";
  if (!last) return running ? (stopped ? "Stopping…" : "Preparing the pictures…") : "Trained";
  const accuracy = last.error === null ? "" : ` · training accuracy ${(100 * (1 - last.error)).toFixed(1)}%`;
  if (running) return `${stopped ? "Stopping at round" : "Round"} ${last.done} of ${last.total}${accuracy}`;
  return `${stopped ? "Stopped after" : "Trained in"} ${counted(last.done, "round")}${accuracy}`;
}

function draw() {
  if ($("train").hidden) return;
  const { training } = known.state;
  const marks = [...known.names.keys()].map((number) => known.marks.get(number) ?? []);
  const used = marks.filter(([finished, , heldOut]) => finished && !heldOut);
  const boxes = used.reduce((sum, [, count]) => sum + count, 0);
  say("training-data", `Learns from ${counted(used.length, "finished picture")} with ${boxes} ${boxes === 1 ? "box" : "boxes"}.`);
  $("start").disabled = !boxes || Boolean(training?.running);
  $("stop").disabled = !training?.running || training.stopped;
  $("run").hidden = !training;
  if (training) explain("train-empty");
  else if (boxes) return explain("train-empty", "Ready to train", "Press Start, and watch the features evolve. The settings are good as they are.");
  else return explain("train-empty", "Nothing to learn from yet", "Go to Label, drag a box around each object, and finish the picture. Five pictures are a good start.");

  const isRunning = training.running || run.rounds.length < training.rounds;
  const last = run.rounds.at(-1);
  say("status", statusOf({ ...training, running: isRunning }));
  Object.assign($("progress"), { max: last?.total ?? 1, value: last?.done ?? 0, hidden: !isRunning });
  $("go-test").hidden = isRunning || Boolean(training.error);
  const estimates = Object.entries(training.facts).filter(([name, fact]) => /held.out/i.test(name + fact));
  $("held-out").hidden = !estimates.length;
  say("held-out", estimates.map(([name, fact]) => `${name}: ${fact}`).join("\n"));
  fill($("train-notices"), [training.error, ...training.notices], (texts) =>
    texts.map((text, i) => text && html("p", { class: i ? "notice" : "notice bad" }, sentence(text))),
  );
  drawRounds(isRunning, training.evolves);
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
$("round").oninput = () => choose($("round").valueAsNumber);
$("stop").onclick = () => post("stop").then(() => refresh());
$("train-form").onsubmit = async (event) => {
  event.preventDefault();
  const given = [...new FormData($("train-form"))].filter(([, text]) => text !== "");
  await post("train", { method: $("method").value, settings: Object.fromEntries(given.map(([name, text]) => [name, Number(text)])) });
  await refresh();
};
