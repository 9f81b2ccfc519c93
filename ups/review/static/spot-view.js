// Spot check: one random pool sample at a time, with no prediction and no way to skip it.
import { createPreview, getJson, state } from "./api.js";
import { highlightClasses, isSingleLabel } from "./classes.js";
import { isDetailOpen, updateDetail, zoomSample } from "./detail.js";
import { formatLabels, getElement, setHeading } from "./dom.js";
import { enqueueAction, saveLabels } from "./edits.js";

export class SpotView {
  name = "spot";
  sample = null;
  tags = new Set();

  async load() {
    setHeading(
      "Spot check",
      "A random draw that measures accuracy. Skipping hard samples would bias it, so give your best answer. Stop at any time.",
    );
    [this.sample] = (await getJson("samples", { view: "spot" })).samples;
    this.tags.clear();
    const preview = this.sample ? createPreview(this.sample, "original") : "Every pool sample has a label.";
    getElement("spot-preview").replaceChildren(preview);
    getElement("spot-name").textContent = this.sample?.sample_id ?? "";
    updateDetail(this.sample, { hideModel: true });
    this.#renderTags();
  }

  assignClass(name) {
    if (isSingleLabel()) return this.#saveAnswer([name]);
    this.tags = this.tags.symmetricDifference(new Set([name]));
    this.#renderTags();
  }

  confirmPage() {
    if (!isSingleLabel()) this.#saveAnswer([...this.tags]);
  }

  zoomSample() {
    if (this.sample) zoomSample(this.sample, { hideModel: true });
  }

  showUndoneSamples() {
    return this.load();
  }

  #saveAnswer(labels) {
    const { sample } = this;
    enqueueAction(async () => {
      if (!sample || sample !== this.sample) return; // the key was pressed before this sample appeared
      await saveLabels("spot", [[sample, labels]]);
      await this.load();
    });
  }

  #renderTags() {
    highlightClasses([...this.tags]);
    getElement("spot-save").hidden = state.task === "single" || !this.sample;
    getElement("spot-save").firstChild.textContent = `Save: ${formatLabels([...this.tags])}`;
    if (!isDetailOpen()) getElement("spot").focus();
  }
}
