// Chooses a model for the next turns, in place of the agent's own.

/** @import { TurnOptions } from "./types.js" */

import { listModels } from "./api.js";
import { h } from "./dom.js";
import { retrying } from "./http.js";
import { select } from "./widgets.js";

export class ModelPicker {
  #select = select([["", "The agent's model"]], { "aria-label": "Model" });
  #name;
  element = h("div", "model-picker", this.#select);

  /** @param {string} name Under which the choice is kept. @param {AbortSignal} signal */
  constructor(name, signal) {
    this.#name = name;
    const chosen = sessionStorage.getItem(`model ${name}`);
    if (chosen) this.#select.append(h("option", { selected: true }, chosen));
    this.#select.addEventListener("change", () => this.keepUnder(this.#name));
    // Without the list, the agent's own model still works.
    const add = (/** @type {string[]} */ models) =>
      this.#select.append(...models.filter((model) => model !== chosen).map((model) => h("option", {}, model)));
    retrying(listModels, signal).then(add, () => {});
  }

  /** @returns {TurnOptions | undefined} */
  options() {
    return this.#select.value ? { model: this.#select.value } : undefined;
  }

  /** @param {string} name */
  keepUnder(name) {
    sessionStorage.removeItem(`model ${this.#name}`);
    this.#name = name;
    sessionStorage.setItem(`model ${name}`, this.#select.value);
  }
}
