// The search box above the list of sessions, and its filters.

/** @import { Status } from "./types.js" */

import { h } from "./dom.js";
import { isOperator } from "./sign-in.js";
import { button, field, iconButton, select, statusName } from "./widgets.js";

/** @type {Status[]} */
const STATUSES = ["new", "running", "waiting", "done", "incomplete", "limit", "failed", "cancelled"];
const TYPING_MILLISECONDS = 200;

export class Filters {
  #text = h("input", { type: "search", placeholder: "Search", "aria-label": "Search the sessions", dir: "auto" });
  #status = select([
    ["", "Any"],
    ...STATUSES.map((status) => /** @type {[string, string]} */ ([status, statusName(status)])),
  ]);
  #agent = h("input");
  #tenant = h("input");
  #label = h("input", { placeholder: "user=ada" });
  #from = h("input", { type: "date", max: "9000-01-01" });
  #to = h("input", { type: "date", max: "9000-01-01" });
  #toggle = iconButton("filter", "Filters", { "aria-expanded": "false", click: () => this.#togglePanel() });
  #panel = h(
    "div",
    { class: "filter-panel", hidden: true },
    field("Status", this.#status),
    field("Agent", this.#agent),
    isOperator() && field("Tenant", this.#tenant),
    field("Metadata", this.#label),
    field("Updated from", this.#from),
    field("Updated to", this.#to),
    button("Clear", { type: "reset" }),
  );
  element = h(
    "form",
    { class: "filters", role: "search" },
    h("div", "search-row", this.#text, this.#toggle),
    this.#panel,
  );

  /** @param {() => void} onChange */
  constructor(onChange) {
    let timer = 0;
    const changed = () => {
      this.#toggle.classList.toggle(
        "active",
        Object.entries(this.query()).some(([name, value]) => name !== "q" && value),
      );
      onChange();
    };
    const soon = () => {
      clearTimeout(timer);
      timer = setTimeout(changed, TYPING_MILLISECONDS);
    };
    for (const type of ["input", "reset"]) this.element.addEventListener(type, soon);
    this.element.addEventListener("submit", (event) => event.preventDefault());
  }

  /** @returns {Record<string, string | undefined>} */
  query() {
    const given = (/** @type {{ value: string }} */ { value }) => value.trim() || undefined;
    const [key = "", ...value] = this.#label.value.split("=");
    return {
      q: given(this.#text),
      status: given(this.#status),
      agent: given(this.#agent),
      tenant: given(this.#tenant),
      [`metadata[${key.trim()}]`]: key.trim() ? value.join("=").trim() : undefined,
      since: startOfDay(this.#from.value, 0),
      until: startOfDay(this.#to.value, 1),
    };
  }

  #togglePanel() {
    this.#panel.hidden = !this.#panel.hidden;
    this.#toggle.ariaExpanded = String(!this.#panel.hidden);
  }
}

/** In the person's own time zone. @param {string} date @param {number} daysLater */
function startOfDay(date, daysLater) {
  const time = new Date(`${date}T00:00`);
  return Number.isNaN(time.setDate(time.getDate() + daysLater)) ? undefined : time.toISOString();
}
