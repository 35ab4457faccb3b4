// Starts the `outboard` binary for this process. It ends when its input closes, and so whenever this process does.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer, type Server } from "node:http";
import { createRequire } from "node:module";
import type { AddressInfo, Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { Connection } from "./connection.js";
import { EngineError } from "./errors.js";
import { viaLoopback } from "./loopback.js";

type Variables = Record<string, string | undefined>;
export type Handler = (request: Request) => Promise<Response>;

/** Of the engine's standard error, for the message when it ends. */
const KEPT_CHARACTERS = 2000;

export function binary(): string {
  const name = `@outboard/engine-${process.platform}-${process.arch}`;
  try {
    const file = process.platform === "win32" ? "outboard.exe" : "outboard";
    return process.env.OUTBOARD_BINARY || createRequire(import.meta.url).resolve(`${name}/${file}`);
  } catch (cause) {
    throw new EngineError(`${name} is not installed: install optional dependencies, or set OUTBOARD_BINARY`, { cause });
  }
}

interface Running {
  child: ChildProcessWithoutNullStreams;
  connection: Connection;
  variables: string;
}

export class Engine {
  /** Signs the engine's calls to the functions that {@link serve} offers, and to any that have a `url`. */
  readonly webhookSecret: string;
  #running?: Promise<Running | undefined>;
  #folder?: string;
  #servers: Server[] = [];

  constructor(
    private readonly store: string | undefined,
    private readonly env: Variables = process.env,
  ) {
    this.webhookSecret = env.OUTBOARD_WEBHOOK_SECRET ?? `whsec_${randomBytes(32).toString("base64")}`;
  }

  /** Starts it if it is not running. If a variable such as a key has changed and no turn runs, starts it again. */
  async connect(): Promise<Connection> {
    const next = (this.#running ?? Promise.resolve(undefined)).then(async (running) => {
      const isStale = running?.connection.turns === 0 && running.variables !== JSON.stringify(this.env);
      if (running && isStale) await end(running, () => running.child.kill("SIGKILL"));
      return running && !running.connection.ended ? running : this.#start();
    });
    this.#running = next.catch(() => undefined);
    return (await next).connection;
  }

  async close(): Promise<void> {
    const running = await this.#running;
    for (const server of this.#servers.splice(0)) server.close();
    if (running) await end(running, () => running.child.stdin.end());
    this.#deleteFolder();
  }

  /** Offers `handler` on loopback for as long as this process has other work, and gives its URL. */
  async serve(handler: Handler): Promise<string> {
    const server = createServer((request, response) => {
      const left = new AbortController();
      response.on("close", () => response.writableEnded || left.abort());
      const answer = async () => {
        const fields = { method: "POST", headers: request.headers as Record<string, string>, signal: left.signal };
        const result = await handler(
          new Request("http://127.0.0.1/", { ...fields, body: new Uint8Array(await buffer(request)) }),
        );
        response.writeHead(result.status, Object.fromEntries(result.headers)).end(await result.text());
      };
      answer().catch(() => response.destroy());
    });
    server.on("connection", (socket) => socket.unref());
    this.#servers.push(server);
    await once(server.listen(0, "127.0.0.1"), "listening");
    return `http://127.0.0.1:${(server.unref().address() as AddressInfo).port}/`;
  }

  async #start(): Promise<Running> {
    const [program, token, variables] = [binary(), randomBytes(32).toString("hex"), JSON.stringify(this.env)];
    const own = { OUTBOARD_TOKEN: token, OUTBOARD_STORE: this.store, OUTBOARD_WEBHOOK_SECRET: this.webhookSecret };
    const flags = this.store ? [] : ["--temporary", (this.#folder ??= mkdtempSync(join(tmpdir(), "outboard-")))];
    // In a process group of its own, Ctrl-C does not reach it, and this process can still cancel its turns.
    const child = spawn(program, ["engine", ...flags], {
      env: { ...this.env, ...own },
      detached: true,
      windowsHide: true,
    });
    let said = "";
    child.stderr.on("data", (chunk) => (said = (said + chunk).slice(-KEPT_CHARACTERS)));
    const ended = new Promise<EngineError>((resolve) => {
      child.on("error", (cause) => resolve(new EngineError(`cannot start ${program}: ${cause.message}`, { cause })));
      child.on("close", (code, signal) =>
        resolve(new EngineError(`the engine ended with ${signal ?? `status ${code}`}. ${said}`.trim())),
      );
    });
    const greeting = await Promise.race([once(child.stdout, "data"), ended]);
    if (greeting instanceof EngineError) throw greeting;

    const connection = new Connection(String(greeting[0]).trim(), token, viaLoopback);
    void ended.then((error) => (connection.ended = error));
    for (const handle of handles(child)) handle.unref();
    return { child, connection, variables };
  }

  #deleteFolder(): void {
    if (this.#folder) rmSync(this.#folder, { recursive: true, force: true });
    this.#folder = undefined;
  }
}

function handles(child: ChildProcessWithoutNullStreams): Pick<Socket, "ref" | "unref">[] {
  return [child, child.stdin, child.stdout, child.stderr] as unknown as Socket[];
}

async function end({ child, connection }: Running, ask: () => void): Promise<void> {
  if (connection.ended) return;
  for (const handle of handles(child)) handle.ref();
  ask();
  await once(child, "close");
  connection.ended = new EngineError("the engine was closed");
}
