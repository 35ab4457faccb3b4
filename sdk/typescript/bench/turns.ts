// One side of sdk/python/bench/turns.py. For each line of input it runs that many turns, and then prints their text.

import { createInterface } from "node:readline";
import { anthropic } from "@ai-sdk/anthropic";
import { defineAgent } from "@outboard/sdk";
import { streamText } from "ai";

const [MODEL, QUESTION] = ["claude-sonnet-5", "What is new?"];
const agent = defineAgent({ model: `anthropic/${MODEL}`, tools: ["web_search", "code_execution"] });

async function outboard(): Promise<string> {
  const turn = agent.run(QUESTION);
  for await (const event of turn) void event;
  return (await turn).text;
}

async function aiSdk(): Promise<string> {
  const tools = {
    web_search: anthropic.tools.webSearch_20250305(),
    code_execution: anthropic.tools.codeExecution_20250825(),
  };
  const result = streamText({ model: anthropic(MODEL), prompt: QUESTION, tools });
  for await (const part of result.fullStream) if (part.type === "error") throw part.error;
  return result.text;
}

const turn = process.argv[2] === "Outboard" ? outboard : aiSdk;
for await (const line of createInterface(process.stdin)) {
  let text = "";
  for (let left = Number(line); left > 0; left -= 1) text = await turn();
  console.log(JSON.stringify(text));
}
