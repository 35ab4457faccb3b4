// What the transcript says, and how it reads.

import assert from "node:assert/strict";
import { test } from "node:test";
import { begin, button, page, see, seeStatus, stage, texts, transcript } from "./fixture.js";
import { ask } from "./stage.js";

const REPORT = { url: "https://grid.example.org/report", title: "Annual report" };

test("a hosted call stands where it happened in the text, also after a reload and in a fork", async () => {
  (await begin()).say("Let me löök.").search("wind", [REPORT]).cite("Half.", REPORT).end();
  const fork = async () => {
    const original = page.url();
    await button("Fork").click();
    await page.waitForURL((url) => url.href !== original);
    await page.locator(".turn-end:not(:has-text('claude'))").waitFor();
  };
  for (const show of [() => seeStatus("Done"), () => page.reload(), fork]) {
    await show();
    await button("Source 1: Annual report").waitFor();
    assert.deepEqual(await texts(".prose p, .call-title"), ["Let me löök.", "web_search", "Half.1"]);
  }
});

test("a selection stays while the answer grows", async () => {
  const reply = (await begin()).say("Half of it");
  await see("Half of it");
  await transcript
    .getByText("Half of it")
    .evaluate(({ firstChild: text }) => getSelection().setBaseAndExtent(text, 0, text, 4));
  reply.say(" is wind.\n\nThe **rest** is sun.").end();
  await see("is sun.");
  await seeStatus("Done");
  assert.equal(await page.evaluate(() => String(getSelection())), "Half");
});

test("bare URLs, struck text and right-to-left text show as they should", async () => {
  (await begin()).say("See https://a.example/x_y. ~~Old~~\n\nنصف الطاقة من الرياح.").end();
  assert.equal(await transcript.getByRole("link").getAttribute("href"), "https://a.example/x_y");
  assert.equal(await transcript.getByText("الرياح").evaluate((text) => getComputedStyle(text).direction), "rtl");
  assert.deepEqual(await texts(".prose del"), ["Old"]);
});

test("after a fallback, each model has its own line", async () => {
  const first = (await begin()).say("Ha");
  await see("Ha");
  first.breakOff("Overloaded");
  (await stage.provider.next()).say("Half.").end();
  await see("In all");
  const lines = await texts(".turn footer p");
  assert.match(lines[0], /^anthropic\/claude-opus-5 · 4,000 tokens in .* ≥\$0\.02/);
  assert.equal(lines[1], "anthropic/claude-sonnet-5 · 4,000 tokens in · 400 out · $0.0120");
  assert.match(lines[2], /^In all · 8,000 tokens in/);
});

test("a refusal and a cap on tokens read differently", async () => {
  (await begin()).say("Ha").end("max_tokens");
  await see("Cut off at the limit on output tokens");
  await ask(page, "And this?");
  (await stage.provider.next()).say("No").end("refusal");
  await see("The provider refused to answer");
});

test("costs round as on the command line", async () => {
  const shown = await page.evaluate(async () => {
    const { price } = await import("/console/js/format.js");
    return ["0.00125", "0.00135", "12.5", "0.00005", "0"].map((usd) => price({ usd, status: "estimated" }));
  });
  assert.deepEqual(shown, ["$0.0012", "$0.0014", "$12.5000", "<$0.0001", "$0.0000"]);
});

test("a long input is reviewed field by field, and Enter in Reason denies it", async () => {
  const input = { body: "A line.\n".repeat(300), to: ["a\u202eb"] };
  (await begin()).call("publish_report", JSON.stringify(input)).end("tool_use");
  await see("301 lines");
  assert.deepEqual(await texts(".review dt code, .review dd"), ["body", input.body, "to[0]", "a\\u202eb"]);
  assert.ok((await page.locator(".approval").boundingBox()).height < 500);
  await page.getByLabel("Reason").fill("Too long");
  await page.keyboard.press("Enter");
  assert.match(JSON.stringify((await stage.provider.next()).request.messages.at(-1)), /Too long/);
  await see("denied", page.locator(".timeline"));
  assert.equal(await page.locator("[data-state=failed]").count(), 0);
});
