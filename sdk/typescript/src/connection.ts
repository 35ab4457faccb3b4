// Requests to one server, or to one run of the engine. Each is safe to repeat, so a lost one is sent again.

import { ApiError, BudgetError, ConnectionError, type EngineError } from "./errors.js";
import { readJson, type Reply, type Transport, viaFetch } from "./transport.js";

/** In milliseconds. Together they outlast a replica's lease. */
const RETRY_DELAYS = [50, 200, 500, 1000, 2000, 4000, 8000, 8000, 8000];
/** For a server that has never answered, whose URL may be wrong. */
const FIRST_RETRIES = 3;
const PASSING = [429, 502, 503, 504];

export interface RequestOptions {
  json?: unknown;
  body?: Blob;
  headers?: Record<string, string>;
}

/** An id or an idempotency key. `randomUUID` is missing on a page that is served over plain HTTP. */
export function uniqueId(): string {
  return [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(16).padStart(8, "0")).join("");
}

export function path(...segments: (string | number)[]): string {
  if (segments.some((segment) => /^\.{0,2}$/.test(String(segment))))
    throw new ApiError(400, "an id cannot be empty, `.` or `..`");
  return segments.map(encodeURIComponent).join("/");
}

export class Connection {
  /** Set once the engine behind it has ended. */
  ended?: EngineError;
  /** How many turns use it. */
  turns = 0;
  /** The turns that this process has asked for and will take further, so that a new message must not close them. */
  readonly atWork = new Set<{ session: { id: string } }>();
  #hasAnswered = false;

  constructor(
    readonly url: string,
    private readonly key: string,
    private readonly transport: Transport = viaFetch,
  ) {}

  /** One try, for a response that is passed on as it is. */
  fetch(method: string, route: string, json: unknown, signal: AbortSignal): Promise<Response> {
    const headers = { authorization: `Bearer ${this.key}` };
    return fetch(`${this.url}/v1/${route}`, { method, headers, body: JSON.stringify(json), signal });
  }

  json<Answer>(method: string, route: string, options: RequestOptions = {}): Promise<Answer> {
    return this.request(method, route, options, readJson<Answer>);
  }

  /** Gives what `read` makes of the response, and tries again if that breaks off too. */
  async request<Answer>(
    method: string,
    route: string,
    options: RequestOptions,
    read: (reply: Reply) => Answer | Promise<Answer>,
  ): Promise<Answer> {
    const once = method === "POST" && { "idempotency-key": uniqueId() };
    const headers = { authorization: `Bearer ${this.key}`, ...once, ...options.headers };
    const request = { method, headers, body: options.body ?? JSON.stringify(options.json) };
    for (let failures = 0; ; failures += 1) {
      try {
        const reply = await this.transport(`${this.url}/v1/${route}`, request);
        this.#hasAnswered = true;
        if (reply.status >= 300) throw await refusal(reply);
        return await read(reply);
      } catch (error) {
        if (error instanceof ApiError && !PASSING.includes(error.status)) throw error;
        await this.pause(failures, error);
      }
    }
  }

  /** Waits before the next try, or throws if there should be none. */
  async pause(failures: number, cause: unknown): Promise<void> {
    const delay = this.#hasAnswered || failures < FIRST_RETRIES ? RETRY_DELAYS[failures] : undefined;
    if (delay !== undefined && !this.ended) await new Promise((resolve) => setTimeout(resolve, delay));
    if (this.ended) throw this.ended;
    if (delay !== undefined) return;
    throw cause instanceof ApiError ? cause : new ConnectionError(`cannot reach ${this.url}`, { cause });
  }
}

async function refusal(reply: Reply): Promise<ApiError> {
  const problem = await readJson<{ detail?: string } | null>(reply).catch(() => null);
  const Kind = reply.status === 402 ? BudgetError : ApiError;
  return new Kind(reply.status, problem?.detail ?? `the server answered with status ${reply.status}`);
}
