// Requests to the server, and the project state that it last reported.
import { createElement } from "./dom.js";

export const token = new URLSearchParams(location.search).get("token");
export const state = { version: null };
export const CONNECTION_ERROR =
  "The server is not responding, so nothing can be saved. Start `ups review` again and open its new URL.";

export const buildUrl = (path, parameters = {}) =>
  `${path}?${new URLSearchParams({ ...parameters, token })}`;

async function sendRequest(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error(CONNECTION_ERROR);
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export const getJson = (path, parameters) => sendRequest(buildUrl(`api/${path}`, parameters));

export const postJson = (path, body = {}) =>
  sendRequest(buildUrl(`api/${path}`), {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });

/** Create a sample's image or clip. `size` is "thumbnail", or "original", which falls back to it. */
export function createPreview(sample, size) {
  if (state.kind === "embedding") return "No preview";
  const { sample_id } = sample;
  const src = buildUrl(`api/${size}`, { sample_id, version: state.version });
  const image = createElement("img", { src, alt: sample_id, draggable: false });
  image.onerror = () => image.replaceWith(size === "original" ? createPreview(sample, "thumbnail") : "No preview");
  return image;
}
