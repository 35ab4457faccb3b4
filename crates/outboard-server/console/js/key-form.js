// The form that makes a key or changes one.

/** @import { Key } from "./types.js" */

import { saveKey } from "./api.js";
import { h } from "./dom.js";
import { button, field, form, select } from "./widgets.js";

/** @type {[string, string][]} */
export const PERIODS = [
  ["month", "a month"],
  ["day", "a day"],
  ["total", "in all"],
];

/** @param {Key | undefined} key None for a new one. @param {(saved?: Key) => void} onDone */
export function keyForm(key, onDone) {
  const name = h("input", { required: true, value: key?.name });
  const tenant = h("input", { value: key?.tenant, disabled: key !== undefined, placeholder: "One of its own" });
  const usd = h("input", { type: "number", min: 0, step: "any", value: key?.budget?.usd, placeholder: "No limit" });
  const per = Object.assign(select(PERIODS), { value: key?.budget?.per ?? "month" });
  const rate = h("input", { type: "number", min: 1, value: key?.requestsPerMinute, placeholder: "No limit" });
  const expiry = h("input", { type: "datetime-local", value: key?.expiresAt && localTime(key.expiresAt) });
  const agents = h("input", {
    value: key?.agents?.join(", "),
    placeholder: key?.agents?.length === 0 ? "None" : "All",
  });
  const models = h("input", {
    value: key?.models?.join(", "),
    placeholder: key?.models?.length === 0 ? "None" : "All",
  });

  const save = async () => {
    // A field that was not touched is not sent, as the form cannot show an empty list or a time to the second.
    /** @param {HTMLInputElement} input @param {(text: string) => unknown} parse */
    const change = ({ value, defaultValue }, parse) =>
      value === defaultValue ? undefined : value.trim() ? parse(value.trim()) : null;
    const list = (/** @type {string} */ text) => text.split(/[\s,;]+/).filter(Boolean);
    const settings = {
      name: name.value.trim(),
      tenant: change(tenant, String),
      budget: usd.value ? { usd: usd.value, per: per.value } : null,
      requestsPerMinute: change(rate, Number),
      expiresAt: change(expiry, (text) => new Date(text).toISOString()),
      agents: change(agents, list),
      models: change(models, list),
    };
    onDone(await saveKey(settings, key?.id));
  };
  const element = form(
    save,
    h("h2", {}, key ? `Change “${key.name}”` : "New key"),
    field("Name", name),
    field("Tenant", tenant, "Keys of one tenant share their sessions."),
    field("Budget in US dollars", usd),
    field("Budget period", per),
    field("Agents", agents, "Slugs, with commas between them."),
    field("Models", models, "Names, or patterns such as openai/*."),
    field("Requests a minute", rate),
    field("Expires", expiry),
    h(
      "div",
      "form-actions",
      button("Cancel", { click: () => onDone() }),
      h("button", "button primary", key ? "Save" : "Make the key"),
    ),
  );
  element.className = "key-form";
  return element;
}

/** As a `datetime-local` field takes it. @param {string} timestamp */
function localTime(timestamp) {
  const date = new Date(timestamp);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}
