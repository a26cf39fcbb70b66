// The kept picture, with the model's colours and the strokes on it.

import { $, preventFlings } from "./dom.js";
import { ask, showKept, showPicture, takeShape } from "./server.js";
import { Zoom } from "./zoom.js";

export const ERASER = 255;
const MOST_POINTS = 2000;
const LEAST_STEP = 0.002;
const PENDING_OPACITY = 0.4;

export class Easel {
  // `brush()` gives {project, id, name, color, width}, or null. A stroke's `isSent` is set later.
  constructor(brush, send, warn) {
    this.warn = warn;
    this.canvas = $("strokes");
    this.frame = null;
    this.stored = null;  // the strokes as the server has them
    this.fresh = [];  // those that are not in `stored` yet
    this.tags = {};
    takeShape($("stage"), $("picture"));
    $("picture").addEventListener("load", () => this.draw());

    const stage = $("stage");
    this.zoom = new Zoom(stage, $("sheet"));
    preventFlings(stage);
    let stroke = null;
    const finish = () => {
      send(stroke);
      stroke = null;
    };
    const abandon = () => {
      this.fresh = this.fresh.filter(other => other !== stroke);
      stroke = null;
      this.draw();
    };
    stage.onpointerdown = event => {
      if (!event.isPrimary) return abandon();  // the first finger began a pinch
      if (event.button || !this.frame || !brush() || !$("picture").naturalWidth) return;
      stage.setPointerCapture(event.pointerId);
      const { number: frame, picture } = this.frame, width = brush().width / this.zoom.scale;
      stroke = { frame, picture, ...brush(), width, points: [this.place(event)] };
      this.fresh.push(stroke);
      this.draw();
    };
    stage.onpointermove = event => {
      if (!event.isPrimary) return;
      const point = this.place(event);
      this.moveCursor(event.pointerType !== "touch" && brush(), this.zoom.place(event));
      if (!stroke) return;
      const [x, y] = stroke.points.at(-1);
      if (Math.hypot(point[0] - x, point[1] - y) < LEAST_STEP / this.zoom.scale) return;
      stroke.points.push(point);
      this.draw();
      if (stroke.points.length === MOST_POINTS) finish();
    };
    stage.onpointerup = stage.onpointercancel = event => { if (stroke && event.isPrimary) finish(); };
    stage.onpointerleave = () => this.moveCursor(null);
  }

  // `lesson` changes whenever the model does. `waiting` are the strokes that are not stored yet.
  show(project, frame, lesson, wantsColors, waiting) {
    this.frame = frame;
    this.fresh = [...new Set([...this.fresh, ...waiting])].filter(stroke => stroke.project === project);
    if (!frame) return void (this.tags = {});
    const picture = `${frame.number}-${frame.picture}`;
    showKept($("picture"), frame, "picture.jpg");
    if (this.changed("picture", picture)) {
      $("colored").removeAttribute("src");
      this.stored = null;
      this.zoom.reset();
    }
    this.draw();
    this.lastSent = this.fresh.filter(stroke => stroke.isSent).at(-1) ?? this.lastSent;
    if (this.changed("strokes", `${picture}-${frame.strokes}-${this.lastSent?.key}`)) this.loadStrokes();
    if (this.changed("colors", `${picture}-${lesson}`)) this.loadColors();
    $("colored").hidden = !wantsColors;
  }

  changed(part, tag) {
    const old = this.tags[part];
    this.tags[part] = tag;
    return old !== tag;
  }

  async loadStrokes() {
    if (!this.frame) return;
    const turn = this.turn = {}, included = this.fresh.filter(stroke => stroke.isSent);
    try {
      const image = await createImageBitmap(await (await ask(`frames/${this.frame.number}/strokes.png`)).blob());
      if (turn !== this.turn) return;
      this.stored = image;
      this.fresh = this.fresh.filter(stroke => !included.includes(stroke));
      this.draw();
    } catch {
      this.tags.strokes = null;  // the next state tries again
    }
  }

  // One request at a time: strokes that are made meanwhile share the next.
  async loadColors() {
    if (!$("busy").hidden) return;
    $("busy").hidden = false;
    try {
      for (let shown; this.frame && shown !== this.tags.colors;) {
        shown = this.tags.colors;
        const picture = this.tags.picture;
        const blob = await (await ask(`frames/${this.frame.number}/colored.jpg`)).blob();
        if (picture === this.tags.picture) await showPicture($("colored"), blob);
      }
    } catch (error) {
      this.warn(error);  // or a picture without colours would pass for the model's answer
      this.tags.colors = null;
      $("colored").removeAttribute("src");
    }
    $("busy").hidden = true;
  }

  draw() {
    const { canvas, stored } = this, pen = canvas.getContext("2d");
    Object.assign(canvas, { width: $("picture").naturalWidth || 1, height: $("picture").naturalHeight || 1 });  // which clears it
    if (stored) pen.drawImage(stored, 0, 0);
    pen.lineCap = pen.lineJoin = "round";
    for (const { frame, picture, id, color, width, points, isSent } of this.fresh) {
      if (frame !== this.frame?.number || picture !== this.frame.picture) continue;
      pen.globalAlpha = isSent ? 1 : PENDING_OPACITY;
      pen.globalCompositeOperation = id === ERASER ? "destination-out" : "source-over";
      pen.strokeStyle = color;
      pen.lineWidth = width * Math.max(canvas.width, canvas.height);
      pen.beginPath();
      pen.moveTo(points[0][0] * canvas.width + 0.1, points[0][1] * canvas.height);  // so a tap shows
      for (const [x, y] of points) pen.lineTo(x * canvas.width, y * canvas.height);
      pen.stroke();
    }
  }

  place(event) {
    return this.zoom.place(event, $("sheet")).map(share => Math.round(1e4 * Math.min(2, Math.max(-1, share))) / 1e4);
  }

  moveCursor(brush, point) {
    $("cursor").hidden = !brush;
    if (!brush) return;
    const width = `${brush.width * Math.max($("stage").clientWidth, $("stage").clientHeight)}px`;
    Object.assign($("cursor").style, { width, left: `${100 * point[0]}%`, top: `${100 * point[1]}%` });
  }
}
