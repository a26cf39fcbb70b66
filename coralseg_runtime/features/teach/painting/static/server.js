// Requests to coralseg. Each rejects with an Error whose message is for the user.

import { acceptToken, askForToken, firstToken, onTokenEntered } from "./login.js";

const GONE = "coralseg is not answering. Start the same command again, and carry on here.";
// A connection that the network has forgotten would wait for ever. A board may learn for minutes.
const PATIENCE_MS = { "state.json": 10_000, stroke: 10_000, save: 600_000, unsure: 600_000 };

export const pause = ms => new Promise(resolve => setTimeout(resolve, ms));

let token = firstToken;
onTokenEntered(entered => {
  token = entered;
  history.replaceState(null, "", location.pathname);  // or a reload would offer the link's old token
});

// A request that lacks the token waits for it, so nothing is lost to a restart that made a new one.
export async function ask(path, query = {}, options = {}) {
  for (; ; await pause(500)) {
    const sent = token, address = `${path}?${new URLSearchParams(sent ? { ...query, token: sent } : query)}`;
    const response = await fetch(address, { ...options, signal: AbortSignal.timeout(PATIENCE_MS[path] ?? 60_000) })
      .catch(() => { throw Object.assign(new Error(GONE), { isGone: true }); });
    if (response.ok) {
      acceptToken(sent);
      return response;
    }
    const text = await response.text();
    if (response.status !== 401) throw Object.assign(new Error(text), { status: response.status });
    if (sent === token) askForToken(sent);
  }
}

// One at a time, so that edits keep their order and no state replaces a newer one.
let last = Promise.resolve();
export function inTurn(job) {
  const result = last.then(job);
  last = result.catch(() => {});
  return result;
}

export function post(path, body = {}) {
  return ask(path, {}, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
}

export async function showPicture(image, blob) {
  const old = image.src;
  image.src = URL.createObjectURL(blob);
  await image.decode().catch(() => {});  // a newer one has replaced it
  URL.revokeObjectURL(old);
}

// Fetched, so that no address holds the token. One that failed is tried again at the next call.
export async function showKept(image, { number, picture }, file) {
  const tag = `${number}-${picture}`;
  if (image.dataset.tag === tag) return;
  image.dataset.tag = tag;
  image.removeAttribute("src");  // or on a slow link, the last picture would pass for this one
  const blob = await ask(`frames/${number}/${file}`).then(response => response.blob()).catch(() => null);
  if (image.dataset.tag !== tag) return;
  if (blob) await showPicture(image, blob);
  else delete image.dataset.tag;
}

export function takeShape(box, image) {
  image.addEventListener("load", () => box.style.setProperty("--shape", image.naturalWidth / image.naturalHeight));
}
