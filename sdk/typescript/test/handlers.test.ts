// Route handlers, `outboard sync`, browsers, and a client from a stock generator.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdir, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { promisify } from "node:util";
import { runInNewContext } from "node:vm";
import { defineAgent, Outboard, tool } from "@outboard/sdk";
import { DefaultChatTransport, readUIMessageStream, type UIMessage } from "ai";
import { build } from "esbuild";
import { Webhook } from "standardwebhooks";
import { BINARY, call, fake, lastRequest, MODEL, say, SEARCH, SECRET, serve, TOKEN } from "./fixture.js";

const run = promisify(execFile);
const agent = defineAgent({
  slug: "helper",
  model: MODEL,
  tools: ["web_search", tool({ name: "whose", execute: (_, { session }) => `of ${session}` })],
});

test("one handler answers useChat, with a function that runs here", async () => {
  const handler = agent.chatHandler({ authorize: (_, id) => id !== "theirs" });
  const transport = new DefaultChatTransport({
    api: "http://app.example/api/chat",
    fetch: (url, init) => handler(new Request(url, init)),
  });
  const messages: UIMessage[] = [{ id: "u", role: "user", parts: [{ type: "text", text: "Whose?" }] }];
  const ask = (chatId: string) =>
    transport.sendMessages({
      chatId,
      messages,
      trigger: "submit-message",
      messageId: undefined,
      abortSignal: undefined,
    });
  await fake.script([call("whose")], SEARCH);
  let answer: UIMessage | undefined;
  for await (answer of readUIMessageStream({ stream: await ask("mine") }));
  assert.match(await lastRequest(), /of mine/);
  assert.ok(answer?.parts.some((part) => part.type === "source-url"));

  await assert.rejects(ask("theirs"), /not yours/);
  for (const [route, status] of [
    ["mine", 200],
    ["mine/stream", 204],
    ["theirs", 403],
    ["@a:b", 400],
    ["mine/a/b", 404],
  ] as const) {
    assert.equal((await handler(new Request(`http://app.example/api/chat/${route}`))).status, status, route);
  }
});

test("two handlers whose agents have no slug each answer their own chats", async () => {
  const handlers = ["first", "second"].map((name) =>
    defineAgent({ model: MODEL, system: `Be the ${name}.` }).chatHandler(),
  );
  const messages = [{ id: "u", role: "user", parts: [{ type: "text", text: "Who?" }] }];
  for (const [id, place, name] of [
    ["a", 0, "first"],
    ["b", 1, "second"],
    ["c", 0, "first"],
    ["c", 0, "first"],
  ] as const) {
    await fake.script(say("Me."));
    const body = JSON.stringify({ id, messages, trigger: "regenerate-message" });
    const response = await handlers[place]?.(new Request("http://app.example/api/chat", { method: "POST", body }));
    assert.match((await response?.text()) ?? "", /Me\./);
    assert.match(await lastRequest(), new RegExp(`Be the ${name}`));
  }
});

test("a webhook runs only a call that is signed, fresh and new", async () => {
  const [handler, body] = [agent.webhookHandler(SECRET), JSON.stringify({ session: "s", name: "whose", input: {} })];
  const post = async (id: string, age: number, signed = body) => {
    const at = new Date(Date.now() - age * 1000);
    const headers = {
      "webhook-id": id,
      "webhook-timestamp": String(Math.floor(at.getTime() / 1000)),
      "webhook-signature": new Webhook(SECRET).sign(id, at, signed),
    };
    return (await handler(new Request("http://app.example/", { method: "POST", headers, body }))).status;
  };
  assert.deepEqual(
    [await post("a", 0), await post("a", 0), await post("b", 400), await post("c", 0, "{}")],
    [200, 409, 401, 401],
  );
  assert.throws(() => agent.webhookHandler(undefined), /OUTBOARD_WEBHOOK_SECRET/);
});

