// The connection to coralseg. It asks for one picture at a time, so a slow link skips to the
// newest, and it knows the picture's age without trusting that two clocks agree.

const SILENCE_MS = 5000, RETRY_MS = 1000, POLL_MS = 1500, POST_MS = 40000;
// The seconds for a picture that make a link slow, and very slow. It must get well below to recover.
const SLOW_S = [0.6, 1.7], RECOVERY = 0.7;

// The steady clock stops while a device sleeps, and the wall clock can be set back.
const stamp = () => ({steady: performance.now(), wall: Date.now()});
const secondsSince = then => Math.max(performance.now() - then.steady, Date.now() - then.wall) / 1000;

export class Link {
  update = null;  // the last one: see Routes._update
  failure = null;  // of the last request: its HTTP status, or "network"
  slowness = 0;  // how many of SLOW_S it is past
  #transfers = [];  // the seconds that the last three pictures took
  #pollers = [];
  #askedAt = stamp();
  #shown = "";
  #request = new AbortController();
  #wake = () => {};
  #viewer = Math.random().toString(36).slice(2);

  // `choice` holds the camera, view, opacity, width, screen and token. `onNews` gets the picture, if there is one.
  constructor(choice, onNews) {
    this.choice = choice;
    this.onNews = onNews;
  }

  // How long ago the update was true, at most.
  get lagSeconds() {
    return Math.max(0, secondsSince(this.#askedAt) - (this.update?.held_s ?? 0));
  }

  // The seconds that a picture usually takes to arrive.
  get paceSeconds() {
    return [...this.#transfers].sort((one, other) => one - other)[this.#transfers.length >> 1] ?? 0;
  }

  #address(path, query) {
    const given = Object.entries({...query, token: this.choice.token}).filter(([, value]) => value != null);
    return `${path}?${new URLSearchParams(given)}`;
  }

  // A refusal is thrown as {status, text}.
  async blob(path, query, request = new AbortController()) {
    return download(this.#address(path, query), request);
  }

  async post(path, content) {
    const sent = {method: "POST", headers: {"Content-Type": "application/json"}, body: JSON.stringify(content)};
    await download(this.#address(path), new AbortController(), sent, POST_MS);
  }

  async json(path, query) {
    return JSON.parse(await (await this.blob(path, query)).text());
  }

  // Does `work` again and again while coralseg answers, and once more as it ends.
  // Returns a function to have it done now.
  poll(work) {
    let wake = () => {}, isDue;
    const refresh = () => {
      isDue = true;
      wake();
    };
    (async () => {
      for (;;) {
        isDue = false;
        if (this.update && !this.update.is_last && !this.failure && !document.hidden) await work();
        if (!isDue) await new Promise(resolve => setTimeout(wake = resolve, POLL_MS));
      }
    })();
    this.#pollers.push({work, refresh});
    return refresh;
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
        await this.#fetchUpdate(request);
      } catch (error) {
        if (request.signal.reason !== "restart") this.failure = error.status ?? "network";
        this.onNews(null);
      }
      const shouldPause = this.failure || this.update?.refusal || this.update?.is_last;
      if (shouldPause && request.signal.reason !== "restart") {
        await new Promise(resolve => {
          this.#wake = resolve;
          setTimeout(resolve, RETRY_MS);
        });
      }
    }
  }

  async #fetchUpdate(request) {
    const {camera, view, opacity, width, screen} = this.choice, askedAt = stamp();
    // A hidden tab takes no pictures, so that the board stops encoding for it. It only waits for the end.
    const query = {camera, view, opacity, width, screen, viewer: this.#viewer, shown: this.#shown, hidden: document.hidden || null};
    const bytes = new Uint8Array(await (await this.blob("update", query, request)).arrayBuffer());
    const endOfLine = bytes.indexOf(10), jpeg = bytes.subarray(endOfLine + 1);
    const update = JSON.parse(new TextDecoder().decode(bytes.subarray(0, endOfLine)));
    const picture = jpeg.length ? await createImageBitmap(new Blob([jpeg])) : null;
    request.signal.throwIfAborted();
    const isAnotherCamera = update.camera !== this.update?.camera, hasJustEnded = update.is_last && !this.update?.is_last;
    this.update = update;
    this.failure = null;
    this.#askedAt = askedAt;
    this.#shown = update.tag;
    if (picture || !update.result) this.#noteTransfer();
    this.onNews(picture);
    picture?.close();
    if (isAnotherCamera) this.#pollers.forEach(({refresh}) => refresh());
    if (hasJustEnded) await this.#takeLeave();
  }

  // coralseg waits a moment for this, so that what happened last is on the page too.
  async #takeLeave() {
    await Promise.allSettled(this.#pollers.map(({work}) => work()));
    await this.blob("leave", {viewer: this.#viewer}).catch(() => {});
  }

  #noteTransfer() {
    this.#transfers = [...this.#transfers.slice(-2), this.lagSeconds];
    this.slowness = SLOW_S.filter((limit, index) => this.paceSeconds > limit * (index < this.slowness ? RECOVERY : 1)).length;
  }
}

// A stalled connection raises no error, so silence ends it. A slow one may take as long as it needs.
async function download(address, request, sent = {}, silenceMs = SILENCE_MS) {
  let timer;
  const heard = () => {
    clearTimeout(timer);
    timer = setTimeout(() => request.abort(), silenceMs);
  };
  try {
    heard();
    const response = await fetch(address, {...sent, signal: request.signal, cache: "no-store"});
    const reader = response.body.getReader(), chunks = [];
    for (let part; !(part = await reader.read()).done; heard()) chunks.push(part.value);
    const blob = new Blob(chunks, {type: response.headers.get("Content-Type")});
    if (!response.ok) throw {status: response.status, text: await blob.text()};
    return blob;
  } finally {
    clearTimeout(timer);
  }
}
