// The bar above a session: its title, which can be changed, its status, and Delete.

/** @import { OpenSession } from "./types.js" */

import { deleteSession, renameSession } from "./api.js";
import { fill, h } from "./dom.js";
import { guarded } from "./guard.js";
import { attempt, button, errorLine, form, iconButton, pageHeader, statusBadge } from "./widgets.js";

export class SessionHeader {
  #session;
  #onChange;
  #status = h("span", { role: "status" });
  #rename = iconButton("edit", "Rename the session", { click: () => this.#startRenaming() });
  #delete = guarded(iconButton("trash", "Delete the session", { click: () => this.#askToDelete() }));
  #bar;
  #title;
  #below = h("div", "below-header");

  /** @param {OpenSession} session @param {() => void} onChange */
  constructor(session, onChange) {
    this.#session = session;
    this.#onChange = onChange;
    this.#bar = pageHeader(
      "",
      h("span", "chip agent-name", h("span", "clip", session.agent)),
      this.#status,
      iconButton("chart", "Cost and timeline", { class: "icon-button show-insights", popovertarget: "insights" }),
      this.#rename,
      this.#delete,
    );
    this.#title = this.#bar.querySelector("h1") ?? h("h1");
    this.element = h("div", {}, this.#bar, this.#below);
    this.draw();
  }

  draw() {
    const title = this.#session.title || "Untitled";
    Object.assign(this.#title, { textContent: title, title });
    document.title = `${title} · Outboard`;
    fill(this.#status, statusBadge(this.#session.status));
  }

  showDeleted() {
    for (const part of [this.#rename, this.#delete, this.#status, this.#below]) part.remove();
  }

  #startRenaming() {
    const title = h("input", { "aria-label": "Title", dir: "auto", value: this.#session.title });
    const close = () => {
      fill(this.#below);
      this.#rename.focus();
    };
    const rename = async () => {
      this.#session.title = (await renameSession(this.#session.id, title.value.trim())).title;
      if (!this.#session.signal.aborted) this.draw();
      this.#onChange();
      close();
    };
    const content = form(rename, title, button("Cancel", { click: close }), h("button", "button primary", "Rename"));
    content.addEventListener("keydown", ({ key }) => key === "Escape" && close());
    fill(this.#below, content);
    title.select();
    title.focus();
  }

  #askToDelete() {
    if (!confirm(`Delete “${this.#session.title || "Untitled"}”, with its transcript and files?`)) return;
    const error = errorLine();
    fill(this.#below, error);
    attempt(error, async () => {
      await deleteSession(this.#session.id);
      if (!this.#session.signal.aborted) location.hash = "#/new";
    });
  }
}
