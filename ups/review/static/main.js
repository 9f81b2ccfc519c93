// Routing, the header, polling and the keyboard.
import { CONNECTION_ERROR, getJson, postJson, state } from "./api.js";
import { findClassByKey, openPicker, renderPalette } from "./classes.js";
import { isActualSize, isDetailOpen } from "./detail.js";
import { formatCount, formatQuantity, getElement, showError } from "./dom.js";
import { enqueueAction, undoLastAction } from "./edits.js";
import { GridView } from "./grid-view.js";
import { RoundsView } from "./rounds-view.js";
import { SpotView } from "./spot-view.js";

const POLL_INTERVAL_MS = { running: 1000, idle: 4000 };
const DEBOUNCE_MS = 120;
const views = [new GridView("next"), new SpotView(), new GridView("issues"), new GridView("browse"), new RoundsView()];
let view = null;
let pollTimer = null;
let stateRequestCount = 0;

async function showView() {
  const name = state.version ? location.hash.slice(1) : "rounds";
  view = views.find((candidate) => candidate.name === name) ?? views[0];
  view.grid?.renderGroups(new Map()); // the cards on screen belong to the previous view
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  for (const element of document.querySelectorAll("[data-views]")) {
    element.hidden = !element.dataset.views.split(" ").includes(view.name);
  }
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${view.name}` ? "page" : null;
  }
  renderHeader();
  await view.load();
}

async function refreshState() {
  clearTimeout(pollTimer);
  const requestNumber = ++stateRequestCount;
  const previousVersion = state.version;
  try {
    const newState = await getJson("state");
    if (requestNumber !== stateRequestCount) return;
    Object.assign(state, newState);
    if (getElement("error").textContent === CONNECTION_ERROR) showError("");
    renderHeader();
    view?.render?.();
    // New results never replace a page that is being labelled. The next page shows them.
    if (!view || (state.version && !previousVersion)) enqueueAction(showView);
  } catch (error) {
    showError(error.message);
  }
  clearTimeout(pollTimer);
  pollTimer = setTimeout(refreshState, POLL_INTERVAL_MS[state.run?.status] ?? POLL_INTERVAL_MS.idle);
}

function renderHeader() {
  const { counts, run } = state;
  const isRunning = run.status === "running";
  document.title = `${state.project} · UPS review`;
  getElement("project-name").textContent = state.project;
  const runButton = getElement("run");
  runButton.textContent = isRunning ? `Running ${Math.round(100 * run.progress)}%` : state.results ? "Rerun" : "Run";
  if (!counts) return;
  runButton.classList.toggle("primary", counts.untrained > 0 && !isRunning);
  for (const name of ["next", "issues"]) {
    getElement(`count-${name}`).textContent = counts[name] ? formatCount(counts[name]) : "";
  }
  const statusParts = [
    run.status === "failed" && "The last run failed",
    view?.name === "spot" && `${formatCount(counts.spot)} checked`,
    counts.untrained && `${formatQuantity(counts.untrained, "new label")} saved`,
  ];
  getElement("save-status").textContent = statusParts.filter(Boolean).join(" · ");
  renderPalette(assignClass);
}

const assignClass = (name) => view.assignClass?.(name);
const findClass = (text = "") => view.assignClass && openPicker(text, assignClass);

function startRun() {
  enqueueAction(async () => {
    if (state.run.status !== "running") await postJson("run");
    if (state.version) location.hash = "rounds";
    await refreshState();
  });
}

function switchView(step) {
  const index = Math.max(0, views.findIndex(({ name }) => `#${name}` === location.hash));
  location.hash = views.at((index + step) % views.length).name;
}

// By the id of the button that triggers the command, with its keys.
const COMMANDS = {
  "confirm-page": [["Enter"], () => view.confirmPage?.()],
  "spot-save": [[], () => view.confirmPage()],
  "previous-page": [["[", "PageUp"], () => view.turnPage?.(-1)],
  "next-page": [["]", "PageDown"], () => view.turnPage?.(1)],
  "find-class": [[], () => findClass()],
  "show-help": [["?"], () => getElement("help").showModal()],
  select: [[" "], () => view.grid?.toggleSelection()],
  accept: [["="], () => view.acceptSuggestion?.()],
  skip: [["-", "Delete"], () => view.skipSamples?.()],
  zoom: [["+"], () => view.zoomSample?.()],
  undo: [["Ctrl+z"], () => enqueueAction(() => undoLastAction().then((samples) => view.showUndoneSamples?.(samples)))],
  run: [["Ctrl+Enter"], startRun],
  stop: [[], () => enqueueAction(() => postJson("stop").then(refreshState))],
};

function findCommand(key) {
  const { grid } = view;
  const keyboardCommands = {
    "<": () => switchView(-1),
    ">": () => switchView(1),
    "/": view.name === "browse" && (() => getElement("filters").elements.name.select()),
    "Ctrl+a": grid && (() => grid.selectSamples(grid.samples)),
    Escape: grid && !isDetailOpen() && (() => grid.selectSamples([])),
  };
  const command = keyboardCommands[key] ?? Object.values(COMMANDS).find(([keys]) => keys.includes(key))?.[1];
  if (command) return command;
  const className = /^\d$/.test(key) ? findClassByKey(key) : undefined;
  if (className !== undefined) return () => assignClass(className);
  return /^[\p{L}\d]$/u.test(key) ? () => findClass(key) : null;
}

function handleKeyDown(event) {
  if (!view || getElement("help").open || getElement("picker").open) return;
  if (event.target.closest("#filters")) {
    if (event.key !== "Enter" && event.key !== "Escape") return;
    event.preventDefault();
    return view.grid.moveCursor(view.grid.cursor);
  }
  // AltGr, which some layouts need for brackets, arrives as Ctrl+Alt.
  const hasControl = (event.ctrlKey && !event.altKey) || event.metaKey;
  const key = hasControl ? `Ctrl+${event.key}` : event.key;
  if (event.altKey && /^(\w|Arrow.*)$/.test(key)) return; // the browser's own shortcuts
  if ((key === "Enter" || key === " ") && event.target.closest("a, button, summary")) return;
  if (key === "Enter" && view.grid && isDetailOpen()) return getElement("detail").close();

  const { grid } = view;
  const rowStep = grid?.columnCount;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -rowStep, ArrowDown: rowStep, Home: -Infinity, End: Infinity }[key];
  if (grid && step && !isActualSize()) {
    event.preventDefault();
    return grid.moveCursor(grid.cursor + step, { extendSelection: event.shiftKey });
  }
  const command = findCommand(key);
  if (!command) return;
  event.preventDefault();
  if (!event.repeat) command(); // a held key must not label samples that nobody has seen
}

function debounce(callback) {
  let timer = null;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(callback, DEBOUNCE_MS);
  };
}

for (const [id, [, command]] of Object.entries(COMMANDS)) {
  getElement(id).addEventListener("click", (event) => {
    if (event.detail) event.currentTarget.blur(); // after a mouse click, Enter confirms the page again
    command();
  });
}
getElement("filters").addEventListener(
  "input",
  debounce(() => enqueueAction(() => Object.assign(view, { offset: 0 }).load())),
);
getElement("detail").addEventListener("close", () => view.grid?.moveCursor(view.grid.cursor));
document.addEventListener("keydown", handleKeyDown);
document.addEventListener("labelschange", refreshState);
addEventListener("hashchange", () => enqueueAction(showView));
addEventListener("resize", debounce(() => view?.grid && enqueueAction(() => view.load())));
refreshState();
