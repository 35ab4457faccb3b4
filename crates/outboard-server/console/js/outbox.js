// Sends each of a session's messages once, and shows those that the server has stored but not begun to answer.

/** @import { Draft } from "./composer.js" */
/** @import { SessionEvent } from "./types.js" */

import { sendMessage, upload } from "./api.js";
import { MAX_KEPT_CHARACTERS } from "./composer.js";
import { fill, h } from "./dom.js";

const PREVIEW_CHARACTERS = 2000;

/**
 * A message that may or may not have arrived: its answer was lost, or the page was reloaded first.
 * @typedef {object} Unconfirmed
 * @property {string} text
 * @property {string[]} files The ids of its uploads.
 * @property {string[]} labels What tells those files from others, when they are attached again after a reload.
 * @property {string} idempotencyKey
 * @property {number} lastSeq Where the session's log ended when it was first sent.
 */

export class Outbox {
  element = h("div", "outbox");
  /** @type {{ key: string, preview: string }[]} */
  #queued;
  /** @type {Set<string | undefined>} */
  #begun = new Set();
  /** @type {WeakMap<File, string>} */
  #uploads = new WeakMap();
  /** @type {Unconfirmed | null} */
  #unconfirmed;
  /** The unconfirmed message of an earlier page. Its text is back in the message box, and its files are not. */
  #restored;

  /** @param {string} session */
  constructor(session) {
    this.session = session;
    this.#queued = JSON.parse(sessionStorage.getItem(`outbox ${session}`) ?? "[]");
    this.#unconfirmed = JSON.parse(sessionStorage.getItem(`unconfirmed ${session}`) ?? "null");
    this.#restored = this.#unconfirmed;
    this.#changed();
  }

  /** @param {Draft} draft @param {number} lastSeq That of the last event whose effect the person could see. */
  async send(draft, lastSeq) {
    const message = this.#repeatOf(draft) ?? (await this.#prepare(draft, lastSeq));
    this.#setUnconfirmed(message);
    const { text, files, idempotencyKey } = message;
    const { key } = await sendMessage(this.session, { text, files, lastSeq }, idempotencyKey);
    this.#setUnconfirmed(null);
    const preview = text.slice(0, PREVIEW_CHARACTERS) || draft.files.map((file) => file.name).join(", ");
    this.#queued = [...this.#queued.filter((queued) => queued.key !== key), { key, preview }];
    this.#changed();
  }

  /** Notes that a turn has begun, and says whether its message is the unconfirmed one. @param {SessionEvent<"user.message">} event */
  began({ key, text, seq = 0 }) {
    const isKnown = this.#queued.some((queued) => queued.key === key);
    const isConfirmed = !isKnown && text === this.#unconfirmed?.text && seq > this.#unconfirmed.lastSeq;
    if (isConfirmed) this.#setUnconfirmed(null);
    this.#begun.add(key);
    this.#changed();
    return isConfirmed;
  }

  /** The unconfirmed message, if this draft is another try at it. @param {Draft} draft */
  #repeatOf({ text, files }) {
    const earlier = this.#unconfirmed;
    if (earlier?.text !== text) return undefined;
    const hasLostFiles = earlier === this.#restored && files.length === 0;
    return hasLostFiles || files.map(label).join() === earlier.labels.join() ? earlier : undefined;
  }

  /** @param {Draft} draft @param {number} lastSeq @returns {Promise<Unconfirmed>} */
  async #prepare({ text, files }, lastSeq) {
    const idempotencyKey = crypto.getRandomValues(new Uint32Array(4)).join("-");
    const ids = await Promise.all(files.map((file) => this.#upload(file)));
    return { text, files: ids, labels: files.map(label), idempotencyKey, lastSeq };
  }

  /** @param {File} file */
  async #upload(file) {
    const id = this.#uploads.get(file) ?? (await upload(this.session, file)).id;
    this.#uploads.set(file, id);
    return id;
  }

  /** @param {Unconfirmed | null} message */
  #setUnconfirmed(message) {
    this.#unconfirmed = message;
    const name = `unconfirmed ${this.session}`;
    if (message && message.text.length <= MAX_KEPT_CHARACTERS) sessionStorage.setItem(name, JSON.stringify(message));
    else sessionStorage.removeItem(name);
  }

  #changed() {
    this.#queued = this.#queued.filter(({ key }) => !this.#begun.has(key));
    const bubbles = this.#queued.map(({ preview }) =>
      h("div", "user queued", h("p", "bubble", preview), h("span", "muted", "Queued")),
    );
    fill(this.element, ...bubbles);
    sessionStorage.setItem(`outbox ${this.session}`, JSON.stringify(this.#queued));
  }
}

/** @param {File} file */
function label({ name, size, lastModified }) {
  return `${name} ${size} ${lastModified}`;
}
