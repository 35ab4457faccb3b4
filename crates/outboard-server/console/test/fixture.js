// Gives each test a server and a page of its own, and fails it if the page throws, breaks its policy or calls out.

import assert from "node:assert/strict";
import { after, afterEach, before, beforeEach } from "node:test";
import { ask, launchBrowser, Stage, signIn } from "./stage.js";

export let stage, page, transcript;
let browser, faults;

before(async () => {
  browser = await launchBrowser();
});

after(() => browser.close());

beforeEach(async () => {
  faults = [];
  stage = new Stage();
  await stage.start();
  await openPage({ viewport: { width: 1400, height: 900 } });
});

afterEach(async () => {
  await page?.context().close();
  await stage.stop();
  assert.deepEqual(faults, []);
});

async function openPage(options) {
  page = await (await browser.newContext(options)).newPage();
  transcript = page.getByRole("region", { name: "Transcript" });
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (line) => /Security Policy|Trusted/.test(line.text()) && faults.push(line.text()));
  page.on("request", (request) => request.url().startsWith(stage.url) || faults.push(`loaded ${request.url()}`));
  await page.goto(stage.url);
}

/** Replaces the page with one on a phone's touch screen. */
export async function usePhone() {
  await page.context().close();
  await openPage({ viewport: { width: 390, height: 700 }, hasTouch: true, isMobile: true });
}

/** Signs in and asks, and returns the response for the test to write. */
export async function begin(question = "How much wind?") {
  await signIn(page);
  await ask(page, question);
  await transcript.waitFor();
  return stage.provider.next();
}

/** Signs in, and opens a session. */
export async function visit(id) {
  await signIn(page);
  await button("Sign out").waitFor();
  await page.goto(`${stage.url}/#/sessions/${encodeURIComponent(id)}`);
  await transcript.waitFor();
}

/** Creates the session `s`, and opens it. */
export async function open(session) {
  await stage.api("POST", "sessions", { id: "s", ...session });
  await visit("s");
}

export const button = (name) => page.getByRole("button", { name, exact: true });
export const messageBox = () => page.getByRole("textbox", { name: "Message", exact: true });
export const see = (words, within = transcript) => within.getByText(words).first().waitFor();
export const seeStatus = (status) => see(status, page.locator(".page-header").getByRole("status"));
export const texts = (selector) => page.locator(selector).allTextContents();
