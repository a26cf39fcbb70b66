// The saved events, a page of them at a time, and their snapshots.
// Pictures are fetched, not linked, so that no address that can be copied holds the token.

import {$, fromTemplate, percent, setText, showText} from "./dom.js";

const PAGE = 20;  // as many as events.json lists

let link, rows = new Map();  // by id, so that each thumbnail is fetched once
let turned = [];  // the last id of each page that was left for an older one
let wantedSnapshot = new URLSearchParams(location.search).get("event");

export function followEvents(given) {
  link = given;
  const refresh = link.poll(async () => link.update.has_events && showEvents());
  const turn = pages => {
    turned = pages;
    $("older").disabled = true;
    refresh();
    $("history").scrollIntoView({block: "start"});
  };
  $("events-camera").onchange = $("events-day").onchange = () => turn([]);
  $("older").onclick = () => turn([...turned, [...rows.keys()].at(-1)]);
  $("newer").onclick = () => turn(turned.slice(0, -1));
  $("snapshot").onclick = () => $("snapshot").close();
}

// A day is the viewer's, from midnight to midnight.
function filters() {
  const query = {camera: $("events-camera").value || null, before: turned.at(-1)};
  if (!$("events-day").value) return query;
  const day = new Date(`${$("events-day").value}T00:00`);
  return {...query, since: day / 1000, until: day.setDate(day.getDate() + 1) / 1000};
}

async function showEvents() {
  listCameras(link.update.cameras.map(camera => camera.name));
  if (wantedSnapshot) openSnapshot(wantedSnapshot);
  wantedSnapshot = null;
  const query = filters(), known = rows, isOutdated = () => JSON.stringify(query) !== JSON.stringify(filters());
  let events;
  try {
    events = await link.json("events.json", query);
  } catch {
    return showText($("events-note"), "The list could not be fetched, and may be out of date.");
  }
  rows = new Map(events.map(event => [event.id, known.get(event.id) ?? eventRow(event)]));
  for (const [id, row] of known) if (!rows.has(id)) URL.revokeObjectURL(row.querySelector("img").src);
  if ([...rows.keys()].join() !== [...known.keys()].join()) $("events").replaceChildren(...rows.values());
  showText($("events-note"), events.length ? "" : query.before ? "No older ones." : query.since ? "None on this day." : "None yet.");
  $("older").disabled = events.length < PAGE;
  $("newer").disabled = !turned.length;
  // One at a time, to leave a slow link to the picture. One that fails is tried in the next round.
  for (const [id, row] of rows) {
    const image = row.querySelector("img");
    if (!image.src && !isOutdated()) await load(image, {id, small: ""}).catch(() => {});
  }
}

function listCameras(names) {
  const list = $("events-camera");
  list.parentElement.hidden = names.length < 2;
  if (String(names) === String([...list.options].slice(1).map(option => option.value))) return;
  list.replaceChildren(new Option("All", ""), ...names.map(name => new Option(name, name)));
}

async function load(image, query) {
  const blob = await link.blob("event.jpg", query);
  URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(blob);
}

function eventRow({id, camera, zone, time, kind, label, coverage}) {
  const row = fromTemplate("event-row"), anchor = row.querySelector("a");
  const place = link.update.cameras.length > 1 ? `${zone} · ${camera}` : zone;
  const what = [[label, kind].filter(Boolean).join(" "), coverage != null && `${percent(coverage)} covered`];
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
