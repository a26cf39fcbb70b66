// The lists of a camera's zones and lines.

import {$, fill, percent, setText} from "../dom.js";
import {addAlarm, onShow} from "../page.js";
import {edit, showEditor} from "./editor.js";

const TONES = {occupied: "bad", clear: "good", unknown: "wary"};

$("stage").append($("sketch"));
addAlarm(camera => camera.zones.some(zone => zone.state === "occupied") && "occupied");
onShow(({camera, layout, verdict}) => {
  showZones(camera?.zones ?? [], verdict.isCurrent);
  showLines(camera?.lines ?? []);
  showEditor(layout);
});

function showZones(zones, isCurrent) {
  fill($("zones"), "zone-row", zones, (row, zone) => {
    const {state, coverage, count} = isCurrent ? zone : {state: "unknown"};
    const counted = count == null ? "" : `${count} ${count === 1 ? "object" : "objects"} · `;
    row.querySelector("button").onclick = () => edit("zones", zone.name);
    setText(row.querySelector(".name"), zone.name);
    setText(row.querySelector(".share"), coverage == null ? "" : `${counted}${percent(coverage)} covered`);
    setText(row.querySelector(".pill"), state);
    row.querySelector(".pill").dataset.tone = TONES[state];
  });
}

function showLines(lines) {
  fill($("lines"), "zone-row", lines, (row, line) => {
    row.querySelector("button").onclick = () => edit("lines", line.name);
    setText(row.querySelector(".name"), line.name);
    setText(row.querySelector(".pill"), `${line.in} in · ${line.out} out`);
  });
}
