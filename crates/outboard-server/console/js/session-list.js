// The rows of sessions. They hold still under the pointer and the keyboard, and are one stop for the Tab key.

/** @import { Session } from "./types.js" */

import { arrange, h, patch } from "./dom.js";
import { price, when } from "./format.js";
import { sessionLink, statusBadge } from "./widgets.js";

export class SessionList {
  element = h("ul", "sessions");
  #scroller;
  /** The latest, which may be waiting to be shown. @type {Session[]} */
  #sessions = [];
  /** @type {Map<string, { item: HTMLElement, link: HTMLAnchorElement, updated: string }>} */
  #rows = new Map();
  #isUnderPointer = false;

  /** @param {HTMLElement} scroller The element that it scrolls in. */
  constructor(scroller) {
    this.#scroller = scroller;
    for (const type of ["pointerenter", "pointerleave"]) {
      this.element.addEventListener(type, () => {
        this.#isUnderPointer = type === "pointerenter";
        // A finger leaves before its click arrives.
        setTimeout(() => this.#draw(), 100);
      });
    }
    this.element.addEventListener("focusout", () => setTimeout(() => this.#draw()));
    this.element.addEventListener("keydown", (event) => this.#moveFocus(event));
  }

  /** @param {Session[]} sessions @param {boolean} isAskedFor The person has just asked for them, so rows may move. */
  show(sessions, isAskedFor) {
    this.#sessions = sessions;
    this.#draw(isAskedFor);
  }

  /** Opens the session above or below the current one. @param {number} step */
  openNeighbour(step) {
    const links = this.#links();
    const next = links[links.findIndex((link) => link.ariaCurrent) + step];
    next?.scrollIntoView({ block: "nearest" });
    next?.click();
  }

  /** Marks the open session, and makes it the stop for the Tab key. */
  markCurrent() {
    const links = this.#links();
    const current = links.find((link) => link.hash === location.hash);
    const stop = links.find((link) => link === document.activeElement) ?? current ?? links[0];
    for (const link of links) {
      Object.assign(link, { ariaCurrent: link === current ? "page" : null, tabIndex: link === stop ? 0 : -1 });
    }
  }

  #links() {
    return [...this.element.querySelectorAll("a")];
  }

  /** @param {KeyboardEvent} event */
  #moveFocus(event) {
    const links = this.#links();
    const place = links.findIndex((link) => link.matches(":focus"));
    const next = { ArrowUp: place - 1, ArrowDown: place + 1, Home: 0, End: links.length - 1 }[event.key];
    if (next === undefined || event.altKey) return;
    event.preventDefault();
    links[next]?.focus();
    this.markCurrent();
  }

  #draw(isAskedFor = false) {
    const isHeld = !isAskedFor && (this.#isUnderPointer || this.element.contains(document.activeElement));
    const anchor = this.#anchor();
    const top = anchor?.offsetTop ?? 0;
    for (const session of this.#sessions) {
      const link = row(session);
      const shown = this.#rows.get(session.id);
      if (shown) patch(shown.link, link);
      else if (!isHeld) this.#rows.set(session.id, { item: h("li", {}, link), link, updated: session.updated });
      if (shown && !isHeld) shown.updated = session.updated;
    }
    if (isHeld) return;
    const wanted = new Set(this.#sessions.map(({ id }) => id));
    for (const id of this.#rows.keys()) if (!wanted.has(id)) this.#rows.delete(id);
    arrange(
      this.element,
      this.#sessions.flatMap(({ id }) => this.#rows.get(id)?.item ?? []),
    );
    if (anchor) this.#scroller.scrollTop += anchor.offsetTop - top;
    this.markCurrent();
  }

  /** If the list is scrolled, the first row in view that will not move up. It is kept where it is on the screen. */
  #anchor() {
    if (this.#scroller.scrollTop === 0) return undefined;
    const staying = this.#sessions.map(
      ({ id, updated }) => this.#rows.get(id)?.updated === updated && this.#rows.get(id),
    );
    return staying.flatMap((row) => (row ? row.item : [])).find((item) => item.offsetTop >= this.#scroller.scrollTop);
  }
}

/** @param {Session} session */
function row({ id, title, agent, tenant, status, cost, updated }) {
  return h(
    "a",
    { href: sessionLink(id) },
    h("span", { class: "session-title clip", dir: "auto" }, title || "Untitled"),
    h("time", { datetime: updated }, when(updated)),
    h("span", "session-state", statusBadge(status), h("span", "clip", tenant ? `${agent} · ${tenant}` : agent)),
    h("span", "figure", price(cost)),
  );
}
