import { Engine } from "#engine";
import { Agent } from "./agent.js";
import { Connection } from "./connection.js";
import { OutboardError } from "./errors.js";
import { Session } from "./session.js";
import type { AnyTool } from "./tool.js";
import type { Schemas, SessionInfo } from "./types.js";

export interface ClientOptions {
  /** A shared server. Without one, the engine that came with this package is started. */
  url?: string;
  /** For that server: a key, a session's token, or the server's own token. */
  key?: string;
  /** For the engine: a SQLite file or a `postgres://` URL. By default, sessions last as long as this process. */
  store?: string;
  /** For the engine: its whole environment, in place of this process's. */
  env?: Record<string, string | undefined>;
}

export type SessionQuery = Partial<Record<"q" | "agent" | "status" | "tenant" | "since" | "until", string>> & {
  metadata?: Record<string, string>;
};

/** Where agents run: in an engine of this process's own, or on a shared server. */
export class Outboard {
  static #default?: Outboard;
  #server?: Connection;
  /** @internal */
  readonly engine?: Engine;

  constructor({ url, key, store, env }: ClientOptions = {}) {
    if (url === undefined) this.engine = new Engine(store, env);
    else if (!key) throw new OutboardError(`the server at ${url} needs a key`);
    else this.#server = new Connection(url.replace(/(\/v1)?\/*$/, ""), key.trim());
  }

  /** The client of agents that name none. It uses `OUTBOARD_SERVER` and `OUTBOARD_TOKEN` if the first is set. */
  static get default(): Outboard {
    const variables = typeof process === "undefined" ? {} : process.env;
    return (Outboard.#default ??= new Outboard({
      url: variables.OUTBOARD_SERVER || undefined,
      key: variables.OUTBOARD_TOKEN,
    }));
  }

  static set default(client: Outboard) {
    Outboard.#default = client;
  }

  /** One of the server's agents. `tools` gives the code for those of its functions that the caller runs. */
  agent(slug: string, tools: readonly AnyTool[] = []): Agent {
    return new Agent({ slug, tools }, this, true);
  }

  /** A session that exists already, such as the one that a browser's token is for. */
  session(id: string, tools: readonly AnyTool[] = []): Session {
    return new Session({ client: this, tools }, id);
  }

  /** Most recently updated first. */
  async *sessions({ metadata = {}, ...filters }: SessionQuery = {}): AsyncGenerator<SessionInfo> {
    const labels = Object.entries(metadata).map(([name, value]) => [`metadata[${name}]`, value]);
    const query = new URLSearchParams([
      ...Object.entries(filters).filter(([, value]) => value !== undefined),
      ...labels,
    ]);
    for (;;) {
      const page = await (await this.connect()).json<Schemas["SessionPage"]>("GET", `sessions?${query}`);
      yield* page.sessions;
      if (!page.next) return;
      query.set("after", page.next);
    }
  }

  /** Ends the engine, which otherwise ends with this process. A temporary store is deleted. */
  async close(): Promise<void> {
    await this.engine?.close();
  }

  /** @internal */
  async connect(): Promise<Connection> {
    return this.#server ?? (this.engine as Engine).connect();
  }
}
