// A turn's footnotes: each page or document once, in the order of first citation.

/** @import { Mark, Source } from "./types.js" */

import { h, outsideLink } from "./dom.js";
import { host } from "./format.js";

export class Sources {
  element = h("ol", { class: "sources", "aria-label": "Sources" });
  /** @type {Map<string, number>} */
  #numbers = new Map();
  /** @type {{ label: string, item: HTMLElement, quotes: Set<string> }[]} */
  #notes = [];

  /** Adds what a message cites, and returns the marks for its text. @param {Source[]} sources @returns {Mark[]} */
  cite(sources) {
    const end = (/** @type {Source} */ source) => source.end ?? Number.MAX_SAFE_INTEGER;
    return sources
      .toSorted((a, b) => end(a) - end(b))
      .flatMap((source) => {
        const note = this.#add(source);
        return note === undefined || source.end === undefined ? [] : [{ end: source.end, note }];
      });
  }

  /** The mark in the text, which leads to its note. @param {number} number */
  reference(number) {
    const note = this.#notes[number - 1];
    const names = { title: note?.label, "aria-label": `Source ${number}: ${note?.label}` };
    return h("button", { type: "button", class: "mark", ...names, click: () => note?.item.focus() }, String(number));
  }

  /** @param {Source} source */
  #add({ url, title, citedText }) {
    const identity = url || title || citedText;
    if (!identity) return undefined;
    const number = this.#numbers.get(identity) ?? this.#notes.length + 1;
    let note = this.#notes[number - 1];
    if (!note) {
      const label = title || identity;
      const item = h("li", { tabindex: -1 }, outsideLink(url, label), " ", h("span", "muted", host(url)));
      note = { label, item, quotes: new Set([label]) };
      this.#numbers.set(identity, number);
      this.#notes.push(note);
      this.element.append(item);
    }
    if (citedText && !note.quotes.has(citedText)) {
      note.quotes.add(citedText);
      note.item.append(h("blockquote", {}, citedText));
    }
    return number;
  }
}
