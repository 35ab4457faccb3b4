// The strict fake, the real `outboard serve` in front of it, and an application that serves the page and the proxy.

import assert from "node:assert/strict";
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { forward } from "../app/proxy";

const TOKEN = "token-for-tests";
const PAGE = '<!doctype html><link rel="icon" href="data:,"><body><script type="module" src="/page.js"></script>';

/** The steps of one response, as `outboard fake` takes them. */
export type Reply = object[];

interface Record {
  requests: { body: unknown }[];
  rejections: string[];
  remaining: number;
  error?: string;
}

export const WORDS = Array.from({ length: 30 }, (_, index) => `word${index}`).join(" ");
/** Takes about four seconds, so that a test can act in the middle of it. */
export const SLOW: Reply = [{ text: WORDS }, { deltaSize: 8 }, { paceMs: 150 }];
export const SEARCH: Reply = [
  { delayMs: 300 },
  { thinking: "I should search." },
  { text: "Let me look 🔎." },
  { search: { query: "wind", results: [{ url: "https://wind.example/", title: "Wind report" }] } },
  { text: "🌬️ In short: " },
  { cited: { text: "wind gives 8%", url: "https://wind.example/", title: "Wind report" } },
];
/** Breaks off after some of its text. */
export const BROKEN: Reply = [
  { delayMs: 300 },
  { thinking: "A wrong thought." },
  { text: "A wrong start that goes on and on and on and on and on" },
  { deltaSize: 8 },
  { paceMs: 30 },
  { errorAfter: { events: 11, status: 529, message: "Overloaded" } },
];

export function call(name: string, input: object = {}): object {
  return { call: { name, input } };
}

function agent(baseUrl: string): object {
  const tool = (name: string) => ({ name, description: name, input: { type: "object" } });
  return {
    model: { provider: "anthropic", model: "claude-sonnet-4-5", baseUrl, apiKeyEnv: "FAKE_KEY", maxRetries: 1 },
    tools: [
      { preset: "web_search" },
      { ...tool("refund"), command: ["/bin/cat"] },
      { ...tool("lookup"), command: ["/bin/cat"] },
      { ...tool("locate"), runBy: "caller" },
    ],
    policies: { toolCalls: { ask: ["refund"] } },
  };
}

function program(variable: string): string {
  return process.env[variable] || assert.fail(`${variable} is not set: run .ci/browser-clients`);
}

export class Stage {
  /** The application's origin. */
  url = "";
  folder = "";
  #children: ChildProcessWithoutNullStreams[] = [];
  #application?: Server;
  #ask?: (replies: Reply[]) => Promise<Record>;
  #counted = 0;

  async start(): Promise<void> {
    this.folder = await mkdtemp(join(tmpdir(), "outboard-browser-"));
    await writeFile(join(this.folder, "support.json"), JSON.stringify(agent(await this.#startFake())));
    const agentUrl = `${await this.#startServer()}/v1/agents/support`;
    this.#application = createServer(async (request, response) => {
      if (forward(request, response, agentUrl, TOKEN)) return;
      const isScript = request.url === "/page.js";
      response.setHeader("content-type", isScript ? "text/javascript" : "text/html");
      response.end(isScript ? await readFile("build/page.js") : PAGE);
    }).listen(0, "127.0.0.1");
    await once(this.#application, "listening");
    this.url = `http://127.0.0.1:${(this.#application.address() as AddressInfo).port}`;
  }

  async script(...replies: Reply[]): Promise<Record> {
    const record = await (this.#ask ?? assert.fail("the stage has not started"))(replies);
    assert.equal(record.error, undefined);
    return record;
  }

  /** Checks that the provider got one request for each reply and refused none, and gives the last one's body. */
  async expectRequests(count: number): Promise<string> {
    const { requests, rejections, remaining } = await this.script();
    const added = requests.length - this.#counted;
    this.#counted = requests.length;
    assert.deepEqual({ added, rejections, remaining }, { added: count, rejections: [], remaining: 0 });
    return JSON.stringify(requests.at(-1)?.body);
  }

  async stop(): Promise<void> {
    this.#application?.close().closeAllConnections();
    await Promise.all(this.#children.map((child) => child.kill("SIGKILL") && once(child, "exit")));
    await rm(this.folder, { recursive: true, force: true });
  }

  #spawn(variable: string, flags: string[]): ChildProcessWithoutNullStreams {
    const env = { HOME: this.folder, OUTBOARD_TOKEN: TOKEN, FAKE_KEY: "synthetic", AWS_EC2_METADATA_DISABLED: "true" };
    const child = spawn(program(variable), flags, { env, cwd: this.folder });
    this.#children.push(child);
    return child;
  }

  async #startFake(): Promise<string> {
    const fake = this.#spawn("OUTBOARD_BINARY", ["fake"]);
    const lines = createInterface(fake.stdout)[Symbol.asyncIterator]();
    this.#ask = async (replies) => {
      fake.stdin.write(`${JSON.stringify(replies)}\n`);
      return JSON.parse((await lines.next()).value);
    };
    return (await lines.next()).value;
  }

  async #startServer(): Promise<string> {
    const flags = ["serve", "--listen", "127.0.0.1:0", "--agents", this.folder, "--store", "sessions.db"];
    const { stderr } = this.#spawn("OUTBOARD_BINARY", flags);
    const lines = [];
    for await (const line of createInterface(stderr)) {
      const url = line.match(/^Listening on (\S+)/)?.[1];
      if (url) {
        stderr.resume();
        return url.replace(/\/$/, "");
      }
      lines.push(line);
    }
    assert.fail(`the server did not start: ${lines.join("\n")}`);
  }
}
