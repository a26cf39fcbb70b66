// The page: the viewer's choices, and what is shown of each update.

import {$, fill, percent, setText, showText} from "./dom.js";
import {Link} from "./link.js";
import {acceptToken, askForToken, firstToken, onTokenEntered} from "./login.js";
import {cameraState, duration, judge} from "./verdict.js";

const VIEWS = [...$("views").children];
const DEVICES = {edgetpu: "Edge TPU", cpu: "CPU"};
const WIDTH_STEP = 16, MOST_DENSITY = 2;  // so that like screens share a picture, and phones get a small one

// Choices live in the address, so that they survive a reload and can be bookmarked.
const query = new URLSearchParams(location.search), askedOpacity = parseFloat(query.get("opacity"));
let lastVerdict = "", runOpacity, parts, layout = null, layoutTurn = 0;
const choice = {
  camera: query.get("camera"),
  view: VIEWS.find(button => button.value === query.get("view"))?.value ?? "overlay",
  opacity: askedOpacity >= 0 && askedOpacity <= 1 ? askedOpacity : null,
  token: firstToken,
};
const showers = [], alarms = [];

// For the features' parts. `onShow` calls back with {update, camera, layout, verdict}, four times a second.
export const link = new Link(choice, onNews);
export const onShow = shower => showers.push(shower);
// `alarm` gets a running camera, and may give a word that the list of cameras shows for it.
export const addAlarm = alarm => alarms.push(alarm);

// Of a pointer's event, in shares of the picture.
export function pointOf(event) {
  const box = $("stage").getBoundingClientRect();
  return [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
}

function choose(changes) {
  Object.assign(choice, changes);
  for (const [key, value] of Object.entries(changes)) {
    if (value === null || key === "token") query.delete(key);
    else query.set(key, value);
  }
  history.replaceState(null, "", location.pathname + (String(query) && `?${query}`));
  link.restart();
  showControls();
  show();
}

function onNews(picture) {
  if (link.failure === 401) return askForToken(choice.token);
  if (link.failure === 404 && choice.camera !== null) return choose({camera: null});
  if (picture) paint(picture);
  if (link.update && !link.failure) {
    acceptToken(choice.token);
    parts ??= String(link.update.parts);
    if (parts !== String(link.update.parts)) location.reload();  // coralseg has restarted with other features
    if (link.update.shape) $("stage").style.setProperty("--shape", link.update.shape);
  }
  // Figures that changed with every picture could not be read, so only a new state shows at once.
  if (judge(link).state !== lastVerdict) show();
}

function askForShownWidth() {
  const pixels = $("stage").clientWidth * Math.min(devicePixelRatio, MOST_DENSITY);
  const stepped = width => width >= WIDTH_STEP ? width - width % WIDTH_STEP : null;
  if (stepped(pixels)) Object.assign(choice, {width: stepped(pixels), screen: stepped($("stage").clientWidth)});
}

export async function fetchLayout() {
  const turn = ++layoutTurn, found = await link.json("layout.json", {camera: link.update.camera}).catch(() => layout);
  if (turn === layoutTurn) layout = found;  // an answer from before a save may come after it
  show();
}

function paint(picture) {
  const canvas = $("picture");
  if (canvas.width !== picture.width || canvas.height !== picture.height) {
    Object.assign(canvas, {width: picture.width, height: picture.height});
  }
  canvas.getContext("2d").drawImage(picture, 0, 0);
}

function showControls() {
  for (const button of VIEWS) button.setAttribute("aria-pressed", button.value === choice.view);
  const opacity = choice.opacity ?? runOpacity;
  if (opacity === undefined) return;
  $("opacity").value = Math.round(100 * opacity);
  $("percent").value = `${$("opacity").value}%`;
}

function show() {
  const verdict = judge(link), {update} = link, cameras = update?.cameras ?? [];
  const camera = cameras.find(each => each.name === (choice.camera ?? update.camera));
  lastVerdict = verdict.state;
  setText($("state"), verdict.state);
  setText($("caption"), caption(camera, update?.file));
  showText($("warning"), verdict.warning?.trim());
  showText($("veil"), verdict.veil);
  $("state").dataset.tone = $("warning").dataset.tone = verdict.tone ?? "";
  $("picture").classList.toggle("old", Boolean(verdict.veil));
  $("picture").hidden = Boolean(update?.refusal) || camera?.name !== update?.camera;
  // Once the run is over, nothing answers these.
  for (const group of document.querySelectorAll("fieldset")) group.disabled = Boolean(update?.is_last);
  $("opacity").disabled = choice.view !== "overlay";
  if (runOpacity !== update?.opacity) {
    runOpacity = update.opacity;
    showControls();
  }
  showFigures(verdict);
  showCameras(cameras, camera, verdict.isCurrent);
  showLegend(verdict.result);
  for (const shower of showers) shower({update, camera, layout: layout?.camera === camera?.name ? layout : null, verdict});
}

function caption(camera, file) {
  const name = camera?.name === "default" ? "" : camera?.name;
  return [name, file && `frame ${file.done}${file.count ? ` of ${file.count}` : ""}`].filter(Boolean).join(" · ");
}

function showFigures({result, fps, age}) {
  setText($("fps"), fps ? `${fps.toFixed(1)} fps` : "–");
  setText($("age"), age == null ? "–" : age < 10 ? `${age.toFixed(1)} s` : duration(age));
  setText($("latency"), result ? `${result.latency_ms.toFixed(0)} ms` : "–");
  setText($("device"), result ? DEVICES[result.device] : "–");
}

function showCameras(cameras, shown, isCurrent) {
  $("cameras").hidden = cameras.length < 2;
  fill($("cameras"), "camera-row", cameras, (button, camera) => {
    const [state, tone] = isCurrent ? cameraState(camera, alarms) : ["unknown", ""];
    setText(button.querySelector(".name"), camera.name);
    setText(button.querySelector(".detail"), state);
    button.dataset.tone = tone;
    button.setAttribute("aria-pressed", camera === shown);
    button.onclick = () => choose({camera: camera.name});
  });
}

function showLegend(result) {
  const rows = result && !result.obscured ? result.legend : [{name: "Unknown", colors: []}];
  fill($("legend"), "legend-row", rows, (row, {name, share, colors}) => {
    // Classes that share a name get a stripe each.
    const stripes = colors.map((color, index) => `${color} 0 ${100 * (index + 1) / colors.length}%`);
    const swatch = row.querySelector(".swatch");
    swatch.style.background = colors.length > 1 ? `linear-gradient(90deg, ${stripes})` : colors[0] ?? "";
    swatch.classList.toggle("none", !colors.length);
    setText(row.querySelector(".name"), name);
    setText(row.querySelector(".share"), share ? percent(share) : "");
    row.querySelector(".bar").style.width = percent(share ?? 0);
  });
}

for (const button of VIEWS) button.onclick = () => choose({view: button.value});
$("opacity").oninput = () => { $("percent").value = `${$("opacity").value}%`; };
$("opacity").onchange = () => choose({opacity: $("opacity").value / 100});
onTokenEntered(token => choose({token}));
document.onvisibilitychange = () => {
  link.restart();
  show();
};
showControls();
askForShownWidth();
new ResizeObserver(askForShownWidth).observe($("stage"));
setInterval(show, 250);
link.run();
link.poll(fetchLayout);
