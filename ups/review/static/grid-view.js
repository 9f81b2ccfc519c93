// The three views that show a grid: label next, suspected errors and browse.
import { getJson, state } from "./api.js";
import { isSingleLabel } from "./classes.js";
import { zoomSample } from "./detail.js";
import { createElement, formatCount, formatLabels, getElement, setHeading } from "./dom.js";
import { enqueueAction, saveLabels } from "./edits.js";
import { Grid } from "./grid.js";

const filters = getElement("filters");
const TEXTS = {
  next: {
    title: "Label next",
    subtitle: "The samples that teach the model most. Correct the wrong suggestions, then confirm the page.",
    empty: "Every requested sample is done. Run the pipeline (Ctrl+Enter) to train on them and get the next ones.",
  },
  issues: {
    title: "Suspected errors",
    subtitle: "Your labels that a model trained without them contradicts, likeliest error first.",
    empty: "No suspected label errors are left.",
  },
  browse: { title: "Browse", subtitle: "Every sample. Any label can be corrected.", empty: "No sample matches these filters." },
};
const COLD_START_SUBTITLE = "The most representative samples come first. Type a name to add a class.";

export class GridView {
  offset = 0;
  total = 0;

  constructor(name) {
    this.name = name;
    this.grid = new Grid((sample) => this.#describeSample(sample));
  }

  async load() {
    const texts = TEXTS[this.name];
    setHeading(texts.title, this.name === "next" && !state.results ? COLD_START_SUBTITLE : texts.subtitle);
    if (this.name === "browse") updateClassFilter();
    this.pageSize = this.grid.measurePageSize();
    const filterValues = this.name === "browse" ? [...new FormData(filters)].filter(([, value]) => value) : [];
    const query = { ...Object.fromEntries(filterValues), view: this.name, offset: this.offset, limit: this.pageSize };
    const { total, samples } = await getJson("samples", query);
    if (!samples.length && this.offset) {
      this.offset = 0;
      return this.load();
    }
    this.total = total;
    const getHeading = (sample) => (this.name === "next" && sample.predicted ? formatLabels(sample.predicted) : null);
    const groups = [...Map.groupBy(samples, getHeading)].sort((first, second) => second[1].length - first[1].length);
    this.grid.renderGroups(new Map(groups));
    Object.assign(getElement("grid-empty"), { textContent: texts.empty, hidden: total > 0 });
    const range = `${formatCount(this.offset + 1)}–${formatCount(this.offset + samples.length)} of ${formatCount(total)}`;
    getElement("page-range").textContent = total ? range : "";
    getElement("previous-page").disabled = this.offset === 0;
    getElement("next-page").disabled = this.offset + samples.length >= total;
    this.#updateConfirmButton();
  }

  /** Set the class of the targets. In a multi-label task, toggle the tag. */
  assignClass(name) {
    this.#saveTargets({ advance: isSingleLabel() }, (sample, targets) => {
      if (isSingleLabel()) return [name];
      const otherTags = getShownLabels(sample).filter((tag) => tag !== name);
      const isRemoval = targets.every((target) => getShownLabels(target).includes(name));
      return isRemoval ? otherTags : [...otherTags, name];
    });
  }

  acceptSuggestion() {
    this.#saveTargets({ advance: true }, (sample) => this.#getSuggestion(sample) ?? undefined);
  }

  skipSamples() {
    if (this.name === "browse") return;
    this.#saveTargets({ advance: true }, (sample) => (sample.reviewed ? undefined : null));
  }

  confirmPage() {
    if (this.name === "browse") return this.zoomSample();
    const { samples } = this.grid;
    enqueueAction(async () => {
      if (samples !== this.grid.samples) return; // an earlier Enter replaced the page that was seen
      const pairs = this.#findConfirmable().map((sample) => [sample, getShownLabels(sample)]);
      await saveLabels(this.name, pairs);
      this.offset += samples.filter(isPending).length;
      await this.load();
    });
  }

  turnPage(direction) {
    enqueueAction(() => {
      // Reviewed and skipped samples leave a queue, so they do not count toward its offset.
      const remaining = this.name === "browse" ? this.grid.samples : this.grid.samples.filter(isPending);
      if (direction > 0 && this.offset + this.grid.samples.length >= this.total) return;
      this.offset = Math.max(0, this.offset + (direction > 0 ? remaining.length : -this.pageSize));
      return this.load();
    });
  }

  zoomSample() {
    const sample = this.grid.samples[this.grid.cursor];
    if (sample) zoomSample(sample);
  }

  async showUndoneSamples(samples) {
    const findIndex = ({ sample_id }) => this.grid.samples.findIndex((shown) => shown.sample_id === sample_id);
    const indices = samples.map(findIndex);
    if (indices.includes(-1)) return this.load();
    indices.forEach((index, sampleIndex) => Object.assign(this.grid.samples[index], samples[sampleIndex]));
    this.grid.moveCursor(indices[0] ?? this.grid.cursor);
    this.#updateConfirmButton();
  }

  /** `getLabels` returns a target's labels, null to skip it, or undefined to leave it unchanged. */
  #saveTargets({ advance }, getLabels) {
    const { samples } = this.grid;
    const targets = this.grid.getTargets();
    if (advance) this.grid.selection.clear();
    this.grid.moveCursor(this.grid.cursor + Number(advance));
    enqueueAction(async () => {
      if (samples !== this.grid.samples) return; // the key was pressed while another page loaded
      const pairs = targets.map((sample) => [sample, getLabels(sample, targets)]);
      await saveLabels(this.name, pairs.filter(([, labels]) => labels !== undefined));
      this.grid.updateCards();
      this.#updateConfirmButton();
    });
  }

  #findConfirmable() {
    return this.grid.samples.filter((sample) => isPending(sample) && (sample.label ?? sample.predicted));
  }

  #updateConfirmButton() {
    const count = this.#findConfirmable().length;
    const text = this.name === "issues" ? `Keep ${count} as labelled` : `Confirm ${count}`;
    getElement("confirm-page").disabled = !this.total;
    getElement("confirm-page").firstChild.textContent = count ? text : "Continue";
  }

  #getSuggestion(sample) {
    if (this.name !== "issues") return sample.predicted;
    if (isSingleLabel()) return [sample.issue];
    // label_issues.csv suggests "TAG" or "not TAG".
    if (state.classes.includes(sample.issue)) return [...sample.label, sample.issue];
    return sample.label.filter((tag) => `not ${tag}` !== sample.issue);
  }

  #describeSample(sample) {
    const labels = getShownLabels(sample);
    const text = (sample.label ?? sample.predicted) ? formatLabels(labels) : "unlabelled";
    let status = sample.confidence === null ? "" : `${Math.floor(100 * sample.confidence)}%`;
    if (sample.label) status = "given";
    if (sample.skipped) status = "skipped";
    if (sample.reviewed) status = "✓ saved";
    return { labels, text, status, note: this.name === "issues" ? `suggested: ${sample.issue}` : null };
  }
}

const isPending = (sample) => !sample.reviewed && !sample.skipped;
const getShownLabels = (sample) => sample.label ?? sample.predicted ?? [];

function updateClassFilter() {
  const select = filters.elements.class_name;
  if (select.length === state.classes.length + 1) return;
  const selectedName = select.value;
  const options = state.classes.map((name) => createElement("option", { value: name, selected: name === selectedName }, name));
  select.replaceChildren(createElement("option", { value: "" }, "All"), ...options);
}
