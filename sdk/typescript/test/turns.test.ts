import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import {
  AbortError,
  ApiError,
  defineAgent,
  type Event,
  type HistoryMessage,
  OutputError,
  tool,
  TurnError,
} from "@outboard/sdk";
import { z } from "zod";
import { bodies, call, fake, lastRequest, MODEL, say, SEARCH, slowly, textOf } from "./fixture.js";

const searcher = defineAgent({ model: MODEL, tools: ["web_search", "code_execution"] });

test("a turn gives typed events and then its report, with spans in UTF-16 units and an exact cost", async () => {
  await fake.script(SEARCH);
  const [turn, events] = [searcher.run("How much wind?"), [] as Event[]];
  for await (const event of turn) events.push(event);
  const { text, sources, cost } = await turn;
  assert.equal(textOf(events), text);
  assert.deepEqual([events[0]?.type, events.at(-1)?.type], ["user.message", "turn.completed"]);
  for (const [source] of [sources, events.find((event) => event.type === "agent.message")?.sources ?? []]) {
    assert.equal(text.slice(source?.start ?? 0, source?.end ?? 0), "half is wind");
  }
  assert.equal(cost.parts?.serverTools?.web_search, "0.01");
});

test("functions get parsed input, run side by side, and their failures go to the model", async () => {
  let release = () => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  const tools = [
    tool({
      name: "wait",
      input: z.object({ n: z.number().default(7) }),
      execute: ({ n }) => released.then(() => ({ n })),
    }),
    tool({ name: "release", input: { type: "object" }, execute: () => release() }),
    tool({ name: "fail", execute: () => Promise.reject(new Error("No signal")) }),
    tool({ name: "odd", input: z.object({ n: z.number().refine((n) => n % 2, "must be odd") }), execute: () => "ran" }),
    tool({ name: "huge", execute: () => "x".repeat(5e6) }),
  ];
  await fake.script([call("wait"), call("release"), call("fail"), call("odd", { n: 2 }), call("huge")], say("Done."));
  const ends = [];
  for await (const event of defineAgent({ model: MODEL, tools }).run("Go."))
    if (event.type === "turn.completed") ends.push(event.status);
  assert.deepEqual(ends, ["done"]);
  assert.match(await lastRequest(), /n\\":7.*No signal.*n: must be odd.*too large/);
});

test("a typed answer is parsed by its schema, which may refuse it", async () => {
  const output = z.object({
    share: z
      .number()
      .refine((share) => share <= 1, "is over 1")
      .transform((share) => `${share * 100}%`),
  });
  const agent = defineAgent({ model: "openai/gpt-5.6", output });
  await fake.script(say('{"share": 0.5}'), say('{"share": 2}'), say('{"ok": true}'));
  const share: string | undefined = (await agent.run("How much?")).output?.share;
  assert.equal(share, "50%");
  await assert.rejects(
    agent.run("How much?"),
    (error) => error instanceof OutputError && /share: is over 1/.test(error.message),
  );
  assert.equal((await agent.run("Sure?", { output: z.object({ ok: z.boolean() }) })).output?.ok, true);
});

test("a call that needs approval waits for a resume, or asks a callback", async () => {
  const refunds: string[] = [];
  const refund = tool({ name: "refund", input: z.object({ id: z.string() }), execute: ({ id }) => refunds.push(id) });
  const agent = defineAgent({ model: MODEL, tools: [refund], policies: { toolCalls: { ask: ["refund"] } } });
  const both = [call("refund", { id: "a" }), call("refund", { id: "b" })];
  await fake.script(both, say("One refunded."), both, say("One refunded."));

  const { status, pending, session } = await agent.run("Refund them.");
  const [first = "", second = ""] = pending.map((each) => each.callId);
  assert.deepEqual([status, refunds], ["waiting", []]);
  assert.equal((await session.resume({ approve: [first], deny: { [second]: "Too old" } })).status, "done");
  assert.match(await lastRequest(), /Too old/);

  await agent.run("Refund them.", { onApproval: ({ input }) => JSON.stringify(input).includes("b") || "Not that" });
  assert.deepEqual(refunds, ["a", "b"]);
});

test("a function with no code waits for its result", async () => {
  await fake.script([call("locate")], say("In Oslo."));
  const { pending, session } = await defineAgent({ model: MODEL, tools: [tool({ name: "locate" })] }).run("Where?");
  assert.equal((await session.resume({ results: { [pending[0]?.callId ?? ""]: "Oslo" } })).text, "In Oslo.");
});

test("one's own history keeps the provider's blocks through JSON", async () => {
  await fake.script(SEARCH, say("Yes."));
  const history: HistoryMessage[] = [{ role: "user", content: "How much wind?" }];
  history.push(...(await searcher.run(history)).messages, { role: "user", content: "Sure?" });
  const { messages } = await searcher.run(JSON.parse(JSON.stringify(history)) as HistoryMessage[]);
  assert.match(await lastRequest(), /encrypted_content/);
  assert.deepEqual([history.length, messages.length], [3, 1]);
});

test("a session is continued, retried, undone, forked and listed, on the agent as it now is", async () => {
  await fake.script(say("One."), say("Two."), say("Deux."));
  await searcher.session("a/b c", { metadata: { user: "ada" } }).send("One?");
  const session = defineAgent({ model: MODEL, system: "Be terse." }).session("a/b c");
  await session.send("Two?");
  assert.match(await lastRequest(), /One\./);
  assert.match(await lastRequest(), /Be terse/);
  assert.equal((await session.retry({ model: "openai/gpt-5.6" })).text, "Deux.");
  const copy = await session.fork();
  await session.undo();
  assert.deepEqual([(await session.messages()).length, (await copy.messages()).length], [2, 4]);
  await copy.delete();
  const ids = [];
  for await (const { id } of fake.client.sessions({ metadata: { user: "ada" } })) ids.push(id);
  assert.deepEqual(ids, ["a/b c"]);
});

test("files go in and come out", async () => {
  await fake.script([
    { code: { code: "plot()", stdout: "" } },
    { file: { name: "out.csv", mediaType: "text/csv", text: "a,b" } },
    { text: "Done." },
  ]);
  const png = new File([new Uint8Array([0x89, 0x50, 0x4e, 0x47, 0x0d, 0x0a, 0x1a, 0x0a])], "dot.png");
  const { files } = await searcher.run("Plot it.", { files: [png] });
  assert.match(JSON.stringify(await bodies()), /iVBORw0KGgo=/);
  assert.deepEqual([files[0]?.name, await (await files[0]?.blob())?.text()], ["out.csv", "a,b"]);
});

test("an abort cancels a stream, a function and a queued message, and so does leaving the loop", async () => {
  const long = slowly("A long answer. ".repeat(50));
  await fake.script(long, long, [call("hang")]);
  const [stop, session] = [new AbortController(), searcher.session()];
  const turn = session.send("One?", { signal: stop.signal });
  const iterate = async () => {
    for await (const event of turn) {
      if (event.type !== "agent.message.delta" || stop.signal.aborted) continue;
      await assert.rejects(session.send("Two?", { signal: AbortSignal.timeout(300) }), AbortError);
      stop.abort();
    }
  };
  await assert.rejects(iterate, (error) => error instanceof AbortError && error.report?.text.startsWith("A ") === true);

  for await (const event of session.send("Three?")) if (event.type === "agent.message.delta") break;
  assert.deepEqual([(await session.info()).status, (await session.info()).turns], ["cancelled", 2]);

  const again = new AbortController();
  const hang = tool({ name: "hang", execute: () => new Promise(() => again.abort()) });
  await assert.rejects(searcher.run("Go.", { tools: [hang], signal: again.signal }), AbortError);
});

test("errors have types, and a failed turn can be resumed", async () => {
  await assert.rejects(
    defineAgent({ model: "nobody/m" }).run("Hello?"),
    (error) => error instanceof ApiError && error.status === 422,
  );
  const leaky = defineAgent({ model: { model: MODEL, headers: { "x-key": "written out" } } });
  await assert.rejects(leaky.run("Hello?"), /\$env/);

  await fake.script([{ error: { status: 401, message: "invalid x-api-key" } }], say("Hello."));
  const error = await searcher.run("Hello?").catch((error: unknown) => error);
  assert.ok(error instanceof TurnError && error.kind === "missing_credentials", String(error));
  assert.equal((await error.report.session.resume()).text, "Hello.");
});

test("a message that is sent while a function runs waits for that turn", async () => {
  await fake.script([call("charge")], say("Charged."), say("Welcome."));
  let second: Promise<string> | undefined;
  const execute = async () => {
    second = session.send("Thanks.").then((report) => report.text);
    return pause(500, "paid in full");
  };
  const session = defineAgent({ model: MODEL, tools: [tool({ name: "charge", execute })] }).session();
  assert.deepEqual([(await session.send("Charge me.")).text, await second], ["Charged.", "Welcome."]);
  assert.match(await lastRequest(), /paid in full/);
});

test("a message closes a turn that waits for approval, from inside its loop or past a queued one", async () => {
  const [tools, policies] = [[tool({ name: "refund", execute: () => "refunded" })], { toolCalls: { ask: ["refund"] } }];
  const session = defineAgent({ model: MODEL, tools, policies }).session();
  await fake.script(
    [call("refund")],
    say("Left."),
    [...slowly("Let me see."), call("refund")],
    say("Two."),
    say("Three."),
  );
  let closed;
  for await (const event of session.send("Refund it."))
    if (event.type === "tool.call.pending") closed = await pause(200).then(() => session.send("No, leave it."));
  assert.equal(closed?.text, "Left.");

  let queued: Promise<string> | undefined;
  for await (const event of session.send("One."))
    if (event.type === "user.message") queued = session.send("Two.").then((report) => report.text);
  assert.deepEqual([(await session.send("Three.")).text, await queued], ["Three.", "Two."]);
});

test("leaving the loop at its last event leaves a turn waiting, and a later message closes it", async () => {
  const refund = tool({ name: "refund", execute: () => "refunded" });
  const session = defineAgent({
    model: MODEL,
    tools: [refund],
    policies: { toolCalls: { ask: ["refund"] } },
  }).session();
  await fake.script([call("refund")], say("Refunded."), [call("refund")], say("As you wish."));
  const turn = session.send("Refund it.");
  for await (const event of turn) if (event.type === "turn.completed") break;
  await pause(200);
  assert.equal((await session.resume({ approve: (await turn).pending.map((each) => each.callId) })).text, "Refunded.");

  for await (const event of session.send("And the other."))
    if (event.type === "turn.completed") assert.equal((await session.send("No, leave it.")).text, "As you wish.");
});
