// The camera, video or folder, coloured by the model.

import { $, setText, showText } from "./dom.js";
import { ask, pause, showPicture, takeShape } from "./server.js";

const PAUSE_MS = 80, OLD_S = 4;

const clock = seconds => `${Math.floor(seconds / 60)}:${`${Math.floor(seconds % 60)}`.padStart(2, 0)}`;

export class Source {
  constructor() {
    this.number = null;  // of the frame that shows
    this.playing = null;  // where and when playing began
    this.takenAt = performance.now();  // when that frame was asked for
    this.problem = null;  // why no newer one came
    takeShape($("screen"), $("live"));
    $("play").onclick = () => this.play(!this.playing);
    $("position").oninput = () => this.play(false);
  }

  show({ count, fps }, lesson) {
    const isFirst = !this.lesson;
    Object.assign(this, { count, fps, lesson });
    $("winder").hidden = !(count > 1);
    $("position").max = count - 1;
    if (!isFirst) return;
    this.follow();
    setInterval(() => this.describe(), 500);  // a request that hangs says nothing itself
  }

  describe() {
    const { count, fps, number, problem } = this;
    const ageS = Math.floor((performance.now() - this.takenAt) / 1000), isOld = !count && ageS >= OLD_S;
    const place = fps ? `Video, at ${clock(number / fps)}` : `Picture ${number + 1} of ${count}`;
    setText($("source-title"), count ? place : problem || isOld ? "Camera" : "Live camera");
    showText($("veil"), problem ? (count ? "No picture" : "Not live") : isOld && `${ageS} s old`);
    showText($("cause"), problem?.status && problem.message);
    $("live").classList.toggle("old", !!problem || isOld);
    $("keep").disabled = !!problem || number === null;
  }

  play(isOn) {
    this.playing = isOn ? { from: +$("position").value, at: performance.now() } : null;
    setText($("play"), isOn ? "Pause" : "Play");
  }

  async follow() {
    for (let shown = null; ; await pause(PAUSE_MS)) {
      if (this.playing) {
        const passed = Math.floor((performance.now() - this.playing.at) / 1000 * (this.fps ?? 1));
        $("position").value = (this.playing.from + passed) % this.count;
      }
      const side = Math.ceil(Math.max($("screen").clientWidth, $("screen").clientHeight) * Math.min(devicePixelRatio, 2));
      const at = $("position").value, wanted = `${at}-${side}-${this.lesson}`;
      if (document.hidden || (this.count && wanted === shown)) continue;
      const askedAt = performance.now();
      try {
        const response = await ask("live.jpg", this.count ? { at, side } : { side });
        await showPicture($("live"), await response.blob());
        Object.assign(this, { number: +response.headers.get("X-Frame"), takenAt: askedAt, problem: null });
      } catch (error) {
        this.problem = error;
      }
      shown = this.problem ? null : wanted;
      this.describe();
      if (this.problem) await pause(500);
    }
  }
}
