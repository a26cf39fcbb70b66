// The saved events, a page of them at a time, and their snapshots.
// Pictures are fetched, not linked, so that no address that can be copied holds the token.

import {$, fromTemplate, percent, setText, showText} from "../dom.js";
import {link, onShow} from "../page.js";
import {PAGE, isOver, isPartial, keepUp, kept, pictureOf} from "./archive.js";

const CHOICES = ["camera", "zone", "label"];

let rows = new Map();  // by id, so that each thumbnail is fetched once
let turned = [];  // the last id of each page that was left for an older one
let wantedSnapshot = new URLSearchParams(location.search).get("event");

const refresh = link.poll(async () => {
  if (link.update.file || isOver()) await keepUp().catch(() => {});
  await showEvents();
});
for (const key of [...CHOICES, "day"]) $(`events-${key}`).onchange = () => turn([]);
$("older").onclick = () => turn([...turned, [...rows.keys()].at(-1)]);
$("newer").onclick = () => turn(turned.slice(0, -1));
$("snapshot").onclick = () => $("snapshot").close();
onShow(({update, layout}) => {
  const cameras = update?.cameras ?? [];
  $("events-camera").parentElement.hidden = cameras.length < 2;
  offer("camera", cameras.map(camera => camera.name));
  offer("zone", cameras.flatMap(camera => [...camera.zones, ...camera.lines]).map(each => each.name));
  offer("label", layout?.classes ?? []);
});

function turn(pages) {
  turned = pages;
  $("older").disabled = true;
  if (isOver()) showEvents();
  else refresh();
  $("saved-events").scrollIntoView({block: "start"});
}

// A day is the viewer's, from midnight to midnight.
function filters() {
  const query = {...Object.fromEntries(CHOICES.map(key => [key, $(`events-${key}`).value || null])), before: turned.at(-1)};
  if (!$("events-day").value) return query;
  const day = new Date(`${$("events-day").value}T00:00`);
  return {...query, since: day / 1000, until: day.setDate(day.getDate() + 1) / 1000};
}

async function showEvents() {
  if (wantedSnapshot) openSnapshot(wantedSnapshot);
  wantedSnapshot = null;
  const query = filters(), known = rows, isOutdated = () => JSON.stringify(query) !== JSON.stringify(filters());
  let events;
  try {
    events = isOver() ? kept(query) : await link.json("events.json", query);
  } catch {
    return showText($("events-note"), "The list could not be fetched, and may be out of date.");
  }
  if (isOutdated()) return;
  for (const key of CHOICES) offer(key, events.map(event => event[key]));
  rows = new Map(events.map(event => [event.id, known.get(event.id) ?? eventRow(event)]));
  for (const [id, row] of known) if (!rows.has(id)) URL.revokeObjectURL(row.querySelector("img").src);
  if ([...rows.keys()].join() !== [...known.keys()].join()) $("events").replaceChildren(...rows.values());
  showText($("events-note"), noteOn(events, query));
  $("older").disabled = events.length < PAGE;
  $("newer").disabled = !turned.length;
  // One at a time, to leave a slow link to the picture. One that fails is tried in the next round.
  for (const [id, row] of rows) {
    const image = row.querySelector("img");
    if (!image.src && !isOutdated()) await load(image, {id, small: ""}).catch(() => {});
  }
}

// A name stays once it was offered, as events outlast their zone.
function offer(key, names) {
  const list = $(`events-${key}`), offered = [...list.options].map(option => option.value);
  if (!offered.length) list.add(new Option("All", ""));
  for (const name of new Set(names)) {
    if (name && !offered.includes(name)) list.add(new Option(name, name), [...list.options].find(each => each.value && each.value.localeCompare(name) > 0));
  }
}

function noteOn(events, {before, ...chosen}) {
  if (isOver() && isPartial() && events.length < PAGE) return "The run has ended. Older events are in its folder.";
  if (events.length) return "";
  return before ? "No older ones." : Object.values(chosen).some(Boolean) ? "None of these." : "None yet.";
}

async function load(image, query) {
  const blob = await pictureOf(query);
  URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(blob);
}

function eventRow({id, camera, zone, time, kind, label, coverage}) {
  const row = fromTemplate("event-row"), anchor = row.querySelector("a");
  const place = link.update.cameras.length > 1 ? `${zone} · ${camera}` : zone;
  const what = [[label, kind === "in" || kind === "out" ? `went ${kind}` : kind].filter(Boolean).join(" "), coverage != null && `${percent(coverage)} covered`];
  const when = new Date(1000 * time).toLocaleString([], {dateStyle: "medium", timeStyle: "medium"});
  setText(row.querySelector(".name"), place);
  setText(row.querySelector(".share"), what.filter(Boolean).join(" · "));
  setText(row.querySelector("time"), when);
  anchor.href = `?${new URLSearchParams({event: id})}`;
  anchor.onclick = click => {
    click.preventDefault();
    openSnapshot(id, `${place} · ${when}`);
  };
  return row;
}

// Each gets an element of its own, so that a late picture cannot show under another's title.
async function openSnapshot(id, title = "") {
  const content = fromTemplate("snapshot-content"), caption = content.querySelector("figcaption");
  URL.revokeObjectURL($("snapshot").querySelector("img")?.src);
  $("snapshot").replaceChildren(content);
  $("snapshot").showModal();
  try {
    await load(content.querySelector("img"), {id});
    setText(caption, title);
  } catch (error) {
    setText(caption, error.status === 404 ? "This snapshot has been removed." : "The snapshot could not be fetched.");
  }
}
