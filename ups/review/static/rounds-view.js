// The progress of the current run, the latest results and the history of rounds.
import { buildUrl, state } from "./api.js";
import { createElement, formatCount, formatPercent, getElement, setHeading } from "./dom.js";

const STATUS_TEXTS = {
  running: "Running",
  succeeded: "The run finished",
  stopped: "The run was stopped",
  failed: "The run failed",
};

export class RoundsView {
  name = "rounds";

  async load() {
    this.render();
    getElement("rounds").focus();
  }

  render() {
    const subtitle = state.version
      ? "Each run trains on all labels so far. You can keep labelling while it runs."
      : "The samples must be decoded once before they can be labelled.";
    setHeading("Rounds", subtitle);
    renderRun(state.run);
    const metricName = state.task === "multi" ? "Estimated micro F1" : "Estimated accuracy";
    getElement("tiles").replaceChildren(...(state.results ? createTiles(state.results, metricName) : []));
    getElement("history").hidden = !state.rounds.length;
    getElement("metric-heading").textContent = metricName;
    getElement("history-rows").replaceChildren(...state.rounds.map(createRoundRow).reverse());
    getElement("report-link").href = buildUrl("report");
    setText("statements", state.results?.statements.join("\n"));
  }
}

/** Leave unchanged text alone, so that polling does not clear a text selection. */
function setText(id, text) {
  if (getElement(id).textContent !== (text ?? "")) getElement(id).textContent = text ?? "";
}

function renderRun(run) {
  const isRunning = run.status === "running";
  getElement("run-panel").hidden = run.status === "idle";
  getElement("stop").hidden = !isRunning;
  Object.assign(getElement("run-progress"), { hidden: !isRunning, value: run.progress ?? 0 });
  setText("run-status", isRunning && run.job ? `Running ${run.job}` : STATUS_TEXTS[run.status]);
  setText("run-error", run.error);
  setText("run-log", run.log);
}

function createTiles(results, metricName) {
  const accuracy = results.pool_accuracy;
  const tiles = [
    accuracy?.estimate == null
      ? [metricName, "Unknown", "It needs randomly drawn labels. Do a spot check."]
      : [metricName, formatPercent(accuracy.estimate), `95% interval ${formatInterval(accuracy)}. Spot checks narrow it.`],
    [
      "Accepted",
      formatPercent(results.accepted_count / (results.pool_count || 1)),
      `${formatCount(results.accepted_count)} of ${formatCount(results.pool_count)} pool samples`,
    ],
    ["Your labels", formatCount(state.counts.labelled), `${formatCount(state.counts.untrained)} new or changed since this run`],
  ];
  return tiles.map(([title, value, note]) =>
    createElement(
      "section",
      { className: "panel" },
      createElement("h2", {}, title),
      createElement("strong", {}, value),
      createElement("p", { className: "muted" }, note),
    ),
  );
}

const formatInterval = ({ low, high }) => `${formatPercent(low)} to ${formatPercent(high)}`;

function createRoundRow(round, index) {
  const bar = createElement("div", { className: "interval" });
  for (const [name, value] of Object.entries({ estimate: round.accuracy, low: round.low, high: round.high })) {
    bar.style.setProperty(`--${name}`, formatPercent(value));
  }
  const cells = [
    index + 1,
    new Date(round.time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }),
    formatCount(round.labels),
    ...(round.accuracy ? [formatPercent(round.accuracy), formatInterval(round), bar] : ["unknown", "", ""]),
    formatPercent(round.accepted / (Number(round.pool) || 1)),
  ];
  return createElement("tr", {}, ...cells.map((cell) => createElement("td", {}, cell)));
}
