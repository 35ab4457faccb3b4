import type { Report } from "./report.js";
import type { Event } from "./types.js";

/**
 * A turn begins when you iterate over its events or await its report. You can do one and then the other.
 * Leaving the loop early cancels it.
 */
export class Turn<Output = unknown> implements AsyncIterable<Event>, Promise<Report<Output>> {
  readonly [Symbol.toStringTag] = "Turn";
  #stop = new AbortController();
  #batches;
  /** The rest of a batch, last first. */
  #ready: Event[] = [];
  #reading?: Promise<void>;
  #outcome?: { report: Report<Output> } | { error: unknown };
  #finished?: Promise<Report<Output>>;
  #readers = 0;

  /** @internal */
  constructor(run: (signal: AbortSignal) => AsyncGenerator<Event[], Report<Output>>, signal?: AbortSignal) {
    this.#batches = run(signal ? AbortSignal.any([signal, this.#stop.signal]) : this.#stop.signal);
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Event, void> {
    this.#readers += 1;
    try {
      while (this.#ready.length > 0 || !this.#outcome) {
        const event = this.#ready.pop();
        if (event) yield event;
        else await this.#read();
      }
    } finally {
      this.#readers -= 1;
      if (!this.#outcome) this.#stop.abort();
      while (!this.#outcome) await this.#read();
    }
    if ("error" in this.#outcome) throw this.#outcome.error;
  }

  then<Done = Report<Output>, Failed = never>(
    done?: ((report: Report<Output>) => Done | PromiseLike<Done>) | null,
    failed?: ((error: unknown) => Failed | PromiseLike<Failed>) | null,
  ): Promise<Done | Failed> {
    return (this.#finished ??= this.#finish()).then(done, failed);
  }

  catch<Failed = never>(
    failed?: ((error: unknown) => Failed | PromiseLike<Failed>) | null,
  ): Promise<Report<Output> | Failed> {
    return this.then(null, failed);
  }

  finally(either?: (() => void) | null): Promise<Report<Output>> {
    return this.then().finally(either);
  }

  async #finish(): Promise<Report<Output>> {
    while (!this.#outcome) await this.#read();
    if ("error" in this.#outcome) throw this.#outcome.error;
    return this.#outcome.report;
  }

  /** A loop and an `await` may both be waiting, and then share one read. */
  #read(): Promise<void> {
    const take = (next: IteratorResult<Event[], Report<Output>>) => {
      if (next.done) this.#outcome = { report: next.value };
      else if (this.#readers > 0) this.#ready = next.value.reverse().concat(this.#ready);
    };
    const fail = (error: unknown) => void (this.#outcome = { error });
    return (this.#reading ??= this.#batches
      .next()
      .then(take, fail)
      .finally(() => (this.#reading = undefined)));
  }
}
