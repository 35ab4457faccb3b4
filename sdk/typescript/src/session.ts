import type { Outboard } from "./client.js";
import { type Connection, path, uniqueId } from "./connection.js";
import { type Approver, Driver } from "./driver.js";
import { AbortError, OutboardError, OutputError, TurnError, unless } from "./errors.js";
import { toReport } from "./report.js";
import { type Infer, parse, type Schema, toJsonSchema } from "./schema.js";
import { type AnyTool, toEntries } from "./tool.js";
import { Turn } from "./turn.js";
import type { Event, HistoryMessage, Message, Schemas, SessionInfo } from "./types.js";

/** What a session needs of its agent. */
export interface Behind {
  client: Outboard;
  /** An agent file, or the slug of one of the server's agents. Unset for a session that must exist already. */
  agent?: string | object;
  tools: readonly AnyTool[];
  output?: Schema;
}

/** These apply only if the session is new. */
export interface SessionOptions {
  title?: string;
  metadata?: Record<string, string>;
  history?: readonly HistoryMessage[];
}

/** What one turn does differently from its agent. */
export interface TurnOptions<Output extends Schema | undefined = undefined>
  extends Omit<Schemas["TurnOptions"], "tools" | "output"> {
  /** In addition to the agent's. */
  tools?: readonly AnyTool[];
  output?: Output;
  /** Aborting it cancels the turn, which then fails with an {@link AbortError}. */
  signal?: AbortSignal;
  /** Decides the calls that need approval. Without it, the turn ends as `waiting`. */
  onApproval?: Approver;
}

export interface SendOptions<Output extends Schema | undefined = undefined> extends TurnOptions<Output> {
  files?: readonly File[];
}

/** Answers to the calls that wait, by their ids. */
export interface Answers extends Pick<TurnOptions<Schema>, "signal" | "onApproval" | "tools" | "output"> {
  approve?: readonly string[];
  /** With the reason, which the model sees. */
  deny?: Record<string, string>;
  results?: Record<string, unknown>;
}

/** The type of a turn's answer: that of its own schema, or else its agent's. */
export type OutputOf<Own, Agents> = Own extends Schema ? Infer<Own> : Agents;

type Start = (driver: Driver, connection: Connection) => Promise<Schemas["Report"] | undefined>;

/** A stored conversation. It is created by its first turn. */
export class Session<Output = unknown> {
  #behind: Behind;
  #options: SessionOptions;
  /** The server has it, with this version of its agent. */
  #isCurrent = false;
  #isNew: boolean;
  /** The tools and the schema that the last turn had of its own, for when it is resumed or retried. */
  #last: Pick<TurnOptions<Schema>, "tools" | "output"> = {};
  readonly id: string;
  /** @internal The caller's own list has the next turn's message already, so its report leaves that out. */
  hasOwnQuestion = false;

