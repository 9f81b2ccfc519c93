// Saving and undoing labels. The undo stack belongs to the tab, and survives a reload.
import { postJson, state } from "./api.js";
import { formatQuantity, showError } from "./dom.js";

const MAX_UNDO_DEPTH = 200;
let queueTail = Promise.resolve();
let pendingCount = 0;

// After a run, removing a row from review.csv would not remove its label from the results.
const getStackKey = () => `undo ${state.version}`;
const readStack = () => JSON.parse(sessionStorage.getItem(getStackKey()) ?? "[]");
const writeStack = (stack) =>
  sessionStorage.setItem(getStackKey(), JSON.stringify(stack.slice(-MAX_UNDO_DEPTH)));

/** Run `action` after the actions before it, so that fast key presses are saved in order. */
export function enqueueAction(action) {
  pendingCount += 1;
  document.body.ariaBusy = "true";
  queueTail = queueTail
    .then(action)
    .catch((error) => showError(error.message))
    .finally(() => {
      pendingCount -= 1;
      document.body.ariaBusy = String(pendingCount > 0);
    });
  return queueTail;
}

/** Save `[sample, labels]` pairs, update the samples in place, and return whether all were saved. */
export async function saveLabels(view, pairs) {
  if (!pairs.length) return true;
  const changes = pairs.map(([{ sample_id, label }, labels]) => ({ sample_id, labels, expected: label }));
  const { edits, samples } = await postJson("labels", { view, changes });
  pairs.forEach(([sample], index) => Object.assign(sample, samples[index]));
  if (edits.length) writeStack([...readStack(), edits]);
  const conflictCount = changes.length - edits.length;
  showError(conflictCount ? `Not changed: ${formatQuantity(conflictCount, "sample")} that another tab labelled first.` : "");
  document.dispatchEvent(new Event("labelschange"));
  return conflictCount === 0;
}

/** Undo the last action of this tab, and return the samples that it changed. */
export async function undoLastAction() {
  const stack = readStack();
  const edits = stack.pop();
  if (!edits) return [];
  const { samples } = await postJson("undo", { edits });
  writeStack(stack);
  const conflictCount = edits.length - samples.length;
  showError(conflictCount ? `Not undone: ${formatQuantity(conflictCount, "sample")} that another tab changed since.` : "");
  document.dispatchEvent(new Event("labelschange"));
  return samples;
}

addEventListener("beforeunload", (event) => {
  if (pendingCount) event.preventDefault();
});
