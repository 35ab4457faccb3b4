// Starts the console, and shows the page that the URL's fragment names.

import { agentsPage } from "./agents.js";
import { fill, h } from "./dom.js";
import { forgetOldDrafts } from "./drafts.js";
import { explain } from "./format.js";
import { guardControls } from "./guard.js";
import { homePage } from "./home.js";
import { retrying, token } from "./http.js";
import { keysPage } from "./keys.js";
import { sessionPage } from "./session.js";
import { Sidebar } from "./sidebar.js";
import { signIn } from "./sign-in.js";
import { spendingPage } from "./spending.js";
import { notice, pageHeader } from "./widgets.js";

if (token() === null) await signIn(document.body);

const sidebar = new Sidebar();
const main = h("main", { tabindex: -1 });
const skip = h("button", { type: "button", class: "button skip", click: () => main.focus() }, "Skip to the page");
let visit = new AbortController();

fill(document.body, h("div", "shell", skip, sidebar.element, main));
guardControls();
forgetOldDrafts();
addEventListener("hashchange", navigate);
navigate();

function navigate() {
  // The last page must go at once, or its controls would be taken for those of the one that is loading.
  const state = h("div", { class: "column", role: "status" });
  fill(main, h("div", { class: "page", "aria-busy": "true" }, pageHeader("Loading…"), state));
  replacePage((error) => fill(state, notice("warning", "retry", "Trying again.", explain(error))));
}

/** Puts the page that the URL names in place of the one that is shown, once it has loaded. @param {(error: unknown) => void} [onFailure] */
async function replacePage(onFailure) {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  sidebar.navigated();
  const page = await retrying(() => openPage(signal), signal, onFailure).catch(
    (error) => signal.aborted || failurePage(error),
  );
  if (signal.aborted || page === true) return;
  fill(main, page);
  // On a touch screen, focus in the message box would cover the page with a keyboard.
  const box = matchMedia("(hover: none)").matches ? null : main.querySelector("textarea");
  if (!sidebar.isInUse()) (box ?? main).focus();
}

/** @param {AbortSignal} signal Aborted when the person leaves. */
async function openPage(signal) {
  const [, section, name] = location.hash.split("/").map(decodeURIComponent);
  if (section === "sessions" && name) return sessionPage(name, signal, () => sidebar.refresh());
  if (section === "agents") return agentsPage(signal);
  if (section === "spending") return spendingPage(signal);
  if (section === "keys") return keysPage(signal);
  return homePage(name, signal, replacePage);
}

/** @param {unknown} error */
function failurePage(error) {
  const cause = notice("danger", "alert", "This page cannot be shown.", explain(error));
  return h("div", "page", pageHeader("Unavailable"), h("div", "column", cause));
}
