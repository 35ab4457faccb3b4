import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { begin, button, page, see, seeStatus, stage, texts, transcript } from "./fixture.js";
import { ask, signIn } from "./stage.js";

const REPORT = { url: "https://grid.example.org/report", title: "Annual report" };
const NEWS = { url: "https://news.example.com/wind", title: "Wind farm opens" };
const HTML = `<img src=x onerror="window.ran=1"><script>window.ran=1</script>`;
const SVG = `<svg xmlns="http://www.w3.org/2000/svg" width="40" height="40" onload="top.ran=1"><script>top.ran=1</script></svg>`;

test("a wrong token is refused, the right one opens the console, and signing out forgets it", async () => {
  await signIn(page, "wrong");
  await see("The token is wrong", page.getByRole("alert"));
  await signIn(page);
  await button("Sign out").click();
  await page.getByLabel("Token").waitFor();
  assert.equal(await page.evaluate(() => sessionStorage.length + localStorage.length), 0);
  assert.equal((await page.request.post(`${stage.url}/console/markdown`, { data: [] })).status(), 401);
});

test("a hosted search opens to its results, and its citations are footnotes", async () => {
  const reply = await begin();
  const search = reply.host("web_search", { query: "wind share" });
  await see("Running", page.locator(".call.hosted"));
  reply.found(search, [REPORT, NEWS]).cite("Größer: **52%** 風.", REPORT, "Half of all power").say(" Also:\n\n- ");
  reply.cite("a new farm", NEWS).say("\n- ").cite("a plan", REPORT).end();

  await button("Source 2: Wind farm opens").waitFor();
  assert.deepEqual(await texts(".prose p, .prose li"), ["Größer: 52% 風.1 Also:", "a new farm2", "a plan1"]);
  assert.deepEqual(await texts(".prose strong"), ["52%"]);
  assert.deepEqual(await texts(".sources a"), [REPORT.title, NEWS.title]);
  await button("Source 1: Annual report").first().click();
  await see("Half of all power");

  await transcript.getByText("2 results").click();
  const result = page.locator(".results").getByRole("link", { name: NEWS.title });
  assert.equal(await result.getAttribute("href"), NEWS.url);
});

test("the cost is split into tokens and fees, and is marked once part of it has no price", async () => {
  (await begin()).search("wind", [REPORT]).search("sun", [NEWS]).say("Both.").end();
  await page.getByRole("img", { name: "Tokens $0.0300, Tool fees $0.0200", exact: true }).waitFor();
  await see("$0.0500", page.getByRole("navigation"));
  assert.deepEqual(await texts(".timeline li > .clip"), ["claude-opus-5", "web_search", "web_search"]);

  await ask(page, "And tides?");
  (await stage.provider.next()).say("Tid").breakOff("Overloaded");
  (await stage.provider.next()).say("None.").end();
  await see("partial", page.locator(".cost-total"));
  await see("Not priced:", page.locator(".cost"));
});

test("a call shows its exact input, and runs only once it is approved", async () => {
  (await begin()).call("publish_report", '{"id":12345678901234567891,"to":"a\\u202eb"}').end("tool_use");
  await seeStatus("Waiting");
  await page.reload();
  await button("Approve").waitFor();
  assert.deepEqual(await texts(".approval pre"), ['{\n  "id": 12345678901234567891,\n  "to": "a\\u202eb"\n}']);
  await button("Approve").click();

  const reply = await stage.provider.next();
  assert.match(JSON.stringify(reply.request.messages.at(-1)), /tool_result.*12345678901234567891/);
  reply.say("Published.").end();
  await see("Published.");
  await see("Approved", page.locator(".call.application"));
  assert.equal(await button("Approve").count(), 0);
});

test("the model is told why a call was denied", async () => {
  (await begin()).call("publish_report", "{}").end("tool_use");
  await page.getByLabel("Reason").fill("Not before Monday");
  await button("Deny").click();
  assert.match(JSON.stringify((await stage.provider.next()).request.messages.at(-1)), /Not before Monday/);
  await see("Denied");
});

test("a reload in mid-turn keeps the calls, the text so far, the queue and the draft", async () => {
  const reply = (await begin()).search("wind share", [REPORT]).say("Först half, ");
  await see("Först half,");
  await ask(page, "And next year?");
  await see("Queued");
  await page.getByRole("textbox", { name: "Message" }).fill("A draft");

  await page.reload();
  for (const words of ["wind share", "Först half,", "And next year?", "Queued"]) await see(words);
  assert.equal(await page.getByRole("textbox", { name: "Message" }).inputValue(), "A draft");
  reply.say("second half");
  await see(/^Först half, second half$/);
  reply.say(".").end();
  (await stage.provider.next()).say("More.").end();
  await see("More.");
  await see("second half.");
  assert.deepEqual(await texts(".bubble, .prose"), [
    "How much wind?",
    "Först half, second half.",
    "And next year?",
    "More.",
  ]);
});

