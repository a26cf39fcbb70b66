// The strokes that coralseg has not stored yet. The browser keeps them, so a reload loses none.

import { recall, remember } from "./dom.js";
import { post } from "./server.js";

const REFUSED = [400, 409];  // for good: a full disk or another project may pass

const kept = () => recall("localStorage", "strokes") ?? [];  // other tabs add theirs
let strokes = kept();

export const waiting = project => strokes.filter(stroke => stroke.project === project);

export function add(stroke) {
  stroke.key = crypto.getRandomValues(new Uint32Array(3)).join("-");
  strokes.push(stroke);
  remember("localStorage", "strokes", [...kept(), stroke]);
}

// In their order. It rejects at the first that has to wait.
export async function send(project, warn) {
  for (const stroke of waiting(project)) {
    await post("stroke", stroke).catch(error => {
      if (!REFUSED.includes(error.status)) throw error;
      warn(new Error(`A stroke was not stored. ${error.message}`));
    });
    stroke.isSent = true;
    strokes = strokes.filter(other => other !== stroke);
    remember("localStorage", "strokes", kept().filter(other => other.key !== stroke.key));
  }
}
