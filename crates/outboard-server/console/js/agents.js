// The agents, each with what its models are sent.

/** @import { Agent, FunctionCheck, ModelCheck } from "./types.js" */

import { listAgents } from "./api.js";
import { fill, h, listView } from "./dom.js";
import { json, words } from "./format.js";
import { poll } from "./http.js";
import { icon } from "./icons.js";
import { codeBlock } from "./payload.js";
import { attempt, disclosure, errorLine, notice, pageHeader, table } from "./widgets.js";

const VERDICT_ICONS = /** @type {const} */ ({ sent: "check", served: "check", skipped: "minus", refused: "close" });
const PERMISSIONS = { allow: "Runs at once", ask: "Needs approval", deny: "Denied", hook: "The policy's hook decides" };

/** @param {AbortSignal} signal Aborted when the person leaves. */
export async function agentsPage(signal) {
  const [cards, none, error] = [h("div"), h("div"), errorLine()];
  const draw = listView(cards, card);
  const refresh = async () => {
    const agents = await listAgents();
    draw(agents);
    fill(none, agents.length === 0 && noAgents());
  };
  await refresh();
  poll(() => attempt(error, refresh), signal);
  return h("div", "page", pageHeader("Agents"), h("div", "scroller", h("div", "column wide", error, cards, none)));
}

export function noAgents() {
  const ways = [
    ["outboard serve --agents DIR", "Serve the agent files in a folder."],
    ["outboard sync FILE", "Register one with this server."],
    ["outboard serve --demo", "Try a scripted agent, with no key."],
  ];
  const items = ways.flatMap(([command, effect]) => [h("dt", {}, h("code", {}, command)), h("dd", "muted", effect)]);
  return h("div", "column home", h("h2", {}, "There is no agent to run yet"), h("dl", "ways", ...items));
}

/** @param {Agent} agent */
function card({ slug, version, definition, check, unavailable }) {
  const modelNotes = check?.models.flatMap((candidate) => candidate.notes.map((note) => `${candidate.model}: ${note}`));
  const notes = [...(check?.notes ?? []), ...(modelNotes ?? [])];
  const start = h("a", { class: "button", href: `#/new/${encodeURIComponent(slug)}` }, icon("plus"), "New session");
  const origin = h("span", "chip", version === undefined ? "set by the operator" : `version ${version}`);
  return h(
    "section",
    { class: "agent", "aria-label": slug },
    h("header", {}, h("h2", "clip", slug), origin, !unavailable && start),
    unavailable && notice("danger", "alert", "This server cannot run it:", unavailable),
    check && h("div", { class: "table-scroller", tabindex: 0 }, supportTable(check.models)),
    check?.functions?.length ? functionTable(check.functions) : undefined,
    notes.length > 0 && h("ul", "agent-notes", ...notes.map((note) => h("li", {}, note))),
    definition !== undefined && disclosure("Definition", () => codeBlock(json(definition))),
  );
}

/** @param {FunctionCheck[]} functions */
function functionTable(functions) {
  const row = (/** @type {FunctionCheck} */ { name, description, permission, isRunByCaller }) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, h("code", {}, name)),
      h(
        "td",
        {},
        h(
          "span",
          { class: { ask: "chip warning", deny: "chip danger" }[String(permission)] ?? "chip" },
          PERMISSIONS[permission],
        ),
      ),
      h("td", "muted", description, isRunByCaller && " The caller runs it."),
    );
  return table(["Function", "Approval", "Description"], h("tbody", {}, ...functions.map(row)));
}

/** A column for each model, and a row for each provider tool. @param {ModelCheck[]} models */
function supportTable(models) {
  const heads = models.map(({ provider, model, api, usable }, index) =>
    h(
      "th",
      { scope: "col" },
      h("span", "eyebrow", index === 0 ? "Model" : `Fallback ${index}`),
      h("div", {}, model, " ", !usable && h("span", "chip danger", "passed over")),
      h("div", "muted", `${provider} · ${api}`),
    ),
  );
  const rows = (models[0]?.tools ?? []).map(({ name }, index) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, h("code", {}, name)),
      ...models.map((candidate) => supportCell(candidate.tools[index])),
    ),
  );
  const none = h("tr", {}, h("td", { class: "muted", colspan: models.length + 1 }, "It has no provider tools."));
  const head = h("tr", {}, h("th", { scope: "col" }, h("span", "eyebrow", "Provider tool")), ...heads);
  return h(
    "table",
    "data-table support-table",
    h("thead", {}, head),
    h("tbody", {}, ...rows, rows.length === 0 && none),
  );
}

/** @param {ModelCheck["tools"][number] | undefined} tool */
function supportCell(tool) {
  const verdict = tool && h("span", `verdict ${tool.verdict}`, icon(VERDICT_ICONS[tool.verdict]), words(tool.verdict));
  return h("td", {}, verdict, h("div", "muted", tool?.reason));
}
