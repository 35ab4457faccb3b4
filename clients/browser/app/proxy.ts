// What an application's own back end does: it passes a page's requests on to one agent, and adds the token.

import { type IncomingMessage, request, type ServerResponse } from "node:http";
import { pipeline } from "node:stream";

const ROUTES = /^\/api(\/(?:chat|ag-ui)(?:\/[\w-]+(?:\/stream|\/stop)?)?(?:\?replay=true)?)$/;

/** Handles a request if it is for the agent, and says whether it was. A real one first checks whose chat it is. */
export function forward(incoming: IncomingMessage, outgoing: ServerResponse, agentUrl: string, token: string): boolean {
  const path = incoming.url?.match(ROUTES)?.[1];
  if (!path) return false;
  const headers = { authorization: `Bearer ${token}` };
  const upstream = request(agentUrl + path, { method: incoming.method, headers }, (response) => {
    outgoing.writeHead(response.statusCode ?? 502, response.headers);
    pipeline(response, outgoing, () => {});
  });
  upstream.on("error", () => outgoing.destroy());
  incoming.pipe(upstream);
  return true;
}
