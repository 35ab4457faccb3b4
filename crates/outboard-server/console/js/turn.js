// One turn of the transcript, built up from its events.

/** @import { Ending, OpenSession, SessionEvent } from "./types.js" */

import { Attempt } from "./attempt.js";
import { Call } from "./call.js";
import { h } from "./dom.js";
import { Files } from "./files.js";
import { json, words } from "./format.js";
import { codeBlock } from "./payload.js";
import { Sources } from "./sources.js";
import { searchSuggestions } from "./suggestions.js";
import { TurnFooter } from "./turn-footer.js";
import { disclosure, notice } from "./widgets.js";

const AFTER_FAILURE = { retry: "Retrying.", fallback: "Falling back to the next model." };

export class Turn {
  #session;
  #files;
  #sources = new Sources();
  #flow = h("div", "flow");
  #footer = new TurnFooter();
  /** @type {Attempt | undefined} */
  #attempt;
  /** @type {Map<string, Call>} */
  #calls = new Map();
  /** How it last ended. @type {Ending | undefined} */
  ending;
  /** Where the page puts Edit, Retry and the like. */
  actions = h("div", "turn-actions");

  /** @param {OpenSession} session @param {SessionEvent<"user.message">} message */
  constructor(session, message) {
    const { turn, text, files = [] } = message;
    this.#session = session;
    this.#files = new Files(session);
    this.message = message;
    const attached = new Files(session);
    attached.add(files);
    this.question = h("div", "user", attached.element, text && h("p", "bubble", text));
    this.element = h(
      "article",
      { class: "turn", "aria-label": `Turn ${turn}` },
      this.question,
      this.#flow,
      this.#files.element,
      this.#sources.element,
      h("div", "turn-end", this.#footer.element, this.actions),
    );
    this.#footer.showRunning();
  }

  /** @param {SessionEvent} event */
  handle(event) {
    this.#footer.showRunning();
    switch (event.type) {
      case "model.request.started":
        return this.#attemptOf(event);
      case "agent.reasoning.delta":
        return this.#attempt?.think(event);
      case "agent.message.delta":
        return this.#attempt?.write(event);
      case "agent.message":
        return this.#attemptOf(event).finish(event);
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
      case "history.compacted":
        return this.#flow.append(compaction(event));
      case "session.error":
        return this.#flow.append(problem(event));
      case "turn.completed":
        return this.#complete(event);
      case "turn.undone":
        return this.#markUndone();
    }
  }

  /** A later turn has begun or the session is gone, so nothing here can run or be decided any more. */
  abandon() {
    this.#footer.abandon();
    for (const call of this.#calls.values()) call.abandon();
  }

  /** It stays in view, since its calls have run and its cost counts. */
  #markUndone() {
    this.abandon();
    this.actions.remove();
    this.element.classList.add("undone");
    this.#footer.showUndone();
  }

  /** @param {SessionEvent} event */
  #attemptOf(event) {
    if (!this.#attempt || this.#attempt.number !== event.request) {
      this.#attempt = new Attempt(this.#sources, event);
      this.#flow.append(this.#attempt.element);
    }
    return this.#attempt;
  }

  /** @param {SessionEvent<"tool.call.pending" | "tool.call.started" | "tool.call.completed">} event */
  #call(event) {
    let call = this.#calls.get(event.callId);
    if (!call) {
      call = new Call(this.#session, event);
      this.#calls.set(event.callId, call);
      if (event.executedBy === "provider" && event.type === "tool.call.started") {
        this.#attemptOf(event).addCall(call.element, event.textOffset ?? 0);
      } else this.#flow.append(call.element);
    }
    return call;
  }

  /** @param {SessionEvent<"model.request.completed">} event */
  #completeAttempt(event) {
    this.#footer.count(this.#attempt?.model ?? event.model, event);
    if (event.finishReason === "stop") this.#attempt?.placeLateCalls();
    const suggestions = event.providerMetadata?.google?.groundingMetadata?.searchEntryPoint?.renderedContent;
    if (suggestions) this.#flow.append(searchSuggestions(suggestions));
    if (event.finishReason === "pause") {
      this.#flow.append(notice("info", "pause", "Paused by the provider.", "The turn goes on in the next request."));
    }
  }

  /** @param {SessionEvent<"model.request.failed">} event */
  #failAttempt(event) {
    const [{ next, status, message }, model] = [event, this.#attempt?.model ?? "The model"];
    this.#footer.count(model, event);
    this.#attempt?.withdraw();
    // What stops a turn is told by the `session.error` or the ending that follows.
    if (next === "stop") return;
    const cause = `${model} failed${status ? ` with status ${status}` : ""}: ${message}`;
    this.#flow.append(notice("warning", "retry", AFTER_FAILURE[next], cause));
  }

  /** @param {SessionEvent<"turn.completed">} event */
  #complete(event) {
    const { status, output, files } = event;
    this.ending = status;
    if (status === "cancelled") for (const call of this.#calls.values()) call.abandon("Cancelled");
    this.#files.add(files);
    if (output !== undefined) this.#flow.append(h("div", {}, h("h3", "eyebrow", "Output"), codeBlock(json(output))));
    this.#footer.showEnd(event);
  }
}

/** @param {SessionEvent<"session.error">} event */
function problem({ kind, message, tools, fatal }) {
  // The agent's author meant the tool for another provider, so nothing is wrong.
  if (kind === "tool_skipped") return h("p", "skipped-tool", message);
  const chips = tools.length > 0 && h("div", "chips", ...tools.map((tool) => h("span", "chip", tool)));
  return notice(fatal ? "danger" : "warning", "alert", `${words(kind)}:`, message, chips);
}

/** @param {SessionEvent<"history.compacted">} event */
function compaction({ provider, model, summary, turns, steps }) {
  const whole = turns === 1 ? "the first turn" : `the first ${turns} turns`;
  const replaced = [turns > 0 && whole, steps > 0 && `the start of turn ${turns + 1}`].filter(Boolean).join(" and ");
  const text = summary && disclosure("Summary", () => h("p", { class: "reasoning", dir: "auto" }, summary));
  const what = `${provider}/${model} is now sent a summary in place of ${replaced}.`;
  return notice("info", "minus", "Summarised.", what, text ?? " The provider encrypts it.");
}