test("sync registers a module's agent, and the server calls its functions back", async (context) => {
  const handler = agent.webhookHandler(SECRET);
  const functions = createServer((request, response) => {
    const headers = request.headers as Record<string, string>;
    void text(request).then(async (body) =>
      response.end(await (await handler(new Request("http://app.example/", { method: "POST", headers, body }))).text()),
    );
  });
  context.after(() => functions.close().closeAllConnections());
  await once(functions.listen(0, "127.0.0.1"), "listening");
  const [url, host] = [
    await serve("--allow-host", "127.0.0.1"),
    `127.0.0.1:${(functions.address() as AddressInfo).port}`,
  ];

  await mkdir("build", { recursive: true });
  const module = `import { defineAgent, tool } from "@outboard/sdk";
    export default defineAgent({ agent: { slug: "helper", model: "${MODEL}", tools: [tool({ name: "whose", execute() {} })] } });`;
  await writeFile("build/agent.js", module);
  const env = { OUTBOARD_BINARY: BINARY, OUTBOARD_SERVER: url, OUTBOARD_TOKEN: TOKEN, OUTBOARD_CONFIG: "/dev/null" };
  const { stdout } = await run(
    process.execPath,
    ["dist/cli.js", "sync", "build/agent.js", "--functions-url", `http://${host}/`],
    { env },
  );
  assert.equal(stdout, "helper: created, version 1\n");

  await fake.script([call("whose")], say("Yours."));
  assert.equal((await new Outboard({ url, key: TOKEN }).agent("helper").session("mine").send("Whose?")).text, "Yours.");
  assert.match(await lastRequest(), /of mine/);
});

test("the bundle for browsers has nothing of Node's, and runs a turn with only the web's own globals", async () => {
  const contents = `import { defineAgent, Outboard } from "@outboard/sdk";
    globalThis.turn = defineAgent({ model: "${MODEL}", client: new Outboard({ url, key }) }).run("Hello?").then(({ text }) => text);`;
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: "." },
    bundle: true,
    platform: "browser",
    write: false,
  });
  const web = { fetch, crypto, TextEncoder, TextDecoder, AbortController, AbortSignal, setTimeout, clearTimeout };
  const page = { ...web, url: await serve(), key: TOKEN, turn: Promise.resolve("") };
  await fake.script(say("Hello."));
  runInNewContext(outputFiles[0]?.text ?? "", page);
  assert.equal(await page.turn, "Hello.");
});

test("a client from a stock generator lists sessions by metadata, reads events and downloads a file", async () => {
  const url = await serve();
  const coder = defineAgent({ model: MODEL, tools: ["code_execution"], client: new Outboard({ url, key: TOKEN }) });
  await fake.script(
    [
      { code: { code: "f()", stdout: "" } },
      { file: { name: "a.bin", mediaType: "application/octet-stream", text: "bytes" } },
    ],
    say("Hi."),
  );
  for (const user of ["ada", "bob"]) await coder.run("Go.", { metadata: { user } });

  await run("npx", [
    "--no",
    "--",
    "openapi-ts",
    "--silent",
    "--no-log-file",
    "--input",
    "./../../crates/outboard-server/openapi.json",
    "--output",
    "build/stock/client",
  ]);
  const program = `import { client } from "./client/client.gen";
    import { downloadFile, listSessions, readEvents } from "./client";
    client.setConfig({ baseUrl: "${url}", auth: "${TOKEN}" });
    const sessions = (await listSessions({ query: { metadata: { user: "ada" } } })).data!.sessions;
    const id = sessions[0]!.id;
    const last = (await readEvents({ path: { id } })).data!.events.at(-1)!;
    const fileId = last.type === "turn.completed" ? last.files![0]!.id : "";
    console.log(sessions.length, await (await downloadFile({ path: { id, fileId } })).data!.text());`;
  await writeFile("build/stock/main.ts", program);
  await run("npx", [
    "--no",
    "--",
    "tsc",
    ..."--noEmit --strict --skipLibCheck --target es2022 --module preserve build/stock/main.ts".split(" "),
  ]).catch((error: { stdout: string }) => assert.fail(error.stdout));
  assert.equal((await run(process.execPath, ["--import", "tsx", "build/stock/main.ts"])).stdout, "1 bytes\n");
});
