// The list of recent events, of all cameras.

import {$, fromTemplate, percent, showText} from "./dom.js";

const EVERY_MS = 2000;

export async function followEvents(link) {
  let rows = new Map();  // kept by address, so that each thumbnail is fetched once
  for (;;) {
    if (link.update?.has_events && !link.failure && !document.hidden) {
      try {
        const events = await link.json("events.json"), known = rows;
        rows = new Map(events.map(event => {
          const address = link.address("event.jpg", {id: event.id});
          return [address, known.get(address) ?? eventRow(event, address, link.update.cameras.length > 1)];
        }));
        if ([...rows.keys()].join() !== [...known.keys()].join()) $("events").replaceChildren(...rows.values());
        showText($("events-note"), events.length ? "" : "None yet.");
      } catch {
        showText($("events-note"), "The list could not be fetched, and may be out of date.");
      }
    }
    await new Promise(resolve => setTimeout(resolve, link.update ? EVERY_MS : 100));
  }
}

function eventRow(event, address, namesCamera) {
  const row = fromTemplate("event-row");
  row.querySelector("a").href = address;
  row.querySelector("img").src = `${address}&small`;
  row.querySelector(".name").textContent = namesCamera ? `${event.zone} · ${event.camera}` : event.zone;
  row.querySelector(".share").textContent = percent(event.coverage);
  row.querySelector("time").textContent =
    new Date(1000 * event.time).toLocaleString([], {dateStyle: "medium", timeStyle: "medium"});
  return row;
}
