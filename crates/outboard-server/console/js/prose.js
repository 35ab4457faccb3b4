// An answer's text. The server parses the Markdown, and this builds nodes from the outline that it returns.

/** @import { Mark, Piece } from "./types.js" */

import { outline } from "./api.js";
import { fill, h, outsideLink, patch } from "./dom.js";
import { isPassing, sleep } from "./http.js";

/** A longer answer is shown as plain text. */
const MAX_CHARACTERS = 200_000;
/** Deeper elements are left out, and their text is kept. */
const MAX_DEPTH = 32;
const REST_MILLISECONDS = 50;
const RETRY_MILLISECONDS = 2000;

export class Prose {
  /** @type {Set<Prose>} */
  static #stale = new Set();
  static #isDrawing = false;

  element = h("div", "prose");
  #text = "";
  /** @type {Mark[]} */
  #marks = [];
  #reference;

  /** @param {(note: number) => Node} reference Makes the mark for a footnote. */
  constructor(reference) {
    this.#reference = reference;
  }

  /** @param {string} text @param {Mark[]} [marks] */
  show(text, marks = []) {
    if (text === this.#text && JSON.stringify(marks) === JSON.stringify(this.#marks)) return;
    [this.#text, this.#marks] = [text, marks];
    Prose.#stale.add(this);
    if (!Prose.#isDrawing) Prose.#drawStale();
  }

  /** Has one request in flight at a time, for all the answers that changed, so a fast stream costs little more. */
  static async #drawStale() {
    Prose.#isDrawing = true;
    while (Prose.#stale.size > 0) {
      const batch = Prose.#takeBatch();
      const answers = batch.map((prose) => ({ text: prose.#text, marks: prose.#marks }));
      const isTooLong = answers.some(({ text }) => text.length > MAX_CHARACTERS);
      let willPass = false;
      const outlines = await (isTooLong ? Promise.resolve([]) : outline(answers)).catch((error) => {
        willPass = isPassing(error);
        return [];
      });
      for (const [index, prose] of batch.entries()) {
        const pieces = outlines[index];
        const plain = () => fill(h("div"), prose.#text && h("p", "plain", prose.#text));
        patch(prose.element, pieces ? build(pieces, prose.#reference) : plain());
        if (willPass) Prose.#stale.add(prose);
      }
      await sleep(willPass ? RETRY_MILLISECONDS : REST_MILLISECONDS);
    }
    Prose.#isDrawing = false;
  }

  /** The newest first, since those are on the screen. */
  static #takeBatch() {
    const batch = [];
    let characters = 0;
    for (const prose of [...Prose.#stale].reverse()) {
      characters += prose.#text.length;
      if (characters > MAX_CHARACTERS && batch.length > 0) break;
      Prose.#stale.delete(prose);
      batch.push(prose);
    }
    return batch;
  }
}

/** @param {Piece[]} pieces @param {(note: number) => Node} reference */
function build(pieces, reference) {
  const root = new DocumentFragment();
  /** @type {HTMLElement[]} */
  const open = [];
  for (const piece of pieces) {
    const parent = open[Math.min(open.length, MAX_DEPTH) - 1] ?? root;
    const element = container(piece);
    if (element) {
      if (open.push(element) <= MAX_DEPTH) parent.append(element);
    } else if (piece.kind === "close") open.pop();
    else if (piece.kind === "text") parent.append(piece.value);
    else if (piece.kind === "code") parent.append(h("code", {}, piece.value));
    else if (piece.kind === "note") parent.append(reference(piece.value));
    else parent.append(h(piece.kind === "rule" ? "hr" : "br"));
  }
  // Each block has the direction of its own language.
  for (const block of root.children) block.setAttribute("dir", block.matches("pre") ? "ltr" : "auto");
  root.normalize();
  return root;
}

/** @param {Piece} piece */
function container(piece) {
  switch (piece.kind) {
    case "open":
      return h(piece.value);
    case "link":
      return outsideLink(piece.value);
    case "list":
      return h("ol", { start: piece.value });
    case "cell":
      return h(piece.value.tag, `align-${piece.value.align}`);
  }
}
