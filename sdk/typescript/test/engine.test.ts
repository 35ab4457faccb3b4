// The engine's life, and turns across crashes and lost connections.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  BudgetError,
  ConnectionError,
  defineAgent,
  EngineError,
  type Event,
  Outboard,
  tool,
  TurnError,
} from "@outboard/sdk";
import {
  BINARY,
  bodies,
  call,
  engineOf,
  fake,
  folder,
  keep,
  lastRequest,
  linkTo,
  lossyLink,
  MODEL,
  say,
  serve,
  slowly,
  textOf,
  TOKEN,
  until,
} from "./fixture.js";

/** Runs a module that has `defineAgent`, `Outboard` and `tool`, and waits for its first output. */
async function program(source: string) {
  const text = `import { defineAgent, Outboard, tool } from "@outboard/sdk"; const model = "${MODEL}"; ${source}`;
  const env = { ...fake.variables, OUTBOARD_BINARY: BINARY, STORE: join(folder, "db") };
  const child = keep(
    spawn(process.execPath, ["--input-type=module", "--eval", text], { env, stdio: ["pipe", "pipe", "inherit"] }),
  );
  await once(child.stdout, "data");
  return child;
}

const hasEnded = (pid: number) =>
  !existsSync(`/proc/${pid}`) || readFileSync(`/proc/${pid}/stat`, "utf8").includes(") Z ");

for (const ending of ["ends by itself", "is killed"]) {
  test(`a process that ${ending} leaves no engine and no store behind`, async () => {
    await fake.script(say("Hello."));
    const child = await program(
      `console.log((await defineAgent({ model }).run("Hello?")).text); process.stdin.resume();`,
    );
    const { pid, flags } = engineOf(child.pid);
    assert.ok(existsSync(join(flags[3] ?? "", "sessions.db")));
    if (ending === "is killed") child.kill("SIGKILL");
    else child.stdin.end();
    await until(() => hasEnded(pid));
    assert.equal(existsSync(flags[3] ?? ""), false);
  });
}

test("an engine that is killed in mid-turn gives a typed error, and the session resumes", async () => {
  let runs = 0;
  const session = defineAgent({ model: MODEL, tools: [tool({ name: "count", execute: () => ++runs })] }).session();
  await fake.script([call("count")], slowly("Lost words. ".repeat(50)), say("Found words."));
  const iterate = async () => {
    let isKilled = false;
    for await (const event of session.send("Go.")) {
      if (event.type === "agent.message.delta") isKilled ||= process.kill(engineOf(process.pid).pid, "SIGKILL");
    }
  };
  await assert.rejects(iterate, EngineError);
  assert.deepEqual([(await session.resume()).text, runs], ["Found words.", 1]);
});

test("a function that was running when its process died is not run again", async () => {
  await fake.script([call("charge")], say("It may have been charged."));
  const child = await program(`
    const charge = tool({ name: "charge", execute: () => new Promise(() => console.log("charging")) });
    await defineAgent({ model, tools: [charge], client: new Outboard({ store: process.env.STORE }) }).session("s").send("Go.");`);
  const { pid } = engineOf(child.pid);
  child.kill("SIGKILL");
  await until(() => hasEnded(pid));

  const client = new Outboard({ store: join(folder, "db"), env: fake.variables });
  const charge = tool({ name: "charge", execute: () => assert.fail("it ran again") });
  assert.equal(
    (
      await defineAgent({ model: MODEL, tools: [charge], client })
        .session("s")
        .resume()
    ).status,
    "done",
  );
  assert.match(await lastRequest(), /may or may not have taken effect/);
  await client.close();
});

test("a key that is set later reaches the engine, and an engine that cannot start says why", async () => {
  const { ANTHROPIC_API_KEY: key = "" } = fake.variables;
  delete fake.variables.ANTHROPIC_API_KEY;
  const session = defineAgent({ model: MODEL }).session();
  await assert.rejects(session.send("Hello?"), TurnError);
  fake.variables.ANTHROPIC_API_KEY = key;
  await fake.script(say("Hello."));
  assert.equal((await session.resume()).text, "Hello.");

  const client = new Outboard({ store: folder, env: fake.variables });
  await assert.rejects(
    defineAgent({ model: MODEL, client }).run("Hello?"),
    (error) => error instanceof EngineError && error.message.includes("cannot open"),
  );
});

test("on a link that loses every third answer, nothing is missing or repeated, and a function runs once", async () => {
  let [answers, runs] = [0, 0];
  const client = new Outboard({ url: await lossyLink(await serve(), () => ++answers % 3 === 0), key: TOKEN });
  const agent = defineAgent({ model: MODEL, client, tools: [tool({ name: "count", execute: () => ++runs })] });
  const [first, second] = ["Größe 風 🌬️ ".repeat(8), "And so on. ".repeat(8)];
  await fake.script([...slowly(first), call("count")], slowly(second));
  const events: Event[] = [];
  for await (const event of agent.run("Go.")) events.push(event);
  const places = events.flatMap((event) => event.seq ?? []);
  assert.equal(textOf(events), first + second);
  assert.deepEqual([places, runs, (await bodies()).length], [[...new Set(places)].sort((a, b) => a - b), 1, 2]);
  assert.ok(answers > 12);
});

test("a resume takes a session that only seems to be running, and an approval whose answer is lost", async () => {
  const [url, refund] = [await serve(), tool({ name: "refund", execute: () => "refunded" })];
  const on = (url: string) => {
    const client = new Outboard({ url, key: TOKEN });
    return defineAgent({ model: MODEL, client, tools: [refund], policies: { toolCalls: { ask: ["refund"] } } });
  };
  await fake.script([call("refund")], say("Refunded."));
  const approve = (await on(url).session("s").send("Refund it.")).pending.map((each) => each.callId);

  // So it is while the server copies the files of a turn that has ended.
  let edits = 0;
  const late = await linkTo(url, (bytes) =>
    bytes.includes("lastSeq") && ++edits <= 3 ? String(bytes).replace('"waiting"', '"running"') : bytes,
  );
  assert.equal((await on(late).session("s").resume()).status, "waiting");

  let accepted = 0;
  const lossy = await lossyLink(url, (answer) => answer.startsWith("HTTP/1.1 202") && ++accepted === 1);
  assert.equal((await on(lossy).session("s").resume({ approve })).text, "Refunded.");
  assert.ok(edits > 3 && accepted > 1);
});

test("a shared server takes a key, gives a browser a token, and has typed refusals", async () => {
  const url = await serve();
  const body = JSON.stringify({ name: "A key", budget: { usd: "0.01", per: "total" } });
  const made = await fetch(`${url}/v1/keys`, { method: "POST", headers: { authorization: `Bearer ${TOKEN}` }, body });
  const client = new Outboard({ url, key: ((await made.json()) as { secret: string }).secret });
  const session = defineAgent({ model: MODEL, client }).session();
  await fake.script(say("Hello."));
  const browser = new Outboard({ url, key: await session.token() }).session(session.id);
  assert.equal((await browser.send("Hello?")).text, "Hello.");
  assert.deepEqual(
    (await session.send("word ".repeat(9000))).errors.map((error) => error.kind),
    ["budget_spent"],
  );
  await assert.rejects(session.send("Hello?"), BudgetError);

  const nowhere = new Outboard({ url: await lossyLink(url, () => true), key: TOKEN });
  await assert.rejects(nowhere.session("s").info(), ConnectionError);
});
