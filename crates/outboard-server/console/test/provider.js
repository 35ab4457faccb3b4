// A stand-in for Anthropic's Messages API on loopback. A test writes each response piece by piece, so it decides
// exactly how far a turn has come. Everything that it says is synthetic.

import { once } from "node:events";
import { createServer } from "node:http";
import { json, text } from "node:stream/consumers";

let lastId = 0;

export class Provider {
  uploads = [];
  /** The paths of requests that are no part of the API, as a page that loads something from here would make. */
  strays = [];
  #files = new Map();
  #requests = [];
  #server = createServer((request, response) => this.#serve(request, response));

  async start() {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${this.#server.address().port}`;
    return this;
  }

  stop() {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  /** Waits for the next request for a message. */
  async next() {
    if (this.#requests.length === 0) await once(this.#server, "asked", { signal: AbortSignal.timeout(30_000) });
    return this.#requests.shift();
  }

  async #serve(request, response) {
    if (request.url === "/v1/files") {
      this.uploads.push(await text(request));
      return response.end(JSON.stringify({ id: `file_${++lastId}` }));
    }
    if (request.method === "POST") {
      this.#requests.push(new Reply(await json(request), response, this.#files));
      return this.#server.emit("asked");
    }
    if (!request.url.startsWith("/v1/files/")) {
      this.strays.push(request.url);
      return response.end();
    }
    const [, id, content] = request.url.match(/^\/v1\/files\/(\w+)(\/content)?/);
    const { name, type, data } = this.#files.get(id);
    const about = { id, filename: name, mime_type: type, size_bytes: Buffer.byteLength(data) };
    response.end(content ? data : JSON.stringify(about));
  }
}

class Reply {
  #response;
  #files;
  #index = -1;
  #open;
  #searches = 0;

  constructor(request, response, files) {
    this.request = request;
    this.#response = response;
    this.#files = files;
  }

  /** Adds to the open block of text. */
  say(text) {
    if (this.#open !== "text") this.#begin({ type: "text", text: "" });
    return this.#delta({ type: "text_delta", text });
  }

  cite(text, { url, title }, quote = "") {
    this.#begin({ type: "text", text: "" });
    const citation = { type: "web_search_result_location", url, title, cited_text: quote, encrypted_index: "x" };
    this.#delta({ type: "citations_delta", citation }).say(text);
    return this.#close();
  }

  /** Begins a hosted call, and returns its id. */
  host(name, input) {
    return this.#call("server_tool_use", name, JSON.stringify(input));
  }

  found(call, pages) {
    this.#searches += 1;
    const content = pages.map((page) => ({ type: "web_search_result", encrypted_content: "x", ...page }));
    return this.#begin({ type: "web_search_tool_result", tool_use_id: call, content }).#close();
  }

  search(query, pages) {
    return this.found(this.host("web_search", { query }), pages);
  }

  ran(call, stdout, files = []) {
    const content = files.map((file) => {
      const id = `file_${++lastId}`;
      this.#files.set(id, file);
      return { type: "bash_code_execution_output", file_id: id };
    });
    const result = { type: "bash_code_execution_result", stdout, stderr: "", return_code: 0, content };
    return this.#begin({ type: "bash_code_execution_tool_result", tool_use_id: call, content: result }).#close();
  }

  run(command, stdout, files) {
    return this.ran(this.host("bash_code_execution", { command }), stdout, files);
  }

  /** Calls one of the application's functions, with JSON as text. */
  call(name, input) {
    this.#call("tool_use", name, input);
    return this;
  }

  end(reason = "end_turn") {
    const usage = { output_tokens: 400, server_tool_use: { web_search_requests: this.#searches } };
    this.#close()
      .#send("message_delta", { delta: { stop_reason: reason }, usage })
      .#send("message_stop");
    this.#response.end();
  }

  /** A whole answer in the form of Google's API, with the HTML of its Search Suggestions. */
  ground(text, renderedContent) {
    const groundingMetadata = { webSearchQueries: ["wind share"], searchEntryPoint: { renderedContent } };
    const candidates = [{ content: { role: "model", parts: [{ text }] }, finishReason: "STOP", groundingMetadata }];
    const usageMetadata = { promptTokenCount: 10, candidatesTokenCount: 10, totalTokenCount: 20 };
    this.#response.writeHead(200, { "content-type": "text/event-stream" });
    this.#response.end(`data: ${JSON.stringify({ candidates, usageMetadata })}\n\n`);
  }

  breakOff(message) {
    this.#send("error", { error: { type: "overloaded_error", message } }).#response.end();
  }

  refuse(message, code = "usage_policy") {
    this.#response.writeHead(400, { "content-type": "application/json" });
    this.#response.end(JSON.stringify({ type: "error", error: { type: "invalid_request_error", code, message } }));
  }

  #call(type, name, input) {
    const id = `call_${++lastId}`;
    this.#begin({ type, id, name, input: {} }).#delta({ type: "input_json_delta", partial_json: input }).#close();
    return id;
  }

  #begin(block) {
    if (!this.#response.headersSent) {
      this.#response.writeHead(200, { "content-type": "text/event-stream" });
      const usage = { input_tokens: 4000, output_tokens: 1 };
      this.#send("message_start", { message: { id: `msg_${++lastId}`, role: "assistant", content: [], usage } });
    }
    this.#close();
    this.#open = block.type;
    return this.#send("content_block_start", { index: ++this.#index, content_block: block });
  }

  #delta(delta) {
    return this.#send("content_block_delta", { index: this.#index, delta });
  }

  #close() {
    if (this.#open) this.#send("content_block_stop", { index: this.#index });
    this.#open = undefined;
    return this;
  }

  #send(type, fields) {
    this.#response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`);
    return this;
  }
}
