import type { Report } from "./report.js";
import type { Schemas } from "./types.js";

/** Every error of this package. */
export class OutboardError extends Error {
  override name = "OutboardError";
}

/** The engine or the server refused a request, such as for an agent that is not valid. */
export class ApiError extends OutboardError {
  override name = "ApiError";

  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** The key's budget is spent. */
export class BudgetError extends ApiError {
  override name = "BudgetError";
}

/** The server could not be reached, even after several tries. A turn that had begun goes on there. */
export class ConnectionError extends OutboardError {
  override name = "ConnectionError";
}

/** The engine did not start, or it ended. The next call starts it again, and `session.resume()` continues the turn. */
export class EngineError extends OutboardError {
  override name = "EngineError";
}

/** No model gave an answer. `report.session.resume()` tries again. */
export class TurnError extends OutboardError {
  override name = "TurnError";
  readonly kind: Schemas["ErrorKind"];

  constructor(readonly report: Report) {
    const cause = report.errors.findLast((error) => error.fatal);
    super(cause?.message ?? "the turn failed");
    this.kind = cause?.kind ?? "request_failed";
  }
}

/** The turn's signal was aborted. It has no report if the turn had not begun. */
export class AbortError extends OutboardError {
  override name = "AbortError";

  constructor(readonly report?: Report) {
    super("the turn was cancelled");
  }
}

/** The typed answer fits its JSON Schema, but your own schema refuses it. */
export class OutputError extends OutboardError {
  override name = "OutputError";

  constructor(
    readonly report: Report,
    message: string,
  ) {
    super(message);
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** For `catch`: gives `undefined` for an answer with one of these statuses. */
export function unless(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasStatus(error, ...statuses)) throw error;
  };
}
