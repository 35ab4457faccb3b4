// One turn of the transcript, built up from its events.

/** @import { Ending, SessionEvent } from "./types.js" */

import { Call } from "./call.js";
import { fill, h } from "./dom.js";
import { Files } from "./files.js";
import { count, json, price, words } from "./format.js";
import { icon } from "./icons.js";
import { codeBlock } from "./payload.js";
import { Prose } from "./prose.js";
import { Sources } from "./sources.js";
import { searchSuggestions } from "./suggestions.js";
import { disclosure, notice } from "./widgets.js";

/** The providers' words for a response that is to be continued. */
const PAUSES = ["pause_turn", "compaction", "CONTINUATION"];

const AFTER_FAILURE = { retry: "Retrying.", fallback: "Falling back to the next model." };

/** @type {Partial<Record<Ending, string>>} */
const ENDINGS = {
  incomplete: "The provider cut the answer short",
  limit: "Stopped at a limit",
  failed: "No model gave an answer",
  cancelled: "Cancelled",
};

/** What one HTTP attempt shows: its reasoning, its hosted calls, and then its text. */
class Attempt {
  #reasoning = h("p", "reasoning");
  #thoughts = disclosure("Reasoning", () => this.#reasoning);
  #isStopped = false;
  calls = h("div", "calls");

