// Requests to the engine. Node's own client takes a fraction of the CPU that `fetch` does, and never uses a proxy.

import { Agent, type IncomingMessage, request } from "node:http";
import type { Transport } from "./transport.js";

/** The engine closes a connection that has been idle for a minute, so we do that first. */
const agent = new Agent({ keepAlive: true, timeout: 30_000 });

export const viaLoopback: Transport = async (url, { method, headers, body }) => {
  const content = typeof body === "object" ? new Uint8Array(await body.arrayBuffer()) : body;
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    const sending = request(url, { method, headers, agent }, resolve).on("error", reject);
    // After a refusal that came before the whole body was written, nothing else listens to the socket.
    sending.on("socket", (socket) => sending.reusedSocket || socket.on("error", () => {})).end(content);
  });
  const chunks = response.on("error", () => {})[Symbol.asyncIterator]() as AsyncIterator<
    Uint8Array<ArrayBuffer>,
    undefined
  >;
  return {
    status: response.statusCode ?? 0,
    read: async () => (await chunks.next()).value,
    cancel: () => response.destroy(),
  };
};
