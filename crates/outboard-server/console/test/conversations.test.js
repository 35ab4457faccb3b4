// Sessions that are edited, retried, forked and resumed, in the console or by a program.

import assert from "node:assert/strict";
import { test } from "node:test";
import { begin, button, messageBox, open, page, see, seeStatus, stage, texts, transcript, visit } from "./fixture.js";
import { ask } from "./stage.js";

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

  await stage.api("POST", undo);
  await see("Taken back", page.getByRole("article", { name: "Turn 2" }));
  await seeStatus("Done");
  assert.equal(await button("Approve").or(button("Stop")).count(), 0);
  assert.deepEqual(await texts(".undone .bubble"), ["Publish it."]);

  await stage.api("POST", undo);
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

  await stage.api("POST", "sessions/s/messages", {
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

test("a summary of old turns is shown as text, apart from the answer", async () => {
  const turn = [
    { role: "user", content: "And then?" },
    { role: "assistant", content: "A long story. ".repeat(160) },
  ];
  await open({ agent: "small", history: [...turn, ...turn, ...turn, ...turn] });
  await ask(page, "How does it end?");
  let reply = await stage.provider.next();
  for (; said(reply).includes("Summarise the conversation"); reply = await stage.provider.next()) {
    reply.say("It was <b>long</b>.").end();
  }
  reply.say("Happily.").end();
  await see("Happily.");

  await see("is now sent a summary in place of the first");
  await transcript.getByText("Summary", { exact: true }).last().click();
  await see("It was <b>long</b>.");
  assert.equal((await texts(".prose p")).at(-1), "Happily.");
});

const KEPT = ".turn:not(.undone) :is(.bubble, .prose p)";
const said = (reply) => JSON.stringify(reply.request.messages);

async function twoTurns() {
  (await begin("One?")).say("First.").end();
  await seeStatus("Done");
  await page.locator("[type=file]").setInputFiles({ name: "a.png", mimeType: "image/png", buffer: Buffer.from("x") });
  await ask(page, "Two?");
  (await stage.provider.next()).say("Second.").end();
  await see("Second.");
  await button("Retry").waitFor();
}

test("editing the last message takes its turn back, and keeps its file and the draft", async () => {
  await twoTurns();
  await messageBox().fill("A draft");
  await button("Edit").last().click();
  const editor = page.getByRole("textbox", { name: "Edited message" });
  assert.equal(await editor.inputValue(), "Two?");
  await editor.fill("Deux?");
  await editor.press("Enter");
  const reply = await stage.provider.next();
  assert.doesNotMatch(said(reply), /Two|Second/);
  assert.match(said(reply), /image\/png|file_/);
  reply.say("Deuxième.").end();
  await see("Deuxième.");
  assert.deepEqual(await texts(KEPT), ["One?", "First.", "Deux?", "Deuxième."]);
  assert.equal(await messageBox().inputValue(), "A draft");
});

test("editing an earlier message starts a copy, and leaves the session as it is", async () => {
  await twoTurns();
  const original = page.url();
  await button("Edit").first().click();
  await page.getByRole("textbox", { name: "Edited message" }).fill("Un?");
  await page.keyboard.press("Enter");
  (await stage.provider.next()).say("Premier.").end();
  await see("Premier.");
  assert.deepEqual(await texts(KEPT), ["Un?", "Premier."]);
  await page.goto(original);
  await see("Second.");
});

test("a turn is retried on the model that is picked, and a fork ends at its turn", async () => {
  await twoTurns();
  await page.getByRole("combobox", { name: "Model" }).selectOption("anthropic/claude-haiku-4-5");
  await button("Retry").click();
  const reply = await stage.provider.next();
  assert.equal(reply.request.model, "claude-haiku-4-5");
  reply.say("Again.").end();
  await see("Again.");
  await button("Retry").waitFor();
  await button("Fork").first().click();
  await transcript.getByText("Again.").waitFor({ state: "detached" });
  await see("First.");
  assert.deepEqual(await texts(KEPT), ["One?", "First."]);
});

test("a cancelled turn says so of its calls, and can be resumed", async () => {
  (await begin()).host("web_search", { query: "wind" });
  await see("Running", page.locator(".call"));
  await button("Stop").click();
  await see("Cancelled", page.locator(".call"));
  await see("cancelled", page.locator(".timeline"));
  assert.deepEqual(await texts(".timeline li .figure"), ["cancelled", "cancelled"]);
  await button("Resume").click();
  (await stage.provider.next()).say("Half.").end();
  await seeStatus("Done");
  assert.equal(await button("Resume").count(), 0);
});

test("a session shows what it is, and can be renamed", async () => {
  await stage.api("PUT", "agents/helper", { model: "anthropic/claude-opus-5" });
  await open({ agent: "helper", metadata: { customer: "c-17" } });
  assert.match((await texts(".facts")).join(), /^IdsAgenthelper, version 1Created.*\d.*,customerc-17$/);
  await button("Rename the session").click();
  await page.keyboard.type("Tides");
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "Tides" }).waitFor();
  await see("Tides", page.getByRole("navigation"));
});

test("a queued message shows in every tab, and goes back into the box when it is withdrawn", async () => {
  const reply = await begin();
  await stage.api("POST", `sessions/${page.url().split("/").pop()}/messages`, { text: "And tides?" });
  await page.reload();
  await button("Withdraw").click();
  await transcript.getByText("Queued").waitFor({ state: "detached" });
  assert.equal(await messageBox().inputValue(), "And tides?");
  reply.say("Half.").end();
  await button("Retry").waitFor();
  assert.deepEqual(await texts(".bubble"), ["How much wind?"]);
});

test("a session that is deleted elsewhere keeps no control", async () => {
  (await begin()).say("Half.").call("publish_report", "{}").end("tool_use");
  await button("Approve").waitFor();
  await stage.api("DELETE", `sessions/${page.url().split("/").pop()}`);
  await see("This session has been deleted.", page);
  assert.deepEqual(await page.getByRole("main").getByRole("button").allTextContents(), []);
  assert.equal(await messageBox().count(), 0);
});

test("a conversation of the gateway can be read, and not continued", async () => {
  const messages = [{ role: "user", content: "How much wind?" }];
  const answer = stage.api("POST", "chat/completions", { model: "claude-opus-5", messages });
  (await stage.provider.next()).say("Half.").end();
  await answer;
  await visit((await stage.api("GET", "sessions")).sessions[0].id);
  await see("Half.");
  await see("came through the gateway", page);
  assert.equal(await messageBox().or(button("Retry")).count(), 0);
});
