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
  tenant?: string;
  agent: string;
  agentVersion?: number;
  readOnly?: boolean;
  metadata: Record<string, string>;
  status: Status;
  title: string;
  lastSeq: number;
  created: string;
  updated: string;
  cost: Cost;
}

/** A session on the screen. Its signal is aborted when the person leaves. */
export type OpenSession = Session & { signal: AbortSignal };

export interface TurnOptions {
  model: string;
}

export interface QueuedMessage {
  key: string;
  text: string;
  files: string[];
}

export interface Key {
  id: string;
  name: string;
  tenant: string;
  agents?: string[];
  models?: string[];
  budget?: { usd: string; per: string };
  spentUsd?: string;
  requestsPerMinute?: number;
  expiresAt?: string;
  secret?: string;
}

export interface UsageRow {
  day?: string;
  key: string;
  name?: string;
  requests: number;
  calls: number;
  usage: Usage;
  cost: Cost;
  toolFeesUsd: string;
  partial: boolean;
}

export interface UsageReport {
  by: string;
  rows: UsageRow[];
  total: UsageRow;
}

export interface FunctionCheck {
  name: string;
  description: string;
  permission: "allow" | "ask" | "deny" | "hook";
  isRunByCaller: boolean;
}

export interface ModelCheck {
  provider: string;
  model: string;
  api: string;
  usable: boolean;
  tools: { name: string; verdict: "sent" | "served" | "skipped" | "refused"; reason: string }[];
  notes: string[];
}

export interface Agent {
  slug: string;
  version?: number;
  definition?: unknown;
  check?: { models: ModelCheck[]; functions?: FunctionCheck[]; notes: string[] };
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
    model: string;
    finishReason: string;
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
  "tool.call.started": Call & { input: unknown; textOffset?: number };
  "tool.call.completed": Call & { output: unknown; isError: boolean; errorKind?: string; usage?: Usage; cost?: Cost };
  "session.error": { kind: string; message: string; tools: string[]; fatal: boolean };
  "history.compacted": { provider: string; model: string; summary?: string; turns: number; steps: number };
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
