// The strict fake of the providers, for your own tests. It needs no key and no network.

import { type ChildProcessByStdio, spawn } from "node:child_process";
import { once } from "node:events";
import { devNull } from "node:os";
import { createInterface } from "node:readline";
import type { Readable, Writable } from "node:stream";
import { Outboard } from "./client.js";
import { binary } from "./engine.js";
import { OutboardError } from "./errors.js";

/** One thing that a model does in a response. */
export type Step =
  | { text: string }
  | { thinking: string }
  | { cited: { text: string; url: string; title: string } }
  | { search: { query: string; results: { url: string; title: string }[] } }
  | { code: { code: string; stdout: string } }
  | { file: { name: string; mediaType: string; text: string } }
  | { call: { name: string; input: unknown } }
  | { error: { status: number; message: string } }
  | { errorAfter: { events: number; status: number; message: string } }
  | { delayMs: number }
  | { paceMs: number }
  | { deltaSize: number }
  | "pause";

/** What the fake has seen. */
export interface FakeRecord {
  requests: { path: string; body: Record<string, unknown> }[];
  /** Requests that the real provider would have refused. */
  rejections: string[];
  /** Replies that nobody has asked for yet. */
  remaining: number;
  variables: Record<string, string>;
}

export class Fake {
  /** An environment in which the providers are this fake. */
  variables: Record<string, string> = {};
  /** Its engine has only those variables, so no real key and none of your configuration. */
  readonly client = new Outboard({ env: this.variables });
  #lines;

  private constructor(private readonly child: ChildProcessByStdio<Writable, Readable, null>) {
    this.#lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  }

  static async start(): Promise<Fake> {
    const fake = new Fake(spawn(binary(), ["fake"], { stdio: ["pipe", "pipe", "inherit"] }));
    await once(fake.child, "spawn");
    await fake.#lines.next();
    Object.assign(fake.variables, (await fake.record()).variables, { OUTBOARD_CONFIG: devNull });
    return fake;
  }

  /** Queues one reply for each of the next requests, to whichever provider. */
  async script(...replies: Step[][]): Promise<FakeRecord> {
    this.child.stdin.write(`${JSON.stringify(replies)}\n`);
    const answer = JSON.parse(String((await this.#lines.next()).value)) as FakeRecord | { error: string };
    if ("error" in answer) throw new OutboardError(answer.error);
    return answer;
  }

  record(): Promise<FakeRecord> {
    return this.script();
  }

  async close(): Promise<void> {
    await this.client.close();
    this.child.stdin.end();
  }
}
