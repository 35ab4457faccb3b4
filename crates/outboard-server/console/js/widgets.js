// Small parts that several pages share.

/** @import { Attributes, Child } from "./dom.js" */
/** @import { IconName } from "./icons.js" */
/** @import { Status } from "./types.js" */

import { h } from "./dom.js";
import { explain, words } from "./format.js";
import { address } from "./http.js";
import { icon } from "./icons.js";

/** @type {Partial<Record<Status, string>>} */
const STATUS_NAMES = { limit: "Limit reached" };

/** @param {Status} status */
export function statusName(status) {
  return STATUS_NAMES[status] ?? words(status);
}

/** @param {Status} status */
export function statusBadge(status) {
  return h("span", { class: "status", "data-status": status }, statusName(status));
}

/** @param {IconName} name @param {string} label @param {Attributes} attributes */
export function iconButton(name, label, attributes) {
  const defaults = { type: "button", class: "icon-button", "aria-label": label, title: label };
  return h("button", { ...defaults, ...attributes }, icon(name));
}

export function brand() {
  return h("span", "brand", h("img", { src: address("console/icon.svg"), alt: "" }), "Outboard");
}

/** The bar at the top of a page. It also names the browser's tab. @param {string} title @param {Child[]} children */
export function pageHeader(title, ...children) {
  document.title = `${title} · Outboard`;
  const menu = iconButton("menu", "Open the menu", { class: "icon-button menu", popovertarget: "sidebar" });
  return h("header", "page-header", menu, h("h1", { title, dir: "auto" }, title), ...children);
}

/** @param {"info" | "warning" | "danger"} tone @param {IconName} name @param {string} title @param {Child[]} details */
export function notice(tone, name, title, ...details) {
  return h("div", `notice ${tone}`, icon(name), h("div", {}, h("strong", {}, title), " ", ...details));
}

/** A line that is hidden while it is empty, and read aloud when it is not. */
export function errorLine() {
  return h("p", { class: "error", role: "alert" });
}

/**
 * Does what a person asked for, and says in `line` why it failed.
 * @param {HTMLElement} line
 * @param {() => Promise<unknown>} action
 */
export async function attempt(line, action) {
  line.textContent = "";
  try {
    await action();
  } catch (error) {
    line.textContent = explain(error);
  }
}

/**
 * A `details` element whose content is built when it is first opened.
 * @param {string} label
 * @param {() => Node} build
 */
export function disclosure(label, build) {
  const details = h("details", "disclosure", h("summary", {}, icon("chevron"), label));
  details.addEventListener("toggle", () => details.append(build()), { once: true });
  return details;
}

/**
 * A form that runs `action` once at a time, however often it is submitted, and says why that failed.
 * @param {() => Promise<unknown>} action
 * @param {Child[]} children
 */
export function form(action, ...children) {
  const error = errorLine();
  const element = h("form", {}, ...children, error);
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    await attempt(error, action);
    element.ariaBusy = null;
  });
  return element;
}

/** @param {string} label @param {HTMLElement} control @param {string} [hint] */
export function field(label, control, hint) {
  return h("label", "field", h("span", {}, label), control, hint && h("span", "muted", hint));
}

/** @param {[value: string, label: string][]} options @param {Attributes} [attributes] */
export function select(options, attributes = {}) {
  return h("select", attributes, ...options.map(([value, label]) => h("option", { value }, label)));
}

/** @param {string} label @param {Attributes} attributes @param {IconName} [name] */
export function button(label, attributes, name) {
  return h("button", { type: "button", class: "button", ...attributes }, name && icon(name), label);
}

/** A table that scrolls sideways where it does not fit. A heading that starts with `>` is over figures. @param {string[]} headings @param {HTMLElement} body */
export function table(headings, body) {
  const heading = (/** @type {string} */ text) =>
    h("th", { scope: "col", class: text.startsWith(">") ? "eyebrow figure" : "eyebrow" }, text.replace(/^>/, ""));
  const head = h("thead", {}, h("tr", {}, ...headings.map(heading)));
  return h("div", { class: "table-scroller", tabindex: 0 }, h("table", "data-table", head, body));
}

/** @param {string} id */
export function sessionLink(id) {
  return `#/sessions/${encodeURIComponent(id)}`;
}
