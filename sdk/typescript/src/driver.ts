// Follows one turn to its end, and answers the calls that are ours to run or to decide.

import { type Connection, path } from "./connection.js";
import { AbortError, hasStatus, unless } from "./errors.js";
import { EventStream } from "./events.js";
import { type AnyTool, execute, findFunction } from "./tool.js";
import type { Event, PendingCall, Schemas, SessionInfo } from "./types.js";

/** `true` approves the call. `false` or a reason denies it. */
export type Approver = (call: PendingCall) => boolean | string | Promise<boolean | string>;
type Answer = Schemas["NewDecision"];

/** The server's limit. */
const MAX_ANSWER_BYTES = 4 << 20;
const POLL_MILLISECONDS = 100;
const INTERRUPTED = "The call was interrupted, and may or may not have taken effect.";

export class Driver {
  /** The turn's number, once it is known. */
  turn?: number;
  /** Tells the event with which the turn begins. */
  isFirst: (event: Event) => boolean = () => true;
  /** The message's key, while it may still be in the queue. */
  key?: string;
  #events;
  /** Calls whose answers have not shown in the events yet. */
  #answered = new Set<string>();

  constructor(
    private readonly connection: Connection,
    readonly session: Pick<SessionInfo, "id" | "lastSeq" | "metadata" | "status">,
    private readonly signal: AbortSignal,
    private readonly tools: readonly AnyTool[],
    private readonly approve?: Approver,
  ) {
    this.#events = new EventStream(connection, session.id, session.lastSeq);
  }

  call<Result>(method: string, segments: (string | number)[], json?: unknown): Promise<Result> {
    return this.connection.json(method, `sessions/${path(this.session.id, ...segments)}`, { json });
  }

  /** Nothing if the turn is running. */
  report(turn: number | "last"): Promise<Schemas["Report"] | undefined> {
    return this.call<Schemas["Report"]>("GET", ["turns", turn]).catch((error: unknown) => {
      if (!hasStatus(error, 409) || !String(error).includes("is running")) throw error;
      return undefined;
    });
  }

  async answer(callId: string, answer: Answer): Promise<void> {
    this.#answered.add(callId);
    await this.call("POST", ["calls", callId], answer);
  }

  /** Call it just before asking for the turn. It says whether this process is at work on another of the session. */
  enter(): boolean {
    const isBehind = [...this.connection.atWork].some(({ session }) => session.id === this.session.id);
    this.connection.atWork.add(this);
    return isBehind;
  }

