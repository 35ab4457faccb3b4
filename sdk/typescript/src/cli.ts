#!/usr/bin/env node
// `npx outboard`: the binary's own commands. `sync` also takes modules that export agents.

import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, parse, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { Agent } from "./agent.js";
import { binary } from "./engine.js";
import { OutboardError } from "./errors.js";

const FUNCTIONS_URL = "--functions-url";

/** Writes the agents of a module as files in `folder`, and gives their paths. */
async function toFiles(module: string, folder: string, functionsUrl: string | undefined): Promise<string[]> {
  const exported = Object.values((await import(pathToFileURL(resolve(module)).href)) as object);
  const agents = new Set(exported.filter((value) => value instanceof Agent));
  if (agents.size === 0) throw new OutboardError(`${module} exports no agent`);
  return [...agents].map((agent) => {
    const file = join(mkdtempSync(join(folder, "agent-")), `${parse(module).name}.json`);
    writeFileSync(file, JSON.stringify(agent.toFile(functionsUrl)));
    return file;
  });
}

async function main(given: string[], folder: string): Promise<number> {
  const words = given.flatMap((word) =>
    word.startsWith(`${FUNCTIONS_URL}=`) ? [FUNCTIONS_URL, word.slice(FUNCTIONS_URL.length + 1)] : word,
  );
  const isSync = words[0] === "sync";
  const functionsUrl =
    isSync && words.includes(FUNCTIONS_URL) ? words.splice(words.indexOf(FUNCTIONS_URL), 2)[1] : undefined;
  const expand = async (word: string) =>
    isSync && /\.[cm]?[jt]s$/.test(word) ? toFiles(word, folder, functionsUrl) : word;
  const { status, error } = spawnSync(binary(), (await Promise.all(words.map(expand))).flat(), { stdio: "inherit" });
  if (error) throw error;
  return status ?? 1;
}

const folder = mkdtempSync(join(tmpdir(), "outboard-sync-"));
// The binary gets Ctrl-C too, and decides what it means.
process.on("SIGINT", () => {});
const status = await main(process.argv.slice(2), folder).catch((error: unknown) => {
  console.error(error instanceof OutboardError ? `error: ${error.message}` : error);
  return 2;
});
rmSync(folder, { recursive: true });
process.exit(status);
