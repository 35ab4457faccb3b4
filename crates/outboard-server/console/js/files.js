// Attached and produced files. No URL in this origin ever holds one under a type that a browser would run.

/** @import { OpenSession, StoredFile } from "./types.js" */

import { sessionPath } from "./api.js";
import { fill, h, save } from "./dom.js";
import { explain, size } from "./format.js";
import { download, request, retrying } from "./http.js";
import { icon } from "./icons.js";
import { attempt, errorLine } from "./widgets.js";

const IMAGES = /^image\/(avif|gif|jpeg|png|svg\+xml|webp)$/;
const MAX_INLINE_BYTES = 20e6;

export class Files {
  element = h("div", "files");
  #session;
  /** @type {Set<string>} */
  #shown = new Set();

  /** @param {OpenSession} session */
  constructor(session) {
    this.#session = session;
  }

  /** Shows those that are not shown yet. @param {StoredFile[]} files */
  add(files) {
    for (const file of files.filter(({ id }) => !this.#shown.has(id))) {
      this.#shown.add(file.id);
      this.element.append(card(sessionPath(this.#session.id, "files", file.id), file, this.#session.signal));
    }
  }
}

/** @param {string} path @param {StoredFile} file @param {AbortSignal} signal */
function card(path, file, signal) {
  const error = errorLine();
  const figure = h("figure", "file", downloadButton(path, file, error), error);
  const show = async () => {
    const known = file.mediaType ? file : { ...file, ...(await describe(path)) };
    const isImage = IMAGES.test(known.mediaType ?? "") && (known.size ?? 0) <= MAX_INLINE_BYTES;
    const image = isImage && h("img", { src: await dataUrl(path, known.mediaType), alt: known.name });
    fill(figure, image, downloadButton(path, known, error), fill(error));
  };
  attempt(error, () => retrying(show, signal, (failure) => fill(error, `${explain(failure)} Trying again.`)));
  return figure;
}

/** @param {string} path @param {StoredFile} file @param {HTMLElement} error */
function downloadButton(path, { name, mediaType = "", size: bytes }, error) {
  return h(
    "button",
    {
      type: "button",
      "aria-label": `Download ${name}`,
      click: () => attempt(error, async () => save(await download(path), name)),
    },
    icon(IMAGES.test(mediaType) ? "image" : "file"),
    h("span", "clip", name),
    bytes !== undefined && h("span", "muted", size(bytes)),
    icon("download"),
  );
}

/** Some providers' responses give only a file's id. The server learns the rest when it copies the file. @param {string} path */
async function describe(path) {
  const headers = await request(path, { method: "HEAD" }, (response) => response.headers);
  return {
    name: decodeURIComponent(headers.get("content-disposition")?.split("UTF-8''")[1] ?? "file"),
    mediaType: headers.get("content-type")?.split(";")[0],
    size: Number(headers.get("content-length")) || undefined,
  };
}

/** A `blob:` URL would have this page's origin. @param {string} path @param {string | undefined} type @returns {Promise<string>} */
async function dataUrl(path, type) {
  const reader = new FileReader();
  reader.readAsDataURL(new Blob([await download(path)], { type }));
  return new Promise((resolve, reject) => {
    reader.addEventListener("load", () => resolve(String(reader.result)));
    reader.addEventListener("error", () => reject(reader.error));
  });
}

/** A session's files, to attach again. @param {string} session @param {string[]} ids */
export function loadFiles(session, ids) {
  const load = async (/** @type {string} */ path) => new File([await download(path)], (await describe(path)).name);
  return Promise.all(ids.map((id) => load(sessionPath(session, "files", id))));
}
