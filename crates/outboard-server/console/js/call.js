// A tool call in the transcript: one line that opens to its input and output, with a decision to make if it waits.

/** @import { IconName } from "./icons.js" */
/** @import { OpenSession, SessionEvent } from "./types.js" */

import { approvalForm } from "./approval.js";
import { fill, h } from "./dom.js";
import { counted, json, words } from "./format.js";
import { icon } from "./icons.js";
import { codeBlock, fields, resultCount, subject } from "./payload.js";
import { disclosure } from "./widgets.js";

/** @typedef {SessionEvent<"tool.call.pending" | "tool.call.started" | "tool.call.completed">} CallEvent */

/** A hosted call's icon, by a word in its name. @type {[RegExp, IconName][]} */
const ICONS = [
  [/search|grounding|retrieval|maps/i, "search"],
  [/fetch|url|visit|extractor/i, "globe"],
  [/code|shell|python|program|sandbox/i, "code"],
  [/image/i, "image"],
];
const SUBJECT_CHARACTERS = 300;

export class Call {
  #session;
  /** The provider ran it, or it was served in the provider's place. */
  #isHosted;
  #via;
  #chip;
  #icon;
  #title = h("span", "call-title clip");
  #subject = h("span", "call-subject clip");
  #state = h("span", "call-state");
  #body = h("div", "call-body");
  #approval = h("div", "approval");
  #summary;
  #details;
  /** @type {unknown} */
  #input;
  /** @type {SessionEvent<"tool.call.decided"> | undefined} */
  #decision;
  /** @type {SessionEvent<"tool.call.completed"> | undefined} */
  #end;

  /** @param {OpenSession} session @param {CallEvent} first */
  constructor(session, first) {
    const { name, executedBy } = first;
    this.#session = session;
    this.#via = "via" in first ? first.via : undefined;
    this.#isHosted = executedBy === "provider" || this.#via !== undefined;
    this.#icon = this.#isHosted ? (ICONS.find(([word]) => word.test(name))?.[1] ?? "cloud") : "function";
    const kind = this.#isHosted ? "hosted" : "application";
    this.#chip = h("span", `chip ${kind}`, this.#via ? `Via ${this.#via}` : words(kind));
    this.#summary = h(
      "summary",
      {},
      h("span", "call-icon", icon(this.#icon)),
      this.#title,
      this.#subject,
      this.#state,
      this.#chip,
      icon("chevron"),
    );
    this.#details = h("details", { toggle: () => this.#drawBody() }, this.#summary, this.#body);
    this.element = h("div", `call ${kind}`, this.#details, this.#approval);
  }

  /** @param {CallEvent | SessionEvent<"tool.call.decided">} event */
  handle(event) {
    if (this.#approval.contains(document.activeElement)) this.#summary.focus();
    const isAsking = event.type === "tool.call.pending" && event.needs === "decision";
    fill(this.#approval, isAsking && approvalForm(this.#session, event, this.#summary));
    if (event.type === "tool.call.decided") {
      this.#decision = event;
      this.#setState("decided", event.decision === "approve" ? "Approved" : "Denied");
    } else {
      this.#title.textContent = callName(event);
      if (event.type === "tool.call.completed") this.#complete(event);
      else this.#begin(event);
    }
    this.#drawBody();
  }

  /** It can no longer run or be decided. @param {"Cancelled" | "Not finished"} [why] */
  abandon(why = "Not finished") {
    fill(this.#approval);
    const isCutOff = this.#end ? this.#end.errorKind === "interrupted" : this.#decision?.decision !== "deny";
    if (isCutOff && this.element.dataset.state !== "abandoned") this.#setState("abandoned", why);
  }

  /** @param {SessionEvent<"tool.call.pending" | "tool.call.started">} event */
  #begin(event) {
    const { type, input } = event;
    const needsDecision = type === "tool.call.pending" && event.needs === "decision";
    this.#input = input;
    const about = (this.#isHosted && subject(input)) || JSON.stringify(input).replace(/^\{\}$/, "");
    this.#subject.textContent = needsDecision ? "" : about.slice(0, SUBJECT_CHARACTERS);
    if (type === "tool.call.pending")
      this.#setState("pending", needsDecision ? "Needs approval" : "Waiting for the caller");
    else this.#setState("running", "Running");
  }

  /** @param {SessionEvent<"tool.call.completed">} end */
  #complete(end) {
    this.#end = end;
    if (end.via) this.#chip.textContent = `Via ${end.via}`;
    const results = this.#icon === "search" ? resultCount(end.output) : undefined;
    if (end.isError) this.#setState(hasFailed(end) ? "failed" : "decided", words(end.errorKind ?? "failed"));
    else if (results !== undefined) this.#setState("done", counted(results, "result"));
    else this.#setState("done", this.#decision ? "Approved" : "");
  }

  /** @param {"pending" | "decided" | "running" | "done" | "failed" | "abandoned"} state @param {string} text */
  #setState(state, text) {
    this.element.dataset.state = state;
    this.#state.textContent = text;
  }

  #drawBody() {
    if (!this.#details.open) return;
    const [input, output] = [this.#input, this.#end?.output];
    const shown = (/** @type {unknown} */ value) => (this.#isHosted ? value : verbatim(value));
    fill(
      this.#body,
      h(
        "dl",
        {},
        ...fields("Input", shown(input)),
        ...fields("Reason for the decision", this.#decision?.reason),
        ...fields(this.#end && hasFailed(this.#end) ? "Error" : "Result", shown(output)),
      ),
      this.#isHosted && disclosure("JSON", () => codeBlock(json({ input, output }))),
    );
  }
}

/** A call that was denied or cut off has not failed. @param {SessionEvent<"tool.call.completed">} end */
export function hasFailed({ isError, errorKind }) {
  return isError && errorKind !== "denied" && errorKind !== "interrupted";
}

/** A person approves a call by its exact name. Otherwise the tool's label or name is shorter, except that one MCP server has many tools. @param {CallEvent} event */
export function callName({ type, action, name, tool }) {
  if (type === "tool.call.pending") return name;
  return action ?? (name.includes(tool) ? tool : name);
}

/** An application's own JSON is shown whole. @param {unknown} value */
function verbatim(value) {
  return value === undefined || typeof value === "string" ? value : json(value);
}
