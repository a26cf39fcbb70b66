// Geometry of zones and lines. Points are [x, y] in shares of the picture, and `size` is its
// [width, height] on the screen, so that distances are in pixels.

// The key that holds the points, in each part of the config file.
export const POINTS_KEY = {zones: "region", lines: "points"};

// A zone's region may also be a box, or absent for the whole picture.
export function cornersOf(points) {
  if (points && typeof points[0] !== "number") return points;
  const [left, top, right, bottom] = points ?? [0, 0, 1, 1];
  return [[left, top], [right, top], [right, bottom], [left, bottom]];
}

const edgesOf = corners => corners.map((corner, index) => [corner, corners[(index + 1) % corners.length]]);

export const distance = ([x0, y0], [x1, y1], [width, height]) => Math.hypot((x1 - x0) * width, (y1 - y0) * height);

function distanceToEdge(point, [from, to], size) {
  const [near, far, length] = [distance(point, from, size), distance(point, to, size), distance(from, to, size)];
  const along = Math.min(1, Math.max(0, (near ** 2 - far ** 2 + length ** 2) / (2 * length ** 2) || 0));
  return distance(point, from.map((start, axis) => start + along * (to[axis] - start)), size);
}

function least(distances) {
  const pixels = Math.min(...distances);
  return {index: distances.indexOf(pixels), pixels};
}

export const nearestCorner = (point, corners, size) => least(corners.map(each => distance(point, each, size)));
export const nearestEdge = (point, corners, size) => least(edgesOf(corners).map(each => distanceToEdge(point, each, size)));

export function encloses(corners, [x, y]) {
  const crossed = edgesOf(corners).filter(
    ([[x0, y0], [x1, y1]]) => (y0 > y) !== (y1 > y) && x < x0 + (x1 - x0) * (y - y0) / (y1 - y0),
  );
  return crossed.length % 2 === 1;
}

export function edgesCross(corners) {
  const side = ([[x0, y0], [x1, y1]], [x, y]) => (x1 - x0) * (y - y0) - (y1 - y0) * (x - x0);
  const straddles = (edge, [from, to]) => side(edge, from) * side(edge, to) < -1e-18;
  const edges = edgesOf(corners);
  return edges.some(one => edges.some(other => straddles(one, other) && straddles(other, one)));
}

export const liesOnBorder = ([from, to]) => from.some((share, axis) => Math.min(share, to[axis]) >= 1 || Math.max(share, to[axis]) <= 0);

// Of the triangles from the first corner. Unlike the area, crossed corners do not cancel it out.
export function largestTriangle(corners) {
  const [x, y] = corners[0];
  return Math.max(...edgesOf(corners).map(([[x0, y0], [x1, y1]]) => Math.abs((x0 - x) * (y1 - y) - (x1 - x) * (y0 - y)) / 2));
}

// All by the same step, which stops at the picture's edge.
export function moved(corners, step) {
  const allowed = step.map((wanted, axis) => {
    const shares = corners.map(corner => corner[axis]);
    return Math.min(Math.max(wanted, Math.min(0, -Math.min(...shares))), Math.max(0, 1 - Math.max(...shares)));
  });
  return corners.map(corner => corner.map((share, axis) => Number((share + allowed[axis]).toFixed(3))));
}
