// Asks for the server's token.

import { signIn } from "./api.js";
import { h } from "./dom.js";
import { attempt, brand, errorLine } from "./widgets.js";

/** @param {() => void} onSignedIn */
export function signInPage(onSignedIn) {
  const token = h("input", { id: "token", type: "password", autocomplete: "off", required: true, autofocus: true });
  const error = errorLine();
  /** @param {Event} event */
  const submit = (event) => {
    event.preventDefault();
    attempt(error, () => signIn(token.value).then(onSignedIn));
  };
  const form = h(
    "form",
    { submit },
    brand(),
    h("h1", {}, "Sign in to the console"),
    h("p", "muted", "Use the value of ", h("code", {}, "OUTBOARD_TOKEN"), ", or the token that the server printed."),
    h("label", { for: "token" }, "Token"),
    token,
    error,
    h("button", "button primary", "Sign in"),
  );
  return h("main", "sign-in", form);
}
