// The line under a turn: how it ended, and what each of its models used.

/** @import { Cost, Ending, SessionEvent, Usage } from "./types.js" */

import { fill, h } from "./dom.js";
import { count, price, sum } from "./format.js";

/** @type {Partial<Record<Ending | "length" | "content_filter", string>>} */
const ENDINGS = {
  length: "Cut off at the limit on output tokens",
  content_filter: "The provider refused to answer",
  incomplete: "The provider cut the answer short",
  limit: "Stopped at a limit",
  failed: "No model gave an answer",
  cancelled: "Cancelled",
};

export class TurnFooter {
  element = h("footer");
  /** What each model's requests used. @type {Map<string, { usage?: Usage, cost?: Cost }[]>} */
  #requests = new Map();
  #finishReason = "";
  #isRunning = false;

  showRunning() {
    if (!this.#isRunning) fill(this.element, h("span", "working", "Working"));
    this.#isRunning = true;
  }

  /** @param {string} model @param {SessionEvent<"model.request.completed" | "model.request.failed">} end */
  count(model, end) {
    this.#finishReason = end.type === "model.request.completed" ? end.finishReason : "";
    if (end.usage || end.cost) this.#requests.set(model, [...(this.#requests.get(model) ?? []), end]);
  }

  /** @param {SessionEvent<"turn.completed">} end */
  showEnd({ status, usage, cost }) {
    const reason = this.#finishReason;
    const ending =
      ENDINGS[status === "incomplete" && (reason === "length" || reason === "content_filter") ? reason : status];
    const models = [...this.#requests].map(([model, requests]) => line(model, requests));
    const all = line(models.length > 1 ? "In all" : [...this.#requests.keys()].join(), [{ usage, cost }]);
    const lines = status === "waiting" ? [] : models.length > 1 ? [...models, all] : [all];
    this.#show(ending && h("strong", { class: "status", "data-status": status }, ending), h("div", {}, ...lines));
  }

  showUndone() {
    this.#show(h("strong", {}, "Taken back"), h("span", {}, "The model no longer sees this turn."));
  }

  /** The turn will never say how it ended. */
  abandon() {
    if (this.#isRunning) this.#show();
  }

  /** @param {import("./dom.js").Child[]} children */
  #show(...children) {
    this.#isRunning = false;
    fill(this.element, ...children);
  }
}

/** @param {string} name @param {{ usage?: Usage, cost?: Cost }[]} requests */
function line(name, requests) {
  /** @param {(number | string | undefined)[]} values */
  const total = (values) =>
    values.some((value) => value !== undefined) ? sum(values.map((value) => Number(value ?? 0))) : undefined;
  const input = total(requests.map(({ usage }) => usage?.inputTokens));
  const output = total(requests.map(({ usage }) => usage?.outputTokens));
  const usd = total(requests.map(({ cost }) => cost?.usd))?.toString();
  const status = requests.some(({ cost }) => cost?.status === "partial") ? "partial" : "estimated";
  const facts = [
    name,
    input !== undefined && `${count(input)} tokens in`,
    output !== undefined && `${count(output)} out`,
    price({ usd, status }),
  ];
  return h("p", {}, facts.filter(Boolean).join(" · "));
}