test("an open page goes on after the server is killed and started again", async () => {
  (await begin()).say("Lost words");
  await see("Lost words");
  await stage.kill();
  await see("Reconnecting.", page);
  await ask(page, "Anyone there?");
  await see("The server cannot be reached.", page.locator(".composer"));

  await stage.serve();
  (await stage.provider.next()).say("Found words.").end();
  await see("Found words.");
  await transcript.getByText("Lost words").waitFor({ state: "detached" });
  assert.deepEqual(await texts(".bubble"), ["How much wind?"]);
  assert.equal(await page.getByRole("textbox", { name: "Message" }).inputValue(), "Anyone there?");
});

test("a fallback, a pause and an error each appear in place", async () => {
  const first = (await begin()).say("Withdrawn");
  await see("Withdrawn");
  first.breakOff("Overloaded");
  (await stage.provider.next()).search("wind", [REPORT]).say("Looking.").end("pause_turn");
  (await stage.provider.next()).refuse("The prompt is not allowed");
  await seeStatus("Failed");
  await see("Looking.");
  await see("The prompt is not allowed");
  assert.deepEqual(await texts(".notice strong, .call-title, .prose p"), [
    "Falling back to the next model.",
    "web_search",
    "Looking.",
    "Paused by the provider.",
    "Request rejected:",
  ]);
});

test("a running turn can be stopped, and its session deleted", async () => {
  (await begin()).say("Endless");
  await see("Endless");
  await button("Stop").click();
  await seeStatus("Cancelled");
  page.once("dialog", (dialog) => dialog.accept());
  await button("Delete the session").click();
  await see("None yet", page.getByRole("navigation"));
});

test("Stop keeps the text so far, marked as stopped, and the file of a finished run", async () => {
  const table = { name: "wind.csv", type: "text/csv", data: "year,share\n" };
  (await begin()).run("python table.py", "2 rows", [table]).cite("Half is wind.", REPORT).say(" The rest");
  await see("The rest");
  await button("Stop").click();
  for (const show of [() => seeStatus("Cancelled"), () => page.reload()]) {
    await show();
    await see("Stopped here");
    await button("Source 1: Annual report").waitFor();
    await button("Download wind.csv").waitFor();
    assert.deepEqual(await texts(".prose"), ["Half is wind.1 The rest"]);
  }
});

/** Has the agent on Google answer with these Search Suggestions, and returns their frame. */
async function suggest(html) {
  await signIn(page);
  await page.getByRole("radio", { name: "grounded" }).check();
  await ask(page, "How much wind?");
  (await stage.provider.next()).ground("About half.", html);
  await see("About half.");
  return transcript.getByTitle("Google Search Suggestions").contentFrame();
}

test("a grounded answer has Google's Search Suggestions, with their own styles and links", async () => {
  const url = `${stage.provider.url}/search?q=wind`;
  const frame = await suggest(
    `<style>.chip { color: rgb(1, 2, 3) }</style><a class="chip" href="${url}">wind share</a>`,
  );
  const link = frame.getByRole("link", { name: "wind share" });
  await link.waitFor();
  await page.reload();
  assert.equal(await link.evaluate((link) => getComputedStyle(link).color), "rgb(1, 2, 3)");
  const [tab] = await Promise.all([page.context().waitForEvent("page"), link.click()]);
  await tab.waitForURL(url);
  assert.deepEqual(await tab.evaluate(() => [window.opener, document.referrer]), [null, ""]);
});

test("hostile Search Suggestions run nothing, load nothing and cannot reach the token", async () => {
  // The frame's policy reports each thing that it blocks.
  page.removeAllListeners("console").removeAllListeners("request");
  const url = `${stage.provider.url}/pixel`;
  const frame = await suggest(`<a href="javascript:window.ran=1">Shown</a>${HTML}${SVG}<img src="${url}">
    <meta http-equiv="refresh" content="0;url=${url}"><link rel="prefetch" href="${url}"><iframe src="${url}"></iframe>
    <style>@import "${url}"; body { background: url("${url}") }</style>`);
  await frame.getByText("Shown").click();
  const body = frame.locator("body");
  await body.evaluate(() => Promise.allSettled([...document.images].map((image) => image.decode())));
  assert.deepEqual(await body.evaluate(() => [window.ran, window.origin]), [undefined, "null"]);
  await assert.rejects(
    body.evaluate(() => parent.sessionStorage.token),
    /SecurityError/,
  );
  assert.equal(await frame.locator("[href], meta[http-equiv], iframe").count(), 0);
  assert.deepEqual(stage.provider.strays, []);
});

