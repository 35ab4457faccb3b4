// The box in which a person writes a message and attaches files.

import { fill, h } from "./dom.js";
import { size } from "./format.js";
import { guarded, SETTLE_MILLISECONDS } from "./guard.js";
import { icon } from "./icons.js";
import { attempt, errorLine, iconButton, notice } from "./widgets.js";

/** @typedef {{ text: string, files: File[] }} Draft */

/** A longer draft is not kept across a reload, since a tab can store only a few megabytes. */
export const MAX_KEPT_CHARACTERS = 200_000;

export class Composer {
  #text = h("textarea", {
    rows: 1,
    placeholder: "Write a message",
    "aria-label": "Message",
    "aria-describedby": "send-warning",
  });
  #picker = h("input", { type: "file", multiple: true, hidden: true });
  #attached = h("ul", "chips attached");
  #send = guarded(iconButton("send", "Send", { type: "submit", class: "icon-button primary" }));
  #warning = h("div", { id: "send-warning", role: "status" });
  #storageKey;
  #onSend;
  /** @type {File[]} */
  #files = [];
  #isSending = false;
  /** Until then, a press of Enter or Send was meant for things as they were before. */
  #heldUntil = 0;

  error = errorLine();
  /** Where a page puts its own buttons. */
  actions = h("span", "composer-actions");
  element = h(
    "form",
    "composer",
    this.error,
    this.#warning,
    h(
      "div",
      "composer-box",
      this.#attached,
      iconButton("attach", "Attach files", { click: () => this.#picker.click() }),
      this.#text,
      this.actions,
      this.#send,
    ),
    this.#picker,
  );

  /**
   * @param {string} name Under which the unsent text is kept across a reload.
   * @param {(draft: Draft) => Promise<void>} onSend If it fails, the draft stays.
   */
  constructor(name, onSend) {
    this.#storageKey = `draft ${name}`;
    this.#onSend = onSend;
    this.#text.value = sessionStorage.getItem(this.#storageKey) ?? "";
    this.#text.addEventListener("input", () => this.#changed());
    this.#text.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      if (!event.repeat) this.#submit(event);
    });
    this.element.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#submit(event);
    });
    this.#acceptFiles();
    this.#changed();
  }

  focus() {
    this.#text.focus();
  }

  /** Takes the focus from a control that is gone. A second Enter on that control must not send the draft. */
  inheritFocus() {
    this.#hold();
    this.focus();
  }

  /** Says what else sending would do, or takes that back. @param {string | undefined} consequence */
  warn(consequence) {
    if (consequence && !this.#warning.hasChildNodes()) this.#hold();
    fill(this.#warning, consequence && notice("warning", "alert", consequence));
  }

  /** Keeps the draft under another name from now on. @param {string} name */
  keepUnder(name) {
    sessionStorage.removeItem(this.#storageKey);
    this.#storageKey = `draft ${name}`;
    this.#changed();
  }

  /** Empties the box, if it still holds this text that has been sent. @param {string} text */
  clear(text) {
    if (this.#text.value !== text) return;
    this.#text.value = "";
    this.error.textContent = "";
    // While a message is on its way, files may be added for the next one.
    this.#setFiles(this.#isSending ? this.#files : []);
  }

  #isEmpty() {
    return !this.#text.value.trim() && this.#files.length === 0;
  }

  #hold() {
    if (!this.#isEmpty()) this.#heldUntil = performance.now() + SETTLE_MILLISECONDS;
  }

  #acceptFiles() {
    /** @param {Event} event @param {FileList | null | undefined} files */
    const add = (event, files) => {
      if (!files?.length) return;
      event.preventDefault();
      this.#setFiles([...this.#files, ...files]);
      this.#picker.value = "";
    };
    this.#picker.addEventListener("change", (event) => add(event, this.#picker.files));
    this.element.addEventListener("dragover", (event) => event.preventDefault());
    this.element.addEventListener("drop", (event) => add(event, event.dataTransfer?.files));
    this.element.addEventListener("paste", (event) => {
      // Office programs put a picture of the copied text beside it.
      if (!event.clipboardData?.getData("text/plain")) add(event, event.clipboardData?.files);
    });
  }

  /** @param {File[]} files */
  #setFiles(files) {
    this.#files = files;
    const chips = files.map((file) => {
      const click = () => {
        this.#setFiles(this.#files.filter((other) => other !== file));
        this.inheritFocus();
      };
      const remove = guarded(iconButton("close", `Remove ${file.name}`, { click }));
      return h("li", "chip", icon("file"), h("span", "clip", file.name), h("span", "muted", size(file.size)), remove);
    });
    fill(this.#attached, ...chips);
    this.#changed();
  }

  #changed() {
    this.#text.readOnly = this.#isSending;
    this.#send.disabled = this.#isSending || this.#isEmpty();
    sessionStorage.setItem(this.#storageKey, this.#text.value.length > MAX_KEPT_CHARACTERS ? "" : this.#text.value);
  }

  /** @param {Event} press */
  async #submit(press) {
    if (this.#send.disabled || press.timeStamp < this.#heldUntil) return;
    const draft = { text: this.#text.value, files: this.#files };
    this.#isSending = true;
    this.#changed();
    await attempt(this.error, async () => {
      await this.#onSend(draft);
      this.#text.value = "";
      this.#setFiles(this.#files.filter((file) => !draft.files.includes(file)));
    });
    this.#isSending = false;
    this.#changed();
  }
}
