// Google's Search Suggestions, which its terms require beside a grounded answer, looking as Google made them.

import { h } from "./dom.js";
import { address } from "./http.js";

/**
 * The HTML comes from outside, so this page never parses it. A frame does, which the server sends with a sandboxing
 * policy of its own. The frame's size is fixed, so its content cannot cover or move anything.
 * @param {string} html
 */
export function searchSuggestions(html) {
  const frame = h("iframe", {
    class: "suggestions",
    title: "Google Search Suggestions",
    src: address("console/suggestions.html"),
  });
  // The frame has no origin that could be named here.
  frame.addEventListener("load", () => frame.contentWindow?.postMessage(html, "*"), { once: true });
  return frame;
}
