// The server's routes.

/** @import { Agent, Key, Mark, Piece, QueuedMessage, Session, StoredFile, TurnOptions, UsageReport } from "./types.js" */

import { request } from "./http.js";

/** @param {Response} response */
async function readJson(response) {
  return JSON.parse((await response.text()) || "null");
}

/** @param {string} path @param {Record<string, string | undefined>} [query] */
function get(path, query = {}) {
  const given = Object.entries(query).flatMap(([name, value]) => (value === undefined ? [] : [[name, value]]));
  return request(given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path, {}, readJson);
}

/** @param {string} method @param {string} path @param {unknown} [body] @param {string} [idempotencyKey] */
function send(method, path, body, idempotencyKey) {
  const headers = { "content-type": "application/json", ...(idempotencyKey && { "idempotency-key": idempotencyKey }) };
  return request(path, { method, headers, body: JSON.stringify(body) }, readJson);
}

/** An id or an idempotency key. `randomUUID` is missing on a page that is served over plain HTTP. */
export function uniqueId() {
  return [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(16).padStart(8, "0")).join("");
}

/** @param {string[]} segments The session's id, and what follows it. */
export function sessionPath(...segments) {
  return `v1/sessions/${segments.map(encodeURIComponent).join("/")}`;
}

/** The key that a token belongs to, or none for the server's own. @param {string | null} token @returns {Promise<Key | undefined>} */
export async function keyOf(token) {
  return (await request("v1/me", { headers: { authorization: `Bearer ${token}` } }, readJson)).key;
}

/** @param {string} [after] @returns {Promise<Agent[]>} */
export async function listAgents(after) {
  const { agents, next } = await get("v1/agents", { after });
  return next ? [...agents, ...(await listAgents(next))] : agents;
}

/** @returns {Promise<string[]>} */
export async function listModels() {
  const ids = /** @type {{ id: string }[]} */ ((await get("v1/models")).data).map(({ id }) => id);
  return ids.filter((id) => !id.startsWith("agent/"));
}

/** @param {Record<string, string | undefined>} query @returns {Promise<{ sessions: Session[], next?: string }>} */
export function listSessions(query) {
  return get("v1/sessions", query);
}

/** @param {string} id @returns {Promise<Session>} */
export function getSession(id) {
  return get(sessionPath(id));
}

/** @param {string} id @param {string} agent @returns {Promise<Session>} */
export function createSession(id, agent) {
  return send("POST", "v1/sessions", { id, agent });
}

/** @param {string} id @param {string} title @returns {Promise<Session>} */
export function renameSession(id, title) {
  return send("PATCH", sessionPath(id), { title });
}

/** @param {string} original @param {{ id: string, turns: number }} copy @returns {Promise<Session>} */
export function forkSession(original, copy) {
  return send("POST", sessionPath(original, "fork"), copy);
}

/** @param {string} id */
export function deleteSession(id) {
  return send("DELETE", sessionPath(id));
}

/** @param {string} id @param {File} file @returns {Promise<StoredFile>} */
export function upload(id, file) {
  const path = `${sessionPath(id, "files")}?name=${encodeURIComponent(file.name)}`;
  // With no stated type, the server goes by the name: browsers take `.ts` for video and `.csv` for Excel.
  const headers = { "content-type": "application/octet-stream" };
  return request(path, { method: "POST", headers, body: file }, readJson);
}

/**
 * @param {string} id
 * @param {{ text: string, files: string[], options?: TurnOptions, lastSeq: number }} message
 * @param {string} idempotencyKey
 * @returns {Promise<{ key: string }>}
 */
export function sendMessage(id, message, idempotencyKey) {
  return send("POST", sessionPath(id, "messages"), message, idempotencyKey);
}

/** @param {string} id @returns {Promise<QueuedMessage[]>} */
export async function readQueue(id) {
  return (await get(sessionPath(id, "queue"))).messages;
}

/** @param {string} id @param {string} key */
export function withdraw(id, key) {
  return send("DELETE", sessionPath(id, "queue", key));
}

/** @param {string} id @param {"undo" | "retry" | "resume"} action @param {string} idempotencyKey @param {TurnOptions} [options] */
export function actOnLastTurn(id, action, idempotencyKey, options) {
  return send("POST", sessionPath(id, action), { options }, idempotencyKey);
}

/** @param {string} id @param {string} callId @param {{ decision: "approve" | "deny", reason?: string }} decision */
export function decide(id, callId, decision) {
  return send("POST", sessionPath(id, "calls", callId), decision);
}

/** @param {string} id @param {number} turn */
export function cancel(id, turn) {
  return send("POST", sessionPath(id, "cancel"), { turn });
}

/** @param {Record<string, string>} query @returns {Promise<UsageReport>} */
export function readUsage(query) {
  return get("v1/usage", query);
}

/** @param {string} [after] @returns {Promise<Key[]>} */
export async function listKeys(after) {
  const { keys, next } = await get("v1/keys", { after });
  return next ? [...keys, ...(await listKeys(next))] : keys;
}

/** Makes a key, or changes the one with this `id`. @param {object} settings @param {string} [id] @returns {Promise<Key>} */
export function saveKey(settings, id) {
  return id ? send("PATCH", `v1/keys/${id}`, settings) : send("POST", "v1/keys", settings);
}

/** @param {string} id */
export function revokeKey(id) {
  return send("DELETE", `v1/keys/${id}`);
}

/** @param {{ text: string, marks: Mark[] }[]} answers @returns {Promise<Piece[][]>} */
export function outline(answers) {
  return send("POST", "console/markdown", answers);
}
