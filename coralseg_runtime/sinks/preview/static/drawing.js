// Draws a zone on the picture, and words it as a line for the config file. Nothing is sent back.

import {$, fill, recall, remember, setText} from "./dom.js";

const SNAP = 0.02;  // a finger cannot hit the very edge
const LEAST_AREA = 0.0005;
// What the config file refuses in a name.
const NOT_IN_A_NAME = /^\.|[/\\+#:=]|(?! )[\p{C}\p{Z}]/u, MOST_NAME_BYTES = 100;

// The draft is null while the editor is closed.
let draft = recall("sessionStorage", "draft"), camera = null, dragged = null;

// Bare only if YAML cannot take it for a number, a date, a truth value or syntax.
function yamlText(text) {
  if (/^[a-z][\w-]*$/i.test(text) && !/^(y|n|yes|no|on|off|true|false|null)$/i.test(text)) return text;
  // JSON's strings are YAML's, but for characters that YAML forbids or takes for a line break.
  return JSON.stringify(text).replace(
    /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g,
    character => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

function configLine({name, classes, corners}) {
  const region = corners.map(([x, y]) => `[${x}, ${y}]`).join(", ");
  return `${yamlText(name.trim())}: {classes: [${classes.map(yamlText).join(", ")}], region: [${region}]}`;
}

function whatIsMissing({name, classes, corners}) {
  if (corners.length < 3) return "Tap the zone's corners on the picture, in order. Drag one to move it.";
  const [x0, y0] = corners[0];
  const triangles = corners.slice(2).map(([x, y], index) => {
    const [x1, y1] = corners[index + 1];
    return Math.abs((x1 - x0) * (y - y0) - (x - x0) * (y1 - y0)) / 2;
  });
  if (Math.max(...triangles) < LEAST_AREA) return "These corners enclose almost nothing. Move one.";
  if (!classes.length) return "Choose a class to watch for.";
  if (NOT_IN_A_NAME.test(name.trim())) return "Use a plain name, without / \\ + # : = or a leading dot.";
  if (new Blob([name.trim()]).size > MOST_NAME_BYTES) return "Use a shorter name.";
  return name.trim() ? "" : "Give the zone a name.";
}

function show() {
  remember("sessionStorage", "draft", draft);
  $("editor").hidden = $("sketch").hidden = !draft;
  $("draw").hidden = Boolean(draft);
  if (!draft) return;
  const missing = whatIsMissing(draft), isTaken = camera?.zones.some(zone => zone.name === draft.name.trim());
  $("outline").setAttribute("points", draft.corners.join(" "));
  fill($("corners"), "corner-row", draft.corners, (handle, [x, y]) => {
    Object.assign(handle.style, {left: `${100 * x}%`, top: `${100 * y}%`});
  });
  fill($("zone-classes"), "class-row", draft.classes, (button, name, index) => {
    setText(button, name);
    button.onclick = edit(() => draft.classes.splice(index, 1));
  });
  const where = isTaken ? "in the place of this zone's line" : "under the camera's “zones:”";
  setText($("zone-hint"), missing || `Put this ${where} in the config file, then restart coralseg.`);
  setText($("copy"), "Copy");
  if ($("zone-name").value !== draft.name) $("zone-name").value = draft.name;
  $("zone-line").value = missing ? "" : configLine(draft);
  $("zone-line").hidden = $("copy").disabled = Boolean(missing);
  $("undo").disabled = !draft.corners.length;
}

const edit = change => event => {
  change(event);
  show();
};

function cornerAt(event) {
  const box = $("sketch").getBoundingClientRect();
  const tidy = share => share < SNAP ? 0 : share > 1 - SNAP ? 1 : Number(share.toFixed(3));
  return [tidy((event.clientX - box.left) / box.width), tidy((event.clientY - box.top) / box.height)];
}

// Called with each update, since a draft belongs to one camera's picture.
export function drawOn(link, shownCamera) {
  camera = shownCamera;
  if (draft && draft.camera !== camera.name) {
    Object.assign(draft, {camera: camera.name, corners: []});
    show();
  }
  if (draft && !$("zone-class").length) listClasses(link);
}

async function listClasses(link) {
  const list = $("zone-class");
  list.add(new Option("Add a class", ""));
  try {
    const {classes} = (await link.json("cameras.json")).find(each => each.name === camera.name);
    for (const name of new Set(classes)) list.add(new Option(name, name));
  } catch {
    list.replaceChildren();  // the next update tries again
  }
}

$("draw").onclick = () => {
  draft = {camera: camera?.name, name: "", classes: [], corners: []};
  $("zone-class").replaceChildren();
  show();
  $("editor").scrollIntoView({block: "nearest"});
};
$("discard").onclick = edit(() => { draft = null; });
$("undo").onclick = edit(() => draft.corners.pop());
$("zone-name").oninput = edit(({target}) => { draft.name = target.value; });
$("zone-class").onchange = edit(({target}) => {
  if (target.value && !draft.classes.includes(target.value)) draft.classes.push(target.value);
  target.selectedIndex = 0;
});
$("sketch").onpointerdown = edit(event => {
  if (event.button || !event.isPrimary) return;
  dragged = [...$("corners").children].indexOf(event.target);
  if (dragged < 0) dragged = draft.corners.push(cornerAt(event)) - 1;
  $("sketch").setPointerCapture(event.pointerId);
});
$("sketch").onpointermove = event => {
  if (dragged === null || !event.isPrimary) return;
  draft.corners[dragged] = cornerAt(event);
  show();
};
$("sketch").onpointerup = $("sketch").onpointercancel = () => { dragged = null; };
$("copy").onclick = () => {
  $("zone-line").select();
  // navigator.clipboard does not exist on a page that a board serves over plain HTTP.
  if (document.execCommand("copy")) setText($("copy"), "Copied");
};
show();
