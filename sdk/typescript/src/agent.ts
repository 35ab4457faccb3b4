import { type ChatOptions, chatHandler } from "./chat.js";
import { Outboard } from "./client.js";
import { type Infer, type Schema, toJsonSchema } from "./schema.js";
import { type OutputOf, type SendOptions, Session, type SessionOptions, splitLast } from "./session.js";
import { type AnyTool, providerTool, toEntries } from "./tool.js";
import type { Turn } from "./turn.js";
import type { HistoryMessage, Schemas } from "./types.js";
import { webhookHandler } from "./webhook.js";

/** The keys of an agent file, with your own tools and schema. */
export interface AgentDefinition<Output extends Schema | undefined = Schema | undefined>
  extends Omit<Schemas["AgentFile"], "tools" | "output" | "$schema"> {
  tools?: readonly AnyTool[];
  output?: Output;
}

type RunOptions<Own extends Schema | undefined> = SendOptions<Own> & Pick<SessionOptions, "metadata">;

export class Agent<Output = unknown> {
  #client: Outboard | undefined;
  #isRegistered: boolean;

  /** @internal */
  constructor(
    readonly definition: AgentDefinition,
    client?: Outboard,
    isRegistered = false,
  ) {
    [this.#client, this.#isRegistered] = [client, isRegistered];
  }

  /** Where it runs. */
  get client(): Outboard {
    return this.#client ?? Outboard.default;
  }

  /** The same agent on another client. */
  using(client: Outboard): Agent<Output> {
    return new Agent(this.definition, client, this.#isRegistered);
  }

  /** One turn: a question, or your own conversation with the user's message last. Append `report.messages` to that. */
  run<Own extends Schema | undefined = undefined>(
    input: string | readonly HistoryMessage[],
    { metadata, ...options }: RunOptions<Own> = {},
  ): Turn<OutputOf<Own, Output>> {
    const { history, text } = typeof input === "string" ? { history: undefined, text: input } : splitLast(input);
    const session = this.session(undefined, { history, metadata: { source: "run", ...metadata } });
    if (history) session.hasOwnQuestion = true;
    return session.run(text, options);
  }

  /** A conversation that the engine or the server keeps. With no `id`, it is a new one. */
  session(id?: string, options?: SessionOptions): Session<Output> {
    const { slug, tools = [], output } = this.definition;
    const agent = this.#isRegistered ? (slug ?? undefined) : this.toFile();
    return new Session({ client: this.client, agent, tools, output }, id, options);
  }

  /** A route handler for the AI SDK's `useChat`. It takes GET and POST, at `/api/chat` and below. */
  chatHandler(options: ChatOptions = {}): (request: Request) => Promise<Response> {
    return chatHandler(this, options);
  }

  /** A route handler that runs this agent's functions for a server that has its `OUTBOARD_WEBHOOK_SECRET`. */
  webhookHandler(secret: string | undefined): (request: Request) => Promise<Response> {
    return webhookHandler(this.definition.tools ?? [], secret);
  }

  /** As an agent file. With `functionsUrl`, the server calls the functions there, and no longer leaves them to the caller. */
  toFile(functionsUrl?: string): object {
    const { tools, output } = this.definition;
    return { ...this.definition, tools: toEntries(tools, functionsUrl), output: toJsonSchema(output) };
  }
}

/** Takes the definition itself, or has it under `agent`. */
export function defineAgent<Output extends Schema | undefined = undefined>(
  options: (AgentDefinition<Output> | { agent: AgentDefinition<Output> }) & { client?: Outboard },
): Agent<Infer<Output>> {
  const { client, ...rest } = options;
  return new Agent("agent" in rest ? rest.agent : rest, client);
}

export interface CompleteOptions extends Omit<AgentDefinition<undefined>, "model"> {
  providerTools?: readonly ({ definition: Record<string, unknown> } & Pick<
    Schemas["providerTool"],
    "provider" | "betas"
  >)[];
  client?: Outboard;
  signal?: AbortSignal;
}

/** Asks a model, with no agent defined beforehand. */
export function complete(
  model: Schemas["model"],
  input: string | readonly HistoryMessage[],
  { providerTools = [], tools = [], signal, ...rest }: CompleteOptions = {},
): Turn {
  return defineAgent({ ...rest, model, tools: [...tools, ...providerTools.map((each) => providerTool(each))] }).run(
    input,
    { signal },
  );
}
