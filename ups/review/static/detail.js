// The zoom dialog: the original file, its scores and its nearest labelled samples.
import { createPreview, getJson } from "./api.js";
import { createElement, formatLabels, formatPercent, getElement, showError } from "./dom.js";

const dialog = getElement("detail");
const preview = getElement("detail-preview");
let shownSampleId = null;

export const isDetailOpen = () => dialog.open;
export const isActualSize = () => dialog.open && preview.classList.contains("actual-size");

/** Open the dialog, or switch an open one between fitted and actual size. */
export function zoomSample(sample, { hideModel = false } = {}) {
  if (dialog.open) return preview.classList.toggle("actual-size");
  shownSampleId = null;
  dialog.showModal();
  updateDetail(sample, { hideModel });
}

export function updateDetail(sample, { hideModel = false } = {}) {
  if (!dialog.open) return;
  if (!sample) return dialog.close();
  const fields = {
    Label: sample.label && `${formatLabels(sample.label)} (${sample.origin.replace("_", " ")})`,
    Prediction: sample.predicted && formatLabels(sample.predicted),
    Confidence: sample.confidence == null ? null : formatPercent(sample.confidence),
    Uncertainty: sample.uncertainty?.toFixed(3),
    Accepted: sample.accepted == null ? null : sample.accepted ? "yes" : "no",
    Split: sample.split,
  };
  const rows = Object.entries(fields).filter(([, value]) => value && !hideModel);
  getElement("detail-fields").replaceChildren(
    ...rows.flatMap(([name, value]) => [createElement("dt", {}, name), createElement("dd", {}, value)]),
  );
  if (sample.sample_id === shownSampleId) return;
  shownSampleId = sample.sample_id;
  getElement("detail-name").textContent = sample.sample_id;
  preview.classList.remove("actual-size");
  preview.replaceChildren(createPreview(sample, "original"));
  renderNeighbors([]);
  if (hideModel) return;
  getJson("neighbors", { sample_id: sample.sample_id }).then(
    (neighbors) => sample.sample_id === shownSampleId && renderNeighbors(neighbors),
    (error) => showError(error.message),
  );
}

function renderNeighbors(neighbors) {
  const figures = neighbors.map((neighbor) =>
    createElement(
      "figure",
      { title: `${neighbor.sample_id}\ncosine similarity ${neighbor.similarity.toFixed(2)}` },
      createElement("div", { className: "preview" }, createPreview(neighbor, "thumbnail")),
      createElement("figcaption", {}, formatLabels(neighbor.label)),
    ),
  );
  getElement("neighbors").replaceChildren(...figures);
  getElement("neighbors-title").hidden = !neighbors.length;
}

preview.addEventListener("click", () => preview.classList.toggle("actual-size"));
