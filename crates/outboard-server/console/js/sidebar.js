// The navigation, and the search for sessions. On a narrow screen it is a drawer.

/** @import { IconName } from "./icons.js" */

import { listSessions } from "./api.js";
import { fill, h } from "./dom.js";
import { Filters } from "./filters.js";
import { poll } from "./http.js";
import { icon } from "./icons.js";
import { SessionList } from "./session-list.js";
import { signOut } from "./sign-in.js";
import { attempt, brand, button, errorLine, iconButton } from "./widgets.js";

/** @type {[string, IconName, string][]} */
const PAGES = [
  ["new", "plus", "New session"],
  ["agents", "agents", "Agents"],
  ["spending", "chart", "Spending"],
  ["keys", "key", "Keys"],
];

export class Sidebar {
  #links = PAGES.map(([path, name, label]) => h("a", { class: "nav-link", href: `#/${path}` }, icon(name), label));
  #filters = new Filters(() => this.#ask(1));
  #scroller = h("div", "sidebar-list");
  #list = new SessionList(this.#scroller);
  #none = h("p", "muted none");
  #error = errorLine();
  #more = button("Show older", { hidden: true, click: () => this.#ask(this.#pages + 1) });
  #pages = 1;
  /** The person has asked for a list that is not shown yet. */
  #isAskedFor = true;
  /** Each load has a number, and a slow one never replaces a later one. */
  #started = 0;
  #shown = 0;

  element = h(
    "nav",
    { id: "sidebar", popover: true, "aria-label": "Console" },
    h("div", "sidebar-top", brand(), iconButton("leave", "Sign out", { click: signOut })),
    ...this.#links,
    h("h2", "eyebrow", "Sessions"),
    this.#filters.element,
    fill(this.#scroller, this.#list.element, this.#none, this.#more),
    this.#error,
  );

  constructor() {
    this.element.addEventListener("click", ({ target }) => {
      if (target instanceof Element && target.closest("a")) this.element.hidePopover();
    });
    addEventListener("keydown", (event) => {
      const step = event.altKey && { ArrowUp: -1, ArrowDown: 1 }[event.key];
      if (!step || event.target instanceof HTMLSelectElement) return;
      event.preventDefault();
      this.#list.openNeighbour(step);
    });
    poll(() => this.refresh());
  }

  navigated() {
    for (const link of this.#links) {
      link.ariaCurrent = `${location.hash || "#/new"}/`.startsWith(`${link.hash}/`) ? "page" : null;
    }
    this.#list.markCurrent();
    this.refresh();
  }

  /** Whether the person is writing a search, so that a page which has just loaded must not take the focus. */
  isInUse() {
    return this.#filters.element.contains(document.activeElement);
  }

  refresh() {
    return attempt(this.#error, () => this.#load());
  }

  /** @param {number} pages */
  #ask(pages) {
    if (pages === 1) this.#scroller.scrollTop = 0;
    [this.#pages, this.#isAskedFor, this.#shown] = [pages, true, this.#started];
    this.refresh();
  }

  async #load() {
    const [number, query] = [++this.#started, this.#filters.query()];
    let { sessions, next } = await listSessions(query);
    for (let page = 1; next && page < this.#pages; page += 1) {
      const older = await listSessions({ ...query, after: next });
      [sessions, next] = [[...sessions, ...older.sessions], older.next];
    }
    if (number <= this.#shown) return;
    this.#list.show(sessions, this.#isAskedFor);
    [this.#shown, this.#isAskedFor] = [number, false];
    this.#more.hidden = !next;
    fill(this.#none, sessions.length === 0 && (Object.values(query).some(Boolean) ? "None found" : "None yet"));
  }
}
