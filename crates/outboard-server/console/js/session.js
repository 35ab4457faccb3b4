// One session: its live transcript, the message box, and its cost and timeline.

/** @import { Session, SessionEvent, Status } from "./types.js" */

import { cancel, deleteSession, getSession } from "./api.js";
import { Composer } from "./composer.js";
import { fill, followEnd, h } from "./dom.js";
import { guarded } from "./guard.js";
import { icon } from "./icons.js";
import { Insights } from "./insights.js";
import { Outbox } from "./outbox.js";
import { follow } from "./stream.js";
import { Turn } from "./turn.js";
import { attempt, iconButton, notice, pageHeader, statusBadge } from "./widgets.js";

/**
 * @param {string} id
 * @param {AbortSignal} signal Aborted when the person leaves.
 * @param {() => void} onChange Called when the session's status changes.
 */
export async function sessionPage(id, signal, onChange) {
  const session = await getSession(id);
  signal.throwIfAborted();
  const page = new SessionPage(session, signal, onChange);
  follow(id, signal, { onEvent: (event) => page.handle(event), onLink: (link) => page.showLink(link) });
  return page.element;
}

class SessionPage {
  #session;
  #signal;
  #onChange;
  #outbox;
  #composer;
  #header;
  #toEnd;
  /** Those that have not been taken back, with their numbers. @type {{ number: number, view: Turn }[]} */
  #kept = [];
  #insights = new Insights();
  #turns = h("div", "turns");
  #status = h("span", { role: "status" });
  #link = h("div", { role: "status" });
  /** The number of the turn that Stop is for. @type {number | undefined} */
  #stoppable;

  /** @param {Session} session @param {AbortSignal} signal @param {() => void} onChange */
  constructor(session, signal, onChange) {
    this.#session = session;
    this.#signal = signal;
    this.#onChange = onChange;
    this.#outbox = new Outbox(session.id);
    this.#composer = new Composer(session.id, (draft) => this.#outbox.send(draft, session.lastSeq).then(this.#toEnd));
    this.#header = this.#buildHeader();

    const column = h("div", "column", this.#turns, this.#outbox.element);
    const scroller = h("section", { class: "scroller", tabindex: 0, "aria-label": "Transcript" }, column);
    this.#toEnd = followEnd(scroller, column);
    const page = h("div", "page", this.#header, scroller, h("div", "column dock", this.#link, this.#composer.element));
    this.element = h("div", "session", page, this.#insights.element);
    this.#showStatus(session.status);
  }

  /** @param {SessionEvent} event */
  handle(event) {
    if (event.type === "user.message") this.#beginTurn(event);
    else this.#kept.findLast(({ number }) => number === event.turn)?.view.handle(event);
    if (event.type === "turn.undone") this.#kept = this.#kept.filter(({ number }) => number !== event.turn);
    if (event.seq === undefined) return;
    this.#insights.handle(event);
    if (event.seq < this.#session.lastSeq) return;
    this.#session.lastSeq = event.seq;
    const status = this.#statusAfter(event);
    this.#showStop(status === "running" || status === "waiting" ? this.#kept.at(-1)?.number : undefined);
    if (status !== this.#session.status) {
      this.#showStatus(status);
      this.#onChange();
    }
  }

  /** @param {"live" | "lost" | "deleted"} link */
  showLink(link) {
    fill(
      this.#link,
      link === "lost" && notice("warning", "retry", "Reconnecting.", "Nothing is lost: turns run on the server."),
      link === "deleted" && notice("danger", "alert", "This session has been deleted."),
    );
  }

  /** @param {SessionEvent} event @returns {Status} */
  #statusAfter(event) {
    if (event.type === "turn.completed") return event.status;
    if (event.type === "turn.undone" || event.type === "session.imported")
      return this.#kept.at(-1)?.view.ending ?? "new";
    return "running";
  }

  /** @param {SessionEvent<"user.message">} message */
  #beginTurn(message) {
    this.#kept.at(-1)?.view.supersede();
    const view = new Turn(this.#session.id, message);
    this.#kept.push({ number: message.turn, view });
    this.#turns.append(view.element);
    if (this.#outbox.began(message)) this.#composer.clear(message.text);
    if (!this.#session.title) {
      this.#session.title = message.text.slice(0, 200);
      const header = this.#buildHeader();
      this.#header.replaceWith(header);
      this.#header = header;
    }
  }

  #buildHeader() {
    return pageHeader(
      this.#session.title || "Untitled",
      h("span", "chip agent-name", h("span", "clip", this.#session.agent)),
      this.#status,
      iconButton("chart", "Cost and timeline", { class: "icon-button show-insights", popovertarget: "insights" }),
      guarded(iconButton("trash", "Delete the session", { click: () => this.#delete() })),
    );
  }

  /** @param {Status} status */
  #showStatus(status) {
    this.#session.status = status;
    fill(this.#status, statusBadge(status));
    this.#composer.warn(status === "waiting" ? "Sending a message denies every call that is waiting." : undefined);
  }

  /** Each turn gets a button of its own, so a press that was aimed at one turn never stops the next. @param {number | undefined} turn */
  #showStop(turn) {
    if (turn === this.#stoppable) return;
    this.#stoppable = turn;
    const { actions, error } = this.#composer;
    if (actions.contains(document.activeElement)) this.#composer.inheritFocus();
    fill(actions);
    if (turn === undefined) return;
    const click = () => attempt(error, () => cancel(this.#session.id, turn));
    fill(actions, guarded(h("button", { type: "button", class: "button", click }, icon("stop"), "Stop")));
  }

  #delete() {
    if (!confirm(`Delete “${this.#session.title || "Untitled"}”, with its transcript and files?`)) return;
    attempt(this.#composer.error, async () => {
      await deleteSession(this.#session.id);
      if (!this.#signal.aborted) location.hash = "#/new";
    });
  }
}
