// Builds nodes. A string is always text here, never markup.

/** @typedef {Node | string | false | undefined | null} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: never) => unknown)>} Attributes */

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
