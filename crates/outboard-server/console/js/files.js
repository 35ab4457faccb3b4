// Attached and produced files. No URL in this origin ever holds one under a type that a browser would run.

/** @import { StoredFile } from "./types.js" */

import { request, sessionPath } from "./api.js";
import { fill, h } from "./dom.js";
import { size } from "./format.js";
import { icon } from "./icons.js";
import { attempt, errorLine } from "./widgets.js";

const IMAGES = /^image\/(avif|gif|jpeg|png|svg\+xml|webp)$/;
const MAX_INLINE_BYTES = 20e6;
const DOWNLOAD_MILLISECONDS = 60_000;

export class Files {
  element = h("div", "files");
  #session;
  /** @type {Set<string>} */
  #shown = new Set();

  /** @param {string} session */
  constructor(session) {
    this.#session = session;
  }

  /** Shows those that are not shown yet. @param {StoredFile[]} files */
  add(files) {
    for (const file of files.filter(({ id }) => !this.#shown.has(id))) {
      this.#shown.add(file.id);
      this.element.append(card(sessionPath(this.#session, "files", file.id), file));
    }
  }
}

/** @param {string} path @param {StoredFile} file */
function card(path, file) {
  const error = errorLine();
  const figure = h("figure", "file", downloadButton(path, file, error), error);
  attempt(error, async () => {
    const known = file.mediaType ? file : { ...file, ...(await describe(path)) };
    fill(figure, downloadButton(path, known, error), error);
    if (known.mediaType && IMAGES.test(known.mediaType) && (known.size ?? 0) <= MAX_INLINE_BYTES) {
      figure.prepend(h("img", { src: await dataUrl(path, known.mediaType), alt: known.name }));
    }
  });
  return figure;
}

/** @param {string} path @param {StoredFile} file @param {HTMLElement} error */
function downloadButton(path, { name, mediaType = "", size: bytes }, error) {
  return h(
    "button",
    { type: "button", "aria-label": `Download ${name}`, click: () => attempt(error, () => download(path, name)) },
    icon(IMAGES.test(mediaType) ? "image" : "file"),
    h("span", "clip", name),
    bytes !== undefined && h("span", "muted", size(bytes)),
    icon("download"),
  );
}

/** Some providers' responses give only a file's id. The server learns the rest when it copies the file. @param {string} path */
async function describe(path) {
  const { headers } = await request(path, { method: "HEAD" });
  return {
    name: decodeURIComponent(headers.get("content-disposition")?.split("UTF-8''")[1] ?? "file"),
    mediaType: headers.get("content-type")?.split(";")[0],
    size: Number(headers.get("content-length")) || undefined,
  };
}

/** @param {string} path @param {string} type */
async function load(path, type) {
  return new Blob([await (await request(path)).blob()], { type });
}

/** A `blob:` URL would have this page's origin. @param {string} path @param {string} type @returns {Promise<string>} */
async function dataUrl(path, type) {
  const reader = new FileReader();
  reader.readAsDataURL(await load(path, type));
  return new Promise((resolve, reject) => {
    reader.addEventListener("load", () => resolve(String(reader.result)));
    reader.addEventListener("error", () => reject(reader.error));
  });
}

/** @param {string} path @param {string} name */
async function download(path, name) {
  const href = URL.createObjectURL(await load(path, "application/octet-stream"));
  h("a", { href, download: name.split(/[/\\]/).pop() || "file" }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MILLISECONDS);
}
