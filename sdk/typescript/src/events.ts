// Follows a session's events across lost connections, with no gap and no repeat.

import { type Connection, path } from "./connection.js";
import type { Reply } from "./transport.js";
import type { Event, Source } from "./types.js";

/** The server writes something every 15 seconds, so a longer silence means that the link is dead. */
const SILENCE_MILLISECONDS = 35_000;
const utf8 = new TextEncoder();

export class EventStream {
  #isClosed = false;
  #reply?: Reply;
  #decoder = new TextDecoder();
  #unfinished = "";
  /** How many bytes of each text have been given. After a reconnection, the server starts a text again. */
  #given = new Map<string, number>();

  constructor(
    private readonly connection: Connection,
    private readonly session: string,
    private after: number,
  ) {}

  async open(): Promise<Reply> {
    const route = `sessions/${path(this.session)}/events?after=${this.after}`;
    const options = { headers: { accept: "text/event-stream" } };
    [this.#decoder, this.#unfinished] = [new TextDecoder(), ""];
    this.#reply = await this.connection.request("GET", route, options, (reply) => reply);
    if (this.#isClosed) this.#reply.cancel();
    return this.#reply;
  }

  close(): void {
    this.#isClosed = true;
    this.#reply?.cancel();
  }

  /** The events that have arrived, which may be none. */
  async read(): Promise<Event[]> {
    for (let failures = 0; !this.#isClosed; failures += 1) {
      const reply = this.#reply ?? (await this.open());
      const timer = setTimeout(() => reply.cancel(), SILENCE_MILLISECONDS);
      const chunk = await reply.read().catch(() => undefined);
      clearTimeout(timer);
      if (chunk) return this.#parse(this.#decoder.decode(chunk, { stream: true }));
      this.#reply = undefined;
      if (!this.#isClosed) await this.connection.pause(failures, new Error("the stream of events broke off"));
    }
    return [];
  }

  /** The server writes each event on one `data` line. */
  #parse(text: string): Event[] {
    const lines = text.split("\n");
    lines[0] = this.#unfinished + lines[0];
    this.#unfinished = lines.pop() ?? "";
    return lines.flatMap((line) => (line.startsWith("data:") ? this.#accept(JSON.parse(line.slice(5)) as Event) : []));
  }

  #accept(event: Event): Event[] {
    this.after = event.seq ?? this.after;
    if (event.type === "agent.message") {
      // The rest of a text that ended while the link was down.
      const { session, turn, at, request, text } = event;
      const rest = this.#accept({ type: "agent.message.delta", session, turn, at, request, text, offset: 0 });
      return [...rest, { ...event, sources: event.sources.map(inUtf16) }];
    }
    if (!("offset" in event)) return [event];
    const name = `${event.type} ${event.request} ${"callId" in event ? event.callId : ""}`;
    const [given, bytes] = [this.#given.get(name) ?? 0, utf8.encode(event.text)];
    if (event.offset + bytes.length <= given) return [];
    this.#given.set(name, event.offset + bytes.length);
    if (event.offset >= given) return [event];
    return [{ ...event, offset: given, text: new TextDecoder().decode(bytes.subarray(given - event.offset)) }];
  }
}

/** Makes `start` and `end` index a JavaScript string. */
export function inUtf16(source: Source): Source {
  return typeof source.end === "number" ? { ...source, start: source.startUtf16, end: source.endUtf16 } : source;
}
