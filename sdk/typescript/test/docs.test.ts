// Type-checks and runs the `typescript` blocks of each page as one program. A `<!-- fake: … -->` comment scripts replies.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import type { Step } from "@outboard/sdk/testing";
import { BINARY, fake, folder, SECRET, serve, TOKEN } from "./fixture.js";

const BLOCKS = /(?:^<!-- fake: (.*) -->\n)?^```typescript\n([^]*?)^```$/gm;
const run = promisify(execFile);

const pages = [
  "README.md",
  "../../README.md",
  ...readdirSync("../../docs")
    .filter((name) => name.endsWith(".md"))
    .map((name) => `../../docs/${name}`),
];
const programs = pages.flatMap((page, number) => {
  const blocks = [...readFileSync(page, "utf8").matchAll(BLOCKS)];
  const replies = blocks.flatMap(([, script = "[]"]) => JSON.parse(script) as Step[][]);
  return blocks.length > 0
    ? { page, replies, file: resolve(`build/docs/${number}.ts`), source: blocks.map((block) => block[2]).join("\n") }
    : [];
});
mkdirSync("build/docs", { recursive: true });
for (const { file, source } of programs) writeFileSync(file, source);

test("the snippets have the right types", async () => {
  assert.ok(programs.length >= 5);
  const flags = "--noEmit --strict --skipLibCheck --target es2022 --module nodenext".split(" ");
  await run("npx", ["--no", "--", "tsc", ...flags, ...programs.map(({ file }) => file)]).catch(
    (error: { stdout: string }) => assert.fail(error.stdout),
  );
});

for (const { page, replies, file } of programs) {
  test(`the snippets of ${page} run`, async () => {
    await fake.script(...replies);
    writeFileSync(`${folder}/sales.csv`, "month,sales\n1,10\n");
    const env = {
      ...fake.variables,
      OUTBOARD_BINARY: BINARY,
      OUTBOARD_WEBHOOK_SECRET: SECRET,
      AGENTS_URL: await serve(),
      AGENTS_KEY: TOKEN,
    };
    await run(process.execPath, ["--import", import.meta.resolve("tsx"), file], { env, cwd: folder });
    assert.equal((await fake.record()).remaining, 0);
  });
}
