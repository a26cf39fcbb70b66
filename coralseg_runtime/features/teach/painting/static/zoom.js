// Two fingers, or Ctrl and the wheel, enlarge and move `sheet` within `stage`.

const MOST = 6;

export class Zoom {
  constructor(stage, sheet) {
    Object.assign(this, { stage, sheet, fingers: new Map() });
    this.reset();
    stage.addEventListener("pointerdown", event => {
      if (event.isPrimary) this.fingers.clear();
      this.fingers.set(event.pointerId, this.place(event));
    });
    stage.addEventListener("pointermove", event => {
      if (!this.fingers.has(event.pointerId)) return;
      const before = this.fingers.size > 1 && this.grip();
      this.fingers.set(event.pointerId, this.place(event));
      if (!before) return;
      const after = this.grip();
      this.move(before.middle, after.middle, after.span / before.span || 1);
    });
    for (const kind of ["pointerup", "pointercancel"]) {
      stage.addEventListener(kind, event => this.fingers.delete(event.pointerId));
    }
    stage.addEventListener("wheel", event => {
      if (!event.ctrlKey) return;  // which a pinch on a touchpad sets too
      event.preventDefault();
      this.move(this.place(event), this.place(event), Math.exp(-event.deltaY / 200));
    }, { passive: false });
  }

  reset() {
    Object.assign(this, { scale: 1, corner: [0, 0] });
    this.sheet.style.transform = "";
  }

  // What lies at `from` comes to lie at `to`. Both are shares of the stage.
  move(from, to, factor) {
    const scale = Math.min(MOST, Math.max(1, this.scale * factor));
    const [x, y] = this.corner = this.corner.map((edge, i) =>
      Math.min(0, Math.max(1 - scale, to[i] - (from[i] - edge) * scale / this.scale)));
    this.scale = scale;
    this.sheet.style.transform = `translate(${100 * x}%, ${100 * y}%) scale(${scale})`;
  }

  grip() {
    const [a, b] = this.fingers.values(), { width, height } = this.stage.getBoundingClientRect();
    const span = Math.hypot((a[0] - b[0]) * width, (a[1] - b[1]) * height);
    return { middle: [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2], span };
  }

  place(event, element = this.stage) {
    const box = element.getBoundingClientRect();
    return [(event.clientX - box.x) / box.width, (event.clientY - box.y) / box.height];
  }
}
