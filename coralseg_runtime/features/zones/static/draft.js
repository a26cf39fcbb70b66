// A zone or line that is being edited: what it still lacks, and what saving it changes.
// It has `kind` ("zones" or "lines"), `was` (its name in the file, if any), `name`, `classes`,
// `points` and `isClosed`. `opened` holds the `classes` and `points` with which it began.

import {POINTS_KEY, cornersOf, distance, edgesCross, largestTriangle, liesOnBorder} from "./shapes.js";

const LEAST_AREA = 0.0002, LEAST_LENGTH = 0.01;
// What the config file refuses in a name.
const NOT_IN_A_NAME = /^\.|^<<$|[/\\+#:=]|(?! )[\p{C}\p{Z}]/u, MOST_NAME_BYTES = 100;

export const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);
export const entryOf = (layout, kind, name) => layout[kind].find(each => each.name === name);
const editedFields = draft => ["classes", "points"].filter(field => !isSame(draft[field], draft.opened[field]));
export const isUnsaved = draft => Boolean(draft) && (draft.name.trim() !== (draft.was ?? "") || editedFields(draft).length > 0);

export function draftOf(layout, kind, name) {
  const entry = entryOf(layout, kind, name);
  const opened = {classes: entry?.classes ?? [], points: entry ? entry[POINTS_KEY[kind]] ?? null : []};
  return {kind, was: entry ? name : null, name: name ?? "", ...opened, opened, isClosed: Boolean(entry)};
}

export function whatIsMissing(layout, draft) {
  const {kind, was, classes, points} = draft, corners = cornersOf(points), name = draft.name.trim();
  if (kind === "lines" && corners.length < 2) return "Tap the line's two ends on the picture.";
  if (kind === "lines" && distance(...corners, [1, 1]) < LEAST_LENGTH) return "Move its ends apart.";
  if (kind === "lines" && liesOnBorder(corners)) return "Nothing can cross the picture's border. Move the line in.";
  if (kind === "zones" && corners.length < 3) return "Tap the zone's corners on the picture, in order.";
  if (kind === "zones" && largestTriangle(corners) < LEAST_AREA) return "These corners enclose almost nothing. Move one.";
  if (edgesCross(corners)) return "Its edges cross. Move a corner, or undo.";
  if (!name) return "Give it a name.";
  if (NOT_IN_A_NAME.test(name)) return "Use a plain name, without / \\ + # : = or a leading dot.";
  if (new Blob([name]).size > MOST_NAME_BYTES) return "Use a shorter name.";
  if (name !== was && entryOf(layout, kind, name)) return "Another has this name already.";
  return classes.length ? "" : "Choose a class to watch for.";
}

// Whether somebody else has removed it meanwhile, or changed the very thing that is edited here.
export function isOvertaken(layout, draft) {
  const now = draftOf(layout, draft.kind, draft.was);
  return now.was !== draft.was || editedFields(draft).some(field => !isSame(now[field], draft.opened[field]));
}

// Only what was edited, so that its other settings stay as the file has them now.
export function changesOf(layout, draft) {
  const {kind, was, classes, points} = draft, name = draft.name.trim(), keyOf = {classes: "classes", points: POINTS_KEY[kind]};
  if (!entryOf(layout, kind, was)) return [{keys: [kind, name], value: {classes, [keyOf.points]: points}}];
  const changes = editedFields(draft).map(field => ({keys: [kind, was, keyOf[field]], value: draft[field]}));
  return name === was ? changes : [...changes, {keys: [kind, was], name}];
}
