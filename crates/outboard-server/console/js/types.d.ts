// The server's JSON, as far as the console reads it.

export type Ending = "done" | "incomplete" | "waiting" | "limit" | "failed" | "cancelled";
export type Status = Ending | "new" | "running";

export interface Usage {
  inputTokens?: number;
  outputTokens?: number;
  serverToolRequests?: Record<string, number>;
}

export type Channel = "input" | "output" | "cacheRead" | "cacheWrite" | "reasoning";

export interface Cost {
  usd?: string;
  parts: Partial<Record<Channel, string>> & { serverTools?: Record<string, string> };
  status: "reported" | "estimated" | "partial";
  missing: string[];
}

export interface Session {
  id: string;
  agent: string;
  status: Status;
  title: string;
  lastSeq: number;
  updated: string;
  cost: Cost;
}

export interface ModelCheck {
  provider: string;
  model: string;
  api: string;
  usable: boolean;
  tools: { name: string; verdict: "sent" | "skipped" | "refused"; reason: string }[];
  notes: string[];
}

export interface Agent {
  slug: string;
  version?: number;
  definition?: unknown;
  check?: { models: ModelCheck[]; notes: string[] };
  unavailable?: string;
}

export interface StoredFile {
  id: string;
  name: string;
  mediaType?: string;
  size?: number;
}

export interface Source {
  url?: string;
  title?: string;
  citedText?: string;
  end?: number;
}

interface Call {
  callId: string;
  name: string;
  tool: string;
  executedBy: "provider" | "application";
  via?: string;
  action?: string;
}

interface Payloads {
  "user.message": { text: string; files?: StoredFile[]; key?: string };
  "model.request.started": { provider: string; model: string; forOutput?: boolean };
  "model.request.completed": {
    stopReason: string;
    usage: Usage;
    cost: Cost;
    providerMetadata?: { google?: { groundingMetadata?: { searchEntryPoint?: { renderedContent?: string } } } };
  };
  "model.request.failed": {
    status?: number;
    message: string;
    next: "retry" | "fallback" | "stop";
    usage?: Usage;
    cost?: Cost;
  };
  "agent.message.delta": { text: string; offset: number };
  "agent.reasoning.delta": { text: string; offset: number };
  "agent.message": { text: string; sources: Source[]; stopped?: boolean };
  "tool.call.delta": { callId: string };
  "tool.call.pending": Call & { input: unknown; server?: string; needs: "decision" | "result" };
  "tool.call.decided": { callId: string; decision: "approve" | "deny"; reason?: string };
  "tool.call.started": Call & { input: unknown };
  "tool.call.completed": Call & { output: unknown; isError: boolean; errorKind?: string; usage?: Usage; cost?: Cost };
  "session.error": { kind: string; message: string; tools: string[]; fatal: boolean };
  "session.imported": { messages: number };
  "turn.undone": object;
  "turn.completed": { status: Ending; usage: Usage; cost: Cost; output?: unknown; files: StoredFile[] };
}

/** An event of the given type, or of any. */
export type SessionEvent<Type extends keyof Payloads = keyof Payloads> = {
  [T in Type]: Payloads[T] & { type: T; turn: number; at: string; seq?: number; request?: number };
}[Type];

/** A footnote's number, for the passage that ends at a byte of the text. */
export interface Mark {
  end: number;
  note: number;
}

/** One step of an answer's outline. */
export type Piece =
  | { kind: "open"; value: keyof HTMLElementTagNameMap }
  | { kind: "cell"; value: { tag: "th" | "td"; align: string } }
  | { kind: "link" | "text" | "code"; value: string }
  | { kind: "list" | "note"; value: number }
  | { kind: "close" | "break" | "rule" };

declare global {
  interface JSON {
    rawJSON(text: string): object;
    isRawJSON?(value: unknown): boolean;
  }
}
