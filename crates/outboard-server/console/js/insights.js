// The panel beside the transcript: what the session cost, and where each turn's time went.

/** @import { SessionEvent } from "./types.js" */

import { Bill, costChart } from "./cost.js";
import { fill, h, oncePerFrame } from "./dom.js";
import { Timeline } from "./timeline.js";
import { iconButton } from "./widgets.js";

export class Insights {
  /** @type {{ bill: Bill, timeline: Timeline }[]} */
  #turns = [];
  #cost = h("div");
  #timelines = h("div", "timelines");
  #drawCost = oncePerFrame(() => fill(this.#cost, costChart(this.#turns.map(({ bill }) => bill))));

  element = h(
    "aside",
    { id: "insights", popover: true, "aria-label": "Cost and timeline" },
    iconButton("close", "Close", { class: "icon-button hide-insights", popovertarget: "insights" }),
    h("section", { "aria-label": "Cost" }, h("h2", "eyebrow", "Cost"), this.#cost),
    h("section", { "aria-label": "Timeline" }, h("h2", "eyebrow", "Timeline"), this.#timelines),
  );

  constructor() {
    this.#drawCost();
  }

  /** @param {SessionEvent} event A stored one. */
  handle(event) {
    if (event.type === "user.message") {
      const timeline = new Timeline(event);
      this.#turns.push({ bill: new Bill(), timeline });
      this.#timelines.prepend(timeline.element);
    }
    const turn = this.#turns.at(-1);
    turn?.bill.handle(event);
    turn?.timeline.handle(event);
    this.#drawCost();
  }
}
