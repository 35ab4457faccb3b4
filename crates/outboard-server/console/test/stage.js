// The real `outboard serve`, with agents that talk to a mock provider, and the Chromium on PATH.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";
import { Provider } from "./provider.js";

export const TOKEN = "token-for-tests";

const BINARY =
  process.env.OUTBOARD_BINARY ?? fileURLToPath(new URL("../../../../target/debug/outboard", import.meta.url));

function agents(baseUrl) {
  const model = (provider, model) => ({ provider, model, baseUrl, apiKeyEnv: "MOCK_KEY", maxRetries: 0 });
  const search = { definition: { type: "web_search_20250305", name: "web_search" }, provider: "anthropic" };
  const analyst = {
    model: model("anthropic", "claude-opus-5"),
    fallback: [model("anthropic", "claude-sonnet-5")],
    tools: [
      search,
      { definition: { type: "code_execution_20250825", name: "code_execution" } },
      { name: "publish_report", description: "Publishes a report.", input: { type: "object" }, command: ["/bin/cat"] },
      { name: "deploy", description: "Takes long.", input: { type: "object" }, command: ["/bin/sleep", "60"] },
    ],
    policies: { toolCalls: { ask: ["publish_report", "deploy"] } },
  };
  const researcher = {
    model: model("anthropic", "claude-opus-5"),
    fallback: [model("openai", "gpt-5.6"), model("ollama", "qwen3")],
    tools: [search, { preset: "code_execution" }],
  };
  const grounded = { model: model("google", "gemini-2.5-flash"), tools: [{ preset: "web_search" }] };
  const locate = { name: "locate", description: "Finds the user.", input: { type: "object" }, runBy: "caller" };
  const shopper = { model: analyst.model, tools: [locate] };
  const elsewhere = { definition: { type: "x_search" }, provider: "xai" };
  const mixed = { model: analyst.model, tools: [elsewhere] };
  const small = { model: { ...analyst.model, contextWindow: 2000 }, compaction: "summary" };
  return { analyst, grounded, mixed, researcher, shopper, small };
}

export function launchBrowser() {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

export class Stage {
  #folder;
  #process;

  async start() {
    this.provider = await new Provider().start();
    this.#folder = await mkdtemp(join(tmpdir(), "outboard-console-"));
    for (const [slug, agent] of Object.entries(agents(this.provider.url))) {
      await writeFile(join(this.#folder, `${slug}.json`), JSON.stringify(agent));
    }
    await this.serve();
    return this;
  }

  /** Starts the server, on the port that it had before if there was one. */
  async serve() {
    const listen = this.url ? new URL(this.url).host : "127.0.0.1:0";
    const flags = ["--listen", listen, "--agents", this.#folder, "--store", join(this.#folder, "sessions.db")];
    const anthropic = { ANTHROPIC_API_KEY: "synthetic-key", ANTHROPIC_BASE_URL: this.provider.url };
    const env = { OUTBOARD_TOKEN: TOKEN, OUTBOARD_CONFIG: "/dev/null", MOCK_KEY: "synthetic-key", ...anthropic };
    this.#process = spawn(BINARY, ["serve", ...flags], { env, stdio: ["ignore", "ignore", "pipe"] });
    const lines = [];
    for await (const line of createInterface(this.#process.stderr)) {
      this.url = line.match(/^Listening on (\S+)/)?.[1];
      if (this.url) return void this.#process.stderr.resume();
      lines.push(line);
    }
    throw new Error(`the server did not start: ${lines.join("\n")}`);
  }

  /** Calls the API as a program would, and gives the answer's JSON. */
  async api(method, path, body, token = TOKEN) {
    const options = { method, headers: { authorization: `Bearer ${token}` }, body: JSON.stringify(body) };
    const response = await fetch(`${this.url}/v1/${path}`, options);
    const text = await response.text();
    if (!response.ok) throw new Error(text);
    return text && JSON.parse(text);
  }

  async kill() {
    if (this.#process.kill("SIGKILL")) await once(this.#process, "exit");
  }

  async stop() {
    await this.kill();
    this.provider.stop();
    await rm(this.#folder, { recursive: true });
  }
}

export async function signIn(page, token = TOKEN) {
  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
}

export async function ask(page, text) {
  await page.locator(".composer:not([aria-busy])").getByRole("textbox", { name: "Message", exact: true }).fill(text);
  await page.keyboard.press("Enter");
}
