// Your functions, and the providers' own tools.

import { type Infer, parse, type Schema, toJsonSchema } from "./schema.js";
import type { Schemas } from "./types.js";

export interface ToolContext {
  session: string;
  /** The same for any repeat of the call, so it can serve as an idempotency key. */
  callId: string;
  /** The session's. */
  metadata: Record<string, string>;
  /** Aborted when the turn is cancelled. */
  signal: AbortSignal;
}

/** What a result may be: a string for text, or anything that JSON can hold. An exception is an error that the model sees. */
type Execute<Input> = (input: Input, context: ToolContext) => unknown;
type Labels = Pick<Schemas["function"], "action" | "mode" | "meta" | "version" | "body">;
type ProviderOptions = Pick<Schemas["providerTool"], "name" | "provider" | "betas" | "required"> & Labels;
type PresetOptions = Schemas["options"] & Omit<Schemas["preset"], "preset" | "options" | "mode">;
type Definition = Record<string, unknown>;

/** What {@link tool} and {@link providerTool} give. */
export class Tool {
  constructor(
    /** Its item in an agent file's `tools`, short of how it is run. */
    readonly entry: Record<string, unknown>,
    /** Unset for a tool that the provider runs. */
    readonly local?: { input?: Schema; execute?: Execute<never> },
  ) {}

  /** As its calls have it. */
  get name(): unknown {
    const { name, type } = (this.entry.definition ?? {}) as Definition;
    return this.entry.name ?? name ?? type;
  }
}

/** A tool, or any item of an agent file's `tools`, such as `"web_search"` or `{ mcp: … }`. */
export type AnyTool = Tool | Schemas["tool"];

/** A function that runs in your process. With no `execute`, the turn waits until you give the call's result. */
export function tool<Input extends Schema>(
  options: { name: string; description?: string; input?: Input; execute?: Execute<Infer<Input>> } & Labels,
): Tool {
  const { input, execute, ...entry } = options;
  return new Tool({ ...entry, input: toJsonSchema(input) }, { input, execute });
}

interface ClientRun<Input> {
  input?: Schema;
  /** For a tool that the provider defines and you run, such as Anthropic's `bash`. */
  execute?: Execute<Input>;
}

/** A preset, which becomes the right definition for each model: `providerTool("web_search", { maxUses: 5 })`. */
export function providerTool(preset: string, options?: PresetOptions): Tool;
/** A provider's own tool object under `definition`, beside its options. */
export function providerTool<Input>(options: { definition: Definition } & ProviderOptions & ClientRun<Input>): Tool;
/** A provider's own tool object, which is sent as it is written. */
export function providerTool<Input>(definition: Definition, options?: ProviderOptions & ClientRun<Input>): Tool;
export function providerTool(first: string | object, second: object = {}): Tool {
  if (typeof first === "string") {
    const { maxUses, allowedDomains, blockedDomains, userLocation, mode, ...entry } = second as PresetOptions;
    const options = { maxUses, allowedDomains, blockedDomains, userLocation, mode };
    return new Tool({ ...entry, preset: first, options });
  }
  const all = "definition" in first && !("type" in first) ? first : { ...second, definition: first };
  const { input, execute, ...entry } = all as Definition & ClientRun<never>;
  return new Tool({ ...entry, input: toJsonSchema(input) }, execute && { input, execute });
}

/** The items of an agent file's `tools`. With a `url`, the server posts calls there. Without, it leaves them to us. */
export function toEntries(tools: readonly AnyTool[] | undefined, url?: string): unknown[] | undefined {
  return tools?.map((item) => {
    if (!(item instanceof Tool)) return item;
    return { ...item.entry, ...(item.local && (url && item.local.execute ? { url } : { runBy: "caller" })) };
  });
}

export function findFunction(tools: readonly AnyTool[], ...names: string[]): Tool | undefined {
  return tools.find(
    (item): item is Tool => item instanceof Tool && !!item.local?.execute && names.includes(item.name as string),
  );
}

/** Runs a call. It never fails: what goes wrong becomes an error for the model. */
export async function execute(
  { local }: Tool,
  input: unknown,
  context: ToolContext,
): Promise<{ output: unknown; isError?: true }> {
  try {
    const parsed = await parse(local?.input, input);
    if ("fault" in parsed) return { output: `The input is not valid: ${parsed.fault}`, isError: true };
    const output = await local?.execute?.(parsed.value as never, context);
    return { output: JSON.parse(JSON.stringify(output) ?? "null") as unknown };
  } catch (error) {
    return { output: error instanceof Error ? error.message : String(error), isError: true };
  }
}