test("an attachment reaches the model, and a produced file downloads", async () => {
  await signIn(page);
  await page
    .locator("[type=file]")
    .setInputFiles({ name: "notes.txt", mimeType: "text/plain", buffer: Buffer.from("gusts") });
  await ask(page, "Tabulate this");
  const reply = await stage.provider.next();
  assert.match(stage.provider.uploads[0], /notes\.txt.*gusts/s);
  reply.run("python table.py", "2 rows", [{ name: "wind.csv", type: "text/csv", data: "year,share\n" }]).end();

  for (const [name, content] of [
    ["notes.txt", "gusts"],
    ["wind.csv", "year,share\n"],
  ]) {
    const [download] = await Promise.all([page.waitForEvent("download"), button(`Download ${name}`).click()]);
    assert.deepEqual([download.suggestedFilename(), await text(await download.createReadStream())], [name, content]);
  }
  await transcript.getByText("python table.py").click();
  await see("2 rows");
});

test("hostile HTML in an answer, a title, a URL and a file name stays inert", async () => {
  const script = { url: "javascript:window.ran=1", title: `Title ${HTML}` };
  const quoted = { url: `https://example.org/"onclick="window.ran=1`, title: "Quoted" };
  const files = [
    { name: `${HTML.replaceAll("/", "")}.svg`, type: "image/svg+xml", data: SVG },
    { name: "page.html", type: "text/html", data: HTML },
  ];
  const reply = (await begin(`Question ${HTML}`)).search(HTML, [script, quoted]).run(HTML, HTML, files);
  reply.cite(`Answer ${HTML}`, script, HTML).cite(" more", quoted);
  reply
    .say(
      `\n\n[a](javascript:window.ran=1) [b](/v1/agents) ![c](${stage.provider.url}/pixel)\n\n${">".repeat(5000)} deep`,
    )
    .end();

  await page.locator(".file img").evaluate((image) => image.decode());
  for (const summary of await page.locator(".call > details > summary").all()) await summary.click();
  for (const words of [`Question ${HTML}`, `Answer ${HTML}`, `Title ${HTML}`, files[0].name, "deep"]) await see(words);
  await see(`Title ${HTML}`, page.locator(".results"));
  await Promise.all([page.waitForEvent("download"), button("Download page.html").click()]);

  const links = await transcript.locator("a").evaluateAll((links) => links.map((link) => link.href));
  assert.deepEqual(new Set(links), new Set([new URL(quoted.url).href, `${stage.provider.url}/pixel`]));
  const images = await transcript
    .locator("img")
    .evaluateAll((images) => images.map((image) => image.src.split(",")[0]));
  assert.deepEqual(images, ["data:image/svg+xml;base64"]);
  assert.equal(await page.locator("body script, [onerror], [onclick]").count(), 0);
  assert.equal(await page.evaluate(() => window.ran), undefined);
});

test("the page's policy refuses any assignment of HTML", async () => {
  page.removeAllListeners("console");
  await assert.rejects(
    page.evaluate(() => document.body.insertAdjacentHTML("beforeend", "<b>x</b>")),
    /TrustedHTML/,
  );
});

test("an agent shows what each of its models is sent", async () => {
  await signIn(page);
  await page.getByRole("link", { name: "Agents" }).click();
  const agent = page.getByRole("region", { name: "researcher" });
  await see("passed over", agent);
  assert.deepEqual(await agent.locator(".verdict").allTextContents(), [
    "Sent",
    "Skipped",
    "Skipped",
    "Sent",
    "Sent",
    "Refused",
  ]);
  await agent.getByRole("link", { name: "New session" }).click();
  assert.ok(await page.getByRole("radio", { name: "researcher" }).isChecked());
});

test("a whole turn works by keyboard at a phone's width", async () => {
  const reach = async (name) => {
    await button(name).waitFor();
    for (let presses = 0; presses < 40; presses += 1) {
      if (await button(name).evaluate((target) => target.matches(":focus"))) return page.keyboard.press("Enter");
      await page.keyboard.press("Shift+Tab");
    }
    assert.fail(`the keyboard does not reach ${name}`);
  };
  await page.setViewportSize({ width: 360, height: 700 });
  const long = "w".repeat(300);
  (await begin(long))
    .search(long, [REPORT])
    .say(`${long}\n\n\`\`\`\n${long}\n\`\`\``)
    .call("publish_report", "{}")
    .end("tool_use");
  await reach("Approve");
  (await stage.provider.next()).say("Published.").end();
  await see("Published.");
  for (const box of [transcript, page.locator("html")]) assert.ok(await box.evaluate((box) => box.scrollWidth <= 360));

  await reach("Cost and timeline");
  await see("Tool fees", page);
  await page.keyboard.press("Escape");
  await reach("Open the menu");
  await page.getByRole("link", { name: "Agents" }).waitFor();
});
