// Requests to the server: the token, time limits, and trying again.

const TOKEN_KEY = "token";
const TIMEOUT_MILLISECONDS = 10_000;
/** A body gets a millisecond more for this many bytes, which suits a slow mobile link. */
const BYTES_PER_MILLISECOND = 16;
const FIRST_RETRY_MILLISECONDS = 500;
const LAST_RETRY_MILLISECONDS = 8000;

/** @typedef {{ method?: string, headers?: Record<string, string>, body?: string | File, signal?: AbortSignal }} Options */

/** A path on the server as a URL. It starts from this script's own, so it holds under any prefix. @param {string} path */
export function address(path) {
  return new URL(`../../${path}`, import.meta.url).href;
}

/** The server answered with an error. */
export class Refusal extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** The link failed, so the request may or may not have arrived. */
class LinkError extends Error {}

export function token() {
  return sessionStorage.getItem(TOKEN_KEY);
}

/** @param {string} token */
export function keepToken(token) {
  sessionStorage.setItem(TOKEN_KEY, token);
}

/**
 * Gives what `read` makes of the response. The time limit covers that too.
 * @template Result
 * @param {string} path
 * @param {Options} options
 * @param {(response: Response) => Result | Promise<Result>} read
 */
export async function request(path, options, read) {
  const late = new AbortController();
  const bytes = options.body instanceof File ? options.body.size : (options.body?.length ?? 0);
  const timer = setTimeout(() => late.abort(), TIMEOUT_MILLISECONDS + bytes / BYTES_PER_MILLISECOND);
  const signal = AbortSignal.any([late.signal, options.signal ?? late.signal]);
  const headers = { authorization: `Bearer ${token()}`, ...options.headers };
  try {
    const response = await fetch(address(path), { ...options, headers, signal });
    if (!response.ok) throw await refusal(response);
    return await read(response);
  } catch (error) {
    if (error instanceof Refusal) throw error;
    throw new LinkError(late.signal.aborted ? "The server did not answer in time." : "The server cannot be reached.");
  } finally {
    clearTimeout(timer);
  }
}

/** @param {Response} response */
async function refusal(response) {
  if (response.status === 401 && token() !== null) {
    sessionStorage.removeItem(TOKEN_KEY);
    location.reload();
  }
  const problem = await response.json().catch(() => ({}));
  return new Refusal(response.status, problem.detail ?? `The server answered with status ${response.status}.`);
}

/** A file's content, however long it takes. @param {string} path */
export async function download(path) {
  return (await request(path, {}, (response) => response)).blob().catch(() => {
    throw new LinkError("The download broke off.");
  });
}

/** Whether the same request may succeed later. @param {unknown} error */
export function isPassing(error) {
  return error instanceof LinkError || (error instanceof Refusal && (error.status >= 500 || error.status === 429));
}

/** @param {number} milliseconds */
export function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/**
 * Repeats `action` until it succeeds, fails for good, or `signal` is aborted.
 * @template Result
 * @param {() => Promise<Result>} action It must be safe to repeat.
 * @param {AbortSignal} signal
 * @param {(error: unknown) => void} [onFailure]
 */
export async function retrying(action, signal, onFailure) {
  for (let wait = FIRST_RETRY_MILLISECONDS; ; wait = Math.min(2 * wait, LAST_RETRY_MILLISECONDS)) {
    try {
      return await action();
    } catch (error) {
      if (!isPassing(error) || signal.aborted) throw error;
      onFailure?.(error);
    }
    await sleep(wait);
    signal.throwIfAborted();
  }
}

const POLL_MILLISECONDS = 5000;

/** Runs `refresh` every few seconds while the tab is in view. @param {() => unknown} refresh @param {AbortSignal} [signal] */
export async function poll(refresh, signal) {
  for (await sleep(POLL_MILLISECONDS); !signal?.aborted; await sleep(POLL_MILLISECONDS)) {
    if (!document.hidden) await refresh();
  }
}
