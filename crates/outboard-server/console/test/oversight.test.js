// Finding sessions, and the pages of agents, keys and spending.

import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { button, messageBox, page, see, stage, texts, usePhone, visit } from "./fixture.js";
import { signIn } from "./stage.js";

const REPORT = { url: "https://grid.example.org/report", title: "Annual report" };

const create = (id, more, token) => stage.api("POST", "sessions", { agent: "analyst", id, title: id, ...more }, token);
const row = (name) => page.getByRole("navigation").getByRole("link", { name: new RegExp(`^${name}\\s`) });

function listed(titles) {
  const isShown = (wanted) =>
    [...document.querySelectorAll(".session-title")].map((title) => title.textContent).join() === wanted;
  return page.waitForFunction(isShown, titles.join());
}

/** Has a key spend $0.04, of which $0.01 is a fee. */
async function spend(key) {
  const run = stage.api("POST", "runs", { agent: "analyst", text: "How much wind?" }, key.secret);
  (await stage.provider.next()).search("wind", [REPORT]).say("Half.").end();
  await run;
}

test("sessions are found by text, status, agent, tenant, metadata and date", async () => {
  const key = await stage.api("POST", "keys", { name: "Acme", tenant: "acme" });
  const history = ["user", "assistant"].map((role) => ({ role, content: "The harbour is deep." }));
  await create("first", { history, metadata: { user: "a=b" } });
  await create("second", { agent: "shopper" }, key.secret);
  await signIn(page);
  await button("Filters").click();
  const filters = page.getByRole("search");
  for (const [label, value, titles] of [
    ["Search the sessions", "harb", ["first"]],
    ["Agent", "shopper", ["second"]],
    ["Tenant", "acme", ["second"]],
    ["Metadata", "user=a=b", ["first"]],
    ["Updated to", "2020-01-01", []],
  ]) {
    await listed(["second", "first"]);
    await filters.getByLabel(label).fill(value);
    await listed(titles);
    await button("Clear").click();
  }
  await filters.getByLabel("Status").selectOption("Done");
  await listed(["first"]);
});

test("rows hold still under the pointer, and a scrolled list keeps its place", async () => {
  for (let number = 0; number < 40; number += 1) await create(`s${number}`);
  await signIn(page);
  await row("s15").hover();
  const { y } = await row("s15").boundingBox();
  await create("newest");
  await stage.api("PATCH", "sessions/s14", { title: "renamed" });
  await row("renamed").waitFor();
  assert.equal(await row("newest").count(), 0);
  await page.mouse.move(900, 100);
  await row("newest").waitFor();
  assert.ok(Math.abs((await row("s15").boundingBox()).y - y) < 1);
});

test("the list is one stop for Tab, and the next session is one key away", async () => {
  for (const id of ["c", "b", "a"]) await create(id);
  await visit("a");
  await row("c").waitFor();
  await messageBox().press("Alt+ArrowDown");
  await page.getByRole("heading", { name: "b", exact: true }).waitFor();
  await button("Filters").focus();
  for (const key of ["Tab", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  await page.getByRole("heading", { name: "c", exact: true }).waitFor();
  assert.deepEqual(await texts('.sessions a[tabindex="0"] .session-title'), ["c"]);
});

test("the agents show their functions' rules, and a new one appears by itself", async () => {
  await signIn(page);
  await page.getByRole("link", { name: "Agents" }).click();
  await page.getByRole("row", { name: "publish_report Needs approval Publishes a report." }).waitFor();
  await stage.api("PUT", "agents/helper", { model: "anthropic/claude-opus-5" });
  await see("version 1", page.getByRole("region", { name: "helper" }));
});

test("a key is made, changed and revoked, and its secret is shown once", async () => {
  await signIn(page);
  await page.getByRole("link", { name: "Keys" }).click();
  await button("New key").click();
  await page.keyboard.type("<b>Acme</b>");
  await page.getByLabel("Budget in US dollars").fill("2.5");
  await page.getByLabel("Agents").fill("analyst, shopper");
  await page.keyboard.press("Enter");
  await spend({ secret: await page.getByLabel("Secret").inputValue() });
  await page.reload();
  await see("$0.0400 of $2.50 a month", page);
  assert.equal(await page.getByLabel("Secret").count(), 0);

  await button("Change <b>Acme</b>").click();
  await page.getByLabel("Requests a minute").fill("60");
  await button("Save").click();
  await see("60 requests a minute", page);
  await see("Agents: analyst, shopper", page);
  page.once("dialog", (dialog) => dialog.accept());
  await button("Revoke <b>Acme</b>").click();
  await see("There are no keys yet.", page);
});

test("spending is shown by key, model and tool, on a phone too, and downloads as CSV", async () => {
  const key = await stage.api("POST", "keys", { name: "Acme" });
  await spend(key);
  await usePhone();
  await signIn(page);
  await messageBox().waitFor();
  await page.goto(`${stage.url}/#/spending`);
  await page.getByRole("row", { name: "Acme $0.0400 $0.0100 1 1 4,000 400" }).waitFor();
  assert.equal(await page.getByRole("listitem", { name: /: \$0\.0400$/ }).count(), 1);
  assert.ok(await page.locator(".scroller").evaluate((box) => box.scrollWidth <= box.clientWidth));
  for (const [by, name] of [
    ["Model", "anthropic/claude-opus-5"],
    ["Tool", "web_search"],
  ]) {
    await page.getByLabel("By").first().selectOption(by);
    await page.getByRole("rowheader", { name }).waitFor();
  }
  const [download] = await Promise.all([page.waitForEvent("download"), button("CSV").tap()]);
  assert.match(await text(await download.createReadStream()), /^day,tool,.*\n[-\d]+,web_search,/);
});

test("the holder of a key sees its own sessions and its own key, and can change no key", async () => {
  const key = await stage.api("POST", "keys", { name: "Acme" });
  await stage.api("POST", "keys", { name: "Other" });
  await Promise.all([create("ours"), create("theirs", {}, key.secret)]);
  await signIn(page, key.secret);
  await listed(["theirs"]);
  await page.getByRole("link", { name: "Keys" }).click();
  await page.getByRole("rowheader", { name: "Acme" }).waitFor();
  assert.deepEqual([await texts("tbody bdi"), await page.getByRole("main").getByRole("button").count()], [["Acme"], 0]);
});
