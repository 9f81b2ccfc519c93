// The page only looks up counts, which threshold_sweep.py computed with the selection rule.
const THRESHOLD_NAMES = ["tau_p", "kappa_p", "tau_n", "kappa_n"];
const getElement = (id) => document.getElementById(id);
const formatNumber = (value, options) => value.toLocaleString("en-US", options);
const grid = JSON.parse(getElement("grid").textContent);
const initialIndices = THRESHOLD_NAMES.map((name) => grid.steps[name].indexOf(grid.current[name]));

const getCounts = ([tauP, kappaP, tauN, kappaN]) => ({
  positives: grid.positives[tauP][kappaP],
  negatives: grid.negatives[tauP][kappaP][tauN][kappaN],
});

function renderCounts() {
  const indices = THRESHOLD_NAMES.map((name) => getElement(name).valueAsNumber);
  THRESHOLD_NAMES.forEach((name, axis) => {
    const threshold = grid.steps[name][indices[axis]];
    getElement(`${name}-value`).textContent = threshold;
    getElement(name).ariaValueText = threshold;
  });
  for (const [kind, [selectedCount, checkedCount, correctCount]] of Object.entries(getCounts(indices))) {
    const difference = selectedCount - getCounts(initialIndices)[kind][0];
    getElement(kind).textContent = formatNumber(selectedCount);
    getElement(`${kind}-change`).textContent = difference
      ? formatNumber(difference, { signDisplay: "always" })
      : "unchanged";
    // Rounded down, so that 100% means no errors.
    getElement(`${kind}-precision`).textContent = checkedCount
      ? `${(Math.floor((1000 * correctCount) / checkedCount) / 10).toFixed(1)}%`
      : "-";
    getElement(`${kind}-checked`).textContent = checkedCount
      ? `correct on validation (${formatNumber(correctCount)} of ${formatNumber(checkedCount)})`
      : "no validation labels to check";
  }
}

function resetSliders() {
  THRESHOLD_NAMES.forEach((name, axis) => (getElement(name).value = initialIndices[axis]));
  renderCounts();
}

THRESHOLD_NAMES.forEach((name) => getElement(name).addEventListener("input", renderCounts));
getElement("reset").addEventListener("click", resetSliders);
resetSliders();
