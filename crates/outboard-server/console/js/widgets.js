// Small parts that several pages share.

/** @import { Attributes, Child } from "./dom.js" */
/** @import { IconName } from "./icons.js" */
/** @import { Status } from "./types.js" */

import { address } from "./api.js";
import { h } from "./dom.js";
import { explain, words } from "./format.js";
import { icon } from "./icons.js";

/** @type {Partial<Record<Status, string>>} */
const STATUS_NAMES = { limit: "Limit reached" };

/** @param {Status} status */
export function statusBadge(status) {
  return h("span", { class: "status", "data-status": status }, STATUS_NAMES[status] ?? words(status));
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
  return h("header", "page-header", menu, h("h1", { title }, title), ...children);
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
