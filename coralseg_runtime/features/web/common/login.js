// The form that asks for the token. The browser remembers one that was accepted.

import {$, recall, remember, showText} from "./dom.js";

let acceptedToken = recall("localStorage", "token");
export const firstToken = new URLSearchParams(location.search).get("token") || acceptedToken;

function showForm(isShown) {
  $("login").hidden = !isShown;
  $("main").hidden = isShown;
}

// Called with each refusal, so it leaves an open form, and what is typed there, alone.
export function askForToken(refused) {
  if (!$("login").hidden) return;
  const why = refused === acceptedToken ? "The token has changed. Enter the new one." : "That token is wrong.";
  showText($("login-error"), refused && why);
  showForm(true);
  $("token").select();
}

export function acceptToken(token) {
  showForm(false);
  if (token !== acceptedToken) remember("localStorage", "token", acceptedToken = token);
}

export function onTokenEntered(use) {
  $("login").onsubmit = event => {
    event.preventDefault();
    showForm(false);
    const entered = $("token").value.trim(), inLink = /[?&](token=[^&#\s]*)/.exec(entered);
    use(inLink ? new URLSearchParams(inLink[1]).get("token") : entered);
  };
}
