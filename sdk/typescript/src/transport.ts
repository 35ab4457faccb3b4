// One HTTP request, in the least form that both `fetch` and Node's own client can give.

/** Until the head of a response. An upload may take longer. */
const TIMEOUT_MILLISECONDS = 120_000;

export interface Outgoing {
  method: string;
  headers: Record<string, string>;
  body?: string | Blob;
}

export interface Reply {
  status: number;
  /** The next bytes of the body, or nothing at its end. */
  read(): Promise<Uint8Array<ArrayBuffer> | undefined>;
  cancel(): void;
}

export type Transport = (url: string, request: Outgoing) => Promise<Reply>;

export const viaFetch: Transport = async (url, request) => {
  const stop = new AbortController();
  const timer = typeof request.body === "object" ? undefined : setTimeout(() => stop.abort(), TIMEOUT_MILLISECONDS);
  const { status, body } = await fetch(url, { ...request, signal: stop.signal }).finally(() => clearTimeout(timer));
  const reader = body?.getReader();
  return { status, read: async () => (await reader?.read())?.value, cancel: () => stop.abort() };
};

export async function readBlob(reply: Reply): Promise<Blob> {
  const chunks = [];
  for (let chunk = await reply.read(); chunk; chunk = await reply.read()) chunks.push(chunk);
  return new Blob(chunks);
}

/** An empty body gives `null`. */
export async function readJson<Answer>(reply: Reply): Promise<Answer> {
  const decoder = new TextDecoder();
  let text = "";
  for (let chunk = await reply.read(); chunk; chunk = await reply.read())
    text += decoder.decode(chunk, { stream: true });
  return JSON.parse(text || "null") as Answer;
}
