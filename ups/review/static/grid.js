// One page of cards, with a cursor and a selection. The whole page is always on screen.
import { createPreview } from "./api.js";
import { highlightClasses, setClassColor } from "./classes.js";
import { isDetailOpen, updateDetail, zoomSample } from "./detail.js";
import { createElement, getElement } from "./dom.js";

const MIN_CARD_WIDTH = 138;
const MIN_CARD_HEIGHT = 180;
const MAX_DIMENSION = 20;
const container = getElement("grid");

export class Grid {
  samples = [];
  selection = new Set();
  cursor = 0;
  anchor = 0;

  /** `describeSample` returns a card's `{ labels, text, status, note }`. */
  constructor(describeSample) {
    this.describeSample = describeSample;
  }

  /** Fit the grid to the window, and return its number of cells. */
  measurePageSize() {
    const fitCount = (length, minimum) => Math.max(1, Math.min(MAX_DIMENSION, Math.floor(length / minimum)));
    this.columnCount = fitCount(container.clientWidth, MIN_CARD_WIDTH);
    const rowCount = fitCount(container.clientHeight, MIN_CARD_HEIGHT);
    container.style.setProperty("--column-count", this.columnCount);
    container.style.setProperty("--row-count", rowCount);
    return this.columnCount * rowCount;
  }

  /** Show `groups`, a Map from a heading (or null) to samples. */
  renderGroups(groups) {
    const cards = [];
    for (const [heading, samples] of groups) {
      for (const sample of samples) {
        const card = this.#createCard(sample, cards.length);
        if (heading !== null) card.prepend(this.#createGroupBand(heading, samples, sample, cards.length));
        cards.push(card);
      }
    }
    this.samples = [...groups.values()].flat();
    container.replaceChildren(...cards);
    this.selection.clear();
    this.moveCursor(0, { takeFocus: !getElement("filters").contains(document.activeElement) });
  }

  /** Return the selected samples, or else the one at the cursor. */
  getTargets() {
    return this.selection.size ? [...this.selection] : this.samples.slice(this.cursor, this.cursor + 1);
  }

  moveCursor(index, { extendSelection = false, takeFocus = true } = {}) {
    this.cursor = Math.max(0, Math.min(index, this.samples.length - 1));
    if (extendSelection) {
      const bounds = [this.anchor, this.cursor];
      this.selection = new Set(this.samples.slice(Math.min(...bounds), Math.max(...bounds) + 1));
    } else {
      this.anchor = this.cursor;
    }
    this.updateCards();
    if (takeFocus && !isDetailOpen()) container.children[this.cursor]?.focus();
  }

  selectSamples(samples) {
    this.selection = new Set(samples);
    this.moveCursor(this.cursor);
  }

  toggleSelection() {
    this.selectSamples(this.selection.symmetricDifference(new Set(this.samples.slice(this.cursor, this.cursor + 1))));
  }

  updateCards() {
    this.samples.forEach((sample, index) => {
      const card = container.children[index];
      const { text, status, note } = this.describeSample(sample);
      card.classList.toggle("active", index === this.cursor);
      card.classList.toggle("reviewed", sample.reviewed);
      card.classList.toggle("skipped", sample.skipped);
      card.tabIndex = index === this.cursor ? 0 : -1;
      card.ariaSelected = String(this.selection.has(sample));
      card.title = `${sample.sample_id}\n${text}`;
      card.querySelector("strong").textContent = text;
      card.querySelector(".status").textContent = status;
      card.querySelector(".name").classList.toggle("path", !note);
      card.querySelector("bdi").textContent = note ?? sample.sample_id;
    });
    const activeSample = this.samples[this.cursor];
    highlightClasses(activeSample ? this.describeSample(activeSample).labels : []);
    updateDetail(activeSample);
  }

  #createCard(sample, index) {
    const caption = createElement(
      "figcaption",
      {},
      createElement("strong"),
      createElement("span", { className: "status" }),
      createElement("span", { className: "name" }, createElement("bdi")),
    );
    const preview = createElement("div", { className: "preview" }, createPreview(sample, "thumbnail"));
    const figure = createElement("figure", {}, preview, caption);
    figure.ondblclick = () => zoomSample(sample);
    figure.onclick = (event) => {
      const isToggle = event.ctrlKey || event.metaKey;
      if (!isToggle) this.selection.clear();
      this.moveCursor(index, { extendSelection: event.shiftKey });
      if (isToggle) this.toggleSelection();
    };
    const card = createElement("div", { className: "card", role: "option" }, figure);
    card.dataset.sampleId = sample.sample_id;
    return card;
  }

  #createGroupBand(heading, samples, sample, index) {
    const column = index % this.columnCount;
    const band = createElement("div", { className: "group", title: "Select this group" });
    band.onclick = () => this.selectSamples(samples);
    band.classList.toggle("last", sample === samples.at(-1) || column === this.columnCount - 1);
    if (sample === samples[0] || column === 0) band.append(heading, createElement("small", {}, samples.length));
    setClassColor(band, heading);
    return band;
  }
}
