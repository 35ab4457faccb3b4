// Takes the picture in the README. The island, its figures and the provider's replies are made up.

import { setTimeout as pause } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { ask, launchBrowser, Stage, signIn } from "./stage.js";

const REPORT = { url: "https://grid.example.org/annual-report", title: "Island Grid annual report" };
const NEWS = { url: "https://news.example.com/north-bank", title: "North Bank wind farm opens" };
const PLAN = { url: "https://council.example.net/energy-plan", title: "Energy plan to 2030" };

function chart() {
  const bars = [18, 24, 33, 41, 52].map((share, index) => {
    const [x, top] = [60 + 90 * index, 150 - 2.2 * share];
    return `<rect x="${x - 26}" y="${top}" width="52" height="${150 - top}" rx="3" fill="#0b7285"/>
      <text x="${x}" y="${top - 8}">${share}%</text><text x="${x}" y="172" fill="#5c6873">${2022 + index}</text>`;
  });
  const style = 'font-family="Inter, sans-serif" font-size="14" text-anchor="middle"';
  const data = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 480 186" ${style}>${bars.join("")}</svg>`;
  return { name: "wind-share.svg", type: "image/svg+xml", data };
}

async function newSession(page, question) {
  await page.getByRole("link", { name: "New session" }).click();
  await page.getByRole("radio", { name: "analyst" }).check();
  await ask(page, question);
  await page.getByRole("region", { name: "Transcript" }).waitFor();
  return stage.provider.next();
}

const [stage, browser] = await Promise.all([new Stage().start(), launchBrowser()]);
try {
  const page = await browser.newPage({ viewport: { width: 1400, height: 1010 }, deviceScaleFactor: 1.5 });
  await page.goto(stage.url);
  await signIn(page);
  (await newSession(page, "Compare this year's ferry fares")).search("fares", [NEWS]).say("They rose.").end();
  (await newSession(page, "Summarise the harbour plan")).say("It adds a pier.").end();
  (await newSession(page, "Which tariffs change in March?")).search("tariffs", [PLAN]);

  const reply = await newSession(page, "How much of Example Island's power is wind? Chart it and publish it.");
  for (const [query, pages] of [
    ["Example Island wind share by year", [REPORT, NEWS, PLAN]],
    ["North Bank wind farm capacity", [NEWS, PLAN]],
  ]) {
    await pause(400);
    const call = reply.host("web_search", { query });
    await pause(700);
    reply.found(call, pages);
  }
  await pause(300);
  const call = reply.host("bash_code_execution", { command: "python plot.py --years 2022-2026" });
  await pause(1200);
  reply.ran(call, "wrote wind-share.svg\n", [chart()]);
  reply.cite("Wind made **52%** of the island's power in 2026, up from 18% in 2022.", REPORT).say(" ");
  reply.cite("The biggest step came last, when the 40 MW North Bank farm opened.", NEWS);
  await pause(800);
  reply.call("publish_report", '{"title":"Wind power, 2022 to 2026"}').end("tool_use");

  await page.locator(".file img").waitFor();
  await page.locator(".sessions").getByText("Waiting").waitFor();
  await page.getByRole("button", { name: "Source 2" }).waitFor();
  await page.getByRole("button", { name: "Approve", disabled: false }).waitFor();
  await page.mouse.move(0, 0);
  await page.screenshot({
    path: fileURLToPath(new URL("../../../../docs/console.png", import.meta.url)),
    animations: "disabled",
  });
} finally {
  await Promise.all([stage.stop(), browser.close()]);
}