  /** @param {Sources} sources @param {SessionEvent<"model.request.started">} [request] An imported response has none. */
  constructor(sources, request) {
    this.model = request && `${request.provider}/${request.model}`;
    this.prose = new Prose((note) => sources.reference(note));
    /** Its text is the typed answer's JSON, which the end of the turn shows. */
    this.isForOutput = request?.forOutput;
    this.#thoughts.hidden = true;
    this.element = h("div", "attempt", this.#thoughts, this.calls, this.prose.element);
  }

  /** @param {SessionEvent<"agent.reasoning.delta">} delta */
  think({ text, offset }) {
    if (offset === 0) fill(this.#reasoning);
    this.#reasoning.append(text);
    this.#thoughts.hidden = false;
  }

  /** A cancel cut the text short. It stays, although the request fails. */
  markStopped() {
    this.#isStopped = true;
    if (!this.isForOutput) this.element.append(h("p", "stopped", icon("stop"), "Stopped here"));
  }

  withdraw() {
    if (this.#isStopped) return;
    this.#thoughts.hidden = true;
    this.prose.show("");
  }
}

export class Turn {
  #session;
  #files;
  #sources = new Sources();
  #flow = h("div", "flow");
  #footer = h("footer");
  /** @type {Attempt | undefined} */
  #attempt;
  /** @type {Map<string, Call>} */
  #calls = new Map();
  /** @type {Set<string>} */
  #models = new Set();
  #isRunning = false;
  /** How it last ended. @type {Ending | undefined} */
  ending;

  /** @param {string} session @param {SessionEvent<"user.message">} message */
  constructor(session, { turn, text, files = [] }) {
    this.#session = session;
    this.#files = new Files(session);
    const attached = new Files(session);
    attached.add(files);
    this.element = h(
      "article",
      { class: "turn", "aria-label": `Turn ${turn}` },
      h("div", "user", attached.element, text && h("p", "bubble", text)),
      this.#flow,
      this.#files.element,
      this.#sources.element,
      this.#footer,
    );
    this.#showRunning();
  }

  /** @param {SessionEvent} event */
  handle(event) {
    this.#showRunning();
    const attempt = this.#attempt;
    switch (event.type) {
      case "model.request.started":
        this.#attempt = new Attempt(this.#sources, event);
        return this.#flow.append(this.#attempt.element);
      case "agent.reasoning.delta":
        return attempt?.think(event);
      case "agent.message.delta":
        return attempt?.isForOutput || attempt?.prose.extend(event);
      case "agent.message":
        return this.#showMessage(event);
      case "model.request.completed":
        return this.#completeAttempt(event);
      case "model.request.failed":
        return this.#failAttempt(event);
      case "tool.call.pending":
      case "tool.call.started":
      case "tool.call.completed":
        return this.#call(event).handle(event);
      case "tool.call.decided":
        return this.#calls.get(event.callId)?.handle(event);
      case "session.error":
        return this.#flow.append(problem(event));
      case "turn.completed":
        return this.#complete(event);
      case "turn.undone":
        return this.#markUndone();
    }
  }

  /** A later turn has begun, so nothing here can run or be decided any more. */
  supersede() {
    if (this.#isRunning) fill(this.#footer);
    this.#abandonCalls();
  }

  /** It stays in view, since its calls have run and its cost counts. */
  #markUndone() {
    this.#abandonCalls();
    this.element.classList.add("undone");
    fill(this.#footer, h("strong", {}, "Taken back"), h("span", {}, "The model no longer sees this turn."));
    this.#isRunning = false;
  }

  /** @param {SessionEvent<"agent.message">} message */
  #showMessage({ text, sources, stopped }) {
    const attempt = this.#attempt ?? new Attempt(this.#sources);
    if (!this.#attempt) this.#flow.append(attempt.element);
    if (stopped) attempt.markStopped();
    if (!attempt.isForOutput) attempt.prose.show(text, this.#sources.cite(sources));
  }

  #abandonCalls() {
    for (const call of this.#calls.values()) call.abandon();
  }

  /** @param {SessionEvent<"tool.call.pending" | "tool.call.started" | "tool.call.completed">} event */
  #call(event) {
    let call = this.#calls.get(event.callId);
    if (!call) {
      call = new Call(this.#session, event);
      this.#calls.set(event.callId, call);
      const isInResponse = event.executedBy === "provider" && event.type === "tool.call.started";
      ((isInResponse && this.#attempt?.calls) || this.#flow).append(call.element);
    }
    return call;
  }

  /** @param {SessionEvent<"model.request.completed">} event */
  #completeAttempt({ stopReason, providerMetadata }) {
    if (this.#attempt?.model) this.#models.add(this.#attempt.model);
    const suggestions = providerMetadata?.google?.groundingMetadata?.searchEntryPoint?.renderedContent;
    if (suggestions) this.#flow.append(searchSuggestions(suggestions));
    if (PAUSES.includes(stopReason)) {
      this.#flow.append(notice("info", "pause", "Paused by the provider.", "The turn goes on in the next request."));
    }
  }

  /** @param {SessionEvent<"model.request.failed">} event */
  #failAttempt({ next, status, message }) {
    this.#attempt?.withdraw();
    // What stops a turn is told by the `session.error` or the ending that follows.
    if (next === "stop") return;
    const cause = `${this.#attempt?.model} failed${status ? ` with status ${status}` : ""}: ${message}`;
    this.#flow.append(notice("warning", "retry", AFTER_FAILURE[next], cause));
  }

  #showRunning() {
    if (!this.#isRunning) fill(this.#footer, h("span", "working", "Working"));
    this.#isRunning = true;
  }

  /** @param {SessionEvent<"turn.completed">} event */
  #complete({ status, usage, cost, output, files }) {
    this.#isRunning = false;
    this.ending = status;
    if (status === "cancelled") this.#abandonCalls();
    this.#files.add(files);
    if (output !== undefined) this.#flow.append(h("div", {}, h("h3", "eyebrow", "Output"), codeBlock(json(output))));
    const facts = [
      ...this.#models,
      usage.inputTokens !== undefined && `${count(usage.inputTokens)} tokens in`,
      usage.outputTokens !== undefined && `${count(usage.outputTokens)} out`,
      price(cost),
    ];
    const ending = ENDINGS[status];
    fill(
      this.#footer,
      ending && h("strong", { class: "status", "data-status": status }, ending),
      status !== "waiting" && h("span", {}, facts.filter(Boolean).join(" · ")),
    );
  }
}

/** @param {SessionEvent<"session.error">} event */
function problem({ kind, message, tools, fatal }) {
  // The agent's author meant the tool for another provider, so nothing is wrong.
  if (kind === "tool_skipped") return h("p", "skipped-tool", message);
  const chips = tools.length > 0 && h("div", "chips", ...tools.map((tool) => h("span", "chip", tool)));
  return notice(fatal ? "danger" : "warning", "alert", `${words(kind)}:`, message, chips);
}
