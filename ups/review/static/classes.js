// The class palette, the number keys and the type-ahead picker.
import { state } from "./api.js";
import { createElement, getElement } from "./dom.js";

const NUMBER_KEYS = [..."1234567890"];
const MAX_OPTION_COUNT = 9;
const picker = getElement("picker");
const input = getElement("picker-input");
let classNames = [];
let options = [];
let optionIndex = 0;
let onPick = null;

export const isSingleLabel = () => state.task === "single";
const normalizeName = (name) => name.normalize("NFC").trim().replace(/\s+/g, " ");
const foldName = (name) => normalizeName(name).toLowerCase();

/** Classes that are named 0 to 9 use their own digit. Otherwise the first ten get 1 to 0. */
function getClassKeys() {
  const digitCount = classNames.filter((name) => NUMBER_KEYS.includes(name)).length;
  return digitCount ? classNames.map((name) => (NUMBER_KEYS.includes(name) ? name : null)) : NUMBER_KEYS;
}

export const findClassByKey = (key) => classNames[getClassKeys().indexOf(key)];

export function setClassColor(element, name) {
  const index = classNames.indexOf(name);
  const color = index < 0 ? "var(--border)" : `oklch(0.68 0.14 ${(255 + 137.5 * index) % 360})`;
  element.style.setProperty("--class-color", color);
}

/** Add any new classes to the palette. A class keeps its key for as long as the page is open. */
export function renderPalette(onClick) {
  const names = [...new Set([...classNames, ...state.classes])].filter((name) => state.classes.includes(name));
  getElement("palette-title").textContent = isSingleLabel() ? "Classes" : "Tags";
  if (JSON.stringify(names) === JSON.stringify(classNames)) return;
  classNames = names;
  const keys = getClassKeys();
  const buttons = names.map((name, index) => {
    const properties = { value: name, title: name, tabIndex: -1, onclick: () => onClick(name) };
    const button = createElement("button", properties, createElement("i"), createElement("span", {}, name));
    if (keys[index]) button.append(createElement("kbd", {}, keys[index]));
    setClassColor(button, name);
    return button;
  });
  getElement("palette").replaceChildren(...buttons);
}

export function highlightClasses(labels) {
  for (const button of getElement("palette").children) {
    button.ariaPressed = String(labels.includes(button.value));
  }
}

export function openPicker(initialText, callback) {
  onPick = callback;
  picker.showModal();
  input.value = initialText;
  updateOptions();
}

/** List exact, prefix and substring matches in that order, and then the text as a new class. */
function updateOptions() {
  const query = foldName(input.value);
  const getRank = (name) => Number(foldName(name) !== query) + Number(!foldName(name).startsWith(query));
  const matches = classNames.filter((name) => foldName(name).includes(query));
  matches.sort((first, second) => getRank(first) - getRank(second));
  options = matches.slice(0, MAX_OPTION_COUNT).map((name) => ({ name, text: name }));
  if (query && !matches.some((name) => foldName(name) === query)) {
    const name = normalizeName(input.value);
    options.push({ name, text: `Add “${name}” as a new ${isSingleLabel() ? "class" : "tag"}` });
  }
  optionIndex = 0;
  renderOptions();
}

function renderOptions() {
  const items = options.map(({ name, text }, index) => {
    const properties = { id: `option-${index}`, role: "option", ariaSelected: String(index === optionIndex) };
    return createElement("li", { ...properties, onclick: () => pickClass(name) }, text);
  });
  getElement("picker-options").replaceChildren(...items);
  input.setAttribute("aria-activedescendant", `option-${optionIndex}`);
}

function pickClass(name) {
  picker.close();
  onPick(name);
}

input.addEventListener("input", updateOptions);
input.addEventListener("keydown", (event) => {
  event.stopPropagation(); // this Enter must not also confirm the page
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.isComposing || !options.length || !(step || event.key === "Enter")) return;
  event.preventDefault();
  if (!step) return pickClass(options[optionIndex].name);
  optionIndex = (optionIndex + step + options.length) % options.length;
  renderOptions();
});
