// The keys, with what each has spent. The holder of a key sees only that one.

/** @import { Key } from "./types.js" */

import { keyOf, listKeys, revokeKey } from "./api.js";
import { fill, h, listView } from "./dom.js";
import { count, dateAndTime, dollars } from "./format.js";
import { guarded } from "./guard.js";
import { poll, token } from "./http.js";
import { keyForm, PERIODS } from "./key-form.js";
import { isOperator } from "./sign-in.js";
import { attempt, button, errorLine, iconButton, notice, pageHeader, table } from "./widgets.js";

/** @param {AbortSignal} signal Aborted when the person leaves. */
export async function keysPage(signal) {
  const [panel, rows, error, stale] = [h("div"), h("tbody", "keys"), errorLine(), errorLine()];
  const none = h("p", "muted", "There are no keys yet. A key gives a customer sessions and a budget of their own.");
  const list = table(["Key", "Budget", "Limits", ""], rows);
  const create = isOperator() && button("New key", { class: "button primary", click: () => edit(undefined) }, "plus");

  /** @param {Key | undefined} key */
  const edit = (key) => {
    const done = (/** @type {Key | undefined} */ saved) => {
      fill(panel, saved?.secret && secretNotice(saved.name, saved.secret));
      (panel.querySelector("input") ?? (create || undefined))?.focus();
      attempt(stale, refresh);
    };
    fill(panel, keyForm(key, done)).querySelector("input")?.focus();
  };
  /** @param {Key} key */
  const revoke = ({ id, name }) =>
    confirm(`Revoke “${name}”? Its streams and turns end at once, and this cannot be undone.`) &&
    attempt(error, () => revokeKey(id).then(refresh));
  const draw = listView(rows, (/** @type {Key} */ key) =>
    row(key, [
      iconButton("edit", `Change ${key.name}`, { click: () => edit(key) }),
      guarded(iconButton("trash", `Revoke ${key.name}`, { click: () => revoke(key) })),
    ]),
  );
  const refresh = async () => {
    const keys = isOperator() ? await listKeys() : [await keyOf(token())].flatMap((key) => key ?? []);
    draw(keys);
    [list.hidden, none.hidden] = [keys.length === 0, keys.length > 0];
  };
  await refresh();
  // A row is built anew when its spending changes, which would take the focus from its buttons.
  poll(() => rows.contains(document.activeElement) || attempt(stale, refresh), signal);
  const content = h("div", "column wide stack", panel, error, stale, none, list);
  return h("div", "page", pageHeader("Keys", create), h("div", "scroller", content));
}

/** @param {string} name @param {string} secret */
function secretNotice(name, secret) {
  const box = h("input", { class: "secret", readonly: true, value: secret, "aria-label": "Secret" });
  box.addEventListener("focus", () => box.select());
  return notice("warning", "key", `Copy the secret of “${name}” now.`, "It is not shown again.", box);
}

/** @param {Key} key @param {HTMLElement[]} actions */
function row({ id, name, tenant, budget, spentUsd, agents, models, requestsPerMinute, expiresAt }, actions) {
  const hasExpired = expiresAt !== undefined && Date.parse(expiresAt) < Date.now();
  const limits = [
    agents && `Agents: ${agents.join(", ") || "none"}`,
    models && `Models: ${models.join(", ") || "none"}`,
    requestsPerMinute && `${count(requestsPerMinute)} requests a minute`,
    expiresAt && `${hasExpired ? "Expired" : "Expires"} ${dateAndTime(expiresAt)}`,
  ].flatMap((limit) => (limit ? h("div", {}, limit) : []));
  const spent = budget && [
    h(
      "div",
      {},
      `${dollars(Number(spentUsd))} of $${budget.usd.replace(/\.\d$/, "$&0")} ${PERIODS.find(([per]) => per === budget.per)?.[1]}`,
    ),
    h("meter", { value: spentUsd, max: budget.usd, high: 0.8 * Number(budget.usd), optimum: 0, "aria-label": "Spent" }),
  ];
  return h(
    "tr",
    {},
    h("th", { scope: "row" }, h("bdi", {}, name), h("div", "muted", tenant === id ? id : `${id} · ${tenant}`)),
    h("td", spent ? "" : "muted", ...(spent ?? ["No budget"])),
    h("td", "muted", ...(limits.length > 0 ? limits : ["No limits"])),
    h("td", "row-actions", ...(isOperator() ? actions : [])),
  );
}
