// Edits a zone or a line, and offers the text for the config file. Nothing is sent back.

import {configBlock, faultOfName} from "./config_text.js";
import {$, fill, recall, remember, setText, showText} from "./dom.js";
import {POINTS_KEY, cornersOf, distance, edgesCross, encloses, largestTriangle, liesOnBorder, nearestEdge} from "./shapes.js";
import {REACH_PX, followGestures, pointOf, showSketch, stageSize} from "./sketch.js";

const LEAST_AREA = 0.0002, LEAST_LENGTH = 0.01, MOST_UNDONE = 100;

// For each camera, its drafts from the first to the present one. A draft has `kind` ("zones" or
// "lines"), `was` (its name in the file, if any), `name`, `classes`, `points` and `isClosed`.
const histories = new Map(recall("sessionStorage", "drafts"));
let layout = null;  // of the camera on show: see layout_report
let lastAction = null;

const drafts = () => histories.get(layout?.camera) ?? [];
const draft = () => drafts().at(-1);
const shapeOf = ({kind, points, isClosed}) => ({corners: cornersOf(points), isLine: kind === "lines", isClosed});

function keep(changed) {
  histories.set(layout.camera, changed.slice(-MOST_UNDONE));
  remember("sessionStorage", "drafts", [...histories]);
  show();
}

// Changes by one `action`, such as a drag or some typing, are undone together.
function change(changes, action = null) {
  const next = {...draft(), ...changes}, goesOn = action && action === lastAction;
  if (JSON.stringify(next) === JSON.stringify(draft())) return;
  lastAction = action;
  keep([...(goesOn ? drafts().slice(0, -1) : drafts()), next]);
}

export function edit(kind, name = null) {
  if (!layout) return;
  const entry = layout[kind].find(each => each.name === name);
  const points = entry ? entry[POINTS_KEY[kind]] ?? null : [];
  change({kind, was: name, name: name ?? "", classes: entry?.classes ?? [], points, isClosed: Boolean(entry)});
  $("editor").scrollIntoView({block: "start"});  // it grows downwards
}

export function showLayout(newest) {
  if (JSON.stringify(newest) === JSON.stringify(layout)) return;
  if (String(newest?.classes) !== String(layout?.classes)) {
    const options = [...new Set(newest?.classes)].map(name => new Option(name, name));
    $("zone-class").replaceChildren(new Option("Add a class", ""), ...options);
  }
  layout = newest;
  show();
}

function whatIsMissing({kind, was, classes, points}, name) {
  const corners = cornersOf(points), has = wanted => layout[kind].some(each => each.name === wanted);
  if (kind === "lines" && corners.length < 2) return "Tap the line's two ends on the picture.";
  if (kind === "lines" && distance(...corners, [1, 1]) < LEAST_LENGTH) return "Move its ends apart.";
  if (kind === "lines" && liesOnBorder(corners)) return "Nothing can cross the picture's border. Move the line in.";
  if (kind === "zones" && corners.length < 3) return "Tap the zone's corners on the picture, in order.";
  if (kind === "zones" && largestTriangle(corners) < LEAST_AREA) return "These corners enclose almost nothing. Move one.";
  if (edgesCross(corners)) return "Its edges cross. Move a corner, or undo.";
  if (!classes.length) return "Choose a class to watch for.";
  return name !== was && has(was) && has(name) ? "Another has this name already." : faultOfName(name);
}

// The camera's zones or lines, with the draft in the place of the one whose other settings it keeps.
function entriesWith({kind, was, classes, points}, name) {
  const entries = layout[kind], edited = {name, classes, [POINTS_KEY[kind]]: points};
  const old = entries.find(each => each.name === was) ?? entries.find(each => each.name === name);
  return old ? entries.map(each => each === old ? {...old, ...edited} : each) : [...entries, edited];
}

function advice({kind, was, isClosed}, name, isInForce) {
  const before = drafts().at(-2), isJustOpened = before?.kind !== kind || before.was !== was;
  if (isInForce && isClosed && isJustOpened) {
    return [`Drag a corner, or the whole of it.${kind === "zones" ? " Tap to add a corner." : ""}`];
  }
  if (isInForce) return ["Applied: coralseg is using this now.", "good"];
  const replaces = !was && layout[kind].some(each => each.name === name) ? `This replaces the present “${name}”. ` : "";
  if (!layout.config) return [`${replaces}This run follows no config file. Put this in one, and start with --config.`];
  const {file_name, has_cameras, is_trial} = layout.config;
  const where = has_cameras ? `under “${layout.camera}:”, lined up with its “source:” and` : "unindented,";
  const later = is_trial ? ` This is a trial: afterwards, move it to any camera that has “${kind}:” of its own.` : "";
  return [`${replaces}Paste this into ${file_name}, ${where} in place of any “${kind}:” there. Then save the file.${later}`];
}

function show() {
  const now = draft();
  $("editor").hidden = $("sketch").hidden = !now;
  $("starters").hidden = Boolean(now);
  $("draw").disabled = $("draw-line").disabled = !layout;
  showText($("config-problem"), layout?.config?.problem);
  if (!now) return;
  const name = now.name.trim(), missing = whatIsMissing(now, name);
  const block = entries => configBlock(now.kind, entries, layout.config?.has_cameras ? "    " : "");
  const text = missing ? "" : block(entriesWith(now, name));
  const [hint, tone] = missing ? [missing] : advice(now, name, text === block(layout[now.kind]));
  showSketch(shapeOf(now));
  fill($("zone-classes"), "class-row", now.classes, (button, shown) => {
    setText(button, String(shown));
    button.onclick = () => change({classes: now.classes.filter(each => each !== shown)});
  });
  setText($("zone-hint"), hint);
  $("zone-hint").dataset.tone = tone ?? "";
  if ($("zone-name").value !== now.name) $("zone-name").value = now.name;
  if ($("zone-line").value !== text) setText($("copy"), "Copy");
  $("zone-line").value = text;
  $("zone-line").hidden = $("copy").disabled = !text;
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
$("picture").onclick = editTapped;
$("draw").onclick = () => edit("zones");
$("draw-line").onclick = () => edit("lines");
$("discard").onclick = () => keep([]);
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
$("copy").onclick = () => {
  $("zone-line").select();
  // navigator.clipboard does not exist on a page that a board serves over plain HTTP.
  if (document.execCommand("copy")) setText($("copy"), "Copied");
};
new ResizeObserver(show).observe($("stage"));
