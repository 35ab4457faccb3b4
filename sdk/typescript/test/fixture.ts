// Gives each test a fake provider, and makes its engine the default client.

import assert from "node:assert/strict";
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { connect, createServer, type AddressInfo, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { type Event, Outboard } from "@outboard/sdk";
import { Fake, type Step } from "@outboard/sdk/testing";

export const MODEL = "anthropic/claude-sonnet-4-5";
export const TOKEN = "token-for-tests";
export const SECRET = "whsec_c2VjcmV0cyBmb3IgdGVzdHMgb25seSwgbmV2ZXIgdXNlZA==";
export const BINARY = process.env.OUTBOARD_BINARY ?? "";
export const PAGE = { url: "https://grid.example.org/report", title: "Annual report" };

export let fake: Fake;
export let folder: string;
let cleanUps: (() => unknown)[];

beforeEach(async () => {
  [fake, folder, cleanUps] = [await Fake.start(), mkdtempSync(join(tmpdir(), "outboard-test-")), []];
  Outboard.default = fake.client;
});

afterEach(async () => {
  const { rejections } = await fake.record();
  for (const cleanUp of cleanUps) await cleanUp();
  await fake.close();
  rmSync(folder, { recursive: true, force: true });
  assert.deepEqual(rejections, []);
});

export const say = (text: string): Step[] => [{ text }];
export const call = (name: string, input: unknown = {}): Step => ({ call: { name, input } });
export const slowly = (text: string): Step[] => [{ text }, { deltaSize: 2 }, { paceMs: 15 }];
export const SEARCH: Step[] = [
  { search: { query: "wind", results: [PAGE] } },
  { text: "🌬️ So: " },
  { cited: { text: "half is wind", ...PAGE } },
];

export async function bodies(): Promise<Record<string, unknown>[]> {
  return (await fake.record()).requests.map((request) => request.body);
}

export async function lastRequest(): Promise<string> {
  return JSON.stringify((await bodies()).at(-1));
}

export function textOf(events: Event[]): string {
  return events.map((event) => (event.type === "agent.message.delta" ? event.text : "")).join("");
}

export async function until(isSo: () => boolean | Promise<boolean>): Promise<void> {
  while (!(await isSo())) await pause(20);
}

export function keep<Child extends ChildProcess>(child: Child): Child {
  cleanUps.push(() => child.kill("SIGKILL"));
  return child;
}

/** Starts a shared server in front of the fake, and gives its URL. */
export async function serve(...flags: string[]): Promise<string> {
  const env = { ...fake.variables, OUTBOARD_TOKEN: TOKEN, OUTBOARD_WEBHOOK_SECRET: SECRET };
  const server = keep(
    spawn(BINARY, ["serve", "--listen", "127.0.0.1:0", "--store", join(folder, "db"), ...flags], { env }),
  );
  const [greeting] = (await once(server.stderr, "data")) as [Buffer];
  server.stderr.resume();
  return /http:\S+/.exec(String(greeting))?.[0] ?? assert.fail(String(greeting));
}

/** A link to `url` that drops a connection, and what was on its way, whenever `drops` says so of an answer. */
export function lossyLink(url: string, drops: (answer: string) => boolean): Promise<string> {
  return linkTo(url, (bytes) => (drops(String(bytes)) ? undefined : bytes));
}

/** A link to `url` that passes on what `edit` makes of each answer. If that is nothing, it drops the connection. */
export async function linkTo(url: string, edit: (answer: Buffer) => Buffer | string | undefined): Promise<string> {
  const sockets = new Set<Socket>();
  const link = createServer((client) => {
    const server = connect(Number(new URL(url).port), "127.0.0.1");
    const cut = () => [client, server].forEach((socket) => socket.destroy());
    for (const socket of [client, server]) sockets.add(socket.on("error", cut).on("close", cut));
    client.pipe(server).on("data", (bytes: Buffer) => {
      const edited = edit(bytes);
      if (edited === undefined) cut();
      else client.write(edited);
    });
  });
  cleanUps.push(() => [link.close(), sockets.forEach((socket) => socket.destroy())]);
  await once(link.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${(link.address() as AddressInfo).port}`;
}

/** The id and the arguments of the engine that a process has started. It needs Linux. */
export function engineOf(parent: number | undefined): { pid: number; flags: string[] } {
  const children = readdirSync(`/proc/${parent}/task`).flatMap((task) =>
    readFileSync(`/proc/${parent}/task/${task}/children`, "utf8").split(" "),
  );
  const all = children
    .filter(Boolean)
    .map((pid) => ({ pid: Number(pid), flags: readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0") }));
  return all.find(({ flags }) => flags[1] === "engine") ?? assert.fail("there is no engine");
}
