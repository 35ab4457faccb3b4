// Requests to one server, or to one run of the engine. Each is safe to repeat, so a lost one is sent again.

import { ApiError, BudgetError, ConnectionError, type EngineError } from "./errors.js";

/** In milliseconds. Together they outlast a replica's lease. */
const RETRY_DELAYS = [50, 200, 500, 1000, 2000, 4000, 8000, 8000, 8000];
/** For a server that has never answered, whose URL may be wrong. */
const FIRST_RETRIES = 3;
const PASSING = [429, 502, 503, 504];
/** Until the head of a response. An upload may take longer. */
const TIMEOUT_MILLISECONDS = 120_000;

export interface RequestOptions {
  json?: unknown;
  body?: Blob;
  headers?: Record<string, string>;
  signal?: AbortSignal;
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
  #hasAnswered = false;

  constructor(
    readonly url: string,
    private readonly key: string,
  ) {}

  /** One try, whatever its status. */
  fetch(method: string, route: string, { json, body, headers, signal }: RequestOptions = {}): Promise<Response> {
    const all = { authorization: `Bearer ${this.key}`, ...headers };
    return fetch(`${this.url}/v1/${route}`, { method, headers: all, body: body ?? JSON.stringify(json), signal });
  }

  async json<Answer>(method: string, route: string, options: RequestOptions = {}): Promise<Answer> {
    return this.request(
      method,
      route,
      options,
      async (response) => JSON.parse((await response.text()) || "null") as Answer,
    );
  }

  /** Gives what `read` makes of the response, and tries again if that breaks off too. */
  async request<Answer>(
    method: string,
    route: string,
    options: RequestOptions,
    read: (response: Response) => Answer | Promise<Answer>,
  ): Promise<Answer> {
    const headers = { ...(method === "POST" && { "idempotency-key": uniqueId() }), ...options.headers };
    for (let failures = 0; ; failures += 1) {
      const late = new AbortController();
      const timer = options.body ? undefined : setTimeout(() => late.abort(), TIMEOUT_MILLISECONDS);
      const signal = options.signal ? AbortSignal.any([options.signal, late.signal]) : late.signal;
      try {
        const response = await this.fetch(method, route, { ...options, headers, signal }).finally(() =>
          clearTimeout(timer),
        );
        this.#hasAnswered = true;
        if (!response.ok) throw await refusal(response);
        return await read(response);
      } catch (error) {
        if (options.signal?.aborted || (error instanceof ApiError && !PASSING.includes(error.status))) throw error;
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

async function refusal(response: Response): Promise<ApiError> {
  const { detail } = (await response.json().catch(() => ({}))) as { detail?: string };
  const Kind = response.status === 402 ? BudgetError : ApiError;
  return new Kind(response.status, detail ?? `the server answered with status ${response.status}`);
}
