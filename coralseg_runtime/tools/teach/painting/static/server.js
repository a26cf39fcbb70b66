// Requests to coralseg. Each rejects with an Error whose message is for the user.

export const token = new URLSearchParams(location.search).get("token");
const GONE = "coralseg is not answering. Start the same command again, and carry on here.";
const PATIENCE_MS = 60_000;  // a connection that the network has forgotten would wait for ever

export const pause = ms => new Promise(resolve => setTimeout(resolve, ms));
export const address = (path, query = {}) => `${path}?${new URLSearchParams(token ? { ...query, token } : query)}`;

export async function ask(path, query, options) {
  const signal = AbortSignal.timeout?.(PATIENCE_MS);
  const response = await fetch(address(path, query), { ...options, signal }).catch(() => {
    throw Object.assign(new Error(GONE), { isGone: true });
  });
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response;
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

export function takeShape(box, image) {
  image.addEventListener("load", () => box.style.setProperty("--shape", image.naturalWidth / image.naturalHeight));
}
