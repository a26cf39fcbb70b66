// The page's controls. The server holds the work; here is only what is chosen.

import { advice } from "./advice.js";
import { $, fill, setText, showText } from "./dom.js";
import { ERASER, Easel } from "./easel.js";
import { ask, inTurn, pause, post, showKept } from "./server.js";
import { Source } from "./source.js";

const chosen = { frame: null, id: null, width: 0.04, isErasing: false, wantsColors: true, naming: null };
const source = new Source(), easel = new Easel(brush, sendStroke, warn);
let state = null, isSaving = false, warningTimer = null;

function brush() {
  if (chosen.isErasing) return { id: ERASER, color: "#000", width: chosen.width };
  const { id, color } = state.classes.find(each => each.id === chosen.id);
  return state.classes.length > 1 ? { id, color, width: chosen.width } : null;
}

function choose(changes) {
  Object.assign(chosen, changes);
  render();
}

function press(button, isPressed) {
  button.setAttribute("aria-pressed", isPressed);
}

function render() {
  const { classes, frames } = state;
  const frame = frames.find(each => each.number === chosen.frame) ?? frames.at(-1);
  if (!classes.some(each => each.id === chosen.id)) chosen.id = classes[0].id;
  chosen.frame = frame?.number;
  const isReady = classes.length > 1 && classes.every(each => each.painted);
  const lesson = JSON.stringify([classes, frames]);

  $("main").classList.toggle("empty", !frame);
  setText($("output"), state.output);
  const [step, text] = advice(state, chosen.isErasing ? null : chosen.id);
  setText($("step"), step);
  setText($("advice-text"), text);
  showText($("command"), step === "Saved." && state.saved);
  setText($("save"), isSaving ? "Saving…" : state.saved ? "Saved" : "Save model");
  $("save").disabled = !isReady || isSaving || !!state.saved;
  $("save").classList.toggle("primary", !$("save").disabled);
  $("keep").classList.toggle("primary", !frame);
  renderTools();
  fill($("strip"), "thumbnail", frames, (button, kept, place) => {
    showKept(button.firstChild, kept, "thumbnail.jpg");
    button.setAttribute("aria-label", `Picture ${place + 1}`);
    button.onclick = () => choose({ frame: kept.number });
    press(button, kept.number === chosen.frame);
  });
  easel.show(frame, lesson, chosen.wantsColors);
  source.show(state, lesson);
}

function renderTools() {
  const hasNames = state.classes.length > 1;
  $("palette").hidden = !($("naming").hidden = hasNames && !chosen.naming);
  $("cancel").hidden = !hasNames;
  $("remove-class").hidden = !chosen.naming?.id;
  $("edit").disabled = !chosen.id;
  $("undo").disabled = !state.can_undo;
  fill($("classes"), "class-chip", state.classes, (button, { id, name, color, painted }) => {
    const [swatch, label, note] = button.children;
    swatch.style.background = color;
    setText(label, name);
    note.hidden = painted;
    button.onclick = () => choose({ id, isErasing: false });
    press(button, id === chosen.id && !chosen.isErasing);
  });
  for (const button of $("sizes").children) press(button, +button.dataset.width === chosen.width);
  press($("eraser"), chosen.isErasing);
  press($("colors"), chosen.wantsColors);
}

function warn(error) {
  showText($("warning"), error.message);
  clearTimeout(warningTimer);
  warningTimer = setTimeout(() => showText($("warning"), null), error.isGone ? 2500 : 7000);
}

// `request` answers with the state. `then` may choose things in it before it shows.
function update(request, then = () => {}) {
  return inTurn(async () => {
    const before = state;
    state = await (await request()).json();
    then(before);
    render();
  }).catch(warn);
}

function edit(path, body, then) {
  showText($("warning"), null);
  return update(() => post(path, body), then);
}

// A stroke that is sent twice changes nothing, so one that was made while coralseg was down can wait.
function sendStroke({ frame, id, width, points }) {
  return update(async () => {
    for (; ; await pause(1000)) {
      try {
        return await post("stroke", { frame, id, width, points });
      } catch (error) {
        if (!error.isGone) throw error;
        warn(error);
      }
    }
  });
}

function startNaming(id, name) {
  choose({ naming: { id } });
  $("name").value = name;
  $("name").focus();
}

function stopNaming() {
  chosen.naming = null;
  $("name").value = "";
  $("name").blur();
}

$("keep").onclick = () => edit("keep", { at: source.number }, () => {
  chosen.frame = null;
  source.play(false);
  scrollTo(0, 0);
}).then(() => $("name").focus());  // if it is showing
$("naming").onsubmit = event => {
  event.preventDefault();
  edit("name", { name: $("name").value, id: chosen.naming?.id }, before => {
    const added = state.classes.find(each => !before.classes.some(old => old.id === each.id));
    Object.assign(chosen, { id: added?.id ?? chosen.id, isErasing: false });
    stopNaming();
  });
};
$("add").onclick = () => startNaming(null, "");
$("edit").onclick = () => startNaming(chosen.id, state.classes.find(each => each.id === chosen.id).name);
$("cancel").onclick = () => { stopNaming(); render(); };
$("remove-class").onclick = () => edit("remove-class", { id: chosen.naming.id }, stopNaming);
$("remove-frame").onclick = () => edit("remove-frame", { frame: chosen.frame });
$("eraser").onclick = () => choose({ isErasing: !chosen.isErasing });
$("colors").onclick = () => choose({ wantsColors: !chosen.wantsColors });
for (const button of $("sizes").children) button.onclick = () => choose({ width: +button.dataset.width });

// It shows the picture that it changed.
$("undo").onclick = () => edit("undo", {}, before => {
  const isOld = frame => before.frames.some(old => old.number === frame.number && old.strokes === frame.strokes);
  chosen.frame = state.frames.find(frame => !isOld(frame))?.number ?? chosen.frame;
});
onkeydown = event => {
  if ((event.ctrlKey || event.metaKey) && event.key === "z" && event.target !== $("name")) $("undo").click();
};
$("save").onclick = async () => {
  isSaving = true;
  render();
  await edit("save");
  isSaving = false;
  render();
};

document.title = "Teach coralseg";

// Another device may be painting too.
(async () => {
  for (; ; await pause(1500)) await update(() => ask("state.json"));
})();
