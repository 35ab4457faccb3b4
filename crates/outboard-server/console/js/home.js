// Starts a session: choose an agent, and write the first message.

/** @import { Agent } from "./types.js" */

import { noAgents } from "./agents.js";
import { createSession, listAgents, uniqueId } from "./api.js";
import { Composer } from "./composer.js";
import { h } from "./dom.js";
import { ModelPicker } from "./model-picker.js";
import { Outbox } from "./outbox.js";
import { pageHeader, sessionLink } from "./widgets.js";

/**
 * @param {string | undefined} preferred The slug of the agent to select.
 * @param {AbortSignal} signal Aborted when the person leaves.
 * @param {() => void} onStarted Shows the session that the URL now names. This page stays until then, so no key is lost.
 */
export async function homePage(preferred, signal, onStarted) {
  const agents = (await listAgents()).filter((agent) => !agent.unavailable);
  signal.throwIfAborted();
  const selected = agents.find((agent) => agent.slug === preferred) ?? agents[0];
  if (!selected) return h("div", "page", pageHeader("New session"), noAgents());

  const choices = h("fieldset", "choices", h("legend", "eyebrow", "Agent"));
  choices.append(...agents.map((agent) => choice(agent, agent === selected)));

  const [picker, visit] = [new ModelPicker("new", signal), uniqueId()];
  /** The session is used again for the next try, if its first message fails. @type {Map<string, Outbox>} */
  const begun = new Map();
  const composer = new Composer("new", async (draft) => {
    const index = Math.max(
      0,
      [...choices.querySelectorAll("input")].findIndex((input) => input.checked),
    );
    const slug = agents[index]?.slug ?? selected.slug;
    const outbox = begun.get(slug) ?? new Outbox((await createSession(`${visit}${index || ""}`, slug)).id);
    begun.set(slug, outbox);
    // From here a reload must find this session and its draft, or a second try would start another session.
    for (const kept of [composer, picker]) kept.keepUnder(outbox.session);
    if (!signal.aborted) history.pushState(null, "", sessionLink(outbox.session));
    await outbox.send(draft, 0, picker.options());
    if (!signal.aborted) onStarted();
  });
  composer.element.append(picker.element);
  const content = h("div", "column home", h("h2", {}, "What would you like to ask?"), composer.element, choices);
  return h("div", "page", pageHeader("New session"), h("div", "scroller", content));
}

/** @param {Agent} agent @param {boolean} checked */
function choice({ slug, check }, checked) {
  const [first] = check?.models ?? [];
  const tools = new Set(
    first?.tools.filter((tool) => ["sent", "served"].includes(tool.verdict)).map((tool) => tool.name),
  );
  return h(
    "label",
    "choice",
    h("input", { type: "radio", name: "agent", value: slug, checked }),
    h("strong", "clip", slug),
    h("span", "muted clip", first && `${first.provider}/${first.model}`),
    h("span", "chips", ...[...tools].map((tool) => h("span", "chip hosted", tool))),
  );
}
