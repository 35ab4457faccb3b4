// Runs functions for a server, whose calls are signed by the Standard Webhooks scheme.

import { OutboardError } from "./errors.js";
import { type AnyTool, execute, findFunction } from "./tool.js";

/** A signed call that is older is refused, as it may have been recorded. */
const TOLERANCE_SECONDS = 300;

interface Call {
  session: string;
  callId: string;
  name: string;
  input: unknown;
  metadata: Record<string, string>;
}

export function webhookHandler(
  tools: readonly AnyTool[],
  secret: string | undefined,
): (request: Request) => Promise<Response> {
  const keyBytes = fromBase64(secret?.trim().replace(/^whsec_/, "") ?? "");
  if (!keyBytes?.length) throw new OutboardError("give the server's OUTBOARD_WEBHOOK_SECRET, which starts with whsec_");
  const key = crypto.subtle.importKey("raw", keyBytes, { name: "HMAC", hash: "SHA-256" }, false, ["verify"]);
  /** The ids of recent calls, oldest first, with the time after which their signatures are too old. */
  const seen = new Map<string, number>();

  return async (request) => {
    const [id, time] = [request.headers.get("webhook-id") ?? "", request.headers.get("webhook-timestamp")];
    const [body, now] = [await request.text(), Date.now() / 1000];
    const signed = new TextEncoder().encode(`${id}.${time}.${body}`);
    const verify = async (given: string) =>
      crypto.subtle.verify("HMAC", await key, fromBase64(given.replace(/^v1,/, "")) ?? new Uint8Array(), signed);
    const verdicts = await Promise.all((request.headers.get("webhook-signature") ?? "").split(" ", 8).map(verify));
    if (!verdicts.includes(true) || !(Math.abs(now - Number(time)) <= TOLERANCE_SECONDS)) {
      return new Response("The signature is wrong or too old.", { status: 401 });
    }
    for (const [old, until] of seen)
      if (until < now) seen.delete(old);
      else break;
    if (seen.has(id)) return new Response("The call has been made before.", { status: 409 });
    seen.set(id, Number(time) + TOLERANCE_SECONDS);

    const { name, input, ...context } = JSON.parse(body) as Call;
    const found = findFunction(tools, name);
    if (!found) return new Response(`There is no function named ${name} here.`, { status: 404 });
    const { output, isError } = await execute(found, input, { ...context, signal: request.signal });
    const status = isError ? 500 : 200;
    return typeof output === "string" ? new Response(output, { status }) : Response.json(output, { status });
  };
}

function fromBase64(text: string): Uint8Array<ArrayBuffer> | undefined {
  try {
    return Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  } catch {
    return undefined;
  }
}
