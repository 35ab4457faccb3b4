// Sends a session's messages, and shows those that the server has stored but not begun to answer.

/** @import { Draft } from "./composer.js" */

import { sendMessage, upload } from "./api.js";
import { fill, h } from "./dom.js";

const PREVIEW_CHARACTERS = 2000;

export class Outbox {
  element = h("div", "outbox");
  /** @type {{ key: string, preview: string }[]} */
  #queued;
  /** @type {Set<string | undefined>} */
  #begun = new Set();
  /** @type {WeakMap<File, string>} */
  #uploads = new WeakMap();
  /** Sending this again, after its answer was lost, must not add it twice. */
  #unconfirmed = { body: "", idempotencyKey: "" };

  /** @param {string} session */
  constructor(session) {
    this.session = session;
    this.#queued = JSON.parse(sessionStorage.getItem(`outbox ${session}`) ?? "[]");
    this.#changed();
  }

  /** @param {Draft} draft */
  async send({ text, files }) {
    const message = { text, files: await Promise.all(files.map((file) => this.#upload(file))) };
    const body = JSON.stringify(message);
    if (body !== this.#unconfirmed.body) {
      this.#unconfirmed = { body, idempotencyKey: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    }
    const { key } = await sendMessage(this.session, message, this.#unconfirmed.idempotencyKey);
    this.#unconfirmed.body = "";
    const preview = text.slice(0, PREVIEW_CHARACTERS) || files.map((file) => file.name).join(", ");
    this.#queued.push({ key, preview });
    this.#changed();
  }

  /** @param {string | undefined} key That of a `user.message`. */
  began(key) {
    this.#begun.add(key);
    this.#changed();
  }

  /** @param {File} file */
  async #upload(file) {
    const id = this.#uploads.get(file) ?? (await upload(this.session, file)).id;
    this.#uploads.set(file, id);
    return id;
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
