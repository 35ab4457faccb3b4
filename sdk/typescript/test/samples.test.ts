// Programs in the two styles that the package accepts: a tool object with its options beside it, and all in one object.

import assert from "node:assert/strict";
import { test } from "node:test";
import { complete, defineAgent, providerTool, tool } from "@outboard/sdk";
import { bodies, call, fake, lastRequest, MODEL, PAGE, say, SEARCH } from "./fixture.js";

const CLAUDE_SEARCH = { type: "web_search_20250305", name: "web_search" };
const OVERLOADED = [{ error: { status: 529, message: "Overloaded" } }];
const ONCE = { model: MODEL, maxRetries: 0 };

test("an agent under `agent` sends a gateway its tool objects as they are written", async () => {
  const search = { ...CLAUDE_SEARCH, max_uses: 5, allowed_domains: ["grid.example.org"] };
  const code = { type: "code_execution_20250825", name: "code_execution" };
  const agent = defineAgent({
    agent: {
      slug: "analyst",
      model: { provider: "gateway", model: "anthropic/claude-opus-5" },
      system: "Cite your sources.",
      tools: [providerTool(search), providerTool(code, { betas: ["code-execution-2025-08-25"] })],
    },
  });
  await fake.script(SEARCH);
  const { sources, usage } = await agent.run("How much wind?");
  assert.deepEqual([sources[0]?.url, usage.serverToolRequests], [PAGE.url, { web_search: 1 }]);
  assert.deepEqual(
    JSON.parse(
      JSON.stringify((await bodies())[0]?.tools, (key, value: unknown) =>
        key === "cache_control" ? undefined : value,
      ),
    ),
    [search, code],
  );
});

test("each provider of a fallback list gets only the tool that is pinned to it", async () => {
  const tools = [
    providerTool(CLAUDE_SEARCH, { provider: "anthropic" }),
    providerTool({ type: "web_search" }, { provider: "openai" }),
  ];
  await fake.script(OVERLOADED, SEARCH);
  await defineAgent({ agent: { model: ONCE, fallback: ["openai/gpt-5.6"], tools } }).run("How much wind?");
  const types = (await bodies()).map((body) => (body.tools as { type: string }[]).map(({ type }) => type));
  assert.deepEqual(types, [["web_search_20250305"], ["web_search"]]);
});

test("a tool's name stands for a preset, with its options", async () => {
  await fake.script(SEARCH);
  await defineAgent({ model: MODEL, tools: [providerTool("web_search", { maxUses: 5 })] }).run("How much wind?");
  assert.match(await lastRequest(), /"max_uses":5/);
});

test("a tool with its provider in one object runs beside a function", async () => {
  const search = providerTool({ provider: "anthropic", definition: { ...CLAUDE_SEARCH, max_uses: 5 } });
  const lookUp = tool({ name: "look_up", execute: () => "Shipped" });
  await fake.script([...SEARCH, call("look_up")], say("Done."));
  const report = await defineAgent({ model: MODEL, tools: [search, lookUp] }).run("Where is it?");
  assert.equal(report.usage.serverToolUse?.webSearchRequests, 1);
  assert.match(await lastRequest(), /Shipped/);
});

test("a fallback to Gemini gets its keyed tool, and reports its grounding", async () => {
  const tools = [
    providerTool({ provider: "anthropic", definition: CLAUDE_SEARCH }),
    providerTool({ provider: "google", definition: { googleSearch: {} } }),
  ];
  await fake.script(OVERLOADED, SEARCH);
  const { trips } = await defineAgent({ model: ONCE, fallback: ["google/gemini-2.5-flash"], tools }).run(
    "How much wind?",
  );
  assert.deepEqual((await bodies())[1]?.tools, [{ googleSearch: {} }]);
  assert.match(JSON.stringify(trips[0]?.providerMetadata), /groundingMetadata/);
});

test("tools that the provider defines run here", async () => {
  const bash = providerTool({
    provider: "anthropic",
    definition: { type: "bash_20250124", name: "bash" },
    execute: (input: { command?: string }) => `ran ${input.command}`,
  });
  const editor = providerTool({
    provider: "anthropic",
    definition: { type: "text_editor_20250728", name: "str_replace_based_edit_tool" },
    execute: (input: { path: string }) => `read ${input.path}`,
  });
  await fake.script(
    [call("bash", { command: "ls" }), call("str_replace_based_edit_tool", { command: "view", path: "a" })],
    say("Done."),
  );
  await defineAgent({ model: MODEL, tools: [bash, editor] }).run("Look around.");
  assert.match(await lastRequest(), /ran ls.*read a/);
});

test("a model is asked directly", async () => {
  await fake.script(SEARCH);
  const messages = [{ role: "user", content: "How much wind?" } as const];
  const report = await complete("openai/gpt-5.6", messages, {
    providerTools: [{ provider: "openai", definition: { type: "web_search" } }],
  });
  assert.deepEqual(
    report.messages.map((message) => message.role),
    ["assistant"],
  );
  assert.ok(report.messages[0]?.parts.some((part) => part.type === "hostedCall"));
});

test("Kimi's search and fetch are tools for any model", async () => {
  await fake.script(say("Hello."));
  await defineAgent({ model: "kimi/kimi-k3", tools: [providerTool("kimi_search", { mode: "pro" }), "kimi_fetch"] }).run(
    "Hello?",
  );
  assert.match(await lastRequest(), /kimi_search.*kimi_fetch/);
});
