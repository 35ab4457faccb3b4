// What a person can do with a turn that is over: edit its message, retry it, resume it, or fork the session after it.

/** @import { Draft } from "./composer.js" */
/** @import { IconName } from "./icons.js" */
/** @import { Outbox } from "./outbox.js" */
/** @import { Turn } from "./turn.js" */
/** @import { OpenSession, TurnOptions } from "./types.js" */

import { actOnLastTurn, forkSession, sendMessage, uniqueId, upload } from "./api.js";
import { Composer } from "./composer.js";
import { fill } from "./dom.js";
import { keptText } from "./drafts.js";
import { loadFiles } from "./files.js";
import { guarded } from "./guard.js";
import { attempt, button, errorLine, sessionLink } from "./widgets.js";

/**
 * @typedef {object} Context
 * @property {OpenSession} session
 * @property {Outbox} outbox
 * @property {() => Turn[]} turns Those that have not been taken back.
 * @property {() => TurnOptions | undefined} options
 * @property {() => void} onControlGone Finds the focus a new place.
 */

/** @type {WeakMap<Turn, string>} */
const offered = new WeakMap();

/** Brings every turn's buttons up to date. While a turn runs or waits, there are none. @param {Context} context */
export function offerActions(context) {
  const [{ session }, turns] = [context, context.turns()];
  const isIdle = !session.readOnly && session.status !== "running" && session.status !== "waiting";
  for (const [index, turn] of turns.entries()) {
    const isLast = index === turns.length - 1;
    // A button keeps its idempotency key for as long as the session stays as it is, and no longer.
    const state = isIdle ? `${isLast && session.lastSeq}` : "";
    if (offered.get(turn) === state) continue;
    offered.set(turn, state);
    if (turn.actions.contains(document.activeElement)) context.onControlGone();
    fill(turn.actions, ...(isIdle ? buttons(context, turn, index, isLast) : []));
  }
}

/** @param {Context} context @param {Turn} turn @param {number} index @param {boolean} isLast */
function buttons(context, turn, index, isLast) {
  const [{ session }, error] = [context, errorLine()];
  /** @param {string} label @param {IconName} name @param {(key: string) => Promise<unknown>} action Gets the same key each time. */
  const offer = (label, name, action) => {
    const key = uniqueId();
    return guarded(button(label, { class: "text-button", click: () => attempt(error, () => action(key)) }, name));
  };
  const canResume = isLast && (turn.ending === "failed" || turn.ending === "cancelled");
  return [
    canResume && offer("Resume", "play", (key) => actOnLastTurn(session.id, "resume", key)),
    isLast && offer("Retry", "retry", (key) => actOnLastTurn(session.id, "retry", key, context.options())),
    offer("Edit", "edit", () => edit(context, turn)),
    offer("Fork", "fork", async (id) => open(session, (await forkSession(session.id, { id, turns: index + 1 })).id)),
    error,
  ];
}

/** @param {OpenSession} from @param {string} id */
function open(from, id) {
  if (!from.signal.aborted) location.hash = sessionLink(id);
}

/** Puts a message box in place of the turn's message. @param {Context} context @param {Turn} turn */
async function edit(context, turn) {
  const [{ session, outbox }, { text, files = [], turn: number }] = [context, turn.message];
  const [name, loaded] = [
    `edit ${number} ${session.id}`,
    await loadFiles(
      session.id,
      files.map(({ id }) => id),
    ),
  ];
  if (!turn.question.isConnected) return;

  const [key, place] = [uniqueId(), context.turns().indexOf(turn)];
  const isLast = () => context.turns().length === place + 1 && context.turns()[place] === turn;
  const wasLast = isLast();
  /** @param {Draft} draft */
  const replaceTurn = async (draft) => {
    await outbox.upload(draft.files);
    // After a failure in between, the turn is gone already.
    if (context.turns().includes(turn)) {
      if (!isLast()) throw new Error("The conversation has gone on. Cancel, and edit the message again.");
      await actOnLastTurn(session.id, "undo", key);
    }
    await outbox.send(draft, session.lastSeq, context.options());
  };
  /** @param {Draft} draft */
  const startCopy = async ({ text, files }) => {
    const { id } = await forkSession(session.id, { id: key, turns: place });
    const uploads = await Promise.all(files.map(async (file) => (await upload(id, file)).id));
    await sendMessage(id, { text, files: uploads, options: context.options(), lastSeq: 0 }, key);
    open(session, id);
  };
  const close = () => {
    editor.discard();
    context.onControlGone();
    editor.element.replaceWith(turn.question);
  };

  const isBegun = keptText(name) !== "";
  const editor = new Composer(
    name,
    (draft) => (wasLast ? replaceTurn : startCopy)(draft).then(close),
    "Edited message",
  );
  editor.warn(wasLast ? "Sending takes this turn back." : "Sending starts a copy of the session from here.");
  editor.add({ text: isBegun ? "" : text, files: loaded });
  editor.actions.append(button("Cancel", { click: close }));
  editor.element.addEventListener("keydown", ({ key }) => key === "Escape" && close());
  turn.question.replaceWith(editor.element);
  editor.focus();
}
