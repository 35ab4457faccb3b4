import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, afterEach, before, beforeEach, mock, test } from "node:test";
import { HttpAgent } from "@ag-ui/client";
import { BROKEN, call, SEARCH, SLOW, Stage, WORDS } from "./stage";

const stage = new Stage();
// The client drops what it does not understand with only a warning.
const warn = mock.method(console, "warn");
let agent: HttpAgent;

before(() => stage.start());
after(() => stage.stop());
beforeEach(() => {
  agent = connect(randomUUID());
  warn.mock.resetCalls();
});
afterEach(() => assert.equal(warn.mock.callCount(), 0));

function connect(threadId: string): HttpAgent {
  return new HttpAgent({ url: `${stage.url}/api/ag-ui`, threadId });
}

function say(content: string): void {
  agent.addMessage({ id: randomUUID(), role: "user", content });
}

/** Each message as its role, its text and the names of its calls. */
function shown(of: HttpAgent = agent): string[] {
  return of.messages.map((message) => {
    const calls = message.role === "assistant" ? (message.toolCalls ?? []) : [];
    return [`${message.role}:`, message.content, ...calls.map((it) => `${it.function.name}()`)]
      .filter(Boolean)
      .join(" ");
  });
}

function approve(approved: boolean): Parameters<HttpAgent["runAgent"]>[0] {
  return {
    resume: agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: "resolved", payload: { approved } })),
  };
}

test("a search has a result, and the text has its citation", async () => {
  await stage.script(SEARCH);
  say("How much is wind?");
  const costs: number[] = [];
  await agent.runAgent({}, { onRunFinishedEvent: ({ event }) => void costs.push(event.metadata?.cost.usd) });

  assert.deepEqual(shown().slice(1, 3), ["reasoning: I should search.", "assistant: Let me look 🔎. web_search()"]);
  assert.match(shown()[3] ?? "", /^tool: .*wind\.example/);
  const answer = agent.messages[4];
  const [{ url, startIndex, endIndex }] = answer?.metadata?.citations ?? [];
  assert.deepEqual(
    [url, String(answer?.content).slice(startIndex, endIndex)],
    ["https://wind.example/", "wind gives 8%"],
  );
  assert.ok(Number(costs[0]) > 0.01);
  await stage.expectRequests(1);
});

test("a turn stops at an interrupt, and goes on when it is approved", async () => {
  await stage.script([{ text: "May I?" }, call("refund", { sum: 5 })], [{ text: "Refunded." }]);
  say("Refund it");
  await agent.runAgent();
  assert.equal(agent.pendingInterrupts.length, 1);
  await agent.runAgent(approve(true));

  assert.deepEqual(agent.pendingInterrupts, []);
  const lines = shown().map((line) => line.trim());
  assert.deepEqual(lines, ["user: Refund it", "assistant: May I? refund()", 'tool: {"sum":5}', "assistant: Refunded."]);
  await stage.expectRequests(2);
});

test("a client with no messages gets the thread and its interrupt back, and denies the call", async () => {
  await stage.script([call("lookup")], [{ text: "Found." }], [call("refund")], [{ text: "Not refunded." }]);
  for (const content of ["Find it", "Refund it"]) {
    say(content);
    await agent.runAgent();
  }
  const { messages, pendingInterrupts, threadId } = agent;
  agent = connect(threadId);
  await agent.runAgent();
  assert.deepEqual([agent.messages, agent.pendingInterrupts], [messages, pendingInterrupts]);

  await agent.runAgent(approve(false));
  assert.deepEqual(shown().slice(-2), ["tool: The call was denied.", "assistant: Not refunded."]);
  await stage.expectRequests(4);
});

test("the client runs a tool of its own, and gives context", async () => {
  await stage.script([call("paint", { colour: "red" })], [{ text: "Painted." }]);
  const tools = [{ name: "paint", description: "Paints the page.", parameters: { type: "object" } }];
  const context = [{ description: "The page", value: "/checkout" }];
  say("Make it red");
  await agent.runAgent({ tools, context });
  const last = agent.messages.at(-1);
  const [pending] = (last?.role === "assistant" && last.toolCalls) || [];
  assert.equal(pending?.function.arguments, '{"colour":"red"}');

  agent.addMessage({ id: randomUUID(), role: "tool", toolCallId: pending.id, content: "It is red." });
  await agent.runAgent({ tools, context });
  assert.deepEqual(shown(), ["user: Make it red", "assistant: paint()", "tool: It is red.", "assistant: Painted."]);
  assert.match(await stage.expectRequests(2), /\/checkout.*It is red\./);
});

test("a failed attempt leaves no text among the messages", async () => {
  await stage.script([call("lookup")], BROKEN, [{ thinking: "A right thought." }, { text: "The right answer." }]);
  say("Hi");
  const streamed: string[] = [];
  await agent.runAgent({}, { onTextMessageContentEvent: ({ event }) => void streamed.push(event.delta) });
  assert.match(streamed.join(""), /^A wrong/);
  assert.equal(agent.messages.length, 5);
  assert.deepEqual(shown().slice(3), ["reasoning: A right thought.", "assistant: The right answer."]);
  await stage.expectRequests(3);
});

test("a run that was cut off goes on with no text twice", async () => {
  await stage.script([{ delayMs: 300 }, { thinking: "Easy." }, ...SLOW]);
  say("Count");
  await agent.runAgent({}, { onMessagesChanged: () => void (shown()[2]?.includes("word1") && agent.abortRun()) });
  assert.doesNotMatch(shown().join(), /word29/);
  await agent.runAgent();
  assert.deepEqual(shown(), ["user: Count", "reasoning: Easy.", `assistant: ${WORDS}`]);
  await stage.expectRequests(1);
});
