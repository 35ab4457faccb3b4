// One turn's requests and calls as bars on a common time axis.

/** @import { SessionEvent } from "./types.js" */

import { callName } from "./call.js";
import { fill, h, oncePerFrame } from "./dom.js";
import { duration } from "./format.js";

/** @typedef {{ kind: string, name: string, start: number, end?: number, hasFailed?: boolean, wait?: number }} Span */

export class Timeline {
  element = h("div", "timeline");
  #turn;
  /** @type {Map<string, Span>} */
  #spans = new Map();
  /** Moves forward by each wait for a person, which can be days and would flatten every bar. */
  #origin;
  #now = 0;
  #isResting = false;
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
      case "model.request.failed":
        this.#close(`request ${event.request}`, event.type === "model.request.failed");
        break;
      case "tool.call.started": {
        const kind = event.executedBy === "provider" || event.via ? "hosted" : "application";
        this.#spans.set(`call ${event.callId}`, { kind, name: callName(event), start: this.#now });
        break;
      }
      case "tool.call.completed":
        this.#close(`call ${event.callId}`, event.isError);
    }
    this.#draw();
  }

  /** @param {string} key @param {boolean} hasFailed */
  #close(key, hasFailed) {
    const span = this.#spans.get(key);
    if (span) Object.assign(span, { end: this.#now, hasFailed });
  }
}

/** @param {Span} span @param {number} now */
function row({ kind, name, start, end, hasFailed, wait }, now) {
  const length = wait ?? (end === undefined ? undefined : end - start);
  const percent = (/** @type {number} */ time) => (100 * time) / (now || 1);
  const bar = h("span");
  bar.style.left = `min(${percent(start)}%, 100% - 3px)`;
  bar.style.width = wait === undefined ? `${percent((end ?? now) - start)}%` : "0";
  return h(
    "li",
    { class: kind, "data-state": hasFailed ? "failed" : length === undefined && "running" },
    h("span", { class: "clip", title: name }, name),
    h("span", "track", bar),
    h("span", "figure", hasFailed ? "failed" : length === undefined ? "…" : duration(length)),
  );
}
