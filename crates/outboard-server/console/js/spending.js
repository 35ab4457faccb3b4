// What was spent on each day, by key, model, tool and so on.

/** @import { UsageReport, UsageRow } from "./types.js" */

import { readUsage } from "./api.js";
import { fill, h, save } from "./dom.js";
import { count, dollars, explain, price, sum, words } from "./format.js";
import { download, retrying } from "./http.js";
import { isOperator } from "./sign-in.js";
import { attempt, button, errorLine, field, pageHeader, select, table } from "./widgets.js";

const DAY_MILLISECONDS = 86_400_000;
/** The dearest rows have a colour each, and the rest share one. */
const COLOURS = 6;
const MAX_ROWS = 200;

/** @type {[string, string][]} */
const PERIODS = [
  ["30", "Last 30 days"],
  ["7", "Last 7 days"],
  ["90", "Last 90 days"],
  ["this month", "This month"],
  ["last month", "Last month"],
];

/** @param {AbortSignal} signal Aborted when the person leaves. */
export async function spendingPage(signal) {
  const groupings = ["key", "model", "tool", "agent", ...(isOperator() ? ["tenant"] : []), "user"];
  const [by, period] = [select(groupings.map((name) => [name, words(name)])), select(PERIODS)];
  const [report, error] = [h("div", "report"), errorLine()];
  const query = () => {
    const days = daysOf(period.value);
    return { by: by.value, since: days[0] ?? "", until: isoDate(Date.parse(days.at(-1) ?? "") + DAY_MILLISECONDS) };
  };
  const load = async () => {
    const [asked, days] = [query(), daysOf(period.value)];
    const [whole, daily] = await Promise.all([readUsage(asked), readUsage({ ...asked, daily: "true" })]);
    if (JSON.stringify(asked) !== JSON.stringify(query())) return;
    fill(report, ...draw(whole, daily.rows, days));
    [report.ariaBusy, error.textContent] = [null, ""];
  };
  const change = () => {
    report.ariaBusy = "true";
    attempt(error, () => retrying(load, signal, (failure) => fill(error, `${explain(failure)} Trying again.`)));
  };
  const saveCsv = async () => {
    const path = `v1/usage?${new URLSearchParams({ ...query(), daily: "true", format: "csv" })}`;
    save(await download(path), `spending-by-${by.value}.csv`);
  };
  await load();

  const csv = button("CSV", { click: () => attempt(error, saveCsv) }, "download");
  const controls = h("div", { class: "toolbar", change }, field("By", by), field("Period", period), csv);
  return h(
    "div",
    "page",
    pageHeader("Spending"),
    h("div", "scroller", h("div", "column wide stack", controls, error, report)),
  );
}

/** @param {number} time */
function isoDate(time) {
  return new Date(time).toISOString().slice(0, 10);
}

/** The days of a period, which are those of UTC like a budget's. @param {string} period */
function daysOf(period) {
  const now = new Date();
  const [year, month, today] = [now.getUTCFullYear(), now.getUTCMonth(), Date.parse(isoDate(now.getTime()))];
  const [first, last] =
    period === "last month"
      ? [Date.UTC(year, month - 1), Date.UTC(year, month, 0)]
      : [period === "this month" ? Date.UTC(year, month) : today - (Number(period) - 1) * DAY_MILLISECONDS, today];
  return Array.from({ length: (last - first) / DAY_MILLISECONDS + 1 }, (_, day) =>
    isoDate(first + day * DAY_MILLISECONDS),
  );
}

/** @param {UsageReport} report @param {UsageRow[]} daily @param {string[]} days */
function draw({ by, rows, total }, daily, days) {
  if (rows.length === 0) return [h("p", "muted", "Nothing was used in this period.")];
  const figures = [
    [by === "tool" ? "Spent on tools" : "Spent", price(total.cost) || dollars(0)],
    ["Of that, tool fees", dollars(Number(total.toolFeesUsd))],
    by === "tool" ? ["Calls", count(total.calls)] : ["Requests", count(total.requests)],
  ];
  const headings = [words(by), ">Cost", ">Tool fees", ">Requests", ">Calls", ">Tokens in", ">Tokens out"];
  return [
    h("dl", "headline", ...figures.map(([name, value]) => h("div", {}, h("dt", "eyebrow", name), h("dd", {}, value)))),
    total.partial && h("p", "cost-missing", `≥ marks a lower bound. Not priced: ${total.cost.missing.join(", ")}`),
    chart(rows.slice(0, COLOURS), daily, days),
    table(headings, h("tbody", {}, ...rows.slice(0, MAX_ROWS).map(tableRow))),
    rows.length > MAX_ROWS && h("p", "muted", `The CSV has all ${count(rows.length)} rows.`),
  ];
}

/** @param {UsageRow} row @param {number} place */
function tableRow({ key, name, requests, calls, usage, toolFeesUsd, cost }, place) {
  const counts = [requests, calls, usage.inputTokens, usage.outputTokens].map((number) =>
    number ? count(number) : "–",
  );
  const amounts = [price(cost) || "–", Number(toolFeesUsd) > 0 ? dollars(Number(toolFeesUsd)) : "–"];
  const label = h(
    "th",
    { scope: "row", title: key },
    h("span", `swatch series-${Math.min(place, COLOURS)}`),
    h("bdi", {}, name ?? key),
  );
  return h("tr", {}, label, ...[...amounts, ...counts].map((text) => h("td", "figure", text)));
}

/** A stacked bar for each day. @param {UsageRow[]} coloured @param {UsageRow[]} daily @param {string[]} days */
function chart(coloured, daily, days) {
  const [byDay, keys] = [Map.groupBy(daily, (row) => row.day), coloured.map((row) => row.key)];
  const amounts = days.map((day) => {
    const shares = Array.from({ length: COLOURS + 1 }, () => 0);
    for (const { key, cost } of byDay.get(day) ?? []) {
      const series = keys.includes(key) ? keys.indexOf(key) : COLOURS;
      shares[series] = (shares[series] ?? 0) + Number(cost.usd ?? 0);
    }
    return shares;
  });
  const most = Math.max(...amounts.map(sum));
  const name = (/** @type {string | undefined} */ day) =>
    new Date(day ?? "").toLocaleDateString([], { month: "short", day: "numeric", timeZone: "UTC" });
  const bars = amounts.map((shares, index) => {
    const segments = shares.map((usd, series) => {
      const segment = h("span", `series-${series}`);
      segment.style.height = `${(100 * usd) / most}%`;
      return usd > 0 && segment;
    });
    const label = `${name(days[index])}: ${dollars(sum(shares))}`;
    return h("li", { title: label, "aria-label": label }, ...segments);
  });
  return h(
    "figure",
    "days",
    h("p", "muted figure", `${dollars(most)} a day`),
    h("ol", { "aria-label": "Spending by day" }, ...bars),
    h("figcaption", "muted", ...[name(days[0]), "Days in UTC", name(days.at(-1))].map((text) => h("span", {}, text))),
  );
}
