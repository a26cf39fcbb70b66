// The drawing on the picture, and what a finger or a mouse does to it.
// A tap adds a corner however near the others are, so that narrow zones can be drawn on a phone.

import {$, fill, preventFlings} from "../dom.js";
import {pointOf} from "../page.js";
import {distance, encloses, moved, nearestCorner, nearestEdge} from "./shapes.js";

export const REACH_PX = 22;
const SNAP = 0.02;  // a finger cannot hit the very edge
const TAP_PX = 6, SAME_CORNER_PX = 3;

const tidy = point => point.map(share => share < SNAP ? 0 : share > 1 - SNAP ? 1 : Number(share.toFixed(3)));
const clamp = share => Math.min(1, Math.max(0, share));
const place = (element, [x, y]) => Object.assign(element.style, {left: `${100 * clamp(x)}%`, top: `${100 * clamp(y)}%`});

export const stageSize = () => [$("stage").clientWidth, $("stage").clientHeight];

export function showSketch({corners, isLine}) {
  $("outline").setAttribute("points", corners.join(" "));
  fill($("corners"), "corner-row", corners, place);
  $("arrow").hidden = !isLine || corners.length < 2;
  if ($("arrow").hidden) return;
  const [[x0, y0], [x1, y1]] = corners, [width, height] = stageSize();
  place($("arrow"), [(x0 + x1) / 2, (y0 + y1) / 2]);
  // “In” is to the left of one who walks from the first point to the second.
  $("arrow").style.rotate = `${Math.atan2((x0 - x1) * width, (y1 - y0) * height)}rad`;
}

function withCorner({corners, isLine, isClosed}, point) {
  const nearest = nearestCorner(point, corners, stageSize()), changed = [...corners];
  if (nearest.pixels < SAME_CORNER_PX) return corners;
  if (isLine && corners.length === 2) changed[nearest.index] = point;
  else if (isClosed) changed.splice(nearestEdge(point, corners, stageSize()).index + 1, 0, point);
  else changed.push(point);
  return changed;
}

// A drag takes the corner in reach, or else the whole shape, or else makes new corners.
function dragged(shape, from, to) {
  const {corners, isLine} = shape, step = [to[0] - from[0], to[1] - from[1]];
  const {index, pixels} = nearestCorner(from, corners, stageSize());
  if (pixels < REACH_PX) {
    return corners.map((corner, at) => at === index ? tidy(corner.map((share, axis) => clamp(share) + step[axis])) : corner);
  }
  const isOnEdge = corners.length > 1 && nearestEdge(from, corners, stageSize()).pixels < REACH_PX / 2;
  if (isOnEdge || encloses(corners, from)) return moved(corners, step);
  return isLine && !corners.length ? [tidy(from), tidy(to)] : withCorner(shape, tidy(to));
}

// `onChange` gets the new corners, and a value that is the same throughout one gesture.
export function followGestures(currentShape, onChange) {
  let gesture = null;
  preventFlings($("sketch"));
  $("sketch").onpointerdown = event => {
    if (event.button || !event.isPrimary) return;
    gesture = {shape: currentShape(), from: pointOf(event), isDrag: false};
    $("sketch").setPointerCapture(event.pointerId);
  };
  $("sketch").onpointermove = event => {
    if (!gesture || !event.isPrimary) return;
    gesture.isDrag ||= distance(gesture.from, pointOf(event), stageSize()) > TAP_PX;
    if (gesture.isDrag) onChange(dragged(gesture.shape, gesture.from, pointOf(event)), gesture);
  };
  $("sketch").onpointerup = event => {
    if (!gesture || !event.isPrimary) return;
    if (!gesture.isDrag) onChange(withCorner(gesture.shape, tidy(gesture.from)), gesture);
    gesture = null;
  };
  $("sketch").onpointercancel = () => { gesture = null; };
}
