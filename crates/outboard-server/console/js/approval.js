// A call that waits for a decision: all of its input, and Approve and Deny.

/** @import { OpenSession, SessionEvent } from "./types.js" */

import { decide } from "./api.js";
import { fill, h } from "./dom.js";
import { counted, json, visible, words } from "./format.js";
import { guarded } from "./guard.js";
import { isRecord } from "./payload.js";
import { attempt, button, disclosure, errorLine } from "./widgets.js";

/** JSON that is longer, or has a new line in a string, is hard to read. */
const SHORT_CHARACTERS = 500;
const MAX_FIELDS = 100;

/** @param {OpenSession} session @param {SessionEvent<"tool.call.pending">} call @param {HTMLElement} summary Takes the focus afterwards. */
export function approvalForm(session, { callId, name, server, input }, summary) {
  const [error, actions] = [errorLine(), h("div", "approval-actions")];
  const reason = h("input", { placeholder: "Reason (Enter denies)", "aria-label": "Reason", dir: "auto" });
  /** @param {"approve" | "deny"} decision */
  const send = (decision) =>
    attempt(error, async () => {
      await decide(session.id, callId, { decision, reason: reason.value || undefined });
      // The decision takes effect only after the calls that are running, so until then the card says that it is made.
      if (actions.contains(document.activeElement)) summary.focus({ preventScroll: true });
      fill(actions, h("p", "muted", `${decision === "approve" ? "Approval" : "Denial"} queued`));
    });
  /** @param {"approve" | "deny"} decision @param {string} style */
  const choice = (decision, style) => guarded(button(words(decision), { class: style, click: () => send(decision) }));
  reason.addEventListener("keydown", ({ key, repeat, isComposing }) => {
    if (key === "Enter" && !repeat && !isComposing && reason.value.trim()) send("deny");
  });
  return h(
    "div",
    { role: "group", "aria-label": `Decide on ${name}` },
    server && h("p", "muted", `The provider would make this call on the MCP server ${server}.`),
    review(input),
    !session.readOnly && fill(actions, reason, choice("deny", "button"), choice("approve", "button primary")),
    error,
  );
}

/** Each field of a long input has a box of its own, so that a long one cannot push a short one out of view. @param {unknown} input */
function review(input) {
  const [whole, fields] = [json(input), leaves("", input)];
  const isShort = whole.length <= SHORT_CHARACTERS && !whole.includes("\\n");
  if (isShort || fields.length > MAX_FIELDS) return h("pre", "code", whole);
  const boxes = fields.map(([path, value]) => {
    const text = typeof value === "string" && value ? visible(value) : json(value);
    const lines = text.split("\n").length;
    const isLong = lines > 1 || text.length > SHORT_CHARACTERS;
    const extent = isLong && h("span", "muted", `${counted(lines, "line")}, ${counted(text.length, "character")}`);
    const box = h("pre", { class: "code", tabindex: isLong && 0 }, text);
    return h("div", {}, h("dt", {}, h("code", {}, visible(path)), extent), h("dd", {}, box));
  });
  return h(
    "div",
    "review",
    h("dl", {}, ...boxes),
    disclosure("JSON", () => h("pre", "code", whole)),
  );
}

/** @param {string} path @param {unknown} value @returns {[string, unknown][]} */
function leaves(path, value) {
  const entries = isRecord(value) || Array.isArray(value) ? Object.entries(value) : [];
  const inner = (/** @type {string} */ key) =>
    Array.isArray(value) ? `${path}[${key}]` : path ? `${path}.${key}` : key;
  return entries.length > 0 ? entries.flatMap(([key, item]) => leaves(inner(key), item)) : [[path, value]];
}
