// The camera, video or folder, coloured by the model.

import { $, setText, showText } from "./dom.js";
import { ask, pause, showPicture, takeShape } from "./server.js";

const PAUSE_MS = 80;

export class Source {
  constructor() {
    this.number = null;  // of the frame that shows
    this.playing = null;  // where and when playing began
    takeShape($("screen"), $("live"));
    $("play").onclick = () => this.play(!this.playing);
    $("position").oninput = () => this.play(false);
  }

  show({ count, fps }, lesson) {
    const isFirst = !this.fps;
    Object.assign(this, { count, fps, lesson });
    $("winder").hidden = !(count > 1);
    $("position").max = count - 1;
    setText($("source-title"), count ? "Your pictures" : "Live camera");
    if (isFirst) this.follow();
  }

  play(isOn) {
    this.playing = isOn ? { from: +$("position").value, at: performance.now() } : null;
    setText($("play"), isOn ? "Pause" : "Play");
  }

  async follow() {
    for (let shown = null; ; await pause(PAUSE_MS)) {
      if (this.playing) {
        const passed = Math.floor((performance.now() - this.playing.at) / 1000 * this.fps);
        $("position").value = (this.playing.from + passed) % this.count;
      }
      const at = $("position").value, wanted = `${at}-${this.lesson}`;
      if (document.hidden || (this.count && wanted === shown)) continue;
      let problem = null;
      try {
        const response = await ask("live.jpg", this.count ? { at } : {});
        await showPicture($("live"), await response.blob());
        this.number = +response.headers.get("X-Frame");
      } catch (error) {
        problem = error.isGone ? "Not live" : error.message;
      }
      shown = problem ? null : wanted;
      showText($("veil"), problem);
      $("live").classList.toggle("old", $("keep").disabled = !!problem);
      if (problem) await pause(500);
    }
  }
}
