// The panel beside the transcript: what the session is, what it cost, and where each turn's time went.

/** @import { Session, SessionEvent } from "./types.js" */

import { Bill, costChart } from "./cost.js";
import { fill, h, oncePerFrame } from "./dom.js";
import { dateAndTime } from "./format.js";
import { Timeline } from "./timeline.js";
import { iconButton } from "./widgets.js";

export class Insights {
  /** @type {Map<number, { bill: Bill, timeline: Timeline }>} */
  #turns = new Map();
  #cost = h("div");
  #timelines = h("div", "timelines");
  #drawCost = oncePerFrame(() => fill(this.#cost, costChart([...this.#turns.values()].map(({ bill }) => bill))));

  element = h(
    "aside",
    { id: "insights", popover: true, "aria-label": "Cost and timeline" },
    iconButton("close", "Close", { class: "icon-button hide-insights", popovertarget: "insights" }),
    h("section", { "aria-label": "Cost" }, h("h2", "eyebrow", "Cost"), this.#cost),
    h("section", { "aria-label": "Timeline" }, h("h2", "eyebrow", "Timeline"), this.#timelines),
  );

  /** @param {Session} session */
  constructor(session) {
    this.element.lastElementChild?.before(about(session));
    this.#drawCost();
  }

  /** @param {SessionEvent} event A stored one. */
  handle(event) {
    if (event.type === "user.message") {
      const timeline = new Timeline(event);
      this.#turns.set(event.turn, { bill: new Bill(), timeline });
      this.#timelines.prepend(timeline.element);
    }
    const turn = this.#turns.get(event.turn);
    turn?.bill.handle(event);
    if (event.type !== "turn.undone") turn?.timeline.handle(event);
    this.#drawCost();
  }
}

/** @param {Session} session */
function about({ id, agent, agentVersion, tenant, created, metadata }) {
  const facts = [
    ["Id", id],
    ["Agent", agentVersion === undefined ? agent : `${agent}, version ${agentVersion}`],
    ["Tenant", tenant],
    ["Created", dateAndTime(created)],
  ];
  /** @param {(string | undefined)[][]} rows */
  const list = (rows) =>
    h(
      "dl",
      "facts",
      ...rows.flatMap(([name, value]) =>
        value === undefined ? [] : [h("dt", {}, name), h("dd", { dir: "auto" }, value)],
      ),
    );
  const labels = Object.entries(metadata);
  return h(
    "section",
    { "aria-label": "Session" },
    h("h2", "eyebrow", "Session"),
    list(facts),
    labels.length > 0 && h("h2", "eyebrow metadata", "Metadata"),
    labels.length > 0 && list(labels),
  );
}
