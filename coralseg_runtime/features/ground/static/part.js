// Finds the camera's pitch from a spot on the floor and its distance, and saves it.

import {$, preventFlings, recall, remember, setText} from "../dom.js";
import {link, onShow, pointOf} from "../page.js";
import {ask, askBeforeLeaving, save, showHint, whyNoSave} from "../saving.js";

// For each camera that is being measured, its `spot` and the `typed` distance. They outlast a reload.
const measures = new Map(recall("sessionStorage", "measures"));
let layout = null, isSaving = false;
let answer = {};  // the `pitch` or `refusal` that coralseg gave to the `question`
let outcome = null;  // of the last save, until the next edit

const measure = () => layout?.ground && measures.get(layout.camera);
const isUnsaved = ({spot, typed}) => Boolean(spot && typed);
const metresOf = typed => Number(typed.replace(",", ".").replace(/m\s*$/i, ""));

function keep(changed, camera = layout.camera) {
  if (changed) measures.set(camera, changed);
  else measures.delete(camera);
  remember("sessionStorage", "measures", [...measures]);
  outcome = null;
  show();
  refresh();
}

// With the file's version, since another height or lens gives another pitch.
function question() {
  const {spot, typed = ""} = measure() || {}, distance_m = metresOf(typed);
  if (spot && distance_m > 0) return {camera: layout.camera, x: spot[0], y: spot[1], distance_m, version: layout.config?.version};
}

const currentAnswer = () => answer.question === JSON.stringify(question()) ? answer : {};

async function solve() {
  const asked = question();
  if (!asked || currentAnswer().pitch !== undefined) return;
  const found = await link.json("pitch.json", asked).then(({pitch_deg}) => ({pitch: pitch_deg}), ({text}) => ({refusal: text}));
  answer = {...found, question: JSON.stringify(asked)};
  show();
}

function advice({spot, typed}) {
  const {pitch, refusal} = currentAnswer(), obstacle = whyNoSave(layout);
  if (isSaving) return ["Saving…"];
  if (!spot) return ["Tap a spot on the floor, best 2 or 3 m ahead. Drag it to be exact."];
  if (!typed) return ["Measure along the floor, from below the lens to that spot."];
  if (!question()) return ["Type a number of metres, such as 2.5.", "wary"];
  if (pitch === undefined) return refusal ? [refusal, "bad"] : ["Working it out…"];
  return obstacle ? [`The pitch is ${pitch}°. ${obstacle}`, "wary"] : [`The pitch is ${pitch}°. Save it, and the arcs move.`, "good"];
}

function show() {
  const ground = layout?.ground, now = measure();
  $("ground").hidden = !ground;
  $("measuring").hidden = $("floor").hidden = !now;
  $("measuring").inert = $("floor").inert = isSaving;
  $("measure").hidden = Boolean(now);
  if (ground) setText($("pitch-now"), `The lens is ${ground.height_m} m up, and its pitch is set to ${ground.pitch_deg}°`);
  showHint($("pitch-hint"), outcome ?? (now ? advice(now) : []));
  if (!now) return;
  $("floor-spot").hidden = !now.spot;
  if (now.spot) Object.assign($("floor-spot").style, {left: `${100 * now.spot[0]}%`, top: `${100 * now.spot[1]}%`});
  if ($("distance").value !== now.typed) $("distance").value = now.typed;
  $("save-pitch").disabled = currentAnswer().pitch === undefined || Boolean(whyNoSave(layout));
}

preventFlings($("floor"));
// A drag moves the spot by as much as the finger, which so need not hide it.
$("floor").onpointerdown = down => {
  const from = pointOf(down), start = down.target === $("floor-spot") ? measure().spot : from;
  const place = event => {
    const spot = pointOf(event).map((share, axis) => Math.min(1, Math.max(0, start[axis] + share - from[axis])));
    keep({...measure(), spot});
  };
  $("floor").setPointerCapture(down.pointerId);
  $("floor").onpointermove = place;
  $("floor").onlostpointercapture = () => { $("floor").onpointermove = null; };
  place(down);
};
$("measure").onclick = () => {
  keep({spot: null, typed: ""});
  $("measuring").scrollIntoView({block: "start"});
};
$("distance").oninput = ({target}) => keep({...measure(), typed: target.value});
$("close-pitch").onclick = async () => {
  if (!isUnsaved(measure()) || await ask("The measured pitch is not saved.", "Discard it")) keep(null);
};
$("save-pitch").onclick = async () => {
  const seen = layout;
  isSaving = true;
  const said = await save(seen, [{keys: ["ground", "pitch_deg"], value: currentAnswer().pitch}]);
  isSaving = false;
  if (said[1] === "good") keep(null, seen.camera);
  outcome = said;
  show();
};

$("stage").append($("floor"));
const refresh = link.poll(solve);
askBeforeLeaving(() => [...measures.values()].some(isUnsaved));
onShow(shown => {
  if (shown.layout?.camera !== layout?.camera) outcome = null;
  layout = shown.layout;
  show();
});
