import { type Connection, path } from "./connection.js";
import { inUtf16 } from "./events.js";
import type { Session } from "./session.js";
import { readBlob } from "./transport.js";
import type { Schemas } from "./types.js";

/** What a turn came to. In its sources, `start` and `end` index `text`. */
export interface Report<Output = unknown> extends Omit<Schemas["Report"], "session" | "files" | "output"> {
  /** To go on, or to answer the `pending` calls. */
  session: Session<Output>;
  files: ProducedFile[];
  /** The typed answer. It is undefined if the turn gave none. */
  output: Output | undefined;
}

/** A file that a hosted tool made. Its name is the model's choice, so do not use it as a path. */
export type ProducedFile = Schemas["ProducedFile"] & { blob(): Promise<Blob> };

export function toReport<Output>(
  json: Schemas["Report"],
  session: Session<Output>,
  connect: () => Promise<Connection>,
): Report<Output> {
  const download = async (id: string) =>
    (await connect()).request("GET", `sessions/${path(session.id, "files", id)}`, {}, readBlob);
  return {
    ...json,
    session,
    sources: json.sources.map(inUtf16),
    files: json.files.map((file) => ({ ...file, blob: () => download(file.id) })),
    output: (json.output ?? undefined) as Output | undefined,
  };
}
