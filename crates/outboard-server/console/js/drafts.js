// Keeps what a person has not sent yet, for this tab: the text in its storage, and the files in IndexedDB.

import { uniqueId } from "./api.js";

/** A longer text is not kept, since a tab can store only a few megabytes. */
export const MAX_KEPT_CHARACTERS = 200_000;
/** A closed tab cannot delete its files, so the next one does after this long. */
const KEEP_MILLISECONDS = 24 * 3600 * 1000;
const STORE = "files";

const opening = indexedDB.open("outboard drafts");
opening.addEventListener("upgradeneeded", () => opening.result.createObjectStore(STORE).createIndex("at", "at"));
const database = settled(opening);

/** @template Result @param {IDBRequest<Result>} request @returns {Promise<Result>} */
function settled(request) {
  return new Promise((resolve, reject) => {
    request.addEventListener("success", () => resolve(request.result));
    request.addEventListener("error", () => reject(request.error));
  });
}

/**
 * Where a browser refuses to store files, a draft still works until the page is left.
 * @template Result @param {(store: IDBObjectStore) => IDBRequest<Result>} use
 */
function withStore(use) {
  return database.then((open) => settled(use(open.transaction(STORE, "readwrite").objectStore(STORE)))).catch(() => {});
}

/** @param {string} name */
function filesKey(name) {
  const tab = sessionStorage.getItem("tab") ?? uniqueId();
  sessionStorage.setItem("tab", tab);
  return `${tab} ${name}`;
}

/** @param {string} name */
export function keptText(name) {
  return sessionStorage.getItem(`draft ${name}`) ?? "";
}

/** @param {string} name @param {string} text */
export function keepText(name, text) {
  if (text && text.length <= MAX_KEPT_CHARACTERS) sessionStorage.setItem(`draft ${name}`, text);
  else sessionStorage.removeItem(`draft ${name}`);
}

/** @param {string} name @returns {Promise<File[]>} */
export async function keptFiles(name) {
  return (await withStore((store) => store.get(filesKey(name))))?.files ?? [];
}

/** @param {string} name @param {File[]} files */
export function keepFiles(name, files) {
  if (files.length === 0) withStore((store) => store.delete(filesKey(name)));
  else withStore((store) => store.put({ files, at: Date.now() }, filesKey(name)));
}

export function forgetDrafts() {
  return withStore((store) => store.clear());
}

export async function forgetOldDrafts() {
  const old = IDBKeyRange.upperBound(Date.now() - KEEP_MILLISECONDS);
  const keys = await withStore((store) => store.index("at").getAllKeys(old));
  for (const key of keys || []) withStore((store) => store.delete(key));
}
