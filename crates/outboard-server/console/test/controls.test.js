// A control acts only on what the person saw under it. These tests press at points on the screen, as people do.

import assert from "node:assert/strict";
import { test } from "node:test";
import { begin, button, messageBox, page, see, seeStatus, stage, texts, transcript, usePhone } from "./fixture.js";
import { ask, signIn } from "./stage.js";

const LONG = "A line of the answer.\n\n".repeat(60);
const WARNING = "Sending a message denies";

/** The middle of a control, once a person could press it. */
async function aim(control) {
  await control.and(page.locator(":not([aria-disabled])")).waitFor();
  await control.click({ trial: true });
  const { x, y, width, height } = await control.boundingBox();
  return { x: x + width / 2, y: y + height / 2 };
}

/** Waits until this control is the one at a point. */
async function comeUnder(control, point) {
  const isThere = ([element, { x, y }]) => element.contains(document.elementFromPoint(x, y));
  await page.waitForFunction(isThere, [await control.elementHandle(), point]);
}

/** Input that has its own time, as a device's does: a fifth of a second from now, however slow the test runs. */
async function reflex() {
  const device = await page.context().newCDPSession(page);
  const soon = Date.now() + 200;
  const send = async (method, ...events) => {
    const timestamp = Math.min(soon, Date.now()) / 1000;
    for (const event of events) await device.send(`Input.${method}`, { ...event, timestamp });
  };
  return {
    click(point, clickCount = 1) {
      const click = { ...point, button: "left", clickCount };
      return send("dispatchMouseEvent", { type: "mousePressed", ...click }, { type: "mouseReleased", ...click });
    },
    tap: (point) =>
      send("dispatchTouchEvent", { type: "touchStart", touchPoints: [point] }, { type: "touchEnd", touchPoints: [] }),
    enter() {
      const key = { key: "Enter", code: "Enter", windowsVirtualKeyCode: 13 };
      return send("dispatchKeyEvent", { type: "keyDown", text: "\r", ...key }, { type: "keyUp", ...key });
    },
  };
}

/** Returns a function that lists what the page has asked the server to do since now, such as `cancel {"turn":1}`. */
function recordActions() {
  const actions = [];
  page.on("request", (request) => {
    const route = request.url().match(/\/v1\/sessions\/[^/]+\/?(\w*)/)?.[1];
    if (route !== undefined && ["POST", "DELETE"].includes(request.method())) {
      actions.push(`${route || "delete"} ${request.postData() ?? ""}`.trim());
    }
  });
  return async () => {
    // Whatever a press has set off is sent before a request that is made two frames later.
    await page.evaluate(async () => {
      for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
      await fetch("healthz");
    });
    return actions;
  };
}

async function waitForApproval(count) {
  const reply = (await begin()).say(LONG);
  for (let id = 1; id <= count; id += 1) reply.call("publish_report", `{"id":${id}}`);
  reply.end("tool_use");
  await seeStatus("Waiting");
  await see("A line of the answer.");
}

/** Lets the page's next message reach the server, or not, and never answers it. */
async function loseAnswer({ arrives }) {
  let handled;
  const done = new Promise((resolve) => {
    handled = resolve;
  });
  await page.route("**/messages", async (route) => handled(arrives && (await route.fetch())), { times: 1 });
  return () => done;
}

test("a double click on the lower Approve approves one call", async () => {
  await waitForApproval(2);
  const [point, actions, hand] = [await aim(button("Approve").last()), recordActions(), await reflex()];
  await hand.click(point);
  await see("Approved");
  await comeUnder(button("Approve"), point);
  await hand.click(point, 2);
  assert.deepEqual(await actions(), ['calls {"decision":"approve"}']);

  await button("Approve").click();
  assert.match(JSON.stringify((await stage.provider.next()).request.messages.at(-1)), /tool_result.*tool_result/);
});

test("a double tap on the lower Deny denies one call", async () => {
  await usePhone();
  await waitForApproval(2);
  const [point, actions, hand] = [await aim(button("Deny").last()), recordActions(), await reflex()];
  await hand.tap(point);
  await see("Denied");
  await comeUnder(button("Deny"), point);
  await hand.tap(point);
  assert.deepEqual(await actions(), ['calls {"decision":"deny"}']);

  await button("Deny").tap();
  await stage.provider.next();
});

