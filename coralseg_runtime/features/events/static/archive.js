// A video's run ends by itself, and coralseg with it. So the page keeps its own copy of the newest
// events, which answers in coralseg's place afterwards.

import {link} from "../page.js";

export const PAGE = 20;  // as many as events.json lists
const MOST_KEPT = 200;

let events = [];  // the newest first
const pictures = new Map();  // by id

export const isOver = () => Boolean(link.update?.is_last);
export const isPartial = () => events.length >= MOST_KEPT;

export async function keepUp() {
  const known = new Set(events.map(event => event.id)), fresh = [];
  for (let isBehind = true; isBehind && fresh.length < MOST_KEPT;) {
    const page = await link.json("events.json", {before: fresh.at(-1)?.id});
    fresh.push(...page.filter(event => !known.has(event.id)));
    isBehind = page.length === PAGE && !known.has(page.at(-1).id);
  }
  events = [...new Map([...fresh, ...events].map(event => [event.id, event])).values()].slice(0, MOST_KEPT);
  for (const id of pictures.keys()) if (!events.some(event => event.id === id)) pictures.delete(id);
  for (const {id} of events) {
    if (!pictures.has(id)) await link.blob("event.jpg", {id}).then(blob => pictures.set(id, blob), () => {});
  }
}

// As events.json would.
export function kept({camera, zone, label, before, since = -Infinity, until = Infinity}) {
  const older = events.slice(events.findIndex(event => event.id === before) + 1);
  const fits = event => Object.entries({camera, zone, label}).every(([key, wanted]) => !wanted || event[key] === wanted);
  return older.filter(event => fits(event) && since <= event.time && event.time < until).slice(0, PAGE);
}

export const pictureOf = async query => pictures.get(query.id) ?? link.blob("event.jpg", query);
