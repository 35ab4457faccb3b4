// The navigation and the list of sessions. On a narrow screen it is a drawer.

/** @import { Session } from "./types.js" */

import { listSessions, signOut } from "./api.js";
import { fill, h } from "./dom.js";
import { price, when } from "./format.js";
import { icon } from "./icons.js";
import { attempt, brand, errorLine, iconButton, statusBadge } from "./widgets.js";

const POLL_MILLISECONDS = 5000;

export class Sidebar {
  #list = h("ul", "sessions");
  #error = errorLine();
  #more = h("button", { type: "button", class: "button", hidden: true, click: () => this.#showMore() }, "Show older");
  #pages = 1;
  #shown = "";
  #isLoading = false;
  #isStale = false;

  element = h(
    "nav",
    { id: "sidebar", popover: true, "aria-label": "Console" },
    h("div", "sidebar-top", brand(), iconButton("leave", "Sign out", { click: signOut })),
    h("a", { class: "nav-link", href: "#/new" }, icon("plus"), "New session"),
    h("a", { class: "nav-link", href: "#/agents" }, icon("agents"), "Agents"),
    h("h2", "eyebrow", "Sessions"),
    h("div", "sidebar-list", this.#error, this.#list, this.#more),
  );

  constructor() {
    this.element.addEventListener("click", ({ target }) => {
      if (target instanceof Element && target.closest("a")) this.element.hidePopover();
    });
    setInterval(() => document.hidden || this.refresh(), POLL_MILLISECONDS);
  }

  navigated() {
    this.#markCurrent();
    this.refresh();
  }

  async refresh() {
    this.#isStale = true;
    if (this.#isLoading) return;
    this.#isLoading = true;
    while (this.#isStale) {
      this.#isStale = false;
      await attempt(this.#error, () => this.#load());
    }
    this.#isLoading = false;
  }

  #showMore() {
    this.#pages += 1;
    this.refresh();
  }

  async #load() {
    let { sessions, next } = await listSessions();
    for (let page = 1; next && page < this.#pages; page += 1) {
      const older = await listSessions(next);
      [sessions, next] = [[...sessions, ...older.sessions], older.next];
    }
    this.#more.hidden = !next;
    const shown = JSON.stringify(sessions);
    if (shown === this.#shown) return;
    this.#shown = shown;

    const focused = this.#list.querySelector("a:focus")?.getAttribute("href");
    fill(this.#list, ...sessions.map(row), sessions.length === 0 && h("li", "muted none", "None yet"));
    [...this.#list.querySelectorAll("a")].find((link) => link.hash === focused)?.focus();
    this.#markCurrent();
  }

  #markCurrent() {
    for (const link of this.element.querySelectorAll("a")) {
      link.ariaCurrent = `${location.hash || "#/new"}/`.startsWith(`${link.hash}/`) ? "page" : null;
    }
  }
}

/** @param {Session} session */
function row({ id, title, agent, status, cost, updated }) {
  const link = h(
    "a",
    { href: `#/sessions/${encodeURIComponent(id)}` },
    h("span", "session-title clip", title || "Untitled"),
    h("time", { datetime: updated }, when(updated)),
    h("span", "session-state", statusBadge(status), h("span", "clip", agent)),
    h("span", "figure", price(cost)),
  );
  return h("li", {}, link);
}
