// A call's input or output. Every provider has its own shapes, so these go by what the JSON holds.

import { h, outsideLink } from "./dom.js";
import { count, host, json } from "./format.js";

/** Where providers put what a hosted call is about. */
const SUBJECTS = ["query", "queries", "url", "urls", "code", "command", "commands", "snippet", "prompt"];
const MAX_DEPTH = 3;
const MAX_ITEMS = 100;
const FOLDED_CHARACTERS = 20_000;

/** @param {unknown} value @returns {value is Record<string, unknown>} */
export function isRecord(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON?.(value);
}

/** @param {unknown} value */
function asText(value) {
  const items = [value].flat();
  return items.every((item) => typeof item === "string") ? items.join("\n") : undefined;
}

/** The query, URL or code in a hosted call's input. @param {unknown} input @returns {string | undefined} */
export function subject(input) {
  if (!isRecord(input)) return asText(input);
  const found = SUBJECTS.map((key) => asText(input[key])).find(Boolean);
  return found ?? (isRecord(input.action) ? subject(input.action) : undefined);
}

/** How many results a search gave. @param {unknown} output */
export function resultCount(output) {
  return (isRecord(output) ? [output.sources, output.results] : [output]).find(Array.isArray)?.length;
}

/** Text as it is. A long one is folded, since a fetched page can be megabytes. @param {string} text */
export function codeBlock(text) {
  const block = h("pre", "code", text.slice(0, FOLDED_CHARACTERS));
  if (text.length > FOLDED_CHARACTERS) {
    const click = () => block.replaceChildren(text);
    block.append(
      "\n",
      h("button", { type: "button", class: "button", click }, `Show all ${count(text.length)} characters`),
    );
  }
  return block;
}

/**
 * Labelled blocks: a list of pages as links, an object by its fields but for its `type` tag, and anything else as text.
 * @param {string} label
 * @param {unknown} value
 * @returns {HTMLElement[]}
 */
export function fields(label, value, depth = 0) {
  const field = (/** @type {Node} */ content) => [h("div", {}, h("dt", "eyebrow", label), h("dd", {}, content))];
  const text = asText(value);
  if (text === "" || value === null || value === undefined) return [];
  if (text !== undefined) return field(codeBlock(text));
  if (typeof value !== "object") return field(h("code", {}, String(value)));

  const items = [value].flat();
  const pages = items.map(page).filter((item) => item !== undefined);
  if (Array.isArray(value) && pages.length === items.length)
    return field(h("ol", "results", ...pages.slice(0, MAX_ITEMS)));
  const entries = items.every(isRecord) ? items.flatMap(Object.entries) : undefined;
  if (!entries || entries.length > MAX_ITEMS || depth >= MAX_DEPTH) return field(codeBlock(json(value)));
  const content = entries.filter(([key]) => key !== "type");
  return content.flatMap(([key, inner]) => fields(key.replaceAll("_", " "), inner, depth + 1));
}

/** @param {unknown} item */
function page(item) {
  const url = isRecord(item) && asText(item.url ?? item.uri);
  if (!url) return undefined;
  return h("li", {}, outsideLink(url, asText(item.title) || url), " ", h("span", "muted", host(url)));
}
