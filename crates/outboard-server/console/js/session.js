// One session: its live transcript, the message box, and its cost and timeline.

/** @import { OpenSession, QueuedMessage, SessionEvent, Status } from "./types.js" */

import { cancel, getSession } from "./api.js";
import { Composer } from "./composer.js";
import { fill, followEnd, h } from "./dom.js";
import { loadFiles } from "./files.js";
import { guarded } from "./guard.js";
import { poll } from "./http.js";
import { Insights } from "./insights.js";
import { ModelPicker } from "./model-picker.js";
import { Outbox } from "./outbox.js";
import { SessionHeader } from "./session-header.js";
import { follow } from "./stream.js";
import { Turn } from "./turn.js";
import { offerActions } from "./turn-actions.js";
import { attempt, button, notice } from "./widgets.js";

/**
 * @param {string} id
 * @param {AbortSignal} signal Aborted when the person leaves.
 * @param {() => void} onChange Called when the session's status or title changes.
 */
export async function sessionPage(id, signal, onChange) {
  const session = await getSession(id);
  signal.throwIfAborted();
  const page = new SessionPage({ ...session, signal }, onChange);
  follow(id, signal, { onEvent: (event) => page.handle(event), onLink: (link) => page.showLink(link) });
  return page.element;
}

class SessionPage {
  #session;
  #onChange;
  #outbox;
  #composer;
  #picker;
  #header;
  #insights;
  #toEnd;
  /** Those that have not been taken back. @type {Turn[]} */
  #kept = [];
  #turns = h("div", "turns");
  #link = h("div", { role: "status" });
  /** The number of the turn that Stop is for. @type {number | undefined} */
  #stoppable;

  /** @param {OpenSession} session @param {() => void} onChange */
  constructor(session, onChange) {
    this.#session = session;
    this.#onChange = onChange;
    this.#outbox = new Outbox(session.id, (message) => this.#restore(message));
    this.#picker = new ModelPicker(session.id, session.signal);
    this.#composer = new Composer(session.id, (draft) =>
      this.#outbox.send(draft, session.lastSeq, this.#picker.options()).then(this.#toEnd),
    );
    this.#composer.element.append(this.#picker.element);
    this.#header = new SessionHeader(session, onChange);
    this.#insights = new Insights(session);

    const column = h("div", "column", this.#turns, this.#outbox.element);
    const scroller = h("section", { class: "scroller", tabindex: 0, "aria-label": "Transcript" }, column);
    this.#toEnd = followEnd(scroller, column);
    const dock = h(
      "div",
      "column dock",
      this.#link,
      session.readOnly ? readOnlyNotice(session) : this.#composer.element,
    );
    this.element = h("div", "session", h("div", "page", this.#header.element, scroller, dock), this.#insights.element);
    this.#showStatus();

    const readQueue = () => session.readOnly || !this.#isBusy() || this.#outbox.refresh();
    readQueue();
    poll(readQueue, session.signal);
  }

  /** @param {SessionEvent} event */
  handle(event) {
    if (event.type === "user.message") this.#beginTurn(event);
    else this.#kept.findLast(({ message }) => message.turn === event.turn)?.handle(event);
    if (event.type === "turn.undone") this.#kept = this.#kept.filter(({ message }) => message.turn !== event.turn);
    if (event.seq === undefined) return;
    this.#insights.handle(event);
    if (event.seq < this.#session.lastSeq) return;

    const [status, before] = [this.#statusAfter(event), this.#session.status];
    Object.assign(this.#session, { lastSeq: event.seq, status });
    this.#showControls();
    if (status !== before) {
      this.#showStatus();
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
    if (link !== "deleted") return;
    this.#session.readOnly = true;
    this.#kept.at(-1)?.abandon();
    this.#header.showDeleted();
    this.#outbox.element.remove();
    for (const box of this.element.querySelectorAll(".composer")) box.remove();
    this.#showControls();
    this.#onChange();
  }

  #isBusy() {
    return this.#session.status === "running" || this.#session.status === "waiting";
  }

  /** @param {SessionEvent} event @returns {Status} */
  #statusAfter(event) {
    if (event.type === "turn.completed") return event.status;
    if (event.type === "turn.undone" || event.type === "session.imported") return this.#kept.at(-1)?.ending ?? "new";
    return "running";
  }

  /** @param {SessionEvent<"user.message">} message */
  #beginTurn(message) {
    this.#kept.at(-1)?.abandon();
    const turn = new Turn(this.#session, message);
    this.#kept.push(turn);
    this.#turns.append(turn.element);
    if (this.#outbox.began(message)) this.#composer.confirm(message.text);
    if (!this.#session.title) {
      this.#session.title = message.text.slice(0, 200);
      this.#header.draw();
    }
  }

  /** A message that was withdrawn goes back into the box. @param {QueuedMessage} message */
  #restore({ text, files }) {
    this.#composer.add({ text, files: [] });
    this.#composer.inheritFocus();
    attempt(this.#composer.error, async () =>
      this.#composer.add({ text: "", files: await loadFiles(this.#session.id, files) }),
    );
  }

  #showStatus() {
    this.#header.draw();
    const isWaiting = this.#session.status === "waiting";
    this.#composer.warn(isWaiting ? "Sending a message denies every call that is waiting." : undefined);
  }

  #showControls() {
    this.#showStop(this.#isBusy() ? this.#kept.at(-1)?.message.turn : undefined);
    offerActions({
      session: this.#session,
      outbox: this.#outbox,
      turns: () => this.#kept,
      options: () => this.#picker.options(),
      onControlGone: () => this.#composer.inheritFocus(),
    });
  }

  /** Each turn gets a button of its own, so a press that was aimed at one turn never stops the next. @param {number | undefined} turn */
  #showStop(turn) {
    if (turn === this.#stoppable) return;
    this.#stoppable = turn;
    const { actions, error } = this.#composer;
    if (actions.contains(document.activeElement)) this.#composer.inheritFocus();
    fill(actions);
    if (turn === undefined) return;
    fill(
      actions,
      guarded(button("Stop", { click: () => attempt(error, () => cancel(this.#session.id, turn)) }, "stop")),
    );
  }
}

/** @param {OpenSession} session */
function readOnlyNotice({ metadata }) {
  const why =
    metadata.source === "gateway"
      ? "This conversation came through the gateway, and only its client can continue it."
      : "Its agent was deleted, or another program runs it.";
  return notice("info", "pause", "Read only.", why);
}
