// Follows a session's events across lost connections, with no gap and no repeat.

import { type Connection, path } from "./connection.js";
import type { Reply } from "./transport.js";
import type { Event, Schemas, Source } from "./types.js";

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
  /** What follows the event that ended the turn. For a run, that is the report. */
  #rest?: Promise<string>;

  constructor(
    private readonly connection: Connection,
    private readonly session: string,
    private after: number,
  ) {}

  /** With `run`, the one request also creates the session and sends its message. */
  async open(run?: object): Promise<Reply> {
    const events = `sessions/${path(this.session)}/events?after=${this.after}&oneTurn=true`;
    const [method, route] = run ? ["POST", "runs"] : ["GET", events];
    const options = { json: run, headers: { accept: "text/event-stream" } };
    [this.#decoder, this.#unfinished] = [new TextDecoder(), ""];
    this.#reply = await this.connection.request(method, route, options, (reply) => reply);
    if (this.#isClosed) this.#reply.cancel();
    return this.#reply;
  }

  /** The report that followed the last event, if one did. */
  async takeReport(): Promise<Schemas["Report"] | undefined> {
    const rest = this.#rest;
    this.#rest = undefined;
    const json = /^event: report\ndata:([^\n]*)\n/m.exec((await rest) ?? "")?.[1];
    return json === undefined ? undefined : (JSON.parse(json) as Schemas["Report"]);
  }

  close(): void {
    this.#isClosed = true;
    this.#reply?.cancel();
  }

  /** The events that have arrived, which may be none. */
  async read(): Promise<Event[]> {
    for (let failures = 0; !this.#isClosed; failures += 1) {
      const reply = this.#reply ?? (await this.open());
      const text = await readText(reply, this.#decoder);
      const events = text === undefined ? undefined : this.#parse(text);
      if (events && !events.some(endsStream)) return events;
      this.#reply = undefined;
      if (events) {
        // Reading it to its end also frees the connection for the next request.
        this.#rest = readRest(reply, this.#decoder, this.#unfinished);
        return events;
      }
      if (!this.#isClosed) await this.connection.pause(failures, new Error("the stream of events broke off"));
    }
    return [];
  }

  /** The server writes each event on one `data` line. */
  #parse(text: string): Event[] {
    const lines = text.split("\n");
    lines[0] = this.#unfinished + lines[0];
    const events: Event[] = [];
    let read = 0;
    for (const line of lines.slice(0, -1)) {
      if (line === "event: report") break;
      if (line.startsWith("data:")) events.push(...this.#accept(JSON.parse(line.slice(5)) as Event));
      read += 1;
    }
    this.#unfinished = lines.slice(read).join("\n");
    return events;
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

/** Nothing once the response has ended, broken off or fallen silent. */
async function readText(reply: Reply, decoder: TextDecoder): Promise<string | undefined> {
  const timer = setTimeout(() => reply.cancel(), SILENCE_MILLISECONDS);
  const chunk = await reply.read().catch(() => undefined);
  clearTimeout(timer);
  return chunk && decoder.decode(chunk, { stream: true });
}

async function readRest(reply: Reply, decoder: TextDecoder, begun: string): Promise<string> {
  let [rest, text] = [begun, await readText(reply, decoder)];
  for (; text !== undefined; text = await readText(reply, decoder)) rest += text;
  return rest;
}

function endsStream(event: Event): boolean {
  return event.type === "turn.completed" && event.status !== "waiting";
}

/** Makes `start` and `end` index a JavaScript string. */
export function inUtf16(source: Source): Source {
  return typeof source.end === "number" ? { ...source, start: source.startUtf16, end: source.endUtf16 } : source;
}
