// What one request to a model shows: its reasoning, and its text with each hosted call where it happened.

/** @import { Sources } from "./sources.js" */
/** @import { Mark, SessionEvent } from "./types.js" */

import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { Prose } from "./prose.js";
import { disclosure } from "./widgets.js";

/** @typedef {{ start: number, calls: HTMLElement, prose: Prose }} Section Calls, and the text from the byte `start` on. */

const utf8 = new TextEncoder();

export class Attempt {
  #reasoning = h("p", { class: "reasoning", dir: "auto" });
  #thoughts = disclosure("Reasoning", () => this.#reasoning);
  #sources;
  /** @type {Section[]} */
  #sections = [];
  #text = "";
  /** @type {Mark[]} */
  #marks = [];
  #isStopped = false;
  element = h("div", "attempt", this.#thoughts);

  /** @param {Sources} sources @param {SessionEvent} first An imported response has no `model.request.started`. */
  constructor(sources, first) {
    const request = first.type === "model.request.started" ? first : undefined;
    this.#sources = sources;
    this.number = first.request;
    this.model = request && `${request.provider}/${request.model}`;
    /** Its text is the typed answer's JSON, which the end of the turn shows. */
    this.isForOutput = request?.forOutput;
    this.#thoughts.hidden = true;
    this.#addSection(0);
  }

  /** @param {SessionEvent<"agent.reasoning.delta">} delta */
  think({ text, offset }) {
    if (offset === 0) fill(this.#reasoning);
    this.#reasoning.append(text);
    this.#thoughts.hidden = false;
  }

  /** @param {SessionEvent<"agent.message.delta">} delta */
  write({ text, offset }) {
    this.#show(offset === 0 ? text : this.#text + text);
  }

  /** @param {HTMLElement} call @param {number} offset How many bytes of the text came before it. */
  addCall(call, offset) {
    const last = this.#sections.at(-1);
    (last && offset <= last.start ? last : this.#addSection(offset)).calls.append(call);
    this.#show(this.#text, this.#marks);
  }

  /** @param {SessionEvent<"agent.message">} message */
  finish({ text, sources, stopped }) {
    this.#isStopped = stopped === true;
    if (this.isForOutput) return;
    this.#show(text, this.#sources.cite(sources));
    // A cancel cut the text short. It stays, although the request fails.
    if (stopped) this.element.append(h("p", "stopped", icon("stop"), "Stopped here"));
  }

  /** Some providers report their searches only after the answer that came of them, so those are put before it. */
  placeLateCalls() {
    const [before, last] = this.#sections.slice(-2);
    if (before && last && last.start >= utf8.encode(this.#text).length) before.calls.append(...last.calls.children);
  }

  withdraw() {
    if (this.#isStopped) return;
    this.#thoughts.hidden = true;
    this.#show("");
  }

  /** @param {number} start */
  #addSection(start) {
    const section = { start, calls: h("div", "calls"), prose: new Prose((note) => this.#sources.reference(note)) };
    this.#sections.push(section);
    this.element.append(section.calls, section.prose.element);
    return section;
  }

  /** @param {string} text @param {Mark[]} marks */
  #show(text, marks = []) {
    if (this.isForOutput) return;
    [this.#text, this.#marks] = [text, marks];
    const bytes = utf8.encode(text);
    for (const [index, { start, prose }] of this.#sections.entries()) {
      const end = this.#sections[index + 1]?.start ?? Number.POSITIVE_INFINITY;
      const own = marks.filter((mark) => (index === 0 || mark.end > start) && mark.end <= end);
      const shifted = own.map((mark) => ({ ...mark, end: mark.end - start }));
      prose.show(new TextDecoder().decode(bytes.subarray(start, end)), shifted);
    }
  }
}