  /** @internal */
  constructor(behind: Behind, id?: string, options: SessionOptions = {}) {
    [this.#behind, this.#options, this.#isNew, this.id] = [behind, options, id === undefined, id ?? uniqueId()];
  }

  /** Sends a message. Its turn runs after those of earlier messages. */
  send<Own extends Schema | undefined = undefined>(
    text: string,
    options: SendOptions<Own> = {},
  ): Turn<OutputOf<Own, Output>> {
    const { files = [], ...rest } = options;
    return this.#turn(rest, async (driver, connection) => {
      await driver.follow();
      const upload = (file: File) =>
        connection.json<Schemas["StoredFile"]>("POST", `${this.#path("files")}?name=${encodeURIComponent(file.name)}`, {
          body: file.slice(0, file.size, "application/octet-stream"),
        });
      const ids = (await Promise.all(files.map(upload))).map((file) => file.id);
      const message = { text, files: ids, options: toJson(rest), hold: driver.enter() || undefined };
      const { key } = await driver.call<Schemas["Accepted"]>("POST", ["messages"], message);
      Object.assign(driver, { key, isFirst: (event: Event) => event.type === "user.message" && event.key === key });
      return undefined;
    });
  }

  /** @internal The same in one request, for a new session that nobody else knows of. */
  run<Own extends Schema | undefined>(text: string, options: SendOptions<Own>): Turn<OutputOf<Own, Output>> {
    if (options.files?.length) return this.send(text, options);
    const start: Start = async (driver) => {
      // The messages of a history have no key.
      driver.isFirst = (event) => event.type === "user.message" && Boolean(event.key);
      await driver.follow({ id: this.id, agent: this.#behind.agent, ...this.#options, text, options: toJson(options) });
      [this.#isNew, this.#isCurrent] = [false, true];
      return undefined;
    };
    const planned = { id: this.id, lastSeq: 0, metadata: this.#options.metadata ?? {}, status: "idle" } as const;
    return this.#turn(options, start, planned);
  }

  /** Takes the last turn back, and asks its message again. */
  retry<Own extends Schema | undefined = undefined>(options: TurnOptions<Own> = {}): Turn<OutputOf<Own, Output>> {
    return this.#turn({ ...this.#last, ...options }, async (driver) => {
      await driver.follow();
      let isUndone = false;
      driver.isFirst = (event) => (isUndone ||= event.type === "turn.undone") && event.type === "user.message";
      return void (await driver.call("POST", ["retry"], { options: toJson(options) }));
    });
  }

  /** Continues the last turn, whether it waits, failed, was cancelled or is still running. If it is over, this gives its report. */
  resume({ approve = [], deny = {}, results = {}, ...options }: Answers = {}): Turn<Output> {
    return this.#turn({ ...this.#last, ...options }, async (driver) => {
      await driver.follow();
      const { status, report } = await driver.lastTurn();
      driver.turn = report?.turn;
      for (const id of approve) await driver.answer(id, { decision: "approve" });
      for (const [id, reason] of Object.entries(deny)) await driver.answer(id, { decision: "deny", reason });
      for (const [id, output] of Object.entries(results)) await driver.answer(id, { output: output ?? null });
      if (status === "failed" || status === "cancelled") return void (await driver.call("POST", ["resume"]));
      return report;
    });
  }

  info(): Promise<SessionInfo> {
    return this.#call("GET", this.#path());
  }

  /** The conversation so far. As another session's `history`, it loses nothing. */
  async messages(): Promise<Message[]> {
    return (await this.#call<Schemas["Conversation"]>("GET", this.#path("messages"))).messages;
  }

  /** Takes the last turn back. */
  async undo(): Promise<void> {
    await this.#call("POST", this.#path("undo"));
  }

  /** A copy with the first `turns` turns, or with all. */
  async fork({ id = uniqueId(), turns }: { id?: string; turns?: number } = {}): Promise<Session<Output>> {
    return new Session(this.#behind, (await this.#call<SessionInfo>("POST", this.#path("fork"), { id, turns })).id);
  }

  async delete(): Promise<void> {
    await this.#call("DELETE", this.#path());
  }

  /** A token with which a browser can use this session on a shared server, and nothing else. */
  async token(seconds?: number): Promise<string> {
    await this.#prepare(await this.#behind.client.connect());
    return (await this.#call<Schemas["SessionToken"]>("POST", this.#path("tokens"), { expiresIn: seconds })).token;
  }

  #path(...segments: string[]): string {
    return `sessions/${path(this.id, ...segments)}`;
  }

  async #call<Answer>(method: string, route: string, json?: unknown): Promise<Answer> {
    return (await this.#behind.client.connect()).json(method, route, { json });
  }

  /** Creates it if need be, and has it run on the agent as the program now defines it. */
  async #prepare(connection: Connection): Promise<SessionInfo> {
    const { agent } = this.#behind;
    const read = () => connection.json<SessionInfo>("GET", this.#path());
    if (agent === undefined) return read();
    let info = this.#isNew ? undefined : await read().catch(unless(404));
    this.#isNew = false;
    if (!info) {
      const json = { id: this.id, agent, ...this.#options };
      info = await connection.json<SessionInfo>("POST", "sessions", { json }).catch(unless(409));
      this.#isCurrent = info !== undefined;
    }
    if (!this.#isCurrent && typeof agent === "object") {
      // While a turn runs, the agent cannot change, and a later turn tries again.
      info = await connection.json<SessionInfo>("PATCH", this.#path(), { json: { agent } }).catch(unless(409));
      this.#isCurrent = info !== undefined;
    }
    return info ?? read();
  }

  #turn<Answer>(
    { tools = [], output, signal, onApproval }: TurnOptions<Schema | undefined>,
    start: Start,
    planned?: Driver["session"],
  ): Turn<Answer> {
    const { client, ...agent } = this.#behind;
    const prepare = (connection: Connection) => this.#prepare(connection);
    const finish = async (json: Schemas["Report"], signal: AbortSignal) => {
      if (this.hasOwnQuestion) json.messages.shift();
      this.hasOwnQuestion &&= json.status === "waiting" || json.status === "failed";
      const report = toReport(json, this as Session as Session<Answer>, () => client.connect());
      if (report.status === "failed") throw new TurnError(report);
      if (report.status === "cancelled" && signal.aborted) throw new AbortError(report);
      const parsed =
        report.output === undefined ? { value: undefined } : await parse(output ?? agent.output, report.output);
      if ("fault" in parsed) throw new OutputError(report, `the answer does not fit the schema: ${parsed.fault}`);
      return { ...report, output: parsed.value as Answer };
    };
    this.#last = { tools, output };
    return new Turn<Answer>(async function* (signal) {
      if (signal.aborted) throw new AbortError();
      const connection = await client.connect();
      const session = planned ?? (await prepare(connection));
      const driver = new Driver(connection, session, signal, [...tools, ...agent.tools], onApproval);
      return finish(yield* driver.run(() => start(driver, connection)), signal);
    }, signal);
  }
}

function toJson({
  model,
  system,
  tools,
  output,
  limits,
  settings,
}: TurnOptions<Schema | undefined>): object | undefined {
  const options = { model, system, tools: toEntries(tools), output: toJsonSchema(output), limits, settings };
  return Object.values(options).some((value) => value !== undefined) ? options : undefined;
}

/** Parts a conversation into what came before, and the text of the user's message that ends it. */
export function splitLast(messages: readonly HistoryMessage[]): { history: HistoryMessage[]; text: string } {
  const [history, last] = [messages.slice(0, -1), messages.at(-1)];
  const parts = !last ? [] : "parts" in last ? last.parts : [{ type: "text", text: last.content } as const];
  if (last?.role !== "user" || parts.some((part) => part.type !== "text")) {
    throw new OutboardError("the last message must be the user's, with text alone: give its files as `files`");
  }
  return { history, text: parts.map((part) => (part.type === "text" ? part.text : "")).join("") };
}
