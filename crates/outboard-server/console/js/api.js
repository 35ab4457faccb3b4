// The server's routes.

/** @import { Agent, Mark, Piece, Session, StoredFile } from "./types.js" */

const TOKEN_KEY = "token";

/** A path on the server as a URL. It starts from this script's own, so it holds under any prefix. @param {string} path */
export function address(path) {
  return new URL(`../../${path}`, import.meta.url).href;
}

/** The server answered with an error. */
export class Refusal extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export function isSignedIn() {
  return sessionStorage.getItem(TOKEN_KEY) !== null;
}

/** Keeps the token for this tab, if the server accepts it. @param {string} token */
export async function signIn(token) {
  // A token is printable ASCII, so anything else came along with a paste.
  const clean = token.replace(/[^!-~]/g, "");
  await request("v1/agents?limit=1", { headers: { authorization: `Bearer ${clean}` } });
  sessionStorage.setItem(TOKEN_KEY, clean);
}

export function signOut() {
  sessionStorage.clear();
  location.reload();
}

/** @param {string} path @param {RequestInit & { headers?: Record<string, string> }} [options] */
export async function request(path, options = {}) {
  const headers = { authorization: `Bearer ${sessionStorage.getItem(TOKEN_KEY)}`, ...options.headers };
  const response = await fetch(address(path), { ...options, headers }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.ok) return response;
  if (response.status === 401 && isSignedIn()) {
    sessionStorage.removeItem(TOKEN_KEY);
    location.reload();
  }
  const problem = await response.json().catch(() => ({}));
  throw new Refusal(response.status, problem.detail ?? `The server answered with status ${response.status}.`);
}

/** @param {string} path */
async function get(path) {
  return (await request(path)).json();
}

/** @param {string} path @param {unknown} body @param {Record<string, string>} [headers] */
function post(path, body, headers = {}) {
  const options = { headers: { "content-type": "application/json", ...headers }, body: JSON.stringify(body) };
  return request(path, { method: "POST", ...options });
}

/** @param {string[]} segments The session's id, and what follows it. */
export function sessionPath(...segments) {
  return `v1/sessions/${segments.map(encodeURIComponent).join("/")}`;
}

/** @param {string | undefined} after */
function pageQuery(after) {
  return after === undefined ? "" : `?after=${encodeURIComponent(after)}`;
}

/** @param {string} [after] @returns {Promise<Agent[]>} */
export async function listAgents(after) {
  const { agents, next } = await get(`v1/agents${pageQuery(after)}`);
  return next ? [...agents, ...(await listAgents(next))] : agents;
}

/** @param {string} [after] @returns {Promise<{ sessions: Session[], next?: string }>} */
export function listSessions(after) {
  return get(`v1/sessions${pageQuery(after)}`);
}

/** @param {string} id @returns {Promise<Session>} */
export function getSession(id) {
  return get(sessionPath(id));
}

/** @param {string} agent @returns {Promise<Session>} */
export async function createSession(agent) {
  return (await post("v1/sessions", { agent })).json();
}

/** @param {string} id */
export function deleteSession(id) {
  return request(sessionPath(id), { method: "DELETE" });
}

/** @param {string} id @param {File} file @returns {Promise<StoredFile>} */
export async function upload(id, file) {
  const path = `${sessionPath(id, "files")}?name=${encodeURIComponent(file.name)}`;
  // With no stated type, the server goes by the name: browsers take `.ts` for video and `.csv` for Excel.
  const headers = { "content-type": "application/octet-stream" };
  return (await request(path, { method: "POST", headers, body: file })).json();
}

/**
 * @param {string} id
 * @param {{ text: string, files: string[], lastSeq: number }} message
 * @param {string} idempotencyKey
 * @returns {Promise<{ key: string }>}
 */
export async function sendMessage(id, message, idempotencyKey) {
  return (await post(sessionPath(id, "messages"), message, { "idempotency-key": idempotencyKey })).json();
}

/** @param {string} id @param {string} callId @param {{ decision: "approve" | "deny", reason?: string }} decision */
export function decide(id, callId, decision) {
  return post(sessionPath(id, "calls", callId), decision);
}

/** @param {string} id @param {number} turn */
export function cancel(id, turn) {
  return post(sessionPath(id, "cancel"), { turn });
}

/** @param {{ text: string, marks: Mark[] }[]} answers @returns {Promise<Piece[][]>} */
export async function outline(answers) {
  return (await post("console/markdown", answers)).json();
}
