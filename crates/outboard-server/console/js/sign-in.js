// Signing in and out. A tab keeps its own token, and a new tab gets one from a tab that is open.

import { keyOf } from "./api.js";
import { h } from "./dom.js";
import { forgetDrafts } from "./drafts.js";
import { keepToken, retrying, token } from "./http.js";
import { brand, form } from "./widgets.js";

const TENANT_KEY = "tenant";
/** Only pages of this origin can join it. Its name tells apart servers that are mounted side by side. */
const tabs = new BroadcastChannel(import.meta.url);

tabs.addEventListener("message", ({ data }) => {
  if (data === "sign out") leave();
  else if (data === "share" && token() !== null) tabs.postMessage({ token: token() });
});

/** Whether the token is the server's own, and no key. */
export function isOperator() {
  return sessionStorage.getItem(TENANT_KEY) === "";
}

export function signOut() {
  tabs.postMessage("sign out");
  leave();
}

async function leave() {
  sessionStorage.clear();
  await forgetDrafts();
  location.reload();
}

/** Shows the form in `place`, and completes once the server has accepted a token. @param {HTMLElement} place */
export function signIn(place) {
  const { promise, resolve } = Promise.withResolvers();
  const done = new AbortController();
  /** @param {string} given */
  const check = async (given) => {
    // A token is printable ASCII, so anything else came along with a paste.
    const clean = given.replace(/[^!-~]/g, "");
    const key = await keyOf(clean);
    if (done.signal.aborted) return;
    keepToken(clean);
    sessionStorage.setItem(TENANT_KEY, key?.tenant ?? "");
    done.abort();
    resolve(undefined);
  };
  /** If the other tab's token is refused, the form is still there. @param {MessageEvent} message */
  const accept = ({ data }) => data.token && retrying(() => check(data.token), done.signal).catch(() => {});
  tabs.addEventListener("message", accept, { signal: done.signal });
  tabs.postMessage("share");

  const field = h("input", { id: "token", type: "password", autocomplete: "off", required: true });
  const content = form(
    () => check(field.value),
    brand(),
    h("h1", {}, "Sign in to the console"),
    h(
      "p",
      "muted",
      "Use a key, the value of ",
      h("code", {}, "OUTBOARD_TOKEN"),
      ", or the token that the server printed.",
    ),
    h("label", { for: "token" }, "Token"),
    field,
    h("button", "button primary", "Sign in"),
  );
  place.replaceChildren(h("main", "sign-in", content));
  field.focus();
  return promise;
}
