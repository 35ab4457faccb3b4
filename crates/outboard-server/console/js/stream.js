// Follows a session's events. `EventSource` cannot send a bearer token, so this reads the stream itself.

/** @import { SessionEvent } from "./types.js" */

import { sessionPath } from "./api.js";
import { Refusal, request, sleep } from "./http.js";

const RETRY_MILLISECONDS = 1000;
/** The server writes something every 15 seconds, so a longer silence means that the link is dead. */
const SILENCE_MILLISECONDS = 35_000;

/**
 * Gives every stored event once and in order, across lost connections, until `signal` is aborted or the session is
 * deleted. After a reconnection, the deltas of an unfinished text start again from offset 0.
 * @param {string} id
 * @param {AbortSignal} signal
 * @param {{ onEvent(event: SessionEvent): void, onLink(link: "live" | "lost" | "deleted"): void }} listener
 */
export async function follow(id, signal, { onEvent, onLink }) {
  let after = 0;
  while (!signal.aborted) {
    // A browser keeps about six connections to a server, so a hidden tab gives up its own.
    const toggled = new AbortController();
    const either = AbortSignal.any([signal, toggled.signal]);
    document.addEventListener("visibilitychange", () => toggled.abort(), { signal: either });
    try {
      if (!document.hidden) {
        const options = { headers: { accept: "text/event-stream" }, signal: either };
        const response = await request(`${sessionPath(id, "events")}?after=${after}`, options, (response) => response);
        onLink("live");
        for await (const event of read(response)) {
          after = event.seq ?? after;
          onEvent(event);
        }
      }
    } catch (error) {
      if (error instanceof Refusal && error.status === 404) return onLink("deleted");
      if (!either.aborted) onLink("lost");
    }
    if (!either.aborted) await sleep(RETRY_MILLISECONDS);
    toggled.abort();
  }
}

/** The server writes each event on one `data` line. @param {Response} response @returns {AsyncGenerator<SessionEvent>} */
async function* read({ body }) {
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  const next = () => {
    const timer = setTimeout(() => reader?.cancel(), SILENCE_MILLISECONDS);
    return reader?.read().finally(() => clearTimeout(timer));
  };
  for (let chunk = await next(); chunk?.value !== undefined; chunk = await next()) {
    const lines = chunk.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice("data:".length), keepDigits);
  }
}

/**
 * A person who approves a call must see the id that the tool will get, not the nearest float.
 * @param {string} _key @param {unknown} value @param {{ source?: string }} [context]
 */
function keepDigits(_key, value, context) {
  const isRounded = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return isRounded && context?.source ? JSON.rawJSON(context.source) : value;
}
