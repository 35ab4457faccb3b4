// The box in which a person writes a message and attaches files.

import { uniqueId } from "./api.js";
import { fill, h } from "./dom.js";
import { keepFiles, keepText, keptFiles, keptText } from "./drafts.js";
import { size } from "./format.js";
import { guarded, SETTLE_MILLISECONDS } from "./guard.js";
import { icon } from "./icons.js";
import { attempt, errorLine, iconButton, notice } from "./widgets.js";

/** @typedef {{ text: string, files: File[] }} Draft */

/** The server's limit. */
const MAX_FILE_MIB = 32;

export class Composer {
  #warning = h("div", { id: uniqueId(), role: "status" });
  #text = h("textarea", { rows: 1, dir: "auto", placeholder: "Write a message", "aria-describedby": this.#warning.id });
  #picker = h("input", { type: "file", multiple: true, hidden: true });
  #attached = h("ul", "chips attached");
  #send = guarded(iconButton("send", "Send", { type: "submit", class: "icon-button primary" }));
  #name;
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
   * @param {string} name Under which the draft is kept.
   * @param {(draft: Draft) => Promise<void>} onSend If it fails, the draft stays.
   */
  constructor(name, onSend, label = "Message") {
    this.#name = name;
    this.#onSend = onSend;
    this.#text.ariaLabel = label;
    this.#text.value = keptText(name);
    const untouched = this.#files;
    keptFiles(name).then((files) => this.#files === untouched && files.length > 0 && this.#setFiles(files));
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
    keepText(this.#name, "");
    keepFiles(this.#name, []);
    this.#name = name;
    this.#setFiles(this.#files);
  }

  /** Adds to the draft. @param {Draft} draft */
  add({ text, files }) {
    this.#text.value = [this.#text.value, text].filter(Boolean).join("\n\n");
    this.#setFiles([...this.#files, ...files]);
  }

  discard() {
    this.#text.value = "";
    this.#setFiles([]);
  }

  /** A message has turned out to be sent although its answer was lost, so it is taken out of the box. @param {string} text */
  confirm(text) {
    if (this.#isSending || !this.#text.value.startsWith(text)) return;
    this.error.textContent = "";
    this.#takeOut({ text, files: this.#files });
  }

  /** What was typed or attached while it was on its way stays. @param {Draft} sent */
  #takeOut({ text, files }) {
    if (this.#text.value.startsWith(text)) this.#text.setRangeText("", 0, text.length);
    this.#setFiles(this.#files.filter((file) => !files.includes(file)));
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
      const large = [...files].filter((file) => file.size > MAX_FILE_MIB * 2 ** 20);
      const complaints = large.map((file) => `${file.name} is larger than the limit of ${MAX_FILE_MIB} MiB.`);
      this.error.textContent = complaints.join(" ");
      this.#setFiles([...this.#files, ...[...files].filter((file) => !large.includes(file))]);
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
    keepFiles(this.#name, files);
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
    this.element.ariaBusy = this.#isSending ? "true" : null;
    this.#send.disabled = this.#isSending || this.#isEmpty();
    keepText(this.#name, this.#text.value);
  }

  /** @param {Event} press */
  async #submit(press) {
    if (this.#send.disabled || press.timeStamp < this.#heldUntil) return;
    const draft = { text: this.#text.value, files: this.#files };
    this.#isSending = true;
    this.#changed();
    await attempt(this.error, async () => {
      await this.#onSend(draft);
      this.#takeOut(draft);
    });
    this.#isSending = false;
    this.#changed();
  }
}
