// The console on a link that is slow, hangs or drops requests.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { begin, button, messageBox, page, see, seeStatus, stage, texts } from "./fixture.js";
import { ask, signIn, TOKEN } from "./stage.js";

const SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="40"/>';

/** Holds the next request that matches. The function that it returns waits for that, and gives its route. */
async function hold(url) {
  let held;
  const route = new Promise((resolve) => {
    held = resolve;
  });
  await page.route(url, held, { times: 1 });
  return () => route;
}

test("any number of Enters on a slow sign-in start the console once", async () => {
  const [held, requests] = [await hold("**/v1/me"), []];
  page.on("request", (request) => request.url().includes("/v1/me") && requests.push(request));
  await signIn(page);
  for (let presses = 0; presses < 6; presses += 1) await page.keyboard.press("Enter");
  await (await held()).continue();
  await messageBox().waitFor();
  assert.equal(requests.length, 1);
});

test("a new tab is signed in too, and signing out signs out of both", async () => {
  await signIn(page);
  const opening = page.context().waitForEvent("page");
  await page.getByRole("link", { name: "Agents" }).click({ modifiers: ["Control"] });
  const tab = await opening;
  await tab.getByRole("region", { name: "analyst" }).waitFor();
  await button("Sign out").click();
  for (const each of [page, tab]) await each.getByLabel("Token").waitFor();
  assert.equal(JSON.stringify(await tab.evaluate(() => ({ ...sessionStorage }))).includes(TOKEN), false);
});

test("the list goes on after a request that hangs", async () => {
  await hold("**/v1/sessions");
  await stage.api("POST", "sessions", { agent: "analyst", title: "Tides" });
  await signIn(page);
  await see("Tides", page.getByRole("navigation"));
});

test("every page loads, and an answer gets its Markdown and its image, when each first request is dropped", async () => {
  const seen = new Set();
  await page.route(/\/v1\/(?!me)|markdown/, async (route) => {
    const request = route.request();
    const [name, isRead] = [
      `${request.method()} ${request.url()}`,
      request.method() !== "POST" || request.url().endsWith("markdown"),
    ];
    await pause(150);
    await (isRead && !seen.has(name) ? route.abort() : route.continue());
    seen.add(name);
  });
  const chart = { name: "chart.svg", type: "image/svg+xml", data: SVG };
  (await begin()).run("plot", "", [chart]).say("**Half.**").end();
  await page.locator(".prose strong").waitFor();
  await page.locator(".file img").waitFor();
  await page.getByRole("option", { name: "anthropic/claude-opus-5", exact: true }).waitFor({ state: "attached" });
  for (const [link, content] of [
    ["Agents", "publish_report"],
    ["Spending", "Tool fees"],
    ["Keys", "There are no keys yet."],
  ]) {
    await page.getByRole("link", { name: link }).click();
    await see(content, page.getByRole("main"));
  }
});

test("what is typed while a message is on its way stays in the box, also for a session's first", async () => {
  await signIn(page);
  for (const text of ["One?", "Two?"]) {
    const held = await hold("**/messages");
    await ask(page, text);
    const route = await held();
    await page.keyboard.type("And");
    await route.continue();
    await page.keyboard.type(" then, as the page changes?", { delay: 20 });
    (await stage.provider.next()).say(`Answer to ${text}`).end();
    await see(`Answer to ${text}`);
    assert.equal(await messageBox().inputValue(), "And then, as the page changes?");
  }
  assert.deepEqual(await texts(".bubble"), ["One?", "Two?"]);
});

test("a draft keeps its attachment across pages and a reload, and a file that is too large is named", async () => {
  (await begin()).say("Half.").end();
  await seeStatus("Done");
  await page
    .locator("[type=file]")
    .setInputFiles({ name: "a.txt", mimeType: "text/plain", buffer: Buffer.from("gusts") });
  await page.getByRole("link", { name: "Agents" }).click();
  await page.goBack();
  await button("Remove a.txt").waitFor();
  await page.reload();
  await button("Remove a.txt").waitFor();

  await page.locator(".composer").evaluate((box) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(33 << 20)], "film.mp4"));
    box.dispatchEvent(new DragEvent("drop", { dataTransfer }));
  });
  await see("film.mp4 is larger than the limit of 32 MiB.", page);
  await ask(page, "Read this.");
  await stage.provider.next();
  assert.match(stage.provider.uploads[0], /gusts/);
});