  /** The turn waits for someone else, and so do the messages that are queued behind it. */
  #leaveWaiting(): void {
    const { atWork } = this.connection;
    for (const driver of atWork) if (driver.session.id === this.session.id) atWork.delete(driver);
  }

  /**
   * The session's status, and its last turn's report unless that is running. A session also counts as running just
   * after a turn has ended, when no more events need come, so this waits that out.
   */
  async lastTurn(): Promise<{ status: SessionInfo["status"]; report?: Schemas["Report"] }> {
    let { status } = this.session;
    while (status === "running") {
      if (!(await this.report("last").catch(unless(404)))) return { status };
      await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
      if (this.signal.aborted) throw new AbortError();
      ({ status } = await this.call<SessionInfo>("GET", []));
    }
    return { status, report: await this.report("last") };
  }

  /** Begins to follow the session. With `run`, that request also creates it and sends its message. */
  async follow(run?: object): Promise<void> {
    await this.#events.open(run);
  }

  /** `start` follows the session and asks for the turn. It gives a report if the turn is at rest already. */
  async *run(start: () => Promise<Schemas["Report"] | undefined>): AsyncGenerator<Event[], Schemas["Report"]> {
    if (this.signal.aborted) throw new AbortError();
    const done = new AbortController();
    this.connection.turns += 1;
    // From then on an abort cancels nothing, and a new message does not wait for this turn.
    const rest = () => {
      done.abort(null);
      this.connection.atWork.delete(this);
    };
    try {
      const resting = await start();
      const stopped = this.#stopOnAbort(done.signal);
      if (resting && !(await this.#goesOn(resting))) return resting;
      for (;;) {
        const shown: Event[] = [];
        for (const event of await Promise.race([this.#events.read(), stopped])) {
          if (!this.#isOurs(event)) continue;
          if (event.type === "tool.call.pending" && !this.#canAnswer(event)) this.#leaveWaiting();
          const isOver = event.turn !== this.turn || event.type === "turn.undone";
          if (event.type !== "turn.completed" && !isOver) shown.push(event);
          else if (
            isOver ||
            event.type !== "turn.completed" ||
            event.status !== "waiting" ||
            this.#answered.size === 0
          ) {
            yield shown.splice(0);
            const report = (await this.#events.takeReport()) ?? (await this.report(this.turn ?? "last"));
            if (!report || (!isOver && (await this.#goesOn(report, event)))) continue;
            rest();
            if (!isOver) yield [event];
            return report;
          }
        }
        yield shown;
      }
    } finally {
      this.connection.turns -= 1;
      rest();
      this.#events.close();
    }
  }

  #isOurs(event: Event): boolean {
    if (this.turn === undefined && this.isFirst(event)) {
      this.turn = event.turn;
      this.connection.atWork.add(this);
      if (this.signal.aborted) void this.#stop().catch(() => {});
    }
    if (event.type === "tool.call.decided" || event.type === "tool.call.completed") this.#answered.delete(event.callId);
    return this.turn !== undefined && event.turn >= this.turn;
  }

  /** Never completes. It fails if the signal is aborted and no events will tell of that. */
  #stopOnAbort(done: AbortSignal): Promise<never> {
    const stopped = new Promise<never>((_, reject) => {
      const stop = () => void this.#stop().catch(reject);
      if (this.signal.aborted) stop();
      else this.signal.addEventListener("abort", stop, { signal: done });
    });
    stopped.catch(() => {});
    return stopped;
  }

  async #stop(): Promise<void> {
    if (this.turn !== undefined) return void (await this.call("POST", ["cancel"], { turn: this.turn }));
    // If it has left the queue, its first event is on the way, and it is cancelled then.
    if (this.key && (await this.call("DELETE", ["queue", this.key]).then(() => true, unless(409))))
      throw new AbortError();
  }

  /** Answers what it can of a waiting turn, and says whether more events will come. */
  async #goesOn(report: Schemas["Report"], end?: Event): Promise<boolean> {
    // The report is read after the event, and the turn may have gone on in between.
    if (end?.type === "turn.completed" && end.status !== report.status) return true;
    if (report.status !== "waiting") return false;
    this.connection.atWork.add(this);
    const answering = Promise.all(report.pending.map((call) => this.#handle(call)));
    const done = new AbortController();
    const aborted = new Promise((resolve) => this.signal.addEventListener("abort", resolve, { signal: done.signal }));
    await Promise.race([answering, aborted]).finally(() => done.abort());
    if (this.signal.aborted || this.#answered.size > 0) return true;
    this.#leaveWaiting();
    return false;
  }

  #canAnswer({ needs, name, tool }: PendingCall): boolean {
    return Boolean(needs === "result" ? findFunction(this.tools, name, tool) : this.approve);
  }

  async #handle(call: PendingCall): Promise<void> {
    if (this.signal.aborted || this.#answered.has(call.callId)) return;
    const answer = await (call.needs === "result" ? this.#run(call) : this.#decide(call));
    if (!answer || this.signal.aborted) return;
    const fits = new Blob([JSON.stringify(answer)]).size <= MAX_ANSWER_BYTES;
    // 409 means that it has an answer already, which may be this one, or that the turn is over. The events will tell.
    await this.answer(call.callId, fits ? answer : { output: "The result is too large.", isError: true }).catch(
      unless(409),
    );
  }

  async #decide(call: PendingCall): Promise<Answer | undefined> {
    const verdict = await this.approve?.(call);
    if (verdict === undefined) return undefined;
    return verdict === true ? { decision: "approve" } : { decision: "deny", reason: verdict || undefined };
  }

  async #run({ callId, name, tool, input }: PendingCall): Promise<Answer | undefined> {
    const found = findFunction(this.tools, name, tool);
    if (!found) return undefined;
    const isOurs = await this.call("POST", ["calls", callId, "claim"]).then(() => true, unless(409));
    if (!isOurs) return { output: INTERRUPTED, isError: true };
    const { id: session, metadata } = this.session;
    return execute(found, input, { session, callId, metadata, signal: this.signal });
  }
}
