// The page's controls. The server holds the work; here is only what is chosen.

import { Scores, advice, inPercent, inWords } from "./advice.js";
import { $, fill, setText, showText } from "./dom.js";
import { ERASER, Easel } from "./easel.js";
import * as outbox from "./outbox.js";
import { ask, inTurn, pause, post, showKept } from "./server.js";
import { Source } from "./source.js";

const DOUBLE_CLICK_MS = 500;

const chosen = { frame: null, id: null, width: 0.04, isErasing: false, wantsColors: true, naming: null };
const source = new Source(), easel = new Easel(brush, sendStroke, warn), scores = new Scores(render);
const busy = { save: false, unsure: false };
let state = null, warningTimer = null;

function brush() {
  const { project } = state, { width } = chosen;
  if (chosen.isErasing) return { project, id: ERASER, color: "#000", width };
  const { id, name, color } = state.classes.find(each => each.id === chosen.id);
  return state.classes.length > 1 ? { project, id, name, color, width } : null;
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
  const lesson = JSON.stringify([state.project, classes, frames]);
  const waiting = outbox.waiting(state.project), saved = !waiting.length && state.saved;
  easel.show(state.project, frame, lesson, chosen.wantsColors, waiting);
  source.show(state, lesson);
  scores.show(lesson);

  $("main").classList.toggle("empty", !frame);
  $("main").classList.toggle("old-scores", scores.isOld);
  showText($("pending"), waiting.length && `${waiting.length} ${waiting.length > 1 ? "strokes" : "stroke"} not stored yet`);
  setText($("output"), state.output);
  const [step, text] = advice({ ...state, saved }, chosen.isErasing ? null : chosen.id, scores);
  setText($("step"), step);
  setText($("advice-text"), text);
  showText($("command"), step === "Saved." && saved);
  setText($("save"), busy.save ? "Saving…" : saved ? "Saved" : "Save model");
  $("save").disabled = !isReady || busy.save || !!saved;
  $("save").classList.toggle("primary", !$("save").disabled);
  $("keep").classList.toggle("primary", !frame);
  setText($("unsure"), busy.unsure ? "Looking…" : "Show me where it is unsure");
  Object.assign($("unsure"), { hidden: !isReady, disabled: busy.unsure });
  renderTools();
  fill($("strip"), "thumbnail", frames, (button, kept, place) => {
    showKept(button.firstChild, kept, "thumbnail.jpg");
    button.setAttribute("aria-label", `Picture ${place + 1}`);
    button.onclick = () => choose({ frame: kept.number });
    button.classList.toggle("odd", kept.number === scores.odd?.number);
    press(button, kept.number === chosen.frame);
  });
  const odd = frames.findIndex(each => each.number === scores.odd?.number);
  showText($("odd"), odd >= 0 && `Picture ${odd + 1} agrees least with the others (${inPercent(scores.odd.agreement)}).`
    + (scores.odd.agreement < 0.95 ? " Check its strokes." : ""));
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
    const iou = scores.iou[id] ?? null;
    showText(note, painted ? iou !== null && `${inPercent(iou)}, ${inWords(iou)}` : "no strokes yet");
    note.className = painted ? inWords(iou) : "";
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

async function refresh() {
  await update(() => ask("state.json"));
  if (!state || !outbox.waiting(state.project).length) return;
  await update(() => outbox.send(state.project, warn).then(() => ask("state.json")));
}

// It comes after the strokes that were made before it, or not at all.
function edit(path, body, then) {
  const { project } = state;
  showText($("warning"), null);
  return update(() => outbox.send(project, warn).then(() => post(path, { project, ...body })), then);
}

function sendStroke(stroke) {
  outbox.add(stroke);
  render();
  update(() => outbox.send(stroke.project, warn).then(() => ask("state.json")));
}

// For what takes long, so that strokes do not wait behind it.
async function slowly(path, body, then) {
  const { project } = state;
  showText($("warning"), null);
  busy[path] = true;
  render();
  try {
    await inTurn(() => outbox.send(project, warn));
    await post(path, { project, ...body });
    await update(() => ask("state.json"), then);
  } catch (error) {
    if (error.status === 428) {
      setText($("objection"), error.message);
      $("question").showModal();
    } else warn(error);
  }
  busy[path] = false;
  render();
}

// The second click of two would act on the next picture.
let isHeld = false;
async function once(job) {
  if (isHeld) return;
  isHeld = true;
  await Promise.all([job(), pause(DOUBLE_CLICK_MS)]);
  isHeld = false;
}

function showNewest() {
  chosen.frame = null;
  source.play(false);
  scrollTo(0, 0);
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

$("keep").onclick = () => once(() => edit("keep", { at: source.number }, showNewest)
  .then(() => $("name").focus()));  // if it is showing
$("unsure").onclick = () => slowly("unsure", {}, showNewest);
$("odd").onclick = () => { choose({ frame: scores.odd.number }); scrollTo(0, 0); };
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
$("remove-frame").onclick = () => once(() => edit("remove-frame", { frame: chosen.frame }));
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
$("save").onclick = () => slowly("save");
$("save-anyway").onclick = () => slowly("save", { is_sure: true });

document.title = "Teach coralseg";

// Another device may be painting too.
(async () => {
  for (; ; await pause(1500)) await refresh();
})();
