// Passes `useChat`'s requests to the engine or the server, which speaks its protocol.

import type { Agent } from "./agent.js";
import { type Connection, path } from "./connection.js";
import { unless } from "./errors.js";
import type { Schemas } from "./types.js";

export interface ChatOptions {
  /** Says whether the request may use the chat with this id. Without it, anyone who knows an id can. */
  authorize?: (request: Request, id: string) => boolean | Promise<boolean>;
  /** `useChat`'s `api`. It is `/api/chat` by default. */
  basePath?: string;
}

const ID = /^[\w-]{1,190}$/;
const ROUTES = /^(?:POST |GET \/([^/]+)(?:\/stream)?|POST \/([^/]+)\/stop)$/;
const PASSED_HEADERS = [
  "content-type",
  "cache-control",
  "retry-after",
  "x-accel-buffering",
  "x-vercel-ai-ui-message-stream",
];

export function chatHandler(
  agent: Agent,
  { authorize, basePath = "/api/chat" }: ChatOptions,
): (request: Request) => Promise<Response> {
  const slug = agent.definition.slug ?? "agent";
  const route = `agents/${path(slug)}`;
  let functionsUrl: Promise<string> | undefined;
  const versions = new WeakMap<Connection, Schemas["Agent"]["version"]>();

  /** The engine gets the agent from us, and calls its functions back. A shared server has it from `outboard sync`. */
  async function register(connection: Connection, id: string, isMessage: boolean): Promise<void> {
    const { engine } = agent.client;
    if (!engine) return;
    if (!versions.has(connection)) {
      // A chat's turns outlive their requests, so from now on the engine never counts as idle.
      connection.turns += 1;
      const json = agent.toFile(await (functionsUrl ??= engine.serve(agent.webhookHandler(engine.webhookSecret))));
      versions.set(connection, (await connection.json<Schemas["Agent"]>("PUT", route, { json })).version);
    }
    // Left to the engine, a new chat would get the slug's latest version, which may be another handler's or process's.
    if (isMessage) await connection.json("POST", "sessions", { json: { id, agent: slug } }).catch(unless(409));
    const json = { agentVersion: versions.get(connection) };
    await connection.json("PATCH", `sessions/${id}`, { json }).catch(unless(404, 409, 422));
  }

  return async (request) => {
    const { pathname, search } = new URL(request.url);
    const rest = pathname.slice(basePath.length).replace(/\/$/, "");
    const match = pathname.startsWith(basePath) ? ROUTES.exec(`${request.method} ${rest}`) : null;
    if (!match) return new Response("There is no such route.", { status: 404 });
    // The body is written anew, so that the server reads the same id as `authorize` did.
    const json = rest ? undefined : ((await request.json().catch(() => undefined)) as { id?: unknown } | undefined);
    const id = match[1] ?? match[2] ?? json?.id;
    if (typeof id !== "string" || !ID.test(id))
      return new Response("A chat's id has letters, digits, _ and -.", { status: 400 });
    if (authorize && !(await authorize(request, id))) return new Response("This chat is not yours.", { status: 403 });

    const connection = await agent.client.connect();
    await register(connection, id, !rest);
    const answer = await connection.fetch(request.method, `${route}/chat${rest}${search}`, json, request.signal);
    const headers = [...answer.headers].filter(([name]) => PASSED_HEADERS.includes(name));
    return new Response(answer.body, { status: answer.status, headers });
  };
}
