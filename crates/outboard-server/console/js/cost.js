// The chart of a session's cost, split into tokens and tool fees.

/** @import { Channel, Cost, SessionEvent } from "./types.js" */

import { h } from "./dom.js";
import { dollars, sum } from "./format.js";

/** @typedef {{ kind: "tokens" | "fees" | "stated", name: string, usd: number, parts: Map<string, number> }} Share */

/** @type {[Channel, string][]} */
const CHANNELS = [
  ["input", "Input"],
  ["cacheRead", "Cache reads"],
  ["cacheWrite", "Cache writes"],
  ["reasoning", "Reasoning"],
  ["output", "Output"],
];
/** Amounts are decimals, and their sums as floats can be this far off. */
const ROUNDING = 1e-9;

/** What one turn has cost so far. */
export class Bill {
  /** @type {Cost[]} */
  costs = [];

  /** @param {SessionEvent} event */
  handle(event) {
    if (!("cost" in event) || !event.cost) return;
    if (event.type === "turn.completed") this.costs = [event.cost];
    // A hosted call's fee is in its request's cost as well.
    else if (event.type !== "tool.call.completed" || event.executedBy === "application") this.costs.push(event.cost);
  }
}

/** @param {Bill[]} bills One for each turn. */
export function costChart(bills) {
  const total = split(bills.flatMap((bill) => bill.costs));
  if (total.usd === 0 && !total.isPartial) return h("p", "muted", "Nothing yet.");
  const turns = bills.map((bill) => split(bill.costs));
  const most = Math.max(...turns.map((turn) => turn.usd));
  const status = total.isPartial ? "partial" : total.isReported ? "reported" : "estimated";
  const byTurn = turns.map((turn, index) =>
    h("li", {}, h("span", {}, `Turn ${index + 1}`), bar(turn, most), h("span", "figure", amount(turn))),
  );
  return h(
    "div",
    "cost",
    h("p", "cost-total", h("strong", {}, amount(total)), h("span", total.isPartial ? "chip warning" : "chip", status)),
    bar(total, total.usd),
    h("dl", "legend", ...total.shares.flatMap(legend)),
    total.isPartial && h("p", "cost-missing", h("span", "swatch unpriced"), `Not priced: ${total.missing.join(", ")}`),
    turns.length > 1 && h("ol", "cost-turns", ...byTurn),
  );
}

/** @param {Cost[]} costs */
function split(costs) {
  const channels = CHANNELS.flatMap(([key, name]) => costs.map(({ parts }) => ({ name, usd: parts[key] })));
  const fees = costs.flatMap(({ parts }) => Object.entries(parts.serverTools ?? {}));
  const shares = [
    share("tokens", "Tokens", channels),
    share(
      "fees",
      "Tool fees",
      fees.map(([name, usd]) => ({ name, usd })),
    ),
  ];
  const usd = sum(costs.map((cost) => Number(cost.usd ?? 0)));
  const stated = usd - sum(shares.map((part) => part.usd));
  if (stated > ROUNDING) shares.push({ kind: "stated", name: "Reported as a total", usd: stated, parts: new Map() });
  return {
    usd,
    shares,
    isPartial: costs.some(({ status }) => status === "partial"),
    isReported: costs.every(({ status, usd }) => status === "reported" || usd === undefined),
    missing: [...new Set(costs.flatMap((cost) => cost.missing))],
  };
}

/** @param {Share["kind"]} kind @param {string} name @param {{ name: string, usd?: string }[]} items @returns {Share} */
function share(kind, name, items) {
  const parts = new Map();
  for (const item of items)
    if (Number(item.usd) > 0) parts.set(item.name, (parts.get(item.name) ?? 0) + Number(item.usd));
  return { kind, name, usd: sum([...parts.values()]), parts };
}

/** @param {ReturnType<typeof split>} cost */
function amount({ usd, isPartial }) {
  if (!isPartial) return usd > 0 ? dollars(usd) : "–";
  return usd > 0 ? `≥${dollars(usd)}` : "unknown";
}

/** @param {ReturnType<typeof split>} cost @param {number} full The amount that fills the width. */
function bar({ shares, isPartial }, full) {
  const paid = shares.filter(({ usd }) => usd > 0);
  const segments = paid.map(({ kind, usd }) => {
    const segment = h("span", kind);
    segment.style.width = `${(100 * usd) / full}%`;
    return segment;
  });
  const label = [...paid.map(({ name, usd }) => `${name} ${dollars(usd)}`), ...(isPartial ? ["partial"] : [])].join(
    ", ",
  );
  return h("div", { class: "bar", role: "img", "aria-label": label }, ...segments, isPartial && h("span", "unpriced"));
}

/** @param {Share} share */
function legend({ kind, name, usd, parts }) {
  if (usd === 0) return [];
  const lines = [...parts].map(([part, usd]) =>
    h("div", "part", h("dt", "clip", part), h("dd", "figure", dollars(usd))),
  );
  return [h("div", {}, h("dt", {}, h("span", `swatch ${kind}`), name), h("dd", "figure", dollars(usd))), ...lines];
}
