// Sends each of a session's messages once, and shows those that the server has stored but not begun to answer.

/** @import { Draft } from "./composer.js" */
/** @import { QueuedMessage, SessionEvent, TurnOptions } from "./types.js" */

import { readQueue, sendMessage, uniqueId, upload, withdraw } from "./api.js";
import { h, listView } from "./dom.js";
import { MAX_KEPT_CHARACTERS } from "./drafts.js";
import { counted, explain } from "./format.js";
import { guarded } from "./guard.js";
import { attempt, button, errorLine } from "./widgets.js";

const PREVIEW_CHARACTERS = 2000;

/**
 * A message that may or may not have arrived: its answer was lost, or the page was reloaded first.
 * @typedef {object} Unconfirmed
 * @property {string} text
 * @property {string[]} files The ids of its uploads.
 * @property {TurnOptions} [options]
 * @property {string[]} labels What tells its files from others, when they are attached again after a reload.
 * @property {string} idempotencyKey
 * @property {number} lastSeq Where the session's log ended when it was first sent.
 * @property {string[]} behind The keys of the messages that were queued then.
 */

export class Outbox {
  element = h("div", "outbox");
  /** @type {QueuedMessage[]} */
  #queued = [];
  #draw = listView(this.element, (/** @type {QueuedMessage} */ message) => this.#bubble(message));
  /** The keys of the messages that have begun or were withdrawn. @type {Set<string | undefined>} */
  #gone = new Set();
  /** @type {WeakMap<File, string>} */
  #uploads = new WeakMap();
  /** @type {Unconfirmed | null} */
  #unconfirmed;
  /** The unconfirmed message of an earlier page. Its text is back in the message box, and its files may not be. */
  #restored;
  #onWithdrawn;

  /** @param {string} session @param {(message: QueuedMessage) => void} [onWithdrawn] */
  constructor(session, onWithdrawn) {
    this.session = session;
    this.#onWithdrawn = onWithdrawn;
    this.#unconfirmed = JSON.parse(sessionStorage.getItem(`unconfirmed ${session}`) ?? "null");
    this.#restored = this.#unconfirmed;
  }

  /** @param {Draft} draft @param {number} lastSeq That of the last event whose effect the person could see. @param {TurnOptions} [chosen] */
  async send(draft, lastSeq, chosen) {
    const message = this.#repeatOf(draft) ?? (await this.#prepare(draft, lastSeq, chosen));
    this.#setUnconfirmed(message);
    const { text, files, options, idempotencyKey } = message;
    const { key } = await sendMessage(this.session, { text, files, options, lastSeq }, idempotencyKey).catch(
      (error) => {
        // A message that was refused has not arrived, and the next try may have another model.
        if (error.status < 500) this.#setUnconfirmed(null);
        throw error;
      },
    );
    this.#setUnconfirmed(null);
    this.#show([...this.#queued.filter((queued) => queued.key !== key), { key, text, files }]);
  }

  /** Shows what other tabs and programs have queued too. If that fails, the next call makes up for it. */
  async refresh() {
    const before = this.#queued;
    const queued = await readQueue(this.session).catch(() => before);
    if (this.#queued === before) this.#show(queued);
  }

  /** Notes that a turn has begun, and says whether its message is the unconfirmed one. @param {SessionEvent<"user.message">} event */
  began({ key = "", text, seq = 0 }) {
    const sent = this.#unconfirmed;
    const isConfirmed = text === sent?.text && seq > sent.lastSeq && !sent.behind.includes(key);
    if (isConfirmed) this.#setUnconfirmed(null);
    this.#forget(key);
    return isConfirmed;
  }

  /** The unconfirmed message, if this draft is another try at it. @param {Draft} draft */
  #repeatOf({ text, files }) {
    const earlier = this.#unconfirmed;
    if (earlier?.text !== text) return undefined;
    const hasLostFiles = earlier === this.#restored && files.length === 0;
    return hasLostFiles || files.map(label).join() === earlier.labels.join() ? earlier : undefined;
  }

  /** @param {Draft} draft @param {number} lastSeq @param {TurnOptions | undefined} options @returns {Promise<Unconfirmed>} */
  async #prepare({ text, files }, lastSeq, options) {
    const [ids, behind] = [await this.upload(files), this.#queued.map(({ key }) => key)];
    return { text, files: ids, options, labels: files.map(label), idempotencyKey: uniqueId(), lastSeq, behind };
  }

  /** Uploads each file once, and gives their ids. @param {File[]} files */
  upload(files) {
    const one = async (/** @type {File} */ file) => {
      const named = (/** @type {unknown} */ error) => Promise.reject(new Error(`“${file.name}”: ${explain(error)}`));
      const id = this.#uploads.get(file) ?? (await upload(this.session, file).catch(named)).id;
      this.#uploads.set(file, id);
      return id;
    };
    return Promise.all(files.map(one));
  }

  /** @param {Unconfirmed | null} message */
  #setUnconfirmed(message) {
    this.#unconfirmed = message;
    const name = `unconfirmed ${this.session}`;
    if (message && message.text.length <= MAX_KEPT_CHARACTERS) sessionStorage.setItem(name, JSON.stringify(message));
    else sessionStorage.removeItem(name);
  }

  /** @param {string} key */
  #forget(key) {
    this.#gone.add(key);
    if (this.#queued.some((queued) => queued.key === key)) this.#show(this.#queued);
  }

  /** @param {QueuedMessage[]} messages */
  #show(messages) {
    this.#queued = messages.filter(({ key }) => !this.#gone.has(key));
    this.#draw(this.#queued);
  }

  /** @param {QueuedMessage} message */
  #bubble(message) {
    const [{ key, text, files }, error] = [message, errorLine()];
    const takeBack = async () => {
      await withdraw(this.session, key);
      this.#onWithdrawn?.(message);
      this.#forget(key);
    };
    const control = guarded(button("Withdraw", { class: "text-button", click: () => attempt(error, takeBack) }));
    const preview = text.slice(0, PREVIEW_CHARACTERS) || counted(files.length, "file");
    const state = h("p", "turn-actions", h("span", "muted", "Queued"), control);
    return h("div", "user queued", h("p", "bubble", preview), state, error);
  }
}

/** @param {File} file */
function label({ name, size, lastModified }) {
  return `${name} ${size} ${lastModified}`;
}