test("a click does not land on a call that an event has just moved under it", async () => {
  await waitForApproval(2);
  const [point, actions] = [await aim(button("Approve").last()), recordActions()];
  const session = `sessions/${page.url().split("/").pop()}`;
  const { callId } = (await stage.api("GET", `${session}/events`)).events.findLast(
    ({ type }) => type === "tool.call.pending",
  );
  const hand = await reflex();
  await stage.api("POST", `${session}/calls/${callId}`, { decision: "deny" });
  await see("Denied");
  await comeUnder(button("Approve"), point);
  await hand.click(point);
  assert.deepEqual(await actions(), []);
});

test("a click does not land on a call that has just appeared", async () => {
  const reply = (await begin()).say(LONG);
  await see("A line of the answer.");
  const [actions, hand] = [recordActions(), await reflex()];
  reply.call("publish_report", "{}").end("tool_use");
  await seeStatus("Waiting");
  await hand.click(await aim(button("Approve")));
  assert.deepEqual(await actions(), []);
});

test("a call that the person scrolls to can be approved at once", async () => {
  await waitForApproval(2);
  const [point, actions] = [await aim(button("Approve").first()), recordActions()];
  const hand = await reflex();
  await transcript.evaluate((scroller) => scroller.scrollBy(0, -50));
  await hand.click({ x: point.x, y: point.y + 50 });
  assert.deepEqual(await actions(), ['calls {"decision":"approve"}']);
});

for (const [opener, covered] of [
  ["Open the menu", "Approve"],
  ["Open the menu", "Delete the session"],
  ["Open the menu", "Send"],
  ["Cost and timeline", "Deny"],
]) {
  test(`taps that close "${opener}" do not reach "${covered}"`, async () => {
    await usePhone();
    await waitForApproval(1);
    await messageBox().fill("A draft");
    const point = await aim(button(covered));
    // Each panel leaves only a strip at the other edge.
    point.x = { Deny: 36, Approve: 350 }[covered] ?? point.x;
    await comeUnder(button(covered), point);
    const actions = recordActions();
    page.on("dialog", (dialog) => dialog.accept());
    await button(opener).tap();
    await page.locator(":popover-open").waitFor();

    const hand = await reflex();
    await page.touchscreen.tap(point.x, point.y);
    await page.locator(":popover-open").waitFor({ state: "detached" });
    assert.deepEqual(await actions(), []);
    await hand.tap(point);
    assert.deepEqual(await actions(), []);
  });
}

for (const [name, presses] of [
  ["a double click", (hand, point) => [() => hand.click(point), () => hand.click(point, 2)]],
  ["a second click", (hand, point) => [() => hand.click(point), () => hand.click(point)]],
  ["a second Enter", (hand) => [() => button("Stop").press("Enter"), () => hand.enter()]],
]) {
  test(`${name} on Stop leaves the queued message and the draft alone`, async () => {
    (await begin()).say("Endless");
    await ask(page, "And next year?");
    await see("Queued");
    await messageBox().fill("A draft");
    const [point, actions] = [await aim(button("Stop")), recordActions()];
    const [first, second] = presses(await reflex(), point);
    await first();
    const next = (await stage.provider.next()).say("More");
    await see("More");
    await comeUnder(button("Stop"), point);
    await second();
    assert.equal((await actions()).length, 1);
    assert.deepEqual(await actions(), ['cancel {"turn":1}']);
    next.end();
    await seeStatus("Done");
  });
}

test("Stop also ends a turn with an approval that waits behind a slow call", async () => {
  (await begin()).call("deploy", "{}").call("publish_report", "{}").end("tool_use");
  await button("Approve").first().click();
  await see("Running");
  await button("Approve").click();
  await see("Approval queued");
  await button("Stop").click();
  await seeStatus("Cancelled");
  assert.deepEqual(await texts(".approval"), ["", ""]);
  const { events } = await stage.api("GET", `sessions/${page.url().split("/").pop()}/events`);
  const hasRun = events.some(({ type, isError }) => type === "tool.call.completed" && !isError);
  assert.equal(hasRun, false);
});

