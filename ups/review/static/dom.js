// DOM and formatting functions. Names enter the page only as text nodes, never as HTML.

export const getElement = (id) => document.getElementById(id);

export function createElement(tagName, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tagName), properties);
  element.append(...children);
  return element;
}

export const formatCount = (count) => Number(count).toLocaleString("en-US");
export const formatPercent = (fraction) => `${(100 * fraction).toFixed(1)}%`;
export const formatLabels = (labels) => labels.join(", ") || "no tags";
export const formatQuantity = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

export function setHeading(title, subtitle) {
  getElement("title").textContent = title;
  getElement("subtitle").textContent = subtitle;
}

/** Show `message` in the error banner, or hide the banner if it is empty. */
export function showError(message) {
  Object.assign(getElement("error"), { textContent: message, hidden: !message });
}
