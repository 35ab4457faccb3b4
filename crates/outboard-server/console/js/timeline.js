// One turn's requests and calls as bars on a common time axis.

/** @import { Ending, SessionEvent } from "./types.js" */

import { callName, hasFailed } from "./call.js";
import { fill, h, oncePerFrame } from "./dom.js";
import { duration } from "./format.js";

/** @typedef {{ kind: string, name: string, start: number, end?: number, outcome?: string, isFault?: boolean, wait?: number }} Span */

export class Timeline {
  element = h("div", "timeline");
  #turn;
  /** @type {Map<string, Span>} */
  #spans = new Map();
  /** Moves forward by each wait for a person, which can be days and would flatten every bar. */
  #origin;
  #now = 0;
  #isResting = false;
  /** The keys of the spans that were cut off. @type {string[]} */
  #stopped = [];
  #draw = oncePerFrame(() => {
    const total = this.#isResting ? duration(this.#now) : "running";
    const heading = h("h3", {}, `Turn ${this.#turn}`, h("span", "figure", total));
    fill(this.element, heading, h("ol", {}, ...[...this.#spans.values()].map((span) => row(span, this.#now))));
  });

  /** @param {SessionEvent<"user.message">} first */
  constructor({ turn, at }) {
    this.#turn = turn;
    this.#origin = Date.parse(at);
  }

  /** @param {SessionEvent} event A stored one. */
  handle(event) {
    const elapsed = Math.max(0, Date.parse(event.at) - this.#origin - this.#now);
    if (this.#isResting) {
      this.#origin += elapsed;
      this.#spans.set(`wait ${event.seq}`, { kind: "wait", name: "Waiting", start: this.#now, wait: elapsed });
    } else this.#now += elapsed;
    this.#isResting = event.type === "turn.completed";

    switch (event.type) {
      case "model.request.started":
        this.#spans.set(`request ${event.request}`, { kind: "model", name: event.model, start: this.#now });
        break;
      case "model.request.completed":
        this.#close(`request ${event.request}`, {});
        break;
      case "model.request.failed":
        // If it was stopped with no answer from the provider, the turn's end tells whether that was a fault.
        this.#close(`request ${event.request}`, { outcome: "failed", isFault: true });
        if (event.next === "stop" && !event.status) this.#stopped.push(`request ${event.request}`);
        break;
      case "tool.call.started": {
        const kind = event.executedBy === "provider" || event.via ? "hosted" : "application";
        this.#spans.set(`call ${event.callId}`, { kind, name: callName(event), start: this.#now });
        break;
      }
      case "tool.call.completed":
        this.#close(`call ${event.callId}`, { outcome: event.errorKind, isFault: hasFailed(event) });
        if (event.errorKind === "interrupted") this.#stopped.push(`call ${event.callId}`);
        break;
      case "turn.completed":
        this.#explainStops(event.status);
    }
    this.#draw();
  }

  /** @param {string} key @param {Partial<Span>} end */
  #close(key, end) {
    Object.assign(this.#spans.get(key) ?? {}, { end: this.#now, ...end });
  }

  /** @param {Ending} ending */
  #explainStops(ending) {
    const outcome = ending === "limit" ? "stopped" : ending;
    for (const key of this.#stopped.splice(0)) {
      if (ending === "cancelled" || ending === "limit")
        Object.assign(this.#spans.get(key) ?? {}, { outcome, isFault: false });
    }
  }
}

/** @param {Span} span @param {number} now */
function row({ kind, name, start, end, outcome, isFault, wait }, now) {
  const length = wait ?? (end === undefined ? undefined : end - start);
  const percent = (/** @type {number} */ time) => (100 * time) / (now || 1);
  const bar = h("span");
  bar.style.left = `min(${percent(start)}%, 100% - 3px)`;
  bar.style.width = wait === undefined ? `${percent((end ?? now) - start)}%` : "0";
  return h(
    "li",
    { class: kind, "data-state": isFault ? "failed" : length === undefined && "running" },
    h("span", { class: "clip", title: name }, name),
    h("span", "track", bar),
    h("span", "figure", outcome ?? (length === undefined ? "…" : duration(length))),
  );
}