test("while a session loads, the last one cannot be deleted", async () => {
  const other = await stage.api("POST", "sessions", { agent: "analyst" });
  (await begin()).say("Some.").end();
  await seeStatus("Done");
  const [point, actions] = [await aim(button("Delete the session")), recordActions()];
  page.on("dialog", (dialog) => dialog.accept());
  const loading = new Promise((resolve) => page.route(`**/v1/sessions/${other.id}`, resolve, { times: 1 }));
  await page.getByRole("link", { name: "Untitled" }).click();
  const route = await loading;
  await page.mouse.click(point.x, point.y);
  assert.deepEqual(await actions(), []);
  assert.equal(await transcript.count(), 0);

  const hand = await reflex();
  await route.continue();
  await comeUnder(button("Delete the session"), point);
  await hand.click(point);
  assert.deepEqual(await actions(), []);
});

test("a double click removes one attachment", async () => {
  await signIn(page);
  const file = (name) => ({ name, mimeType: "text/plain", buffer: Buffer.from("gusts") });
  await page.locator("[type=file]").setInputFiles([file("1.txt"), file("2.txt")]);
  const point = await aim(button("Remove 1.txt"));
  await page.mouse.dblclick(point.x, point.y);
  assert.deepEqual(await texts(".attached .clip"), ["2.txt"]);
});

test("a message that would deny a call says so first", async () => {
  const reply = await begin();
  await messageBox().fill("And next year?");
  const [actions, hand] = [recordActions(), await reflex()];
  reply.call("publish_report", "{}").end("tool_use");
  await seeStatus("Waiting");
  await hand.enter();
  assert.deepEqual(await actions(), []);
  await see(WARNING, page.locator(".composer"));

  await aim(button("Approve"));
  await page.keyboard.press("Enter");
  await stage.provider.next();
  await see("Denied");
  await page.getByText(WARNING).waitFor({ state: "detached" });
});

test("a message does not deny a call that the page has not heard of", async () => {
  const reply = await begin();
  await page.route("**/events?*", (route) => route.abort());
  await page.reload();
  await see("Reconnecting.", page);
  reply.call("publish_report", "{}").end("tool_use");
  await see("Waiting", page.locator(".sessions"));
  const [response] = await Promise.all([page.waitForResponse("**/messages"), ask(page, "And next year?")]);
  assert.equal(response.status(), 409);
  await see("this message would deny it", page.locator(".composer"));
  assert.equal(await messageBox().inputValue(), "And next year?");
});

for (const arrives of [true, false]) {
  test(`a message that ${arrives ? "arrived" : "was lost"} just before a reload is sent once, with its file`, async () => {
    const first = await begin();
    const lost = await loseAnswer({ arrives });
    await page
      .locator("[type=file]")
      .setInputFiles({ name: "a.txt", mimeType: "text/plain", buffer: Buffer.from("x") });
    await ask(page, "And next year?");
    await lost();
    await page.reload();
    assert.equal(await messageBox().inputValue(), "And next year?");
    await messageBox().press("Enter");
    await see("Queued");

    first.say("Some.").end();
    (await stage.provider.next()).say("More.").end();
    await see("More.");
    await ask(page, "Thanks");
    (await stage.provider.next()).say("Welcome.").end();
    await see("Welcome.");
    assert.deepEqual(await texts(".bubble"), ["How much wind?", "And next year?", "Thanks"]);
    assert.equal(await button("Download a.txt").count(), 1);
  });
}

test("a reload while a session's first message is sent leads to that session, with nothing left to send", async () => {
  await signIn(page);
  const lost = await loseAnswer({ arrives: true });
  await ask(page, "How much wind?");
  await lost();
  await page.reload();
  await see("How much wind?");
  assert.equal(await messageBox().inputValue(), "");
  await page.getByRole("link", { name: "New session" }).click();
  await see("What would you like to ask?", page);
  assert.equal(await messageBox().inputValue(), "");
});
