// Sessions that a program changes through the API, as the console shows them.

import assert from "node:assert/strict";
import { test } from "node:test";
import { begin, button, page, see, seeStatus, stage, texts, transcript } from "./fixture.js";
import { ask, signIn, TOKEN } from "./stage.js";

async function post(path, body = {}) {
  const headers = { authorization: `Bearer ${TOKEN}` };
  const response = await fetch(`${stage.url}/v1/${path}`, { method: "POST", headers, body: JSON.stringify(body) });
  assert.ok(response.ok, await response.text());
}

/** Creates the session `s`, and opens it. */
async function open(session) {
  await post("sessions", { id: "s", ...session });
  await signIn(page);
  await button("Sign out").waitFor();
  await page.goto(`${stage.url}/#/sessions/s`);
  await transcript.waitFor();
}

test("an imported history shows its answers and calls in order, and the session goes on", async () => {
  const call = { type: "toolCall", id: "c1", name: "publish_report", input: {} };
  const history = [
    { role: "user", content: "Publish it." },
    { role: "assistant", parts: [{ type: "text", text: "Publishing." }, call] },
    { role: "tool", parts: [{ type: "toolResult", callId: "c1", output: "ok" }] },
    { role: "assistant", content: "Published." },
  ];
  await open({ agent: "analyst", history });
  await see("Published.");
  await seeStatus("Done");
  await ask(page, "Thanks.");
  (await stage.provider.next()).say("Welcome.").end();
  await see("Welcome.");
  const shown = ["Publish it.", "Publishing.", "publish_report", "Published.", "Thanks.", "Welcome."];
  assert.deepEqual(await texts(".bubble, .call-title, .prose p"), shown);
});

test("a turn that is taken back is marked, and its call can no longer be approved", async () => {
  (await begin()).say("Much.").end();
  await seeStatus("Done");
  await ask(page, "Publish it.");
  (await stage.provider.next()).call("publish_report", "{}").end("tool_use");
  await seeStatus("Waiting");
  const undo = `sessions/${page.url().split("/").pop()}/undo`;

  await post(undo);
  await see("Taken back", page.getByRole("article", { name: "Turn 2" }));
  await seeStatus("Done");
  assert.equal(await button("Approve").or(button("Stop")).count(), 0);
  assert.deepEqual(await texts(".undone .bubble"), ["Publish it."]);

  await post(undo);
  await see("Taken back", page.getByRole("article", { name: "Turn 1" }));
  await seeStatus("New");
  assert.equal(await page.locator(".working").count(), 0);
});

test("a call that the caller runs waits for the caller, with nothing to approve", async () => {
  await open({ agent: "shopper" });
  await ask(page, "Where am I?");
  (await stage.provider.next()).call("locate", '{"precise":true}').end("tool_use");
  await seeStatus("Waiting");
  assert.deepEqual(await texts(".call-state, .call-subject"), ['{"precise":true}', "Waiting for the caller"]);
  assert.equal(await button("Approve").or(button("Deny")).count(), 0);
});

test("a skipped tool is a quiet line, and an error shows the tools that it names", async () => {
  await open({ agent: "mixed" });
  await ask(page, "Hello.");
  (await stage.provider.next()).say("Hello.").end();
  await seeStatus("Done");
  assert.match((await texts(".skipped-tool")).join(), /x_search/);
  assert.equal(await page.locator(".notice").count(), 0);

  await post("sessions/s/messages", {
    text: "Draw it.",
    options: { tools: [{ definition: { type: "image_generation" }, required: false }] },
  });
  (await stage.provider.next()).refuse(
    "tools.0: Input tag 'image_generation' does not match any of the expected tags",
    null,
  );
  (await stage.provider.next()).say("I cannot draw.").end();
  await see("I cannot draw.");
  assert.deepEqual(await texts(".notice .chip"), ["image_generation"]);
});
