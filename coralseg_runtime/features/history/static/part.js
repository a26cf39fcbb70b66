// A day's total of each line and zone, its chart by the hour, and the days before.
// Times come as the run's own, and are only cut out of their text: the viewer may be elsewhere.

import {$, fill, setText, showText} from "../dom.js";
import {link} from "../page.js";

const LAG_S = 10;  // the file is some seconds behind, which is no blindness

const refresh = link.poll(async () => {
  try {
    show(await link.json("history.json", {camera: link.update.camera, day: $("history-day").value || null}));
  } catch {
    showText($("history-note"), "The history could not be fetched, and may be out of date.");
  }
});
$("history-day").onchange = refresh;
$("history-csv").onclick = async click => {
  click.preventDefault();  // fetched, so that no address that can be copied holds the token
  try {
    const href = URL.createObjectURL(await link.blob("history.csv", {}, undefined, 60000));
    Object.assign(document.createElement("a"), {href, download: "history.csv"}).click();
  } catch {
    showText($("history-note"), "The file could not be fetched. Use: coralseg report FILE --csv");
  }
};

function show({today, hours, days}) {
  const shown = days.at(-1), day = shown.start.slice(0, 10);
  const rows = [...days, ...hours].flatMap(each => each.rows);
  const zones = new Set(rows.filter(row => row.arrived != null).map(row => row.name));
  for (const row of rows) if (row.in != null && zones.has(row.name)) row.name += " (line)";
  const names = [...new Set(days.flatMap(each => each.rows.map(row => row.name)))];
  showText($("history-note"), names.length ? "" : "Nothing was kept in the week up to this day.");
  fill($("history-places"), "history-place", names, (item, name) => {
    setText(item.querySelector(".name"), `${name}, ${day === today ? "today" : day}`);
    setText(item.querySelector(".pill"), total(shown, name));
    showChart(item.querySelector(".chart"), hours, name);
    fill(item.querySelector(".days"), "history-earlier", days.slice(0, -1).reverse(), (button, earlier) => {
      const blind = blindShare(earlier, name), isPartly = blind > 0.01 && blind < 1;
      setText(button.firstChild, earlier.start.slice(0, 10));
      setText(button.lastChild, total(earlier, name) + (isPartly ? ` · ${Math.ceil(100 * blind)}% blind` : ""));
      button.onclick = () => {
        $("history-day").value = earlier.start.slice(0, 10);
        refresh();
      };
    });
  });
}

function showChart(chart, hours, name) {
  const counts = hours.map(hour => rowOf(hour, name)).map(row => [row.in ?? row.arrived ?? 0, row.out ?? 0]);
  const most = Math.max(1, ...counts.flat());
  chart.dataset.most = `${most} an hour`;
  chart.ariaLabel = `${name} by the hour`;
  fill(chart, "history-hour", hours, (column, hour, index) => {
    const [blind, first, second, label] = column.children, clock = hour.start.slice(11, 13);
    blind.style.height = `${100 * blindShare(hour, name)}%`;
    [first, second].forEach((bar, way) => { bar.style.height = `${100 * counts[index][way] / most}%`; });
    setText(label, clock % 6 ? "" : `${clock}:00`);
    column.title = hour.past_s ? `${clock}:00 ${total(hour, name)}` : "";
  });
}

const rowOf = (period, name) => period.rows.find(row => row.name === name) ?? {watched_s: 0};

function blindShare(period, name) {
  const {watched_s} = rowOf(period, name);
  return period.past_s > watched_s + LAG_S ? 1 - watched_s / period.past_s : 0;
}

function total(period, name) {
  const row = rowOf(period, name);
  if (row.in != null) return `${row.in} in · ${row.out} out`;
  if (row.arrived == null) return "blind or off";
  const occupied = row.occupied_s < 60 ? `${Math.round(row.occupied_s)} s` : `${Math.round(row.occupied_s / 60)} min`;
  return `${row.arrived} arrived · ${occupied}`;
}
