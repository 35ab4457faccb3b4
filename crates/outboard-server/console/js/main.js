// Starts the console, and shows the page that the URL's fragment names.

import { agentsPage } from "./agents.js";
import { isSignedIn } from "./api.js";
import { fill, h } from "./dom.js";
import { explain } from "./format.js";
import { guardControls } from "./guard.js";
import { homePage } from "./home.js";
import { sessionPage } from "./session.js";
import { Sidebar } from "./sidebar.js";
import { signInPage } from "./sign-in.js";
import { notice, pageHeader } from "./widgets.js";

function start() {
  const sidebar = new Sidebar();
  const main = h("main", { tabindex: -1 });
  const skip = h("button", { type: "button", class: "button skip", click: () => main.focus() }, "Skip to the page");
  fill(document.body, h("div", "shell", skip, sidebar.element, main));

  guardControls();

  let visit = new AbortController();
  const navigate = async () => {
    visit.abort();
    visit = new AbortController();
    const { signal } = visit;
    sidebar.navigated();
    // The last page must go at once, or its controls would be taken for those of the one that is loading.
    fill(main, h("div", { class: "page", "aria-busy": "true" }, pageHeader("Loading…")));
    const page = await openPage(signal, () => sidebar.refresh()).catch(failurePage);
    if (signal.aborted) return;
    fill(main, page);
    // On a touch screen, focus in the message box would cover the page with a keyboard.
    const box = matchMedia("(hover: none)").matches ? null : main.querySelector("textarea");
    (box ?? main).focus();
  };
  addEventListener("hashchange", navigate);
  navigate();
}

/** @param {AbortSignal} signal Aborted when the person leaves. @param {() => void} onSessionChange */
async function openPage(signal, onSessionChange) {
  const [, section, name] = location.hash.split("/").map(decodeURIComponent);
  if (section === "sessions" && name) return sessionPage(name, signal, onSessionChange);
  return section === "agents" ? agentsPage() : homePage(name, signal);
}

/** @param {unknown} error */
function failurePage(error) {
  const cause = notice("danger", "alert", "This page cannot be shown.", explain(error));
  return h("div", "page", pageHeader("Unavailable"), h("div", "column", cause));
}

if (isSignedIn()) start();
else fill(document.body, signInPage(start));
