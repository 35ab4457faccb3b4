import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { after, afterEach, before, beforeEach, test } from "node:test";
import { type Browser, chromium, type Page } from "playwright-core";
import { BROKEN, call, SEARCH, SLOW, Stage, WORDS } from "./stage";

const stage = new Stage();
let browser: Browser;
let page: Page;
let errors: string[];
/** The tools that the page's `onToolCall` was given. */
let ran: string[];

before(async () => {
  await stage.start();
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const args = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  browser = await chromium.launch({ executablePath, args, env: { HOME: stage.folder, PATH: process.env.PATH } });
});

after(async () => {
  await browser?.close();
  await stage.stop();
});

beforeEach(async () => {
  [page, errors, ran] = [await browser.newPage(), [], []];
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (message) =>
    ran.push(
      ...(message
        .text()
        .match(/^ran (\w+)/)
        ?.slice(1) ?? []),
    ),
  );
  await Promise.all([page.waitForResponse(/\/stream/), page.goto(`${stage.url}/${randomUUID()}`)]);
});

afterEach(async () => {
  await page.close();
  assert.deepEqual(errors, []);
});

/** Reloads the page, and waits until the last answer has been replayed. */
async function reload(): Promise<void> {
  await page.reload();
  await page.locator("main[data-finished-streams='1']").waitFor();
}

async function press(name: string): Promise<void> {
  await page.getByRole("button", { name }).first().click();
}

async function say(text: string, button = "Send"): Promise<void> {
  await page.getByLabel("Message").fill(text);
  await press(button);
}

/** Waits until the page shows `text` and the stream has ended well. */
async function settled(text: string): Promise<void> {
  await page.locator("main[data-status=ready]", { hasText: text }).waitFor();
}

function shown(selector: string): Promise<string[]> {
  return page.locator(selector).allTextContents();
}

test("a search is shown with its sources, its citation and its cost, before and after a reload", async () => {
  await stage.script(SEARCH);
  await say("How much is wind?");
  await settled("wind gives 8%");
  assert.deepEqual(await shown("em"), ["I should search."]);
  for (const _ of ["live", "reloaded"]) {
    await settled("wind gives 8%");
    assert.deepEqual(await shown("code"), ["web_search output-available"]);
    assert.equal(await page.getByRole("link", { name: "Wind report" }).getAttribute("href"), "https://wind.example/");
    assert.equal(await page.locator("[data-cited]").getAttribute("data-cited"), "wind gives 8%");
    assert.ok(Number(await page.locator(".assistant").getAttribute("data-cost")) > 0.01);
    await reload();
  }
  assert.deepEqual(ran, []);
  await stage.expectRequests(1);
});

test("one call is approved after a reload, and another is denied", async () => {
  await stage.script([{ text: "May I?" }, call("refund", { sum: 1 }), call("refund", { sum: 2 })], [{ text: "Done." }]);
  await say("Refund both");
  await settled("approval-requested");
  await reload();
  await settled("approval-requested");
  await press("Approve");
  await press("Deny");
  await settled("Done.");
  assert.deepEqual(await shown("p"), ["Refund both", "May I?", "Done."]);
  assert.deepEqual(await shown("code"), ["refund output-available", "refund output-denied"]);
  await reload();
  await settled("refund output-denied");
  await stage.expectRequests(2);
});

test("the page runs its own tool once, beside a server's tool and a call that waits for approval", async () => {
  await stage.script([call("locate"), call("lookup"), call("refund")], [{ text: "You are in Oslo." }]);
  await say("Where am I?");
  await settled("locate output-available");
  await press("Approve");
  await settled("You are in Oslo.");
  await reload();
  await settled("You are in Oslo.");
  assert.deepEqual(ran, ["locate"]);
  assert.match(await stage.expectRequests(2), /Oslo/);
});

test("an answer is regenerated, and an earlier message is edited", async () => {
  await stage.script(...["One.", "Two.", "Two again.", "Uno."].map((text) => [{ text }]));
  await say("First");
  await settled("One.");
  await say("Second");
  await settled("Two.");
  await press("Regenerate");
  await settled("Two again.");
  assert.deepEqual(await shown("p"), ["First", "One.", "Second", "Two again."]);
  await say("Primero", "Edit");
  await settled("Uno.");
  await reload();
  await settled("Uno.");
  assert.deepEqual(await shown("p"), ["Primero", "Uno."]);
  assert.doesNotMatch(await stage.expectRequests(4), /First|Second|One\./);
});

test("an answer goes on after a reload in the middle of it", async () => {
  await stage.script([...SLOW, { paceMs: 300 }]);
  await say("Count");
  await page.getByText("word1 ").waitFor();
  await page.reload();
  await page.locator("main[data-status=streaming]", { hasText: "word0 word1 " }).waitFor();
  await settled("word29");
  assert.deepEqual(await shown("p"), ["Count", WORDS]);
  await stage.expectRequests(1);
});

test("Stop ends the turn and keeps the text so far", async () => {
  await stage.script([...SLOW, { paceMs: 500 }]);
  await say("Count");
  await page.getByText("word1 ").waitFor();
  await press("Stop");
  await settled("word1");
  const stopped = await shown("p");
  assert.doesNotMatch(stopped.join(), /word29/);
  await reload();
  await settled("word1");
  assert.deepEqual(await shown("p"), stopped);
  await stage.expectRequests(1);
});

test("a failed attempt leaves nothing on the page", async () => {
  await stage.script(BROKEN, [{ text: "The right answer." }]);
  const stream = page.waitForResponse(/\/api\/chat$/);
  await say("Hi");
  await settled("The right answer.");
  assert.match(await (await stream).text(), /A wrong.*reset-step/s);
  assert.deepEqual(await shown("p, em"), ["Hi", "The right answer."]);
  await stage.expectRequests(2);
});

test("an attachment reaches the model and is still shown after a reload", async () => {
  await stage.script([{ text: "A note." }]);
  await page.getByLabel("Files").setInputFiles({ name: "a.txt", mimeType: "text/plain", buffer: Buffer.from("milk") });
  await say("What is this?");
  await settled("A note.");
  await reload();
  assert.deepEqual(await shown("samp"), ["data:text/plain;base64,bWlsaw=="]);
  assert.match(await stage.expectRequests(1), /milk/);
});

test("a provider's refusal is the chat's error", async () => {
  await stage.script([{ error: { status: 401, message: "invalid x-api-key" } }]);
  await say("Hi");
  await page.getByRole("alert").getByText("invalid x-api-key").waitFor();
  await stage.expectRequests(1);
});
