// Builds nodes. A string is always text here, never markup.

/** @typedef {Node | string | false | undefined | null} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: never) => unknown)>} Attributes */

/** How long a browser may take to begin saving a file. */
const SAVE_MILLISECONDS = 60_000;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} [attributes] A string is the class. A function listens to the event that its key names.
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    if (typeof value === "function") element.addEventListener(name, /** @type {EventListener} */ (value));
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  return fill(element, ...children);
}

/**
 * Replaces an element's children.
 * @template {Element} Parent
 * @param {Parent} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => child || []));
  return element;
}

/**
 * A link to another site, or plain text if the URL is of a kind that could run code or reach this server by a
 * relative path. Every URL from a model, a tool or a web page goes through here.
 * @param {string | undefined} url
 * @param {Child[]} children
 */
export function outsideLink(url, ...children) {
  const target = URL.parse(url ?? "");
  if (!target || !["http:", "https:", "mailto:"].includes(target.protocol)) return h("span", {}, ...children);
  return h("a", { href: target.href, title: target.href, target: "_blank", rel: "noopener noreferrer" }, ...children);
}

/**
 * Wraps `draw` so that any number of calls draw once, before the next frame.
 * @param {() => void} draw
 */
export function oncePerFrame(draw) {
  let frame = 0;
  return () => {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(draw);
  };
}

/**
 * Keeps a scrolling element at its end as its content grows, unless the person has scrolled up.
 * @param {HTMLElement} scroller
 * @param {HTMLElement} content
 * @returns {() => void} Goes to the end and follows again.
 */
export function followEnd(scroller, content) {
  let isFollowing = true;
  let lastTop = 0;
  const toEnd = () => {
    isFollowing = true;
    scroller.scrollTop = scroller.scrollHeight;
  };
  scroller.addEventListener("scroll", () => {
    const isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 24;
    isFollowing = isAtEnd || (isFollowing && scroller.scrollTop >= lastTop);
    lastTop = scroller.scrollTop;
  });
  // What a person opens should stay where it is.
  scroller.addEventListener("click", ({ target }) => {
    if (target instanceof Element && target.closest("details:not([open]) > summary")) isFollowing = false;
  });
  const observer = new ResizeObserver(() => isFollowing && toEnd());
  observer.observe(content);
  observer.observe(scroller);
  return toEnd;
}

/**
 * Returns a function that shows a list of items in `parent`. An item that has not changed keeps its element, and with
 * it the focus, the selection and whatever was opened.
 * @template Item
 * @param {Element} parent
 * @param {(item: Item) => HTMLElement} build
 * @returns {(items: Item[]) => void}
 */
export function listView(parent, build) {
  /** @type {Map<string, HTMLElement>} */
  let shown = new Map();
  return (items) => {
    const entry = (/** @type {Item} */ item) => {
      const json = JSON.stringify(item);
      return /** @type {const} */ ([json, shown.get(json) ?? build(item)]);
    };
    shown = new Map(items.map(entry));
    arrange(parent, [...shown.values()]);
  };
}

/** Makes these the children of `parent`, and touches none that is in its place. @param {Element} parent @param {Element[]} children */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/**
 * Changes the content of `old` into that of `fresh`. Nodes that stay are kept, so that a selection in them does too.
 * @param {Node} old
 * @param {Node} fresh
 */
export function patch(old, fresh) {
  const [present, wanted] = [[...old.childNodes], [...fresh.childNodes]];
  for (const extra of present.slice(wanted.length)) extra.remove();
  for (const [index, node] of wanted.entries()) {
    const kept = present[index];
    if (!kept) old.appendChild(node);
    else if (kept instanceof Text && node instanceof Text) {
      const shared = node.data.startsWith(kept.data) || kept.data.startsWith(node.data);
      const start = shared ? Math.min(kept.length, node.length) : 0;
      kept.replaceData(start, kept.length - start, node.data.slice(start));
    } else if (kept.cloneNode().isEqualNode(node.cloneNode())) patch(kept, node);
    else kept.replaceWith(node);
  }
}

/** Has the browser save a file. Its URL has a type that nothing would run. @param {Blob} content @param {string} name */
export function save(content, name) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  h("a", { href, download: name.split(/[/\\]/).pop() || "file" }).click();
  setTimeout(() => URL.revokeObjectURL(href), SAVE_MILLISECONDS);
}
