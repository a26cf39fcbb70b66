// Edits one zone or line at a time, and saves it.

import {$, fill, recall, remember, setText} from "../dom.js";
import {pointOf} from "../page.js";
import {ask, askBeforeLeaving, save, showHint, whyNoSave} from "../saving.js";
import {changesOf, draftOf, entryOf, isOvertaken, isSame, isUnsaved, whatIsMissing} from "./draft.js";
import {POINTS_KEY, cornersOf, encloses, nearestEdge} from "./shapes.js";
import {REACH_PX, followGestures, showSketch, stageSize} from "./sketch.js";

const MOST_UNDONE = 100;

// For each camera, its drafts from the first to the present one. They outlast a reload.
const histories = new Map(recall("sessionStorage", "edits"));
let layout = null;  // of the camera on show
let lastAction = null, isSaving = false;
let outcome = null;  // of the last save, until the next edit

const drafts = () => histories.get(layout?.camera) ?? [];
const draft = () => drafts().at(-1);
const shapeOf = ({kind, points, isClosed}) => ({corners: cornersOf(points), isLine: kind === "lines", isClosed});
const titleOf = ({kind, was, name}) => was ?? name.trim() ? `“${was ?? name.trim()}”` : `the new ${kind.slice(0, -1)}`;

function keep(changed, camera = layout.camera) {
  histories.set(camera, changed.slice(-MOST_UNDONE));
  remember("sessionStorage", "edits", [...histories]);
  outcome = null;
  show();
}

// Changes by one `action`, such as a drag or some typing, are undone together.
function change(changes, action = null) {
  const next = {...draft(), ...changes}, goesOn = action && action === lastAction;
  if (isSame(next, draft())) return;
  lastAction = action;
  keep([...(goesOn ? drafts().slice(0, -1) : drafts()), next]);
}

async function mayDrop() {
  return !isSaving && (!isUnsaved(draft()) || ask(`Your changes to ${titleOf(draft())} are not saved.`, "Discard them"));
}

export async function edit(kind, name = null) {
  const isOpen = name !== null && draft()?.kind === kind && draft().was === name;
  if (!isOpen && layout && await mayDrop()) {
    lastAction = null;
    keep([draftOf(layout, kind, name)]);
  }
  $("editor").scrollIntoView({block: "start"});  // it grows downwards
}

async function send(seen, changes) {
  isSaving = true;
  show();
  const said = await save(seen, changes);
  isSaving = false;
  if (said[1] === "good") keep([], seen.camera);
  outcome = said;
  show();
  $("zone-hint").scrollIntoView({block: "nearest"});
}

async function saveDraft() {
  const seen = layout, now = draft(), question = `Since you opened ${titleOf(now)}, it was changed or removed elsewhere.`;
  if (!isOvertaken(seen, now) || await ask(question, "Save mine")) await send(seen, changesOf(seen, now));
}

async function deleteOpened() {
  const seen = layout, now = draft();
  if (await ask(`Delete ${titleOf(now)} from ${seen.config.file_name}?`, "Delete")) {
    await send(seen, [{keys: [now.kind, now.was], value: null}]);
  }
}

export function showEditor(newest) {
  if (!isSame(newest?.classes, layout?.classes)) {
    const options = [...new Set(newest?.classes)].map(name => new Option(name, name));
    $("zone-class").replaceChildren(new Option("Add a class", ""), ...options);
  }
  if (newest?.camera !== layout?.camera) outcome = null;
  layout = newest;
  show();
}

function advice(now) {
  const missing = whatIsMissing(layout, now), obstacle = whyNoSave(layout);
  if (isSaving) return ["Saving…"];
  // A program has its zones in its code, and so needs the numbers.
  if (obstacle) return [`${missing || `Its points are ${JSON.stringify(cornersOf(now.points))}.`} ${obstacle}`, "wary"];
  if (missing) return [missing];
  const more = now.kind === "zones" ? "Tap to add a corner." : "The arrow points in.";
  return [`Drag a point, or the whole of it. ${more}${isUnsaved(now) ? " Save puts it to work." : ""}`];
}

function show() {
  const now = draft();
  $("editor").hidden = $("sketch").hidden = !now;
  $("editor").inert = $("sketch").inert = isSaving;
  $("starters").hidden = Boolean(now);
  $("draw").disabled = $("draw-line").disabled = !layout;
  showHint($("zone-hint"), outcome ?? (now && advice(now)));
  if (!now) return;
  showSketch(shapeOf(now));
  fill($("zone-classes"), "class-row", now.classes, (button, shown) => {
    setText(button, String(layout.classes[typeof shown === "number" ? shown : -1] ?? shown));
    button.onclick = () => change({classes: now.classes.filter(each => each !== shown)});
  });
  if ($("zone-name").value !== now.name) $("zone-name").value = now.name;
  $("save").disabled = !isUnsaved(now) || Boolean(whatIsMissing(layout, now) || whyNoSave(layout));
  $("delete").hidden = !entryOf(layout, now.kind, now.was);
  $("delete").disabled = Boolean(whyNoSave(layout));
  $("undo").disabled = drafts().length < 2;
  $("redraw").hidden = now.kind === "lines";
  $("turn").hidden = now.kind === "zones";
  $("redraw").disabled = $("turn").disabled = !cornersOf(now.points).length;
}

// Of those under the finger, the one whose edge is nearest: so a zone within a zone can be had.
function editTapped(event) {
  if (!layout) return;
  const point = pointOf(event), found = Object.entries(POINTS_KEY).flatMap(([kind, key]) => layout[kind].map(entry => {
    const corners = cornersOf(entry[key]), {pixels} = nearestEdge(point, corners, stageSize());
    return {kind, name: entry.name, pixels, isHit: pixels < REACH_PX || encloses(corners, point)};
  }));
  const [tapped] = found.filter(each => each.isHit).sort((one, other) => one.pixels - other.pixels);
  if (tapped) edit(tapped.kind, tapped.name);
}

followGestures(() => shapeOf(draft()), (points, gesture) => draft() && change({points}, gesture));
askBeforeLeaving(() => [...histories.values()].some(each => isUnsaved(each.at(-1))));
$("picture").onclick = editTapped;
$("draw").onclick = () => edit("zones");
$("draw-line").onclick = () => edit("lines");
$("save").onclick = saveDraft;
$("delete").onclick = deleteOpened;
$("discard").onclick = async () => await mayDrop() && keep([]);
$("undo").onclick = () => {
  lastAction = null;
  keep(drafts().slice(0, -1));
};
$("redraw").onclick = () => change({points: [], isClosed: false});
$("turn").onclick = () => change({points: [...draft().points].reverse()});
$("zone-name").oninput = ({target}) => change({name: target.value}, "typing");
$("zone-class").onchange = ({target}) => {
  if (target.value) change({classes: [...new Set([...draft().classes, target.value])]});
  target.selectedIndex = 0;
};
