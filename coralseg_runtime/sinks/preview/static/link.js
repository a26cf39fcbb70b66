// The connection to coralseg. It asks for one picture at a time, so a slow link skips to the
// newest, and it knows the picture's age without trusting that two clocks agree.

const SILENCE_MS = 5000, RETRY_MS = 1000;

// The steady clock stops while a device sleeps, and the wall clock can be set back.
const stamp = () => ({steady: performance.now(), wall: Date.now()});
const secondsSince = then => Math.max(performance.now() - then.steady, Date.now() - then.wall) / 1000;

export class Link {
  update = null;  // the last one: see Routes._update
  failure = null;  // of the last request: its HTTP status, or "network"
  #askedAt = stamp();
  #shown = "";
  #request = new AbortController();
  #wake = () => {};
  #viewer = Math.random().toString(36).slice(2);

  // `choice` holds the camera, view, opacity and token. `onNews` gets the picture, if there is one.
  constructor(choice, onNews) {
    this.choice = choice;
    this.onNews = onNews;
  }

  // How long ago the update was true, at most.
  get lagSeconds() {
    return Math.max(0, secondsSince(this.#askedAt) - (this.update?.held_s ?? 0));
  }

  address(path, query) {
    const given = Object.entries({...query, token: this.choice.token}).filter(([, value]) => value != null);
    return `${path}?${new URLSearchParams(given)}`;
  }

  async json(path) {
    const response = await fetch(this.address(path), {signal: AbortSignal.timeout(2 * SILENCE_MS)});
    if (!response.ok) throw new Error(`${path} gave ${response.status}`);
    return response.json();
  }

  // After a change of the choice.
  restart() {
    this.failure = null;
    this.#request.abort("restart");
    this.#wake();
  }

  async run() {
    for (;;) {
      const request = this.#request = new AbortController();
      try {
        // A hidden tab asks for nothing, so that the board stops encoding for it.
        if (!document.hidden) await this.#fetchUpdate(request);
      } catch (error) {
        if (request.signal.reason !== "restart") this.failure = error.status ?? "network";
        this.onNews(null);
      }
      const shouldPause = document.hidden || this.failure || this.update?.refusal || this.update?.is_last;
      if (shouldPause && request.signal.reason !== "restart") {
        await new Promise(resolve => {
          this.#wake = resolve;
          if (this.failure !== 401) setTimeout(resolve, RETRY_MS);
        });
      }
    }
  }

  async #fetchUpdate(request) {
    const {camera, view, opacity} = this.choice, askedAt = stamp();
    const query = {camera, view, opacity, viewer: this.#viewer, shown: this.#shown};
    const bytes = await download(this.address("update", query), request);
    const endOfLine = bytes.indexOf(10), jpeg = bytes.subarray(endOfLine + 1);
    const update = JSON.parse(new TextDecoder().decode(bytes.subarray(0, endOfLine)));
    const picture = jpeg.length ? await createImageBitmap(new Blob([jpeg])) : null;
    request.signal.throwIfAborted();
    this.update = update;
    this.failure = null;
    this.#askedAt = askedAt;
    this.#shown = update.tag;
    this.onNews(picture);
    picture?.close();
  }
}

// A stalled connection raises no error, so silence ends it. A slow one may take as long as it needs.
async function download(address, request) {
  let timer;
  const heard = () => {
    clearTimeout(timer);
    timer = setTimeout(() => request.abort(), SILENCE_MS);
  };
  try {
    heard();
    const response = await fetch(address, {signal: request.signal, cache: "no-store"});
    const reader = response.body.getReader(), chunks = [];
    for (let part; !(part = await reader.read()).done; heard()) chunks.push(part.value);
    if (!response.ok) throw {status: response.status};
    return new Uint8Array(await new Blob(chunks).arrayBuffer());
  } finally {
    clearTimeout(timer);
  }
}
